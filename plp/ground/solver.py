"""Solves goals from outside any table: directives, queries and evidence."""

from collections.abc import Iterator

from plp.errors import NonGroundError
from plp.ground.bindings import Env, freeze, instantiate, resolve
from plp.ground.calls import run
from plp.ground.engine import Engine
from plp.ground.machine import SETS, Frame, Machine, Scope, Sink
from plp.ground.resolution import ground_literal
from plp.ir.program import FALSE, TRUE, Body, Literal
from plp.syntax.program import Clause
from plp.syntax.terms import (
    Signature,
    Term,
    Terms,
    arguments,
    is_ground,
    is_negation,
    struct,
    variables,
)
from plp.syntax.writer import show, write_term


class _Solutions(Sink):
    def __init__(self) -> None:
        self.bodies: dict[Term, list[Body]] = {}

    def run(self, machine: Machine, frame: Frame) -> None:
        instance = resolve(self.terms(frame)[0])
        instance = instance if is_ground(instance) else freeze([instance])[0][0]
        self.bodies.setdefault(instance, []).append(machine.body)
        machine.engine.budget.spend(4)


class Solver:
    """Each method takes the clause that its goal stands in, for the module and for messages."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    def solve(self, template: Term, clause: Clause) -> dict[Term, Literal]:
        """The instances of a term for which the body of a clause may hold."""
        engine, solutions = self.engine, _Solutions()
        engine.asked = clause
        size = max((var.index + 1 for var in variables([template, *clause.body])), default=0)
        env: Env = [None] * size
        scope = Scope(clause, engine.database.namespace(clause.module), SETS)
        machine = Machine(engine, None)
        last: Frame = solutions, [instantiate(template, env)], scope, None
        engine.scheduler.run(run(machine, machine.sequence(clause.body, env, scope, last)))
        either = engine.formula.either
        return {term: either(bodies, clause) for term, bodies in solutions.bodies.items()}

    def instances(self, goal: Term, clause: Clause) -> dict[Term, Literal]:
        if not is_ground(goal):
            return self.solve(goal, clause._replace(body=(goal,)))
        literal = self.literal(goal, clause)
        return {} if literal == FALSE else {goal: literal}

    def literal(self, goal: Term, clause: Clause) -> Literal:
        engine = self.engine
        known = engine.known[clause.module]
        if goal not in known:
            engine.asked = clause
            engine.scheduler.run(ground_literal(engine, goal, clause.module))
        return known.get(goal) or self.solve(goal, clause._replace(body=(goal,))).get(goal, FALSE)

    def facts(self, key: Signature) -> Iterator[tuple[Terms, Literal, Clause]]:
        for namespace in list(self.engine.database.namespaces.values()):
            procedure = namespace.own.get(key)
            for _, head, clause, _ in list(procedure.entries) if procedure else ():
                if not clause.body and not clause.labels:
                    yield arguments(head), TRUE, clause
                    continue
                asked = clause._replace(body=(head,)) if clause.labels else clause
                for instance, literal in self.solve(head, asked).items():
                    yield arguments(instance), literal, clause._replace(variables=())

    def rows(self, goal: Term, clause: Clause) -> dict[str, Literal]:
        """The ground instances of a literal, by their text; or the literal itself, if none."""
        if is_ground(goal):
            return {write_term(goal): self.literal(goal, clause)}
        atom = goal.args[0] if is_negation(goal) else goal
        found = self.instances(atom, clause)
        if not all(map(is_ground, found)):
            found = self._with_general_answers(found, clause)
        if atom is goal:
            rows = {write_term(instance): literal for instance, literal in found.items()}
        else:
            rows = {write_term(struct("\\+", (term,))): -literal for term, literal in found.items()}
        return rows or {write_term(goal): FALSE if atom is goal else TRUE}

    def _with_general_answers(
        self, found: dict[Term, Literal], clause: Clause
    ) -> dict[Term, Literal]:
        for instance, literal in found.items():
            if not is_ground(instance) and literal != TRUE:
                raise NonGroundError(
                    f"the answer `{show(instance)}` is uncertain and still has a variable",
                    clause.span,
                    "ask about ground atoms, or bind the variable in the clause that answers",
                )
        # An answer with variables covers the ground ones too.
        return {t: self.literal(t, clause) if is_ground(t) else TRUE for t in found}
