"""All marginals from one forward and one backward pass, without underflow."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from plp.circuit.circuit import Circuit, Table
from plp.circuit.fold import SemiringFold, Store, leaf_factors
from plp.circuit.schedule import Schedule, schedule
from plp.circuit.semiring import LOG, REAL, Semiring, without_underflow
from plp.circuit.wiring import Block, Indices, Sparse, Values
from plp.costs import COSTS, Costs
from plp.ir.program import Literal
from plp.ir.rows import ranges
from plp.limits import Monitor, Stage

_CASES_WORTH_A_JOIN = 16


class Evaluation(NamedTuple):
    """For impossible evidence the logarithm is minus infinity, and the rest means nothing."""

    log_evidence: Values
    marginals: Values
    """It has a row for each literal of the evaluator."""
    gradient: Values
    """The gradient of `log_evidence`, if it was asked for, by `Circuit.outcomes`.

    Times a weight, it says how often the outcome is used. The first two rows mean nothing.
    """


class Sums(NamedTuple):
    """Values of a semiring. A literal's probability is the ratio of the last two."""

    roots: Values
    true: Values
    totals: Values


class Evaluator:
    """Answers for a circuit, again and again. It can be shared between threads."""

    def __init__(self, circuit: Circuit, literals: Sequence[Literal], costs: Costs = COSTS) -> None:
        self.circuit, self._costs = circuit, costs
        self._schedules: dict[int, Schedule] = {}
        views = list(map(circuit.view, literals))
        number = {table: i for i, table in enumerate(dict.fromkeys(view.table for view in views))}
        self._viewed = viewed = _Tables(circuit, number)
        self._roots = _Tables(circuit, circuit.roots)
        is_leaf = np.array([table in circuit.leaves for table in number], bool)
        self._viewed_leaves = _Tables(circuit, viewed.tables[is_leaf])
        self._leaf_rows = np.flatnonzero(is_leaf.repeat(viewed.sizes))
        self._total_of = np.array([number[view.table] for view in views], np.intp)
        starts = viewed.starts[self._total_of]
        self._true = _Groups.of(starts, [view.rows for view in views])
        self._among = None
        if any(view.among for view in views):
            every = [view.among or range(circuit.sizes[view.table]) for view in views]
            self._among = _Groups.of(starts, every)

    def __call__(
        self,
        weights: Values,
        likelihoods: Mapping[Literal, Values] | None = None,
        monitor: Monitor | None = None,
        *,
        gradient: bool = False,
        progress: Stage | None = None,
    ) -> Evaluation:
        """Evaluate with a row of `weights` for each of `Circuit.outcomes`.

        A likelihood has two rows, which weigh the worlds where its literal is false and those where
        it is true. Either no array has a batch axis, or all have one, full or of length 1.
        """

        def evaluate(semiring: Semiring) -> Evaluation:
            lifted = {x: semiring.lift(pair) for x, pair in (likelihoods or {}).items()}
            factors = leaf_factors(self.circuit, semiring, lifted)
            fold = self.fold(semiring, semiring.lift(weights), factors, monitor or Monitor())
            fold.progress = progress or fold.progress
            gradients = Store(fold.schedule, semiring, fold.batch)
            roots, true, totals = self.sums(fold, gradients, everywhere=gradient)
            if semiring.is_linear and not (np.isfinite(roots).all() and np.isfinite(totals).all()):
                raise FloatingPointError("an overflow, which neither einsum nor BLAS reports")
            with np.errstate(all="ignore"):
                return Evaluation(
                    semiring.log(roots).sum(axis=0)
                    + fold.exponent(self.circuit.counted) * np.log(2),
                    semiring.ratio(true, totals),
                    by_outcome(fold, gradients, factors) if gradient else np.zeros(0),
                )

        return without_underflow(evaluate)

    def fold(
        self, semiring: Semiring, weights: Values, factors: Mapping[Table, Values], monitor: Monitor
    ) -> SemiringFold:
        """Return a fold that is yet to run, on the schedule that suits the size of its batch."""
        batch = max(values.size // len(values) for values in (weights, *factors.values()))
        return SemiringFold(self._schedule(batch), semiring, weights, factors, monitor)

    def _schedule(self, cases: int) -> Schedule:
        most = self._costs.folded_products
        small = min(most, self._costs.folded_terms >> cases.bit_length())
        if small not in self._schedules:
            self._schedules[small] = schedule(self.circuit, small)
        return self._schedules[small]

    def sums(self, fold: SemiringFold, gradients: Store, everywhere: bool = False) -> Sums:
        """Run both passes. They leave `gradients` at the viewed leaves, or `everywhere`."""
        semiring = fold.semiring
        fold.forward(None if everywhere else self._read_backward)
        roots = self._roots.sums(semiring, self._roots.read(fold, fold.values))
        flows = self._viewed.read(fold, fold.values)
        if everywhere or self._wanted:
            seeds = dict(zip(self.circuit.roots, semiring.invert(roots), strict=True))
            for root, seed in (seeds | dict.fromkeys(self._cone_roots, semiring.one)).items():
                gradients[root] = np.full((self.circuit.sizes[root], *fold.batch), seed)
            fold.backward(gradients, None if everywhere else self._wanted)
            at_leaves = self._viewed_leaves.read(fold, gradients)
            flows[self._leaf_rows] = semiring.times(flows[self._leaf_rows], at_leaves)
        if self._among:
            totals = self._among.sums(semiring, flows)
        else:
            totals = self._viewed.sums(semiring, flows)[self._total_of]
        return Sums(roots, self._true.sums(semiring, flows), totals)

    def cases_per_block(self, values_per_case: int = 0) -> int:
        """Return how many cases to evaluate at once, if the caller holds so many values each."""
        least, most = self._costs.block_values
        values = min(max(self._costs.values_per_call * self._calls, least), most)
        cases = values // (self._rows_per_case + values_per_case + 1)
        if cases >= (fewest := self._costs.fewest_cases):
            return cases
        return fewest if fewest * (self._rows_per_case + values_per_case) < most else 1

    def is_worth_threads(self, cases: int) -> bool:
        """Tell whether blocks of so many cases spend their time in numpy, and not in Python."""
        return cases * self._pairs_per_call > self._costs.threaded_products

    @cached_property
    def _pairs_per_call(self) -> float:
        """The mean products of a call. Blocks do not count, as they use the cores themselves."""
        joins = [wiring for _, wiring in self.circuit.joins.values()]
        return sum(x.pairs for x in joins if not isinstance(x, Block)) / max(self._calls, 1)

    @cached_property
    def _calls(self) -> int:
        """The bundles and single joins of a pass, for a block of middling size."""
        levels = self._schedule(self._costs.cases_per_call).levels
        return sum(bool(bundle) + len(singles) for bundle, singles in levels)

    @cached_property
    def _rows_per_case(self) -> int:
        wirings = (wiring for _, wiring in self.circuit.joins.values())
        largest = max(
            (x.size + (x.sources if isinstance(x, Block) else 0) for x in wirings), default=0
        )
        kept = sum(self.circuit.sizes[table] for table in self._read_backward)
        # The pool of small tables is never freed. Usually half of it is among those that are kept.
        return max(kept, self._schedule(self._costs.cases_per_call).pool_size // 2) + 3 * largest

    @cached_property
    def _wanted(self) -> set[Table]:
        return self.circuit.above(self._viewed_leaves.tables.tolist())

    @cached_property
    def _cone_roots(self) -> set[Table]:
        """The side roots that are there for the views of their leaves, and not for their own."""
        roots = self._wanted.intersection(self.circuit.side_roots)
        return roots and roots.difference(view.table for view in self.circuit.views.values())

    @cached_property
    def _read_backward(self) -> set[Table]:
        kept = {*self.circuit.roots, *self._viewed.tables.tolist()}
        for table in self._wanted.intersection(self.circuit.joins):
            operands, wiring = self.circuit.joins[table]
            if isinstance(wiring, Block):
                kept.update(operands)
            else:
                kept.update(operands[1 - i] for i in (0, 1) if operands[i] in self._wanted)
        return kept


class _Groups:
    """Groups of the rows of an array, each of which is to be added up."""

    def __init__(self, rows: Indices, sizes: Indices) -> None:
        group_of = np.arange(len(sizes)).repeat(sizes)
        self._wiring = Sparse(len(sizes), np.zeros_like(rows), rows, group_of)
        self._are_single = bool((sizes == 1).all())

    @classmethod
    def of(cls, starts: Indices, groups: Sequence[Sequence[int]]) -> "_Groups":
        sizes = np.fromiter(map(len, groups), np.intp)
        return cls(np.fromiter(chain.from_iterable(groups), np.intp) + starts.repeat(sizes), sizes)

    def sums(self, semiring: Semiring, values: Values) -> Values:
        wiring = self._wiring
        if self._are_single:
            return values.take(wiring.right, 0)
        if semiring in (REAL, LOG) and values.ndim > 1 and values.shape[1] >= _CASES_WORTH_A_JOIN:
            return semiring.join(wiring, (semiring.lift(np.ones((1, 1))), values))
        return semiring.sums(values.take(wiring.right, 0), wiring.out, wiring.size)


class _Tables:
    """Several tables, read as one array."""

    def __init__(self, circuit: Circuit, tables: Iterable[Table]) -> None:
        self.tables = np.fromiter(tables, np.intp)
        self.sizes = np.array([circuit.sizes[table] for table in self.tables.tolist()], np.intp)
        self.starts = np.cumsum(self.sizes) - self.sizes
        self._count = int(self.sizes.sum())
        self.sums = _Groups(np.arange(self._count), self.sizes).sums
        self._places: dict[Schedule, Indices | None] = {}

    def read(self, fold: SemiringFold, store: Store) -> Values:
        if fold.schedule not in self._places:
            starts = fold.schedule.starts[self.tables]
            self._places[fold.schedule] = (
                ranges(starts, self.sizes) if (starts >= 0).all() else None
            )
        if (places := self._places[fold.schedule]) is not None:
            return store.pool.take(places, 0)
        rows = fold.semiring.zeros((self._count, *fold.batch))
        for table, start, size in zip(self.tables.tolist(), self.starts, self.sizes, strict=True):
            rows[start : start + size] = store[table]
        return rows


def by_outcome(fold: SemiringFold, gradients: Store, factors: Mapping[Table, Values]) -> Values:
    layout, semiring = fold.schedule, fold.semiring
    for leaf, factor in factors.items():
        gradients[leaf] = semiring.times(gradients[leaf], factor)
    pooled = gradients.pool[: len(layout.pooled_sources)]
    totals = semiring.sums(pooled, layout.pooled_sources, len(layout.circuit.outcomes))
    for leaf in layout.sources.keys() & gradients.keys():
        semiring.accumulate(totals, layout.sources[leaf], gradients[leaf])
    return semiring.ratio(totals, semiring.one)
