"""Runs any body, depth first, keeping the literals that each solution depends on.

What is left to do is a linked list of frames, and each open alternative is an iterator of such
lists, so nothing here recurses. Calls go to tables; only where Prolog's order of events matters
(before a cut, in a condition, around side effects) are clauses tried in place.
"""

from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import Any, TypeAlias, cast

from plp.errors import NegativeCycleError, PlpError, TermTypeError
from plp.ground.analysis import CHANCE, EFFECT, LABELLED, META
from plp.ground.arithmetic import FAILURES
from plp.ground.bindings import (
    Env,
    Trail,
    deref,
    freeze,
    instantiate,
    instantiate_all,
    match,
    resolve,
    thaw,
    undo,
    unify_all,
)
from plp.ground.builtins import Builtin
from plp.ground.builtins.checks import expected
from plp.ground.database import Namespace
from plp.ground.engine import Engine
from plp.ground.goals import goal_arguments, last_cut
from plp.ground.procedures import Entry, Procedure
from plp.ground.program import FALSE, TRUE, Body, Literal
from plp.ground.tables import Answers, Consumer, Request, Table, Work
from plp.syntax.program import USER, Clause
from plp.syntax.terms import (
    Struct,
    Term,
    Terms,
    Var,
    arguments,
    is_ground,
    signature,
    struct,
)

Frame: TypeAlias = tuple[Any, Env | None, "Scope", "Frame | None"]
"""A goal or a `Step`, the environment if the goal is a clause's, its scope, and what follows."""

SETS, PROOFS, FIRST = range(3)
"""Modes: whether distinct answers are wanted, or every proof in order, or likely just the first."""

_FEW_CLAUSES = 4
_STEPS_BETWEEN_CHARGES = 256


class Scope:
    """What the goals of one use of a clause have in common."""

    __slots__ = ("barrier", "checkpoint", "clause", "depth", "mode", "namespace", "start")

    def __init__(
        self,
        clause: Clause,
        namespace: Namespace,
        mode: int,
        barrier: int = 0,
        start: int = 0,
        depth: int = 0,
        checkpoint: object = None,
    ) -> None:
        self.clause, self.namespace, self.mode = clause, namespace, mode
        self.barrier, self.start = barrier, start
        """How many alternatives and literals there were on entry: what a cut goes back to."""
        self.depth, self.checkpoint = depth, checkpoint
        """How many clauses are being tried in place, and one of their calls, to notice a loop."""


class Step:
    """Something to do in place of a goal."""

    def run(self, machine: "Machine", frame: Frame) -> Frame | None:
        raise NotImplementedError


class Sink(Step):
    """The last step, which takes each solution. The terms it needs are in place of the `env`."""

    def terms(self, frame: Frame) -> Sequence[Term]:
        return cast(Sequence[Term], frame[1])

    def defer(self) -> None:
        """Get ready for solutions that come after the machine has gone on."""
        raise recursion_through("a goal that collects all answers")


