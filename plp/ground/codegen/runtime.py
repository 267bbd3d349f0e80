"""One clause for one pattern of calls, run as generated code."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from plp.errors import PlpError
from plp.ground.arithmetic import Number, as_term
from plp.ground.bindings import Env
from plp.ground.builtins import Builtin
from plp.ground.engine import Engine
from plp.ground.interpret import interpret_rest
from plp.ground.machine import Machine
from plp.ground.procedures import Entry, Procedure
from plp.ground.shapes import Parts, flat_shape
from plp.ground.tables import Answers, Consumer, Pattern, Runner, Table, Work
from plp.ir.program import Body, Literal
from plp.syntax.program import Clause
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
        self, engine: Engine, entry: Entry, parts: Parts, pattern: Pattern, write: "Write"
    ) -> None:
        self._write = write
        self.engine, self.entry, self.parts, self.pattern = engine, entry, parts, pattern
        self.ordered = pattern.ordered
        self.wanted: dict[int, list[Var]] = {}
        """The free variables of each positive call."""
        self._meta_patterns: dict[tuple[Signature | None, tuple[bool, ...]], Pattern | None] = {}
        self._resumers: dict[int, Callable[..., Work]] = {}

    def runner(self) -> Runner:
        return self._write(self, None)

    def interpret(self, table: Table, start: int, env: Env, body: Body) -> Work:
        return interpret_rest(self.engine, table, self.entry, self.parts.outputs, env, start, body)

    def divert(
        self, table: Table, start: int, env: Env, body: Body, callee: Table
    ) -> Iterable[Any]:
        """Deal with a call whose table cannot simply be looped over."""
        if callee.complete or callee.changed_clauses or self.ordered or start not in self.wanted:
            return self.interpret(table, start, env, body)
        if start not in self._resumers:
            self._resumers[start] = self._write(self, start)
        resume = partial(self._resume, table, start, env, body, callee)
        self.engine.scheduler.subscribe(Consumer(table, callee, resume))
        return ()

    def _resume(
        self, table: Table, start: int, env: Env, body: Body, callee: Table, answers: Answers
    ) -> Work:
        if not callee.open:
            return self._resumers[start](table, env, body, answers, callee.pattern)
        feed, outputs = (self.wanted[start], answers), self.parts.outputs
        return interpret_rest(
            self.engine, table, self.entry, outputs, env[:], start + 1, body, feed
        )

    def meta_pattern(self, closure: Term, given: tuple[bool, ...]) -> Pattern | None:
        """For a ground closure with more arguments, each given or free. None needs the machine."""
        name = signature(closure)
        if (name, given) not in self._meta_patterns:
            self._meta_patterns[name, given] = name and self._meta_pattern(name, given)
        return self._meta_patterns[name, given]

    def _meta_pattern(self, name: Signature, given: tuple[bool, ...]) -> Pattern | None:
        engine = self.engine
        key = name[0], name[1] + len(given)
        namespace = engine.database.namespaces[self.entry[2].module].for_passed_goal(key)
        procedure = namespace[key]
        if (
            type(procedure) is not Procedure
            or name[0] == ":"
            or engine.needs_machine(procedure, namespace)
        ):
            return None
        return engine.pattern(procedure, flat_shape((True,) * name[1] + given), self.ordered)

    def exists(self, pattern: Pattern, key: Terms, answers: Answers) -> Literal:
        if key not in pattern.exists:
            pattern.exists[key] = self.engine.formula.any_of(answers.values(), self.entry[2])
        return pattern.exists[key]

    def prove(self, table: Table, answer: Terms, body: Body, clause: Clause) -> None:
        """What `derive` is to other tables, for one that keeps every proof."""
        table.answers[*answer, len(table.answers)] = self.engine.formula.either([body], clause)

    def result(self, value: Number) -> Term:
        if isinstance(value, int):
            self.engine.budget.spend_on_integer(value)
        return as_term(value)

    def solutions(self, table: Table, builtin: Builtin, args: Terms) -> Iterable[Terms]:
        context = (Machine(self.engine, table), None) if builtin.contextual else ()
        found = builtin.function(*context, *args)
        if found is True or found is False:
            return (args,) if found else ()
        return (found,) if type(found) is tuple else self._charged(table, found)

    def _charged(self, table: Table, solutions: Iterable[Terms]) -> Iterator[Terms]:
        for number, solution in enumerate(solutions, 1):
            if not number % 256:
                table.pattern.procedure.spent += 256
                self.engine.budget.spend(256)
                self.engine.scheduler.account(table)
            yield solution

    def error(self, failure: Exception, position: int) -> PlpError:
        clause = self.entry[2]
        return self.engine.located(failure, clause, clause.body[position] if clause.body else None)


Write = Callable[[Join, int | None], Callable[..., Work]]
"""Makes the function that starts the clause, or that resumes it at the goal of this number."""
