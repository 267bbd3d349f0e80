"""Grounding that cuts off deep calls, and records what is unknown for that reason.

A ground call that is cut off holds if an *unknown* outcome does. A call with variables has answers
that cannot even be listed. It gets none, and further clauses derive `OPEN` in the worlds that make
such a call. A call that keeps making answers from its own has the latest *withheld* from it, which
changes only the worlds in which one of those holds.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, partial

from plp.graphs import reachable
from plp.ground.analysis import CHANCE, INVENTIVE, META
from plp.ground.engine import Engine
from plp.ground.goals import called_by, last_cut
from plp.ground.predicates import PredicateGraph, atom_of, calls
from plp.ground.resolution import fill
from plp.ground.tables import Answers, Table, Work
from plp.ir.program import TRUE, Atom, Literal
from plp.syntax.clause import QUESTIONS
from plp.syntax.program import USER, Clause, Program
from plp.syntax.terms import (
    Real,
    Signature,
    Term,
    Terms,
    arguments,
    compound,
    is_a,
    is_negation,
    signature,
    struct,
    variable,
)

OPEN = "$open"
UNKNOWN = "$unknown"
"""The head of the choices whose outcomes are unknown."""
_PREFIX = OPEN + " "
_CERTAIN_ROUNDS = 16
"""The rounds that a certain recursion gets for each level of depth, as most of them do end."""


class Recursion:
    """What the text of a program tells about the calls that may be cut off."""

    def __init__(self, program: Program, goals: Iterable[Clause]) -> None:
        """The bodies of `goals` are asked beside the program's own questions."""
        self.recursive = set(PredicateGraph(program).recursive())
        self.is_plain = all(clause.module == USER for clause in program.clauses)
        """Whether a predicate's name tells which one it is."""
        self._rules: list[tuple[Term, Clause]] = [(OPEN, goal) for goal in goals]
        for clause in program.clauses:
            for head in clause.heads:
                if signature(head) in QUESTIONS:
                    asked = clause._replace(body=(*clause.body, _asked(head)))
                    self._rules.append((OPEN, asked))
                elif clause.body:
                    self._rules.append((head, clause))
        callers = defaultdict[Signature | None, set[Signature | None]](set)
        for head, clause in self._rules:
            for called in called_by(clause.body):
                callers[called].add(signature(atom_of(head)))
        self._deep = reachable([None, *self.recursive], callers.__getitem__)
        """The predicates that may lead to a recursion. None stands for a goal that is unknown."""
        posing = (
            x for x in program.clauses if any(signature(head) in QUESTIONS for head in x.heads)
        )
        goals_run = (goal for clause in (*posing, *program.directives) for goal in clause.body)
        self.poses_questions = not self._deep.isdisjoint(called_by(goals_run))
        """Whether a recursion may decide what is asked or observed, or serve a directive."""

    def is_monotone(self) -> bool:
        """Tell whether further answers of a recursion can only make more questions hold."""
        return not any(
            is_negation(head)
            or last_cut(clause.body) >= 0
            or any(
                negated and not self._deep.isdisjoint(called_by([goal]))
                for goal, negated in calls(clause.body)
            )
            or None in called_by(clause.body)
            for head, clause in self._rules
            if signature(atom_of(head)) in self._deep
        )

    def open_clauses(self) -> Iterator[Clause]:
        """Yield clauses that follow each call to its subgoals, in the worlds that reach them."""
        for head, clause in self._rules:
            if signature(atom_of(head)) in self._deep:
                heads = (OPEN if head == OPEN else _opened(atom_of(head)),)
                for body in (*self._ways(clause.body), ("fail",)):
                    yield clause._replace(heads=heads, labels=(), body=body)

    def _ways(self, goals: Terms) -> Iterator[Terms]:
        """Yield bodies, one of which holds wherever these goals make a call with no answers."""
        before: Terms = ()
        for goal in goals:
            yield from ((*before, *way) for way in self._ways_of(goal))
            if goal != "!":
                before += (struct("call", (goal,)) if last_cut((goal,)) >= 0 else goal,)

    def _ways_of(self, goal: Term) -> Iterator[Terms]:
        if self._deep.isdisjoint(called_by([goal])):
            return
        key, parts = signature(goal), arguments(goal)
        if is_negation(goal) or key in ((",", 2), ("->", 2), ("*->", 2), ("once", 1)):
            yield from self._ways(parts)
        elif key == (";", 2):
            first = parts[0]
            unless = (struct("\\+", first.args[:1]),) if is_a(first, "->", 2) else ()
            yield from self._ways_of(first)
            yield from ((*unless, *way) for way in self._ways_of(parts[1]))
        else:
            yield (_opened(goal),) if key and key in self._deep else ()


