"""The state of a depth-first search through a body, with the literals that each solution needs.

What is left to do is a linked list of frames that ends in a sink, and each open alternative is an
iterator of such lists, so nothing here recurses.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias, cast

from plp.errors import NegativeCycleError, TermTypeError
from plp.ground.bindings import (
    Env,
    Trail,
    deref,
    freeze,
    instantiate_all,
    resolve,
    thaw,
    undo,
    unify_all,
)
from plp.ground.builtins import Builtin
from plp.ground.builtins.checks import expected
from plp.ground.database import Namespace
from plp.ground.engine import Engine
from plp.ground.goals import last_cut
from plp.ground.tables import Answers, Table
from plp.ir.program import FALSE, TRUE, Body, Literal
from plp.syntax.program import Clause
from plp.syntax.terms import (
    Struct,
    Term,
    Terms,
    is_ground,
    signature,
)

Frame: TypeAlias = tuple[Any, Env | None, "Scope", "Frame | None"]
"""A goal or a `Step`, the environment if the goal is a clause's, its scope, and what follows."""
Lineage: TypeAlias = tuple[int, object]
"""How many clauses are being tried in place, and one of their calls, by which to notice a loop."""

SETS, PROOFS, FIRST = range(3)
"""Modes: whether distinct answers are wanted, or every proof in order, or likely just the first."""


class Scope:
    """What the goals of one use of a clause have in common."""

    __slots__ = ("barrier", "clause", "lineage", "mode", "namespace", "start")

    def __init__(
        self,
        clause: Clause,
        namespace: Namespace,
        mode: int,
        barrier: int = 0,
        start: int = 0,
        lineage: Lineage = (0, None),
    ) -> None:
        self.clause, self.namespace, self.mode, self.lineage = clause, namespace, mode, lineage
        self.barrier, self.start = barrier, start
        """How many alternatives and literals there were on entry: what a cut goes back to."""

    def varied(self, clause: Clause, mode: int) -> "Scope":
        return Scope(clause, self.namespace, mode, self.barrier, self.start, self.lineage)


class Step:
    """Something to do in place of a goal."""

    def run(self, machine: "Machine", frame: Frame) -> Frame | None:
        raise NotImplementedError


class Sink(Step):
    """The last step, which takes each solution. The terms it needs are in place of the `env`."""

    def terms(self, frame: Frame) -> Sequence[Term]:
        return cast(Sequence[Term], frame[1] or ())

    def defer(self) -> None:
        """Get ready for solutions that come after the machine has gone on."""
        raise recursion_through("a goal that collects all answers")


class Gather(Sink):
    """Keeps a copy of its term for each solution, with the literals from number `start` on."""

    def __init__(self, start: int, cost: int) -> None:
        self.start, self.cost = start, cost
        self.found: list[tuple[Term, Body]] = []

    def run(self, machine: "Machine", frame: Frame) -> None:
        term = resolve(self.terms(frame)[0])
        term = term if is_ground(term) else freeze([term])[0][0]
        self.found.append((term, machine.body[self.start :]))
        machine.engine.budget.spend(self.cost)

    def distinct(self, engine: Engine, clause: Clause) -> dict[Term, Literal]:
        """Return each term once, with the literal of the worlds in which it is a solution."""
        bodies: dict[Term, list[Body]] = {}
        for term, body in self.found:
            bodies.setdefault(term, []).append(body)
        return {term: engine.formula.either(found, clause) for term, found in bodies.items()}


def recursion_through(what: str) -> NegativeCycleError:
    return NegativeCycleError(
        f"this call depends on itself through {what}",
        hint="that needs the call's answers before they are known; move it out of the recursion",
    )


