"""How many of some literals hold: the circuit over polynomials in t, with t for each true one.

Coefficients are only multiplied and added, so a tiny one is as accurate as a large one, which a
Fourier transform would not leave it.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from plp.algebra.convolution import Joiner, Truncated
from plp.circuit.circuit import UNIT, Circuit, CircuitBuilder, Table
from plp.circuit.fold import Fold
from plp.circuit.schedule import schedule
from plp.circuit.semiring import Semiring, without_underflow
from plp.circuit.wiring import Block, Indices, Sparse, Values, Wiring
from plp.ir.program import Literal
from plp.limits import Monitor

_WIDEST_SPREAD = 2.0**300
_LEAST_TRUSTED_SHARE = 1e-200
_LEAST_SHOWN = 1e-300
"""Nearer to the end of the doubles, what underflowed on the way would show in the digits."""


class _Polynomials(NamedTuple):
    """Each row of a table has a polynomial, which is divided by two to the `exponent`."""

    lowest: int
    """The power of t in the first column."""
    coefficients: Values
    highest: int
    """The number of counted literals below the table."""
    exponent: int = 0


class Conditioned(NamedTuple):
    log_weight: float
    """It is the weight of the evidence and the count. At minus infinity there are no marginals."""
    marginals: Sequence[float]


def count_distribution(
    circuit: Circuit, weights: Values, counted: Sequence[Literal], monitor: Monitor
) -> Values:
    """Return the probability of each count from zero up; all zero for impossible evidence."""
    return without_underflow(
        lambda semiring: _Counter(circuit, semiring, weights, counted, monitor).distribution()
    )


def marginals_given_count(
    circuit: Circuit,
    weights: Values,
    counted: Sequence[Literal],
    count: int,
    asked: Sequence[Literal],
    monitor: Monitor,
) -> Conditioned:
    """Return the marginals of `asked`, given that exactly `count` of `counted` hold."""
    return without_underflow(
        lambda semiring: _Counter(circuit, semiring, weights, counted, monitor).given(count, asked)
    )


class _Counter(Fold[_Polynomials]):
    """In plain numbers, a table is scaled so that each row adds up to one or more, unless to zero.

    What underflows then is less than 1e-308 of the evidence, whatever happens above it.
    """

    def __init__(
        self,
        circuit: Circuit,
        semiring: Semiring,
        weights: Values,
        counted: Sequence[Literal],
        monitor: Monitor,
    ) -> None:
        if semiring.is_linear and not circuit.is_structured:
            raise FloatingPointError("a block may skip a leaf, which must then keep its scale")
        super().__init__(schedule(_with_one_root(circuit), 0), semiring, {}, monitor)
        self.joiner, self.progress = Joiner(semiring, monitor), monitor.current
        self._most, self._count = len(counted), -1
        powers: defaultdict[Table, Indices | int] = defaultdict(int)
        for literal in counted:
            powers[circuit.view(literal).table] += circuit.truth(literal)
        by_outcome = np.empty(circuit.outcomes[-1] + 1)
        by_outcome[circuit.outcomes] = semiring.lift(weights)
        for leaf, outcomes in circuit.leaves.items():
            own = by_outcome.take(outcomes)[:, None]
            if leaf in powers:
                power = np.reshape(powers[leaf], (-1, 1))
                own = np.where(power == np.arange(power.max() + 1), own, semiring.zero)
            self.values[leaf] = self._tidied(0, own, own.shape[1] - 1)

    @np.errstate(all="ignore")
    def distribution(self) -> Values:
        self.forward(keep=())
        lowest, (coefficients,), *_ = self.values[self.circuit.roots[0]]
        counts = np.zeros(self._most + 1)
        if (total := self.semiring.plus.reduce(coefficients)) != self.semiring.zero:
            counts[lowest : lowest + len(coefficients)] = self.semiring.ratio(coefficients, total)
        return np.where(counts < _LEAST_SHOWN, 0, counts)

    @np.errstate(all="ignore")
    def given(self, count: int, asked: Sequence[Literal]) -> Conditioned:
        semiring, values, self._count = self.semiring, self.values, count
        self.forward()
        lowest, coefficients, *_ = values[root := self.circuit.roots[0]]
        wanted = np.arange(coefficients.shape[1])[None] == count - lowest
        weight = semiring.plus.reduce(coefficients[wanted], initial=semiring.zero)
        if semiring.is_linear and weight < _LEAST_TRUSTED_SHARE * coefficients.sum():
            raise FloatingPointError("the count lies too far out in a tail")
        if weight == semiring.zero:
            return Conditioned(-np.inf, ())
        gradients = {root: np.where(wanted, semiring.invert(weight), semiring.zero)}
        self.backward(gradients, None)
        marginals = []
        for leaf, rows, _ in map(self.circuit.view, asked):
            flows = semiring.plus.reduce(
                semiring.times(values[leaf].coefficients, gradients[leaf]), 1
            )
            true = semiring.plus.reduce(flows[list(rows)], initial=semiring.zero)
            marginals.append(float(semiring.ratio(true, semiring.plus.reduce(flows))))
        exponent = sum(value.exponent for value in values.values())
        return Conditioned(float(semiring.log(weight) + exponent * np.log(2)), marginals)

    def join(self, table: Table, wiring: Wiring, operands: Sequence[_Polynomials]) -> _Polynomials:
        """Multiply polynomials. Given a count, logarithms keep just the powers that reach it."""
        lowest, highest = sum(x.lowest for x in operands), sum(x.highest for x in operands)
        if isinstance(wiring, Block):
            padded = self._padded(wiring, operands)
            product = Truncated(padded[0].shape[1]).join(wiring, padded)
        else:
            product = self.joiner.convolve(wiring, *(x.coefficients for x in operands))
        if self._count >= 0 and not self.semiring.is_linear:
            ends = self._count - (self._most - highest), self._count
            first, last = (min(max(x - lowest, 0), product.shape[1] - 1) for x in ends)
            lowest, product = lowest + first, product[:, first : last + 1]
        return self._tidied(lowest, product, highest)

    def gradients(self, table: Table, above: Values, wanted: Sequence[bool]) -> Iterable[Values]:
        tables, wiring = self.circuit.joins[table]
        own, operands, zero = (
            self.values[table],
            [self.values[x] for x in tables],
            self.semiring.zero,
        )
        widths = [operand.coefficients.shape[1] for operand in operands]
        whole = self.semiring.zeros((wiring.size, sum(widths) - len(widths) + 1))
        start = own.lowest - sum(operand.lowest for operand in operands)
        used = np.where(own.coefficients == zero, zero, above)
        whole[:, start : start + used.shape[1]] = np.ldexp(used, -own.exponent)
        if not isinstance(wiring, Block):
            return self.joiner.correlate(wiring, whole, *(x.coefficients for x in operands))
        # With its powers reversed, the gradient is convolved where it would be correlated.
        padded, semiring = self._padded(wiring, operands), Truncated(whole.shape[1])
        sizes, every = list(map(len, padded)), [True] * len(padded)
        found = semiring.gradients(wiring, padded.__getitem__, sizes, whole[:, ::-1], every)
        return [np.fliplr(x)[:, :n] for x, n in zip(found, widths, strict=True) if x is not None]

    def _padded(self, block: Block, operands: Sequence[_Polynomials]) -> list[Values]:
        width = sum(operand.coefficients.shape[1] - 1 for operand in operands) + 1
        if not self.monitor.fits(32 * width * block.scratch):
            raise self.monitor.out_of_memory()
        ends = (((0, 0), (0, width - x.coefficients.shape[1])) for x in operands)
        pairs = zip(operands, ends, strict=True)
        return [np.pad(x.coefficients, end, constant_values=-np.inf) for x, end in pairs]

    def _tidied(self, lowest: int, coefficients: Values, highest: int) -> _Polynomials:
        """Scale a table, and drop the columns of zeros at either end."""
        zero = self.semiring.zero
        if coefficients.shape[1] > 16:
            used = np.flatnonzero(coefficients.max(axis=0) != zero)
            first, last = used[[0, -1]] if len(used) else (0, 0)
            lowest, coefficients = lowest + int(first), coefficients[:, first : last + 1]
        if not self.semiring.is_linear:
            return _Polynomials(lowest, coefficients, highest)
        sums = coefficients.sum(axis=1)
        least, most = sums.min(initial=np.inf, where=sums > 0), sums.max()
        if most > least * _WIDEST_SPREAD:
            raise FloatingPointError("the rows of a table lie too far apart")
        if 1 <= least <= 1e9 or not most:
            return _Polynomials(lowest, coefficients, highest)
        exponent = math.frexp(least)[1] - 1
        return _Polynomials(lowest, np.ldexp(coefficients, -exponent), highest, exponent)


def _with_one_root(circuit: Circuit) -> Circuit:
    """Multiply the sums of the roots in a balanced tree, up to a table of one row."""
    made = CircuitBuilder()
    made.leaves, made.joins, made.sizes = {**circuit.leaves}, {**circuit.joins}, [*circuit.sizes]
    queue = [*circuit.roots, UNIT]
    for left, right in zip(pairs := iter(queue), pairs, strict=False):
        queue.append(made.join(left, right, _every_pair(made.sizes[left], made.sizes[right])))
    return made.build(queue[-1:], (), circuit.views)


@cache
def _every_pair(ones: int, others: int) -> Sparse:
    left, right = np.divmod(np.arange(ones * others), others)
    return Sparse(1, left, right, 0 * left)
