"""All marginals from one forward and one backward pass, without underflow."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from plp.circuit.circuit import UNIT, Circuit, Table
from plp.circuit.fold import Passes, Store, leaf_factors
from plp.circuit.schedule import Schedule, schedule
from plp.circuit.semiring import LOG, REAL, Semiring, Values
from plp.circuit.wiring import Indices, ranges
from plp.ir.program import Literal
from plp.limits import Monitor

_FOLDED_PRODUCTS = 1024
"""Below this many products, batch included, a numpy call of its own costs more than the join."""


class Posterior(NamedTuple):
    """For impossible evidence the logarithm is minus infinity, and the rest means nothing."""

    log_evidence: Values
    marginals: Values
    """A row for each literal of the evaluator."""
    gradient: Values | None
    """Of `log_evidence`, a row for each of `Circuit.outcomes`. Times a weight, that is how often
    the outcome is expected to be used. The rows of `ZERO` and `ONE` mean nothing."""


class Evaluator:
    """Answers for a circuit, again and again. It can be shared between threads."""

    def __init__(self, circuit: Circuit, literals: Sequence[Literal]) -> None:
        self.circuit = circuit
        self._schedules: dict[int, Schedule] = {}
        views = [circuit.views[literal] for literal in literals]
        number = {table: i for i, table in enumerate(dict.fromkeys(view.table for view in views))}
        self._viewed = _Tables(circuit, number)
        self._roots = _Tables(circuit, circuit.roots)
        is_leaf = np.array([table in circuit.leaves for table in number], bool)
        self._viewed_leaves = _Tables(circuit, self._viewed.tables[is_leaf])
        self._leaf_rows = np.flatnonzero(is_leaf.repeat(self._viewed.sizes))
        self._table_of = np.array([number[view.table] for view in views], np.intp)
        counts = [len(view.rows) for view in views]
        self._literal_of = np.arange(len(views)).repeat(counts)
        rows = np.fromiter(chain.from_iterable(view.rows for view in views), np.intp)
        self._true_rows = rows + self._viewed.starts[self._table_of][self._literal_of]

    def __call__(
        self,
        weights: Values,
        likelihoods: Mapping[Literal, Values] | None = None,
        monitor: Monitor | None = None,
        *,
        gradient: bool = False,
    ) -> Posterior:
        """`weights` has a row for each of `Circuit.outcomes`. A likelihood has two rows, which
        weigh the worlds where its literal is false and those where it is true.

        Either no array has a batch axis, or all have one, of full length or of length 1.
        """
        likelihoods = likelihoods or {}
        monitor = monitor or Monitor()
        try:
            with np.errstate(all="raise"):
                return self._evaluate(REAL, weights, likelihoods, monitor, gradient)
        except FloatingPointError:  # rows of one table differ by more than a double spans
            with np.errstate(all="ignore"):
                return self._evaluate(LOG, weights, likelihoods, monitor, gradient)

    @cached_property
    def rows_per_case(self) -> int:
        """About how many values are held at once for each member of a batch."""
        largest = max((wiring.scratch for *_, wiring in self.circuit.joins.values()), default=0)
        return sum(self.circuit.sizes[table] for table in self._read_backward) + 3 * largest

    @cached_property
    def _wanted(self) -> set[Table]:
        return self.circuit.above(self._viewed_leaves.tables.tolist())

    @cached_property
    def _read_backward(self) -> set[Table]:
        kept = {*self.circuit.roots, *self._viewed.tables.tolist()}
        for table in self._wanted.intersection(self.circuit.joins):
            left, right, _ = self.circuit.joins[table]
            if left in self._wanted:
                kept.add(right)
            if right in self._wanted:
                kept.add(left)
        return kept

    @cached_property
    def _counted(self) -> Values:
        counted = np.zeros(len(self.circuit.sizes))
        counted[list(self.circuit.below(self.circuit.roots))] = 1
        return counted

    def _evaluate(
        self,
        semiring: Semiring,
        weights: Values,
        likelihoods: Mapping[Literal, Values],
        monitor: Monitor,
        gradient: bool,
    ) -> Posterior:
        weights = semiring.lift(weights)
        lifted = {literal: semiring.lift(pair) for literal, pair in likelihoods.items()}
        factors = leaf_factors(self.circuit, semiring, lifted)
        batch = max(values.size // len(values) for values in (weights, *factors.values()))
        small = _FOLDED_PRODUCTS >> batch.bit_length() - 1 if batch < 64 else 0
        if small not in self._schedules:
            self._schedules[small] = schedule(self.circuit, small)
        passes = Passes(self._schedules[small], semiring, weights, factors, monitor)
        passes.forward(None if gradient else self._read_backward)
        sums = self._roots.sums(semiring, self._roots.read(passes, passes.values))
        flows = self._viewed.read(passes, passes.values)
        slopes = None
        if gradient or self._wanted:
            seeds = dict(zip(self.circuit.roots, semiring.invert(sums), strict=True))
            seeds |= dict.fromkeys(self._wanted.intersection(self.circuit.side_roots), semiring.one)
            slopes = passes.backward(seeds, None if gradient else self._wanted)
            at_leaves = self._viewed_leaves.read(passes, slopes)
            flows[self._leaf_rows] = semiring.times(flows[self._leaf_rows], at_leaves)
        true = np.full((len(self._table_of), *passes.batch), semiring.zero)
        semiring.accumulate(true, self._literal_of, flows[self._true_rows])
        totals = self._viewed.sums(semiring, flows)[self._table_of]
        if semiring.is_linear and not (np.isfinite(sums).all() and np.isfinite(totals).all()):
            raise FloatingPointError("an overflow, which neither einsum nor BLAS's threads report")
        with np.errstate(all="ignore"):
            return Posterior(
                semiring.log(sums).sum(axis=0) + passes.exponent(self._counted) * np.log(2),
                semiring.ratio(true, totals),
                _by_outcome(passes, slopes, factors) if gradient and slopes else None,
            )


class _Tables:
    """Several tables, read as one array."""

    def __init__(self, circuit: Circuit, tables: Iterable[Table]) -> None:
        self.tables = np.fromiter(tables, np.intp)
        self.sizes = np.array([circuit.sizes[table] for table in self.tables.tolist()], np.intp)
        self.starts = np.cumsum(self.sizes) - self.sizes
        self._table_of_row = np.arange(len(self.tables)).repeat(self.sizes)
        self._places: dict[Schedule, Indices | None] = {}

    def read(self, passes: Passes, store: Store) -> Values:
        if passes.schedule not in self._places:
            starts = passes.schedule.starts[self.tables]
            pooled = (starts >= 0).all()
            self._places[passes.schedule] = ranges(starts, self.sizes) if pooled else None
        if (places := self._places[passes.schedule]) is not None:
            return store.pool.take(places, 0)
        rows = np.empty((len(self._table_of_row), *passes.batch))
        for table, start, size in zip(self.tables.tolist(), self.starts, self.sizes, strict=True):
            rows[start : start + size] = store[table]
        return rows

    def sums(self, semiring: Semiring, rows: Values) -> Values:
        totals = np.full((len(self.tables), *rows.shape[1:]), semiring.zero)
        semiring.accumulate(totals, self._table_of_row, rows)
        return totals


def _by_outcome(passes: Passes, slopes: Store, factors: Mapping[Table, Values]) -> Values:
    layout, semiring = passes.schedule, passes.semiring
    for leaf, factor in factors.items():
        slopes[leaf] = semiring.times(slopes[leaf], factor)
    totals = np.full((len(layout.circuit.outcomes), *passes.batch), semiring.zero)
    semiring.accumulate(totals, layout.pooled_sources, slopes.pool[: len(layout.pooled_sources)])
    for leaf, sources in layout.sources.items():
        if leaf != UNIT:
            semiring.accumulate(totals, sources, slopes[leaf])
    return semiring.ratio(totals, semiring.one)