def recursion_through(what: str) -> PlpError:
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

    def cut(self, barrier: int) -> None:
        """A negative barrier is that of the table's own clause."""
        del self.choices[max(barrier, 0) :]
        self.was_cut |= barrier < 0

    def assume(self, literal: Literal) -> bool:
        if literal != TRUE:
            self.body += (literal,)
        return literal != FALSE

    def enclosed(self, scope: Scope, mode: int, namespace: Namespace | None = None) -> Scope:
        """A scope for a goal whose cuts stay inside it."""
        namespace = scope.namespace if namespace is None else namespace
        barrier, start = len(self.choices), len(self.body)
        return Scope(scope.clause, namespace, mode, barrier, start, scope.depth, scope.checkpoint)

    def sequence(
        self, goals: Terms, env: Env | None, scope: Scope, rest: Frame | None
    ) -> Frame | None:
        cut = last_cut(goals)
        for position in range(len(goals) - 1, -1, -1):
            if position == cut - 1 and scope.mode != FIRST:
                outer = scope.barrier, scope.start, scope.depth, scope.checkpoint
                scope = Scope(scope.clause, scope.namespace, FIRST, *outer)
            rest = goals[position], env, scope, rest
        return rest

    def meta_call(self, goal: Term, scope: Scope, rest: Frame | None) -> Frame:
        if signature(goal) is None:
            raise expected("a goal", goal)
        namespace = self.engine.database.user if scope.namespace.is_library else None
        return goal, None, self.enclosed(scope, scope.mode, namespace), rest

    def arguments(self, goal: Term, env: Env | None) -> Terms:
        if type(goal) is not Struct:
            return ()
        if goal.ground:
            return goal.args
        return tuple(map(deref, goal.args)) if env is None else instantiate_all(goal.args, env)

    def run(self, frame: Frame | None) -> Work:
        """Find every solution. The list of frames ends in a `Sink`."""
        choices, trail, budget = self.choices, self.trail, self.engine.budget
        steps = 0
        current = frame
        try:
            while frame is not None or choices:
                steps += 1
                if steps == _STEPS_BETWEEN_CHARGES:
                    steps = 0
                    self._pulse()
                if frame is None:
                    alternatives, mark, self.body = choices[-1]
                    while len(trail) > mark:
                        trail.pop().value = None
                    frame = next(alternatives, None)
                    if frame is None:
                        choices.pop()
                    continue
                goal, env, scope, rest = frame
                if isinstance(goal, Step):
                    frame = goal.run(self, frame)
                    continue
                current = frame
                if type(goal) is Struct:
                    key = goal.name, len(goal.args)
                elif type(goal) is str:
                    key = goal, 0
                else:
                    goal = resolve(goal if env is None else instantiate(goal, env))
                    frame = self.meta_call(goal, scope, rest)
                    continue
                target = scope.namespace[key]
                if type(target) is Builtin:
                    frame = (
                        target.function(self, frame)
                        if target.control
                        else self._builtin(target, frame)
                    )
                elif type(target) is Procedure:
                    frame = yield from self._call(target, frame)
                elif self.engine.database.unknown_fails:
                    frame = None
                else:
                    raise self.engine.database.unknown(key, scope.namespace)
            budget.used += steps // 4
        except (PlpError, *FAILURES) as failure:
            if current is None:
                raise
            raise self.engine.located(failure, current[2].clause, current[0]) from None
        return self.was_cut

    def _pulse(self) -> None:
        self.engine.budget.spend(_STEPS_BETWEEN_CHARGES)
        if self.table is not None:
            self.table.pattern.procedure.spent += _STEPS_BETWEEN_CHARGES
            self.engine.scheduler.account(self.table)

    def _builtin(self, builtin: Builtin, frame: Frame) -> Frame | None:
        goal, env, scope, rest = frame
        args = self.arguments(goal, env)
        if not builtin.shallow:
            args = tuple(map(resolve, args))
        found = (
            builtin.function(self, scope, *args) if builtin.contextual else builtin.function(*args)
        )
        if found is True or found is False:
            return rest if found else None
        if type(found) is tuple:
            return rest if unify_all(args, found, self.trail) else None
        self.offer(self.each(args, ((solution, TRUE) for solution in found), rest))
        return None

    def each(
        self, args: Sequence[Term], solutions: Iterable[tuple[Terms, Literal]], rest: Frame | None
    ) -> Iterator[Frame]:
        """Alternatives that unify the arguments with each solution, and assume its literal."""
        trail, mark, body = self.trail, len(self.trail), self.body
        assert rest is not None
        for solution, literal in solutions:
            if unify_all(args, solution, trail) and self.assume(literal):
                yield rest
            else:
                undo(trail, mark)
                self.body = body
                self.engine.budget.spend(1)

    def _call(self, procedure: Procedure, frame: Frame) -> Generator[Request, None, Frame | None]:
        goal, env, scope, rest = frame
        engine, args = self.engine, self.arguments(goal, env)
        traits = engine.traits(procedure)
        if traits & META and not scope.namespace.is_library and scope.namespace.name != USER:
            args = _qualified(procedure, args, scope.namespace)
        if (traits & (EFFECT | META) or scope.mode == FIRST) and self._is_in_place(
            procedure, args, scope
        ):
            return self._in_place(procedure, args, scope, rest)
        args = tuple(map(resolve, args))
        ordered = scope.mode == PROOFS or (scope.mode == FIRST and not all(map(is_ground, args)))
        while True:
            pattern, key, free = engine.call(procedure, args, ordered)
            answers = pattern.done.get(key)
            if answers is None and procedure.is_relation:
                answers = engine.relations.answers(pattern, key)
            elif answers is None:
                yield pattern, key
                answers = pattern.done.get(key)
            if answers is not None:
                return self.consume(free, answers, False, rest)
            table = pattern.tables[key]
            if not ordered or (table.complete and not table.cyclic):
                return self._consume_table(table, free, scope, rest)
            ordered = False  # a cycle has endless proofs, so its answers count once each

    def _is_in_place(self, procedure: Procedure, args: Terms, scope: Scope) -> bool:
        traits = procedure.traits or 0
        if traits & (CHANCE | LABELLED) or procedure.is_relation:
            return False
        if not traits & EFFECT:
            if scope.mode != FIRST or all(map(is_ground, args)):
                closures = (arg for arg in args if traits & META and signature(arg))
                if not any(self.engine.is_effectful_closure(c, scope.namespace) for c in closures):
                    return False
        if scope.checkpoint == self._fingerprint(procedure, args):
            procedure.traits = traits | CHANCE  # it loops, so from now on only tables will do
            return False
        return True

    def _fingerprint(self, procedure: Procedure, args: Terms) -> object:
        return procedure, self.engine.changes, [None if type(arg) is Var else arg for arg in args]

    def _in_place(
        self, procedure: Procedure, args: Terms, scope: Scope, rest: Frame | None
    ) -> None:
        entries: Sequence[Entry] = procedure.entries
        if len(entries) > _FEW_CLAUSES:
            entries = self.engine.candidates(procedure, args)
        depth = scope.depth + 1
        is_checkpoint = not depth & (depth - 1)  # Brent's way of finding a cycle
        checkpoint = self._fingerprint(procedure, args) if is_checkpoint else scope.checkpoint
        namespace = self.engine.database.namespaces[procedure.module]
        inner = Scope(
            scope.clause,
            namespace,
            scope.mode,
            len(self.choices),
            len(self.body),
            depth,
            checkpoint,
        )
        procedure.spent += 4
        self.offer(self._clauses(tuple(entries), args, inner, rest))

    def _clauses(
        self, entries: Sequence[Entry], args: Terms, outer: Scope, rest: Frame | None
    ) -> Iterator[Frame]:
        trail, mark = self.trail, len(self.trail)
        shared = (
            outer.namespace,
            outer.mode,
            outer.barrier,
            outer.start,
            outer.depth,
            outer.checkpoint,
        )
        for _, head, clause, _ in entries:
            env: Env = [None] * len(clause.variables)
            if not match(arguments(head), args, env, trail):
                undo(trail, mark)
                continue
            scope = outer if outer.namespace.is_library else Scope(clause, *shared)
            frame = self.sequence(clause.body, env, scope, rest)
            assert frame is not None
            yield frame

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

    def _consume_table(
        self, table: Table, free: list[Var], scope: Scope, rest: Frame | None
    ) -> Frame | None:
        if table.changed_clauses:
            self.require_certainty()
        if not table.complete:
            self._suspend(table, free, scope, rest)
            return None
        if table.changed_clauses:
            del table.pattern.tables[table.key]
        return self.consume(free, table.answers, table.open, rest)

    def require_certainty(self) -> None:
        if self.body:
            raise TermTypeError(
                "this goal has a side effect, but comes after a goal that is uncertain",
                hint="an effect happens once, for all worlds; move it before the uncertain goal",
            )

    def _suspend(self, table: Table, free: list[Var], scope: Scope, frame: Frame | None) -> None:
        """Leave a copy of what is left to do with the table, to be run for each of its answers."""
        goals: list[Term] = []
        scopes: list[Scope] = []
        while frame is not None and not isinstance(frame[0], Step):
            goal, env, goal_scope, frame = frame
            goals.append(goal if env is None else instantiate(goal, env))
            scopes.append(goal_scope)
        assert frame is not None
        sink, needed, sink_scope, _ = frame
        if scope.mode == FIRST or not isinstance(sink, Sink):
            raise recursion_through("a cut or the condition of an if-then-else")
        if self.table is None:
            raise recursion_through("`subquery`")
        sink.defer()
        frozen, names = freeze(
            [*free, *goals, *(term for term in needed or () if term is not None), 0]
        )
        engine, owner, body = self.engine, self.table, self.body

        def resume(answers: Answers) -> Work:
            env: Env = [None] * len(names)
            terms: Env = list(instantiate_all(frozen[len(free) + len(goals) : -1], env))
            rest: Frame = sink, terms, sink_scope, None
            for position in reversed(range(len(goals))):
                rest = frozen[len(free) + position], env, scopes[position], rest
            machine = Machine(engine, owner, body)
            wanted = instantiate_all(frozen[: len(free)], env)
            return machine.run(machine.consume(wanted, answers, table.open, rest))

        engine.scheduler.subscribe(Consumer(owner, table, resume))


def _qualified(procedure: Procedure, args: Terms, namespace: Namespace) -> Terms:
    """Tie the goals that a module passes to a library to that module."""
    goals = goal_arguments((procedure.name, procedure.arity))
    return tuple(
        struct("$in", (namespace.name, a)) if i in goals else a for i, a in enumerate(args)
    )
