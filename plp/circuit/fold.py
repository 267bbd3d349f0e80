"""The one walk over a circuit: forward for the values of its tables, backward for the gradients."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from math import prod
from typing import Generic, TypeGuard, TypeVar

import numpy as np

from plp.circuit.circuit import UNIT, Circuit, Table
from plp.circuit.dense import SAFE_PRODUCT, contract, contract_unchecked, smallest
from plp.circuit.schedule import Bundle, Schedule
from plp.circuit.semiring import FEWEST_CASES_ON_TAPE, REAL, Numbers, Semiring, by_operand
from plp.circuit.wiring import Block, Dense, Indices, Values, Wiring
from plp.ir.program import Literal
from plp.limits import Monitor, Stage

T = TypeVar("T")

_LEVELS_BETWEEN_RESCALING = 4
_LOWEST_FLOOR = SAFE_PRODUCT**0.5


class Fold(ABC, Generic[T]):
    """A subclass says what a table's value is: numbers, polynomials, or a piece of another circuit.

    `values` holds the leaves at first, and the other tables after `forward`.
    """

    def __init__(
        self, schedule: Schedule, semiring: Semiring, values: dict[Table, T], monitor: Monitor
    ) -> None:
        self.schedule, self.circuit, self.semiring = schedule, schedule.circuit, semiring
        self.values, self.monitor = values, monitor
        self.progress = Stage("unseen")
        """A caller may put its own stage here, to show the products that are done."""

    @abstractmethod
    def join(self, table: Table, wiring: Wiring, operands: Sequence[T]) -> T:
        """Return the value of a table."""

    def gradients(
        self, table: Table, above: Values, wanted: Sequence[bool]
    ) -> Iterable[Values | None]:
        """Return the gradients at the wanted operands of a table, from the gradient at it."""
        raise NotImplementedError

    def forward_bundle(self, bundle: Bundle) -> None:
        raise NotImplementedError

    def backward_bundle(self, bundle: Bundle, gradients: dict[Table, Values]) -> None:
        raise NotImplementedError

    def forward(self, keep: Collection[Table] | None = None) -> None:
        """Fill in every join. Given `keep`, other large tables are freed once they are read."""
        joins, values, readers = self.circuit.joins, self.values, self.schedule.readers
        self.progress.done, self.progress.total = 0, self.schedule.single_pairs or None
        for bundle, singles in self.schedule.levels:
            if bundle:
                self.forward_bundle(bundle)
            for table in singles:
                self.monitor.check()
                operands, wiring = joins[table]
                values[table] = self.join(table, wiring, [values[x] for x in operands])
                self.progress.done += wiring.pairs
                for read in () if keep is None else operands:
                    if read in joins and readers[read] == 1 and read not in (keep or ()):
                        values.pop(read, None)

    def backward(self, gradients: dict[Table, Values], wanted: Collection[Table] | None) -> None:
        """Pass the gradients of some tables down to the leaves.

        `wanted` names the tables on the way to the leaves that matter, and None means all.
        """
        joins, readers = self.circuit.joins, self.schedule.readers
        self.progress.done = 0
        for bundle, singles in reversed(self.schedule.levels):
            if bundle:
                self.backward_bundle(bundle, gradients)
            for table in singles if wanted is None else filter(wanted.__contains__, singles):
                self.monitor.check()
                operands, wiring = joins[table]
                try:
                    above = gradients[table]
                except KeyError:  # it serves only the views of side roots
                    continue
                gradients.pop(table, None)
                needed = [x != UNIT if wanted is None else x in wanted for x in operands]
                for read, found in zip(operands, self.gradients(table, above, needed), strict=True):
                    if found is not None:
                        if readers[read] > 1:
                            with suppress(KeyError):
                                found = self.semiring.add(gradients[read], found)
                        gradients[read] = found
                self.progress.done += wiring.pairs


class Store(dict[Table, Values]):
    """A value for each row of some tables. The small ones are slices of one array, the pool."""

    def __init__(self, schedule: Schedule, semiring: Semiring, batch: tuple[int, ...]) -> None:
        self.pool = semiring.zeros((schedule.pool_size, *batch))
        self._starts, self._sizes = schedule.starts, schedule.sizes

    def __missing__(self, table: Table) -> Values:
        if (start := self._starts[table]) < 0:
            raise KeyError(table)
        return self.pool[start : start + self._sizes[table]]

    def __setitem__(self, table: Table, values: Values) -> None:
        if self._starts[table] < 0:
            super().__setitem__(table, values)
        else:
            self[table][...] = values


class SemiringFold(Fold[Values]):
    """Each row is one value of the semiring, so the small joins of a level are one numpy call.

    `weights` has a value for each of `Circuit.outcomes`, and `factors` multiplies the rows of some
    leaves. In a linear semiring tables are rescaled by powers of two on the way, so a root's true
    sum is its sum here times two to the `exponent`.
    """

    values: Store

    def __init__(
        self,
        schedule: Schedule,
        semiring: Semiring,
        weights: Values,
        factors: Mapping[Table, Values],
        monitor: Monitor,
    ) -> None:
        self.batch = max(values.shape[1:] for values in (weights, *factors.values()))
        values = Store(schedule, semiring, self.batch)
        values.pool[: len(schedule.pooled_sources)] = weights[schedule.pooled_sources]
        values.update({leaf: weights[rows] for leaf, rows in schedule.sources.items()})
        if factors and prod(self.batch) == 1 and values.keys().isdisjoint(factors):
            rows, joined = schedule.rows(np.array(list(factors))), [*factors.values()]
            values.pool[rows] = semiring.times(values.pool[rows], np.concatenate(joined))
        else:
            for leaf, factor in factors.items():
                values[leaf] = semiring.times(values[leaf], factor)
        super().__init__(schedule, semiring, values, monitor)
        is_wide = prod(self.batch) >= FEWEST_CASES_ON_TAPE
        self._gathering = semiring if is_wide and isinstance(semiring, Numbers) else None
        """Adding into scattered rows is slow for a batch, so there each row gathers its terms."""
        self._bundle_exponents: dict[int, tuple[Indices, Indices]] = {}
        self._exponents: dict[Table, Indices] = {}
        self._nodes: dict[Table, Values] = {}
        """The values of each block's nodes, for the backward pass. A batch has too many to keep."""
        self._floors: dict[Table, float] = {}
        """A lower bound on the positive entries of each table, and at `~table` of its gradient."""

    def join(self, table: Table, wiring: Wiring, operands: Sequence[Values]) -> Values:
        if self._has_floors(wiring):
            values = self._contract(table, wiring, self.circuit.joins[table][0], *operands)
        elif isinstance(wiring, Block) and not self.batch:
            self._nodes[table] = self.semiring.nodes(wiring, operands)
            values = self._nodes[table].take(wiring.outputs, 0)
        else:
            values = self.semiring.join(wiring, operands)
        if self._is_rescaled(self.schedule.heights[table]):
            exponent = np.frexp(values.max(axis=0))[1]
            if np.abs(exponent).max() > 16:
                self._exponents[table] = exponent
                values *= self._factor(table, table)
        return values

    def gradients(
        self, table: Table, above: Values, wanted: Sequence[bool]
    ) -> Iterable[Values | None]:
        operands, wiring = self.circuit.joins[table]
        if table in self._exponents:
            above = above * self._factor(table, ~table)
        sizes = [self.circuit.sizes[operand] for operand in operands]
        if isinstance(wiring, Block) and table in self._nodes:
            found = self.semiring.at_sources(wiring, self._nodes.pop(table), above)
            return by_operand(found, sizes, wanted)
        if not self._has_floors(wiring):
            return self.semiring.gradients(
                wiring, lambda place: self.values[operands[place]], sizes, above, wanted
            )
        (left, right), values, at_left, at_right = operands, self.values, None, None
        if wanted[0]:
            toward = wiring.toward_left(sizes[0])
            at_left = self._contract(~left, toward, (~table, right), above, values[right])
        if wanted[1]:
            toward = wiring.toward_right(sizes[1])
            at_right = self._contract(~right, toward, (left, ~table), values[left], above)
        for operand in operands:
            if self.schedule.readers[operand] > 1:  # its gradient is a sum of several
                self._floors.pop(~operand, None)
        return at_left, at_right

    def _factor(self, table: Table, key: Table) -> Values:
        """Return the factor that rescales a table or its gradient, and scale `_floors[key]` too."""
        factor: Values = np.ldexp(1.0, -self._exponents[table])
        self._floors[key] = self._floors.get(key, 0.0) * float(factor.min())
        return factor

    def _has_floors(self, wiring: Wiring) -> TypeGuard[Dense]:
        return self.semiring is REAL and isinstance(wiring, Dense)

    def _contract(
        self, out: Table, wiring: Dense, keys: Sequence[Table], left: Values, right: Values
    ) -> Values:
        """Join two tables, and look for an underflow only where their floors allow one."""
        floors = self._floors
        for key, values in zip(keys, (left, right), strict=True):
            if floors.get(key, 0.0) < _LOWEST_FLOOR:
                floors[key] = smallest(values)
        floors[out] = floor = floors[keys[0]] * floors[keys[1]]
        return (contract if floor < SAFE_PRODUCT else contract_unchecked)(wiring, left, right)

    def forward_bundle(self, bundle: Bundle) -> None:
        pool = self.values.pool
        if self._gathering:
            self._gathering.add_steps(pool, self.schedule.steps[bundle.height][0], pool, pool)
        else:
            left, right = pool.take(bundle.left, 0), pool.take(bundle.right, 0)
            self.semiring.add_products(pool, bundle.out, left, right)
        if self._is_rescaled(bundle.height):
            rows, firsts = (
                pool[bundle.rows],
                self.schedule.starts[bundle.tables] - bundle.rows.start,
            )
            exponents = np.frexp(np.maximum.reduceat(rows, firsts))[1]
            self._bundle_exponents[bundle.height] = bundle.tables, exponents
            rows *= self._scales(bundle)

    def backward_bundle(self, bundle: Bundle, gradients: dict[Table, Values]) -> None:
        assert isinstance(gradients, Store)
        pool, values, add_products = gradients.pool, self.values.pool, self.semiring.add_products
        if bundle.height in self._bundle_exponents:
            pool[bundle.rows] *= self._scales(bundle)
        if self._gathering:
            self._gathering.add_steps(pool, self.schedule.steps[bundle.height][1], pool, values)
            return
        above = pool.take(bundle.out, 0)
        add_products(pool, bundle.left, above, values.take(bundle.right, 0))
        add_products(pool, bundle.right, above, values.take(bundle.left, 0))

    def exponent(self, counted: Values) -> Values:
        """Return the powers of two taken out of the tables that `counted` marks with 1."""
        total = np.zeros(self.batch)
        for table, exponent in self._exponents.items():
            total += counted[table] * exponent
        if self._bundle_exponents:
            tables, exponents = zip(*self._bundle_exponents.values(), strict=True)
            total += counted[np.concatenate(tables)] @ np.concatenate(exponents)
        return total

    def _is_rescaled(self, height: int) -> bool:
        return self.semiring.is_linear and not height % _LEVELS_BETWEEN_RESCALING

    def _scales(self, bundle: Bundle) -> Values:
        scales: Values = np.ldexp(1.0, -self._bundle_exponents[bundle.height][1])
        return scales.repeat(self.schedule.sizes[bundle.tables], axis=0)


def leaf_factors(
    circuit: Circuit, semiring: Semiring, likelihoods: Mapping[Literal, Values]
) -> dict[Table, Values]:
    """Spread each literal's two values, for false and for true, over the rows of its leaf."""
    factors: dict[Table, Values] = {}
    for literal, pair in likelihoods.items():
        leaf = circuit.view(literal).table
        factor = pair.take(circuit.truth(literal), 0)
        factors[leaf] = semiring.times(factors[leaf], factor) if leaf in factors else factor
    return factors