def _asked(question: Term) -> Term:
    goal, *value = arguments(question)
    return goal if value in ([], ["true"]) else struct("\\+", (goal,))


def _opened(goal: Term) -> Term:
    return compound(_PREFIX + (signature(goal) or ("", 0))[0], *arguments(goal))


class DepthLimit:
    """Its `fill` takes the place of the grounder's own, for one grounding."""

    def __init__(self, depth: int, recursion: Recursion) -> None:
        self._depth, self._recursion = depth, recursion
        self._filled: set[Term] = set()
        self.unknown: list[Atom] = []
        self.unlisted: dict[Term, bool] = {}
        """The calls with variables that were cut off, and whether `OPEN` accounts for each."""
        self.withheld: set[Literal] = set()

    @cached_property
    def _needs_all_certain(self) -> bool:
        """Tell whether a missing certain answer could do worse than leave a question unproved."""
        return self._recursion.poses_questions or not self._recursion.is_monotone()

    def _withholds(self, engine: Engine, table: Table, rounds: int, new: Answers) -> bool:
        procedure, recursion = table.pattern.procedure, self._recursion
        if rounds < self._depth or table.pattern.ordered or not recursion.is_plain:
            return False
        traits = engine.traits(procedure)
        if not traits & INVENTIVE or (procedure.name, procedure.arity) not in recursion.recursive:
            return False
        if TRUE in new.values() and (
            rounds < _CERTAIN_ROUNDS * self._depth or self._needs_all_certain
        ):
            return False
        self.withheld.update(new.values())
        return True

    def fill(self, engine: Engine, table: Table) -> Work:
        if not engine.scheduler.withholds:
            engine.scheduler.withholds = partial(self._withholds, engine)
        pattern = table.pattern
        procedure, free = pattern.procedure, tuple(map(variable, range(pattern.shape.free)))
        name = procedure.name.removeprefix(_PREFIX)
        call = compound(name, *pattern.shape.fill(table.key, free))
        if name != procedure.name:
            if call in self.unlisted:
                self.unlisted[call] = True
                engine.scheduler.mark_open(table, next(procedure.clauses()))
                table.answers[free] = TRUE
            elif call in self._filled:
                yield from fill(engine, table)
        elif not self._is_too_deep(engine, table):
            self._filled.add(call)
            yield from fill(engine, table)
        elif free:
            self.unlisted.setdefault(call, False)
        else:
            clause = next(procedure.clauses())
            self.unknown.append(engine.formula.choose(clause, (UNKNOWN,), (Real(0.5),)))
            engine.scheduler.derive(table, (), (self.unknown[-1],), clause)
        return None

    def _is_too_deep(self, engine: Engine, table: Table) -> bool:
        pattern, procedure = table.pattern, table.pattern.procedure
        if len(engine.scheduler.stack) <= self._depth or pattern.ordered:
            return False
        traits = engine.traits(procedure)
        recurs = traits & META or (procedure.name, procedure.arity) in self._recursion.recursive
        is_followed = self._recursion.is_plain and procedure.module == USER and not procedure.hidden
        return bool(traits & CHANCE and recurs and (is_followed or not pattern.shape.free))