class Machine:
    def __init__(self, engine: Engine, table: Table | None, body: Body = ()) -> None:
        self.engine, self.table, self.body = engine, table, body
        self.trail: Trail = []
        self.choices: list[tuple[Iterator[Frame], int, Body]] = []
        self.was_cut = False

    def offer(self, alternatives: Iterator[Frame]) -> None:
        """Try these on backtracking, each from the present bindings and literals."""
        self.choices.append((alternatives, len(self.trail), self.body))

    def assume(self, literal: Literal) -> bool:
        if abs(literal) != TRUE:
            self.body += (literal,)
        return literal != FALSE

    def enclosed(self, scope: Scope, mode: int, namespace: Namespace | None = None) -> Scope:
        """Return a scope for a goal whose cuts stay inside it."""
        namespace = scope.namespace if namespace is None else namespace
        barrier, start = len(self.choices), len(self.body)
        return Scope(scope.clause, namespace, mode, barrier, start, scope.lineage)

    def sequence(
        self, goals: Terms, env: Env | None, scope: Scope, rest: Frame | None
    ) -> Frame | None:
        cut = last_cut(goals)
        for position in range(len(goals) - 1, -1, -1):
            if position == cut - 1 and scope.mode != FIRST:
                scope = scope.varied(scope.clause, FIRST)
            rest = goals[position], env, scope, rest
        return rest

    def meta_call(self, goal: Term, scope: Scope, rest: Frame | None) -> Frame:
        key = signature(goal)
        if key is None:
            raise expected("a goal", goal)
        namespace = scope.namespace.for_passed_goal(key)
        return goal, None, self.enclosed(scope, scope.mode, namespace), rest

    def arguments(self, goal: Term, env: Env | None) -> Terms:
        if type(goal) is not Struct:
            return ()
        if goal.ground:
            return goal.args
        return tuple(map(deref, goal.args)) if env is None else instantiate_all(goal.args, env)

    def builtin(self, builtin: Builtin, frame: Frame) -> Frame | None:
        if builtin.effect and not self.engine.allows_effects:
            name = frame[0].name if type(frame[0]) is Struct else frame[0]
            hint = "a goal with an effect belongs in a directive or a query of the program"
            raise TermTypeError(f"a scenario may only ask, but this calls `{name}`", hint=hint)
        if builtin.control:
            following: Frame | None = builtin.function(self, frame)
            return following
        goal, env, scope, rest = frame
        args = self.arguments(goal, env)
        if not builtin.shallow:
            args = tuple(map(resolve, args))
        context = (self, scope) if builtin.contextual else ()
        found = builtin.function(*context, *args)
        if found is True or found is False:
            return rest if found else None
        if type(found) is tuple:
            return rest if unify_all(args, found, self.trail) else None
        self.offer(self.each(args, ((solution, TRUE) for solution in found), rest))
        return None

    def each(
        self, args: Sequence[Term], solutions: Iterable[tuple[Terms, Literal]], rest: Frame | None
    ) -> Iterator[Frame]:
        """Yield alternatives that unify the arguments with a solution and assume its literal."""
        trail, mark, body = self.trail, len(self.trail), self.body
        assert rest is not None
        for solution, literal in solutions:
            if unify_all(args, solution, trail) and self.assume(literal):
                yield rest
            else:
                undo(trail, mark)
                self.body = body
                self.engine.budget.spend(1)

    def consume(
        self, free: Sequence[Term], answers: Answers, is_open: bool, rest: Frame | None
    ) -> Frame | None:
        """Go on with each answer as the values of the free variables."""
        if is_open:
            self.offer(self.each(free, ((thaw(a), lit) for a, lit in answers.items()), rest))
        elif len(answers) == 1:
            ((answer, literal),) = answers.items()
            return rest if unify_all(free, answer, self.trail) and self.assume(literal) else None
        elif answers:
            self.offer(self.each(free, answers.items(), rest))
        return None

    def require_certainty(self) -> None:
        if self.body:
            raise TermTypeError(
                "this goal has a side effect, but comes after a goal that is uncertain",
                hint="an effect happens once, for all worlds; move it before the uncertain goal",
            )
