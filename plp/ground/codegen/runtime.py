"""One clause for one pattern of calls, run as generated code."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from plp.errors import PlpError
from plp.ground.analysis import EFFECT
from plp.ground.bindings import Env, instantiate_all, match
from plp.ground.builtins import Builtin
from plp.ground.calls import run
from plp.ground.engine import Engine
from plp.ground.interpret import frames
from plp.ground.machine import Machine
from plp.ground.procedures import Entry
from plp.ground.shapes import Parts, flat_shape
from plp.ground.tables import Answers, Pattern, Table, Work
from plp.ir.program import Body, Literal
from plp.syntax.terms import (
    Signature,
    Term,
    Terms,
    Var,
    signature,
)


class Join:
    """What the generated functions of one clause and pattern call back into."""

    def __init__(
        self,
        engine: Engine,
        entry: Entry,
        goals: Terms,
        parts: Parts,
        pattern: Pattern,
        write: "Write",
    ) -> None:
        self._write = write
        self.engine, self.entry, self.parts, self.pattern = engine, entry, parts, pattern
        self.goals = goals
        """These are the goals of the clause's body, or others that mean the same."""
        self.ordered = pattern.ordered
        self.wanted: dict[int, list[Var]] = {}
        """The free variables of each positive call."""
        self._meta_patterns: dict[tuple[Signature | None, tuple[bool, ...]], Pattern | None] = {}
        self._resumers: dict[int, Callable[..., Work]] = {}

    def interpret(
        self, table: Table, start: int, env: Env, body: Body, answers: Answers | None = None
    ) -> Work:
        """Go on from goal number `start`, once for each of the `answers` to the goal before it."""
        machine = Machine(self.engine, table, body)
        answer = instantiate_all(self.parts.outputs, env)
        frame = frames(machine, self.entry, answer, env, self.goals[start:])
        if answers is None:
            return run(machine, frame)
        free = instantiate_all(self.wanted[start - 1], env)
        return run(machine, machine.consume(free, answers, True, frame))

    def divert(
        self, table: Table, start: int, env: Env, body: Body, callee: Table
    ) -> Iterable[Any]:
        """Deal with a call whose table cannot simply be looped over."""
        if callee.complete or callee.changed_clauses or self.ordered or start not in self.wanted:
            return self.interpret(table, start, env, body)
        if start not in self._resumers:
            self._resumers[start] = self._write(self, start)

        def resume(answers: Answers) -> Work:
            if callee.open:
                return self.interpret(table, start + 1, env[:], body, answers)
            return self._resumers[start](table, env, body, answers, callee.pattern)

        self.engine.scheduler.subscribe(table, callee, resume)
        return ()

    def meta_pattern(self, closure: Term, given: tuple[bool, ...]) -> Pattern | None:
        """Return the pattern of a closure with more arguments, or None if it needs the machine."""
        name = signature(closure)
        if (name, given) not in self._meta_patterns:
            self._meta_patterns[name, given] = name and self._meta_pattern(name, given)
        return self._meta_patterns[name, given]

    def _meta_pattern(self, name: Signature, given: tuple[bool, ...]) -> Pattern | None:
        engine = self.engine
        key = name[0], name[1] + len(given)
        namespace = engine.database.namespaces[self.entry[2].module].for_passed_goal(key)
        procedure = engine.tabled(key, namespace)
        if procedure is None or name[0] == ":":
            return None
        return engine.pattern(procedure, flat_shape((True,) * name[1] + given), self.ordered)

    def exists(self, pattern: Pattern, key: Terms, answers: Answers) -> Literal:
        if key not in pattern.exists:
            pattern.exists[key] = self.engine.formula.any_of(answers.values(), self.entry[2])
        return pattern.exists[key]

    def solutions(self, table: Table, builtin: Builtin, args: Terms) -> Iterable[Terms]:
        context = (Machine(self.engine, table), None) if builtin.contextual else ()
        found = builtin.function(*context, *args)
        if found is True or found is False:
            return (args,) if found else ()
        return (found,) if type(found) is tuple else self._charged(table, found)

    def _charged(self, table: Table, solutions: Iterable[Terms]) -> Iterator[Terms]:
        for number, solution in enumerate(solutions, 1):
            if not number % 256:
                self.engine.scheduler.pulse(table, 256)
            yield solution

    def error(self, failure: Exception, position: int) -> PlpError:
        goal = self.goals[position] if self.goals else None
        return self.engine.located(failure, self.entry[2], goal)

    def retry(self, error: PlpError, table: Table, key: Terms, before: int) -> Work:
        """Run the clause again in the machine, which can tell the worlds that reach an error.

        The table had `before` answers when the code that failed began.
        """
        if (
            not self.engine.faults.may_wait(error)
            or self.engine.traits(self.pattern.procedure) & EFFECT
        ):
            raise error
        while self.ordered and len(table.answers) > before:
            table.answers.popitem()
        env: Env = [None] * len(self.entry[2].variables)
        match(self.parts.inputs, key, env, [])
        return self.interpret(table, 0, env, ())


Write = Callable[[Join, int | None], Callable[..., Work]]
"""Makes the function that starts the clause, or that resumes it at the goal of this number."""
