"""Solves goals from outside any table: directives, queries and evidence."""

from collections.abc import Callable, Iterator

from plp.errors import LimitError, NonGroundError
from plp.ground.analysis import EFFECT
from plp.ground.bindings import Env, instantiate
from plp.ground.calls import run
from plp.ground.engine import Engine
from plp.ground.machine import SETS, Frame, Gather, Machine, Scope
from plp.ground.resolution import ground_literal
from plp.ground.tables import Request
from plp.ir.program import FALSE, TRUE, Literal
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

_STEPS_PER_LIST = 30
"""A list that is built costs at least so many steps."""


class Solver:
    """Each method takes the clause that its goal stands in, for the module and for messages."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    def solve(self, template: Term, clause: Clause) -> dict[Term, Literal]:
        """Return the instances of a term for which the body of a clause may hold."""
        engine, solutions = self.engine, Gather(0, cost=4)
        engine.asked = clause
        size = max((var.index + 1 for var in variables([template, *clause.body])), default=0)
        scope = Scope(clause, engine.database.namespace(clause.module), SETS)

        def work() -> Iterator[Request]:
            solutions.found.clear()
            env: Env = [None] * size
            machine = Machine(engine, None)
            last: Frame = solutions, [instantiate(template, env)], scope, None
            return run(machine, machine.sequence(clause.body, env, scope, last))

        self._run(work, clause.body, clause)
        return solutions.distinct(engine, clause)

    def _run(self, work: Callable[[], Iterator[Request]], goals: Terms, clause: Clause) -> None:
        """Do some work. If lazy lists make it pass the bound, do it again with ordinary ones.

        Two readers may take one lazy list for two, and so start a recursion that no world does.
        """
        engine, faults, formula = self.engine, self.engine.faults, self.engine.formula
        spent, negations = engine.budget.used + len(formula.rules), len(formula.deferred)
        is_repeatable, first = not engine.scheduler.stack and not engine.options.fill, faults.first
        changes = engine.changes
        try:
            engine.scheduler.run(work())
        except LimitError:
            namespace = engine.database.namespace(clause.module)
            if (
                not engine.eager_cases < faults.lazy_cases < engine.budget.limit / _STEPS_PER_LIST
                or not is_repeatable
                or engine.changes > changes
                or len(formula.deferred) > negations  # half defined, they would hold too often
                or any(engine.goal_traits(goal, namespace) & EFFECT for goal in goals)
            ):
                raise
            engine.scheduler.abandon()
            for literals in engine.known.values():
                literals.clear()
            engine.eager_cases, faults.first = faults.lazy_cases, first
            engine.budget.used = engine.budget.next_check = spent - len(formula.rules)
            engine.scheduler.run(work())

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
            self._run(lambda: ground_literal(engine, goal, clause.module), (goal,), clause)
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
        """Return the ground instances of a literal by their text, or else the literal itself."""
        if is_ground(goal):
            return {write_term(goal): self.literal(goal, clause)}
        atom = goal.args[0] if is_negation(goal) else goal
        found = self.instances(atom, clause)
        general = [term for term in found if not is_ground(term)]
        for term in general:
            if found[term] != TRUE:
                raise NonGroundError(
                    f"the answer `{show(term)}` is uncertain and still has a variable",
                    clause.span,
                    "ask about ground atoms, or bind the variable in the clause that answers",
                )
        if general:  # an answer with variables covers the ground ones too
            found = {t: self.literal(t, clause) if is_ground(t) else TRUE for t in found}
        if not found:
            return {write_term(goal): FALSE if atom is goal else TRUE}
        if atom is goal:
            return {write_term(term): literal for term, literal in found.items()}
        return {write_term(struct("\\+", (term,))): -literal for term, literal in found.items()}
