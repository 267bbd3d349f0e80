"""Runs any body, depth first, keeping the literals that each solution depends on.

What is left to do is a list of frames, and each open alternative is an iterator of such lists,
so nothing here recurses.
"""

from collections.abc import Iterable, Iterator, Sequence

from plp.errors import PlpError, TermTypeError
from plp.ground.arithmetic import FAILURES
from plp.ground.bindings import (
    Env,
    Trail,
    deref,
    instantiate,
    instantiate_all,
    resolve,
    thaw,
    undo,
    unify_all,
)
from plp.ground.builtins import Builtin
from plp.ground.builtins.checks import expected
from plp.ground.calls import call
from plp.ground.database import Namespace
from plp.ground.engine import Engine
from plp.ground.frames import FIRST, Frame, Scope, Step
from plp.ground.goals import last_cut
from plp.ground.procedures import Procedure
from plp.ground.tables import Answers, Table, Work
from plp.ir.program import FALSE, TRUE, Body, Literal
from plp.syntax.terms import (
    Struct,
    Term,
    Terms,
    signature,
)

_STEPS_BETWEEN_CHARGES = 256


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
        if abs(literal) != TRUE:
            self.body += (literal,)
        return literal != FALSE

    def enclosed(self, scope: Scope, mode: int, namespace: Namespace | None = None) -> Scope:
        """A scope for a goal whose cuts stay inside it."""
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
                    frame = self.builtin(target, frame)
                elif type(target) is Procedure:
                    frame = yield from call(self, target, frame)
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
