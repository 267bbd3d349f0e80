"""Joins of tables whose rows are polynomials, with a column for each power."""

from contextlib import suppress

import numpy as np

from plp.algebra.layered import swapped
from plp.circuit.semiring import LogSemiring, Semiring
from plp.circuit.wiring import Binary, Dense, Values
from plp.limits import Monitor

_ENTRIES_PER_PRODUCT = 64
"""BLAS multiplies so many entries of a matrix in the time that one listed product takes."""


class Joiner:
    """Coefficients are values of the semiring. Those that underflow become zero."""

    def __init__(self, semiring: Semiring, monitor: Monitor) -> None:
        self.semiring, self.monitor = semiring, monitor

    def convolve(self, wiring: Binary, left: Values, right: Values) -> Values:
        """Return the join of two tables of polynomials."""
        if left.shape[1] < right.shape[1]:
            wiring, left, right = _swapped(wiring), right, left
        long, short = left.shape[1], right.shape[1]
        if short == 1:
            return self._join(wiring, left, right)
        product = self._zeros(wiring.size, long + short - 1)
        if self.semiring.is_linear and wiring.pairs < 4 * short:
            listed = wiring.sparse
            for one, other, out in zip(listed.left, listed.right, listed.out, strict=True):
                self.monitor.check()
                product[out] += np.convolve(left[one], right[other])
            return product
        for power in range(short):
            window = product[:, power : power + long]
            self.semiring.plus(window, self._join(wiring, left, right[:, power, None]), out=window)
        return product

    def correlate(
        self, wiring: Binary, above: Values, left: Values, right: Values
    ) -> tuple[Values, Values]:
        """Return the derivatives at the operands of `convolve`, from that at its result."""
        if left.shape[1] < right.shape[1]:
            at_right, at_left = self.correlate(_swapped(wiring), above, right, left)
            return at_left, at_right
        plus, at_left, at_right = self.semiring.plus, self._zeros(*left.shape), np.empty_like(right)
        toward_left, toward_right = wiring.toward_left(len(left)), wiring.toward_right(len(right))
        for power in range(right.shape[1]):
            window = above[:, power : power + left.shape[1]]
            plus(at_left, self._join(toward_left, window, right[:, power, None]), out=at_left)
            at_right[:, power] = plus.reduce(self._join(toward_right, left, window), axis=1)
        return at_left, at_right

    def _join(self, wiring: Binary, left: Values, right: Values) -> Values:
        """Join two tables column by column. The right table may have just one."""
        self.monitor.check()
        semiring, width = self.semiring, left.shape[1]
        if isinstance(wiring, Dense):
            self._reserve(3 * wiring.size * width)
            with suppress(FloatingPointError):  # it allows no underflow, which is harmless here
                return semiring.contract(wiring, left, right)
        self._reserve(3 * wiring.pairs)
        wiring, entries = wiring.sparse, wiring.size * len(left)
        is_full = entries < wiring.pairs * min(width, _ENTRIES_PER_PRODUCT)
        if semiring.is_linear and right.shape[1] == 1 and is_full:
            self._reserve(entries + wiring.size * width)
            places = wiring.out * np.intp(len(left)) + wiring.left
            matrix = np.bincount(places, right.take(wiring.right), entries)
            return matrix.reshape(wiring.size, -1) @ left
        self._reserve(3 * wiring.pairs * width)
        return semiring.join(wiring, (left, right))

    def _zeros(self, rows: int, width: int) -> Values:
        self._reserve(rows * width)
        return self.semiring.zeros((rows, width))

    def _reserve(self, doubles: int) -> None:
        if not self.monitor.fits(8 * doubles):
            raise self.monitor.out_of_memory()


def _swapped(wiring: Binary) -> Binary:
    if isinstance(wiring, Dense):
        return Dense(wiring.lengths, wiring.right, wiring.left, wiring.out)
    return swapped(wiring)


class Truncated(LogSemiring):
    """Polynomials of a fixed length as the values of rows, in logarithms, for use in blocks."""

    def __init__(self, width: int) -> None:
        self._width = width

    def lift(self, weights: Values) -> Values:
        return super().lift(np.outer(weights, np.arange(self._width) == 0))

    def times(self, left: Values, right: Values) -> Values:
        used = [np.flatnonzero(x.max(axis=0, initial=self.zero) > self.zero) for x in (left, right)]
        if len(used[0]) < len(used[1]):
            left, right = right, left
        product = self.zeros(left.shape)
        for power in min(used[::-1], key=len):
            window = product[:, power:]
            np.logaddexp(window, left[:, : self._width - power] + right[:, power, None], out=window)
        return product
