"""How many of some literals hold: the circuit over polynomials in t, with t for each true one.

Coefficients are only multiplied and added, so a tiny one is as accurate as a large one, which a
Fourier transform would not leave it.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from plp.algebra.convolution import Joiner
from plp.circuit.circuit import UNIT, Circuit, Join, Table
from plp.circuit.semiring import LOG, REAL, Semiring, Values
from plp.circuit.wiring import Indices, Sparse
from plp.ir.program import Literal
from plp.limits import Monitor

_WIDEST_SPREAD = 2.0**300
_LEAST_TRUSTED_SHARE = 1e-200
_LEAST_SHOWN = 1e-300
"""Nearer to the end of the doubles, what underflowed on the way would show in the digits."""


class _Polynomials(NamedTuple):
    """One for each row of a table, divided by two to the `exponent`."""

    lowest: int
    """The power of t in the first column."""
    coefficients: Values
    exponent: int = 0


class Conditioned(NamedTuple):
    log_weight: float
    """Of the evidence and the count together. If it is minus infinity, there are no marginals."""
    marginals: Sequence[float]


def count_distribution(
    circuit: Circuit, weights: Values, counted: Sequence[Literal], monitor: Monitor
) -> Values:
    """The probability of each count from zero up. All are zero if the evidence is impossible."""
    try:
        return _Counter(circuit, REAL, weights, counted, monitor).distribution()
    except FloatingPointError:
        return _Counter(circuit, LOG, weights, counted, monitor).distribution()


def given_count(
    circuit: Circuit,
    weights: Values,
    counted: Sequence[Literal],
    count: int,
    asked: Sequence[Literal],
    monitor: Monitor,
) -> Conditioned:
    """The marginals of `asked`, given that exactly `count` of `counted` hold."""
    try:
        return _Counter(circuit, REAL, weights, counted, monitor).given(count, asked)
    except FloatingPointError:
        return _Counter(circuit, LOG, weights, counted, monitor).given(count, asked)


class _Counter:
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
        self.circuit, self.semiring, self.monitor = circuit, semiring, monitor
        self.joiner, self.most = Joiner(semiring, monitor), len(counted)
        self.joins = {**circuit.joins, **dict(_joined_roots(circuit))}
        self.root = next(reversed(self.joins))
        powers: defaultdict[Table, Indices | int] = defaultdict(int)
        for literal in counted:
            powers[circuit.views[literal].table] += circuit.truth(literal)
        by_outcome = np.empty(circuit.outcomes[-1] + 1)
        by_outcome[circuit.outcomes] = semiring.lift(weights)
        self.values: dict[Table, _Polynomials] = {}
        for leaf, outcomes in circuit.leaves.items():
            own = by_outcome.take(outcomes)[:, None]
            if leaf in powers:
                power = np.reshape(powers[leaf], (-1, 1))
                own = np.where(power == np.arange(power.max() + 1), own, semiring.zero)
            self.values[leaf] = self._tidied(0, own)

    def distribution(self) -> Values:
        lowest, (coefficients,), _ = self._forward()
        counts = np.zeros(self.most + 1)
        if (total := self.semiring.plus.reduce(coefficients)) != self.semiring.zero:
            counts[lowest : lowest + len(coefficients)] = self.semiring.ratio(coefficients, total)
        return np.where(counts < _LEAST_SHOWN, 0, counts)

    def given(self, count: int, asked: Sequence[Literal]) -> Conditioned:
        semiring, circuit = self.semiring, self.circuit
        lowest, coefficients, _ = self._forward(count)
        wanted = np.arange(coefficients.shape[1])[None] == count - lowest
        weight = semiring.plus.reduce(coefficients[wanted], initial=semiring.zero)
        if semiring.is_linear and weight < _LEAST_TRUSTED_SHARE * coefficients.sum():
            raise FloatingPointError("the count lies too far out in a tail")
        if weight == semiring.zero:
            return Conditioned(-np.inf, ())
        seed = np.where(wanted, semiring.invert(weight), semiring.zero)
        flows = self._backward(seed, {circuit.views[literal].table for literal in asked})
        marginals = []
        for table, rows in map(circuit.views.__getitem__, asked):
            true = semiring.plus.reduce(flows[table][list(rows)], initial=semiring.zero)
            marginals.append(float(semiring.ratio(true, semiring.plus.reduce(flows[table]))))
        exponent = sum(value.exponent for value in self.values.values())
        return Conditioned(float(semiring.log(weight) + exponent * np.log(2)), marginals)

    def _forward(self, count: int | None = None) -> _Polynomials:
        """Given a count, every table is kept; in logarithms, just the powers that can reach it."""
        values, stage = self.values, self.monitor.current
        highest = {leaf: x.lowest + x.coefficients.shape[1] - 1 for leaf, x in values.items()}
        stage.done, stage.total = 0, len(self.joins)
        with np.errstate(under="ignore"):
            for table, (left, right, wiring) in self.joins.items():
                stage.done += 1
                one, other = values[left], values[right]
                product = self.joiner.convolve(wiring, one.coefficients, other.coefficients)
                lowest, highest[table] = one.lowest + other.lowest, highest[left] + highest[right]
                if count is not None and not self.semiring.is_linear:
                    least = count - (self.most - highest[table])
                    first, last = (
                        min(max(x - lowest, 0), product.shape[1] - 1) for x in (least, count)
                    )
                    lowest, product = lowest + first, product[:, first : last + 1]
                values[table] = self._tidied(lowest, product)
                for read in {left, right} - {UNIT} if count is None else ():
                    del values[read]
        return values[self.root]

    def _backward(self, seed: Values, viewed: set[Table]) -> dict[Table, Values]:
        """For each row of the viewed leaves, the weight of the worlds that use it."""
        semiring, values = self.semiring, self.values
        slopes = {self.root: seed}
        with np.errstate(under="ignore"):
            for table, (left, right, wiring) in reversed(self.joins.items()):
                one, other, own = values[left], values[right], values[table]
                width = one.coefficients.shape[1] + other.coefficients.shape[1] - 1
                above = np.full((wiring.size, width), semiring.zero)
                start = own.lowest - one.lowest - other.lowest
                used = np.where(own.coefficients == semiring.zero, semiring.zero, slopes.pop(table))
                above[:, start : start + used.shape[1]] = np.ldexp(used, -own.exponent)
                slopes[left], slopes[right] = self.joiner.correlate(
                    wiring, above, one.coefficients, other.coefficients
                )
            return {
                leaf: semiring.plus.reduce(
                    semiring.times(values[leaf].coefficients, slopes[leaf]), 1
                )
                for leaf in viewed
            }

    def _tidied(self, lowest: int, coefficients: Values) -> _Polynomials:
        """Scaled, and without the columns of zeros at either end."""
        zero = self.semiring.zero
        if coefficients.shape[1] > 16:
            used = np.flatnonzero(coefficients.max(axis=0) != zero)
            first, last = used[[0, -1]] if len(used) else (0, 0)
            lowest, coefficients = lowest + int(first), coefficients[:, first : last + 1]
        if not self.semiring.is_linear:
            return _Polynomials(lowest, coefficients)
        sums = coefficients.sum(axis=1)
        least, most = sums.min(initial=np.inf, where=sums > 0), sums.max()
        if most > least * _WIDEST_SPREAD:
            raise FloatingPointError("the rows of a table lie too far apart")
        if 1 <= least <= 1e9 or not most:
            return _Polynomials(lowest, coefficients)
        exponent = math.frexp(least)[1] - 1
        return _Polynomials(lowest, np.ldexp(coefficients, -exponent), exponent)


def _joined_roots(circuit: Circuit) -> Iterator[tuple[Table, Join]]:
    """Joins that multiply the sums of the roots in a balanced tree, up to a table of one row."""
    queue = [(root, circuit.sizes[root]) for root in circuit.roots]
    queue.append((UNIT, 1))
    pairs = iter(queue)
    for table, ((left, ones), (right, others)) in enumerate(
        zip(pairs, pairs, strict=False), len(circuit.sizes)
    ):
        yield table, (left, right, _every_pair(ones, others))
        queue.append((table, 1))


@cache
def _every_pair(ones: int, others: int) -> Sparse:
    left, right = np.divmod(np.arange(ones * others), others)
    return Sparse(1, left, right, 0 * left)
