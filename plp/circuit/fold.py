"""The forward and the backward pass over a circuit, in any semiring."""

from collections.abc import Collection, Mapping

import numpy as np

from plp.circuit.circuit import Circuit, Table
from plp.circuit.dense import contract
from plp.circuit.schedule import Fold, Schedule
from plp.circuit.semiring import Semiring, Values
from plp.circuit.wiring import Dense, Indices, Wiring
from plp.ir.program import Literal
from plp.limits import Monitor

_LEVELS_BETWEEN_RESCALING = 4


def leaf_factors(
    circuit: Circuit, semiring: Semiring, likelihoods: Mapping[Literal, Values]
) -> dict[Table, Values]:
    """Spread each literal's two values, for false and for true, over the rows of its leaf."""
    factors: dict[Table, Values] = {}
    for literal, pair in likelihoods.items():
        leaf = circuit.views[literal].table
        factor = pair.take(circuit.truth(literal), 0)
        factors[leaf] = semiring.times(factors[leaf], factor) if leaf in factors else factor
    return factors


class Store:
    """A value for each row of some tables, laid out as a schedule says."""

    def __init__(self, schedule: Schedule, zero: float, batch: tuple[int, ...]) -> None:
        shape = (schedule.pool_size, *batch)
        self.pool: Values = np.full(shape, zero) if zero else np.zeros(shape)
        self.apart: dict[Table, Values] = {}
        self._starts, self._sizes = schedule.starts, schedule.sizes

    def __getitem__(self, table: Table) -> Values:
        start = self._starts[table]
        return self.apart[table] if start < 0 else self.pool[start : start + self._sizes[table]]

    def __setitem__(self, table: Table, values: Values) -> None:
        if self._starts[table] < 0:
            self.apart[table] = values
        else:
            self[table][...] = values


