"""Evaluates a circuit in a semiring of any Python objects.

A circuit skips a choice that has no effect, since probabilities add up to one. Other weights need
not. So each value remembers the choices that it covers, and a sum first multiplies each side by the
totals of those that only the other covers.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, ClassVar, NamedTuple

import numpy as np

from plp.circuit.semiring import Semiring
from plp.circuit.wiring import Values
from plp.limits import Monitor

Operation = Callable[[Any, Any], Any]


class Products:
    """The products of subsets of some factors. Subsets that are alike share most of the work."""

    def __init__(self, factors: Sequence[Any], times: Operation, one: Any) -> None:
        self._factors, self._times, self._one = factors, times, one
        self._known: dict[tuple[int, int, int], Any] = {}
        self.everything = (1 << len(factors)) - 1

    def of(self, subset: int) -> Any:
        """Return the product of the factors whose bits are set."""
        return self._between(0, len(self._factors), subset) if subset else self._one

    def _between(self, start: int, length: int, subset: int) -> Any:
        if length == 1:
            return self._factors[start]
        if (key := (start, length, subset)) not in self._known:
            half = length // 2
            low, high = subset & ((1 << half) - 1), subset >> half
            halves = (start, half, low), (start + half, length - half, high)
            self._known[key] = reduce(self._times, (self._between(*x) for x in halves if x[2]))
        return self._known[key]


class Covered:
    """A value, with a bit for each choice that it has summed over."""

    __slots__ = ("choices", "value")

    def __init__(self, value: Any, choices: int = 0) -> None:
        self.value, self.choices = value, choices


class Operations(NamedTuple):
    zero: Any
    one: Any
    plus: Operation
    times: Operation


class Smoothing(Semiring):
    """Its arrays hold `Covered` values. `totals` has the sum of each choice's weights."""

    is_linear = False
    zero: ClassVar[Any] = Covered(None)
    one: ClassVar[Any] = Covered(None)

    def __init__(self, own: Operations, totals: Sequence[Any], monitor: Monitor) -> None:
        self._own, self._check = own, monitor.check
        self._totals = Products(totals, own.times, own.one)
        vars(self)["plus"] = np.frompyfunc(self.add_two, 2, 1)
        self._times: Any = np.frompyfunc(self.multiply_two, 2, 1)

    def add_two(self, left: Covered, right: Covered) -> Covered:
        if left is self.zero or right is self.zero:
            return right if left is self.zero else left
        self._check()
        both = left.choices | right.choices
        return Covered(self._own.plus(self._over(left, both), self._over(right, both)), both)

    def multiply_two(self, left: Covered, right: Covered) -> Covered:
        if left is self.zero or right is self.one:
            return left
        if right is self.zero or left is self.one:
            return right
        return Covered(self._own.times(left.value, right.value), left.choices | right.choices)

    def completed(self, found: Covered) -> Any:
        """Return the value as a sum over all choices."""
        return self._own.zero if found is self.zero else self._over(found, self._totals.everything)

    def _over(self, found: Covered, choices: int) -> Any:
        value = self._own.one if found is self.one else found.value
        missing = choices & ~found.choices
        return self._own.times(value, self._totals.of(missing)) if missing else value

    def lift(self, weights: Values) -> Values:
        """Return truth values as zero and one."""
        lifted: Values = np.where(weights != 0, self.one, self.zero)
        return lifted

    def zeros(self, shape: tuple[int, ...]) -> Values:
        return np.full(shape, self.zero, object)

    def times(self, left: Values, right: Values) -> Values:
        products: Values = self._times(left, right)
        return products

    def invert(self, values: Values) -> Values:
        """Gradients stay unnormalised, as a semiring need not have a division."""
        return np.full(values.shape, self.one, object)
