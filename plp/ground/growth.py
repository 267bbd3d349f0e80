"""Recognises a recursion whose values keep growing, and are past all that could stop it.

The calls or answers so far show which arguments grow, and `GrowthFlow` finds what the clauses
compare those with. A recursion with any other test of them is left to the bound on grounding.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from math import lcm
from typing import Any

from plp.errors import PlpError
from plp.ground.arithmetic import FAILURES, evaluate
from plp.ground.database import Database
from plp.ground.growth_flow import DERIVED, FIXED, FREE, GROWING, KNOWN, GrowthFlow
from plp.ground.tables import Table
from plp.syntax.terms import (
    CONS,
    Real,
    String,
    Struct,
    Term,
    Terms,
    Var,
    arguments,
    is_ground,
    split_list,
)

_LEAST_DEPTH = 200
_LEAST_ROUNDS_PAST_A_TEST = 8
_LEAST_ROUNDS_PER_NUMBER = 3
"""In fewer rounds, numbers may only be changing their signs or places."""


def calls_grow(stack: Sequence[Table], database: Database) -> bool:
    """Tell whether the calls under way will nest for ever."""
    if len(stack) < _LEAST_DEPTH:
        return False
    pattern = stack[-_LEAST_DEPTH // 2].pattern
    procedure = pattern.procedure
    calls = [table.atom_arguments() for table in stack if table.pattern.procedure is procedure]
    if len(calls) < _LEAST_DEPTH:
        return False
    columns = _columns(calls, len(calls) // 2)
    kinds = [column.kind for column in columns]
    flow = GrowthFlow(database, {procedure: kinds}, descends=True)
    if GROWING not in kinds or not flow.follows({pattern: kinds}):
        return False
    if not _repeats(columns, 1):  # the other arguments may be counters that wrap
        return False
    flow.limits.update(*(column.early for column in columns if column.kind == KNOWN))
    return _are_past((column for column in columns if column.kind == GROWING), [columns], flow)


def answers_grow(cycle: Sequence[Table], database: Database) -> bool:
    """Tell whether a proof has come round to the same answer but for values that grow.

    It has once there have been more rounds than such answers, and it can then go round for ever.
    """
    rounds, tables = cycle[0].rounds, [table for table in cycle if table.answers]
    if len(tables) > rounds:
        return False
    rows = {table: list(map(table.atom_arguments, table.answers)) for table in tables}
    kinds = {x.pattern.procedure: [FIXED] * x.pattern.procedure.arity for x in cycle}
    growing: list[_Column] = []
    columns = [_columns(rows[table], (*table.history, 0)[0]) for table in tables]
    for table, own in zip(tables, columns, strict=True):
        for place, column in enumerate(own):
            if column.kind == GROWING:
                kinds[table.pattern.procedure][place] = GROWING
                growing.append(column)
    flow = GrowthFlow(database, kinds, descends=False)
    calls = {
        pattern: [FREE if type(x) is Var and x.index >= 0 else FIXED for x in pattern.shape.args]
        for pattern in {table.pattern for table in cycle}
    }
    if not growing or not flow.follows(calls):
        return False
    width = max((own.count(GROWING) for own in kinds.values()), default=0)
    least = _LEAST_ROUNDS_PER_NUMBER * width * any(column.is_numeric for column in growing)
    if rounds < max(least, _LEAST_ROUNDS_PAST_A_TEST * flow.tests):
        return False
    spare = rounds
    for table in tables:
        places = [i for i, kind in enumerate(kinds[table.pattern.procedure]) if kind == FIXED]
        spare -= len({tuple([row[i] for i in places]) for row in rows[table]})
    return width <= spare + 1 and _are_past(growing, filter(None, columns), flow)


def count_goes_on(table: Table, numbers: range, database: Database) -> bool:
    """Tell whether nothing will stop the `between(1, inf, N)` or `length(L, N)` of a clause."""
    if len(numbers) < _LEAST_DEPTH // 2:
        return False
    args = table.atom_arguments()
    flow = GrowthFlow(database, {}, descends=False)
    if not flow.follows({table.pattern: [KNOWN if is_ground(x) else FREE for x in args]}):
        return False
    flow.limits.update(args)
    columns = [_Column(numbers, len(numbers) // 2)]
    return flow.counts and _are_past(columns, [columns], flow)


def _are_past(
    growing: Iterable["_Column"], tables: Iterable[Sequence["_Column"]], flow: GrowthFlow
) -> bool:
    """Tell whether the values are past their limits, and their remainders only repeat."""
    divisors = flow.divisors | (flow.limits if Var in map(type, flow.divisors) else set())
    period = lcm(*(x for x in divisors if type(x) is int and x))
    if flow.divisors and not all(_repeats(columns, period) for columns in tables):
        return False
    return all(column.is_past(flow) for column in growing)


def _repeats(columns: Sequence["_Column"], period: int) -> bool:
    """Tell whether the later rows are earlier ones, if what grows counts only by its remainder."""
    own = [x.remainders(period) for x in columns if x.kind != DERIVED]
    rows, middle = list(zip(*own, strict=True)), columns[0].middle
    return set(rows[:middle]).issuperset(rows[middle:])


class _Column:
    """The values that an argument had early on, and those that it has only had since."""

    def __init__(self, values: Sequence[Term], middle: int) -> None:
        self._values, self.middle = values, middle
        self.early: set[Any] = set(values[:middle])
        self.new: set[Any] = set(values[middle:]) - self.early
        self._first, self._last = (values[0], values[middle - 1]), values[-1]
        self.is_numeric = set(map(type, values)) <= {int, Real}
        self.kind = self._kind()

    def _kind(self) -> int:
        if not self.new:
            return FREE if type(self._last) is Var else KNOWN
        if self.is_numeric and self.early:
            grows = max(self.new) > max(self.early) or min(self.new) < min(self.early)
        else:
            grows = bool(self.early) and _depth([self._last]) > _depth(self._first)
        return GROWING if grows else DERIVED

    def remainders(self, period: int) -> Sequence[object]:
        if self.kind != GROWING:
            return self._values
        if period == 1:
            return [0] * len(self._values)
        return [x % period if type(x) is int else _length(x) % period for x in self._values]

    def is_past(self, flow: GrowthFlow) -> bool:
        """Tell whether all new values have left the limits behind, and cannot converge."""
        reach = sum(map(abs, (x for shift in flow.shifts for x in _numbers([shift]))))
        limits = [x + sign * reach for x in _numbers(flow.limits) for sign in (1, -1)]
        if not self.is_numeric:
            if flow.tests and flow.measures:
                longest = max(map(_length, flow.limits))
                if _length(self._first[1]) <= max([longest, *limits]):
                    return False
            return not flow.tests or _depth(self._first[1:]) > _depth(flow.limits)
        if flow.spells or (flow.multiplies and Real in map(type, self.new)):
            return False
        ahead = [*self.early, *limits]
        low, high = min(ahead), max(ahead)
        return not flow.tests or not any(low <= value <= high for value in self.new)


def _columns(rows: Sequence[Terms], middle: int) -> list[_Column]:
    return [_Column(values, middle) for values in zip(*rows, strict=True)]


def _levels(terms: Iterable[Term]) -> Iterator[set[Term]]:
    level = set(terms)
    while level:
        yield level
        level = {arg for term in level for arg in arguments(term)}


def _depth(terms: Collection[Term]) -> int:
    """Return how deep terms are, as if text were a list."""
    texts = (_length(term) for term in terms if type(term) in (str, String))
    return max(sum(1 for _ in _levels(terms)), max(texts, default=0))


def _length(term: Term) -> int:
    text = term.text if type(term) is String else term
    return len(text if type(text) is str else split_list(term)[0])


def _numbers(terms: Iterable[Term]) -> Iterator[float]:
    """Yield the numbers in some terms, and the values of their ground formulas."""
    for level in _levels(terms):
        for term in level:
            is_formula = type(term) is Struct and term.ground and term.name != CONS
            if isinstance(term, int | Real) or is_formula:
                with suppress(PlpError, *FAILURES):
                    yield evaluate(term)