class Passes:
    """One evaluation. `values` holds the leaves at first, and the other tables after `forward`.

    `weights` has a value of the semiring for each of `Circuit.outcomes`, and `factors` multiplies
    the rows of some leaves. In a linear semiring tables are rescaled by powers of two on the way,
    so a root's true sum is its sum here times two to the `exponent`.
    """

    def __init__(
        self,
        schedule: Schedule,
        semiring: Semiring,
        weights: Values,
        factors: Mapping[Table, Values],
        monitor: Monitor,
    ) -> None:
        self.schedule, self.semiring, self.monitor = schedule, semiring, monitor
        self.batch = max(values.shape[1:] for values in (weights, *factors.values()))
        self.values = Store(schedule, semiring.zero, self.batch)
        self.values.pool[: len(schedule.pooled_sources)] = weights[schedule.pooled_sources]
        self.values.apart = {leaf: weights[rows] for leaf, rows in schedule.sources.items()}
        for leaf, factor in factors.items():
            self.values[leaf] = semiring.times(self.values[leaf], factor)
        self._fold_exponents: dict[int, tuple[Indices, Indices]] = {}
        self._exponents: dict[Table, Indices] = {}

    def forward(self, keep: Collection[Table] | None = None) -> None:
        """Fill in every join. Given `keep`, other large tables are freed once they are read."""
        joins, values, semiring = self.schedule.circuit.joins, self.values, self.semiring
        pool, times, accumulate = values.pool, semiring.times, semiring.accumulate
        self._start_progress(joins_each=1)
        for height, (fold, singles) in enumerate(self.schedule.levels, 1):
            rescale = semiring.is_linear and not height % _LEVELS_BETWEEN_RESCALING
            if fold:
                accumulate(pool, fold.out, times(pool.take(fold.left, 0), pool.take(fold.right, 0)))
                if rescale:
                    self._rescale_fold(height, fold)
            for table in singles:
                left, right, wiring = joins[table]
                result = self._join(wiring, values[left], values[right])
                values[table] = self._rescale(table, result) if rescale else result
                if keep is not None:
                    for read in (left, right):
                        if read not in keep and read in joins and self.schedule.readers[read] == 1:
                            values.apart.pop(read, None)

    def backward(
        self, seeds: Mapping[Table, Values | float], wanted: Collection[Table] | None
    ) -> Store:
        """The derivatives of the roots, weighed by `seeds`, at the leaves.

        `wanted` names the tables on the way down to the leaves that matter; None means all.
        """
        joins, values, semiring = self.schedule.circuit.joins, self.values, self.semiring
        times, accumulate = semiring.times, semiring.accumulate
        slopes = Store(self.schedule, semiring.zero, self.batch)
        self._start_progress(joins_each=2)
        for root, seed in seeds.items():
            slopes[root] = np.full((self.schedule.sizes[root], *self.batch), seed)
        for height in range(len(self.schedule.levels), 0, -1):
            fold, singles = self.schedule.levels[height - 1]
            if fold:
                if height in self._fold_exponents:
                    slopes.pool[fold.rows] *= self._fold_scales(height, fold)
                above = slopes.pool.take(fold.out, 0)
                accumulate(slopes.pool, fold.left, times(above, values.pool.take(fold.right, 0)))
                accumulate(slopes.pool, fold.right, times(above, values.pool.take(fold.left, 0)))
            for table in singles:
                if wanted is not None and table not in wanted:
                    continue
                left, right, wiring = joins[table]
                above = slopes[table]
                slopes.apart.pop(table, None)
                if table in self._exponents:
                    above = above * np.ldexp(1.0, -self._exponents[table])
                if wanted is None or left in wanted:
                    toward = wiring.toward_left(self.schedule.circuit.sizes[left])
                    slopes[left] = self._join(toward, above, values[right])
                if wanted is None or right in wanted:
                    toward = wiring.toward_right(self.schedule.circuit.sizes[right])
                    slopes[right] = self._join(toward, values[left], above)
        return slopes

    def exponent(self, counted: Values) -> Values:
        """The powers of two taken out of the tables that `counted` marks with 1."""
        total = np.zeros(self.batch)
        for table, exponent in self._exponents.items():
            total += counted[table] * exponent
        if self._fold_exponents:
            tables, exponents = zip(*self._fold_exponents.values(), strict=True)
            total += counted[np.concatenate(tables)] @ np.concatenate(exponents)
        return total

    def dense_join(self, wiring: Dense, left: Values, right: Values) -> Values:
        """A subclass may know a faster way for its semiring."""
        return contract(self.semiring, wiring, left, right)

    def _start_progress(self, joins_each: int) -> None:
        if (stage := self.monitor.current).name == "evaluate":
            stage.done, stage.total = 0, joins_each * self.schedule.single_pairs or None

    def _join(self, wiring: Wiring, left: Values, right: Values) -> Values:
        if (stage := self.monitor.current).name == "evaluate":
            stage.done += wiring.pairs
        self.monitor.check()
        if isinstance(wiring, Dense):
            return self.dense_join(wiring, left, right)
        terms = self.semiring.times(left.take(wiring.left, 0), right.take(wiring.right, 0))
        totals = np.full((wiring.size, *terms.shape[1:]), self.semiring.zero)
        self.semiring.accumulate(totals, wiring.out, terms)
        return totals

    def _rescale(self, table: Table, values: Values) -> Values:
        exponent = np.frexp(values.max(axis=0))[1]
        if np.abs(exponent).max() > 16:
            self._exponents[table] = exponent
            values *= np.ldexp(1.0, -exponent)
        return values

    def _rescale_fold(self, height: int, fold: Fold) -> None:
        rows = self.values.pool[fold.rows]
        largest = np.maximum.reduceat(rows, self.schedule.starts[fold.tables] - fold.rows.start)
        self._fold_exponents[height] = fold.tables, np.frexp(largest)[1]
        rows *= self._fold_scales(height, fold)

    def _fold_scales(self, height: int, fold: Fold) -> Values:
        scales: Values = np.ldexp(1.0, -self._fold_exponents[height][1])
        return scales.repeat(self.schedule.sizes[fold.tables], axis=0)
