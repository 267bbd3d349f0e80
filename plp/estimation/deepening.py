"""Ground a program ever deeper. Each level brackets its questions between two literals."""

import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from io import StringIO
from math import inf, log
from typing import NamedTuple

from plp.errors import TermTypeError
from plp.ground.changes import marker
from plp.ground.depth import OPEN, UNKNOWN, DepthLimit, Recursion
from plp.inference.subject import Subject, finished
from plp.ir.builder import ProgramBuilder
from plp.ir.program import FALSE, TRUE, Atom, GroundProgram, Literal
from plp.syntax.operators import Operators
from plp.syntax.program import Program
from plp.syntax.reader import read_goal
from plp.syntax.terms import arguments, signature, struct
from plp.syntax.writer import show, write_term

_FIRST_DEPTH = 4
_GROWTH = 4
"""The factor by which a level is meant to be larger than the one before."""
_SETTERS = ("set_pita", 2), ("set_mc", 2)


class Level(NamedTuple):
    ground: GroundProgram
    unknown: list[Atom]
    """Outcomes that stand for the calls that were cut off."""
    open: Literal
    """It holds where a question may depend on answers that were not listed."""
    is_monotone: bool
    """Whether those can only make the questions true."""

    @property
    def is_complete(self) -> bool:
        return not self.unknown and self.open == FALSE


class Deepening:
    def __init__(self, subject: Subject, queries: list[str], evidence: Mapping[str, bool]) -> None:
        self._program, self.deepest = _with_depth_bound(subject.program)
        self._subject, self._queries, self._evidence = subject, queries, evidence
        operators = Operators(self._program.operators)
        goals = [read_goal(goal, operators) for goal in subject.goals(queries)]
        for source, value in subject.observed(evidence):
            goal = read_goal(source, operators)
            goals.append(goal if value else goal._replace(body=(struct("\\+", goal.body),)))
        self._recursion, self._follows_calls = Recursion(self._program, goals), False
        self.depth = self.steps = 0
        """Of the last level."""
        self._stride = _FIRST_DEPTH

    def deeper(self) -> Level:
        depth = int(min(self.depth + self._stride, self.deepest))
        level, steps = self._ground(depth)
        rate = log(steps / self.steps) / (depth - self.depth) if 0 < self.steps < steps else 0
        self._stride = max(min(depth, int(log(_GROWTH) / rate) if rate else depth), 1)
        self.depth, self.steps = depth, steps
        return level

    def _ground(self, depth: int) -> tuple[Level, int]:
        limit, given = DepthLimit(depth, self._recursion), self._subject
        subject = Subject(self._program, given.options._replace(fill=limit.fill), (), given.states)
        with redirect_stdout(StringIO()) as written:
            grounder = subject.grounder(self._evidence, queries=self._queries, own_queries=True)
            if limit.unlisted and not self._follows_calls:
                self._program = self._program.extended(self._recursion.open_clauses())
                self._follows_calls = True
                return self._ground(depth)
            opened = grounder.instances(OPEN).get(OPEN, FALSE) if limit.unlisted else FALSE
        engine, lacks_answers = grounder.engine, limit.unlisted or limit.withheld
        if lacks_answers:
            causes = sorted({opened, *limit.withheld} - {FALSE})
            opened = engine.formula.any_of(causes, marker(OPEN))
            grounder.add_real(write_term(OPEN), opened)  # as the evidence is about that world
        steps, ground = engine.budget.used + len(engine.formula.rules), finished(grounder)
        is_monotone = not lacks_answers or self._recursion.is_monotone()
        if UNKNOWN in ground.subqueried or (
            lacks_answers and (grounder.has_changed_itself or ground.subqueried)
        ):
            opened, is_monotone = TRUE, False
        elif not all(limit.unlisted.values()):
            opened = TRUE
        opened = grounder.final(opened)
        if (real := ground.observable.get(write_term(OPEN), opened)) != opened != TRUE:
            builder = ProgramBuilder(ground)
            opened = builder.define([[opened], [real]], marker(OPEN))
            ground = builder.build()
        level = Level(ground, limit.unknown, opened, is_monotone)
        if level.is_complete:
            sys.stdout.write(written.getvalue())
        return level, steps


def _with_depth_bound(program: Program) -> tuple[Program, float]:
    """Return the program without cplint's `depth_bound`, and the depth that it allows."""
    settings, directives = {}, []
    for directive in program.directives:
        body = []
        for goal in directive.body:
            if signature(goal) in _SETTERS and arguments(goal)[0] in ("depth", "depth_bound"):
                settings[arguments(goal)[0]] = arguments(goal)[1], directive.span
            else:
                body.append(goal)
        directives += [directive._replace(body=tuple(body))] if body else []
    program = program._replace(directives=tuple(directives))
    if "depth" not in settings or settings.get("depth_bound", ("false",))[0] != "true":
        return program, inf
    depth, span = settings["depth"]
    if type(depth) is not int or depth < 1:
        raise TermTypeError(f"the depth `{show(depth)}` is not a whole number above zero", span)
    return program, depth
