"""Semirings whose values are several numbers: signed doubles of unbounded range, and moments."""

import math
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from fractions import Fraction
from typing import Any, Self

import numpy as np

from plp.circuit.semiring import Semiring, Values
from plp.circuit.wiring import Indices

_BELOW_ANY_DOUBLE = -1100
_DECIMALS = Context(prec=17, Emin=MIN_EMIN, Emax=MAX_EMAX)


class Number(float):
    """The nearest double to a result, which it also holds where that is 0 or infinity."""

    decimal: Decimal
    log: float
    """The natural logarithm of the magnitude."""

    def __new__(cls, mantissa: float, exponent: float = 0) -> Self:
        exact = _DECIMALS.multiply(Decimal(mantissa), _DECIMALS.power(2, int(exponent)))
        number = super().__new__(cls, to_floats(np.array([mantissa, exponent])))
        number.decimal = exact
        number.log = math.log(abs(mantissa)) + exponent * math.log(2) if mantissa else -math.inf
        return number

    @property
    def fits_a_double(self) -> bool:
        return not self.decimal or 1e-300 < abs(self) < math.inf

    def __repr__(self) -> str:
        return super().__repr__() if self.fits_a_double else f"{self.decimal:.15e}"


class _Sum:
    """As much of a ufunc as a dense join uses."""

    def __init__(self, semiring: "Scaled") -> None:
        self._semiring = semiring

    def __call__(self, one: Values, other: Values, out: Values) -> None:
        out[...] = self.reduce(np.stack([one, other]), 0)

    def reduce(self, terms: Values, axis: int) -> Values:
        terms = np.moveaxis(terms, axis, 0)
        size = math.prod(terms.shape[1:-1])
        rows = np.tile(np.arange(size), len(terms))
        sums = self._semiring.sums(terms.reshape(len(rows), -1), rows, size)
        return sums.reshape(terms.shape[1:])


class Scaled(Semiring):
    """A mantissa and a power of two along the last axis: doubles that never underflow."""

    is_linear = False

    def __init__(self) -> None:
        plus: Any = _Sum(self)
        vars(self)["plus"] = plus

    def lift(self, weights: Values) -> Values:
        return np.stack(np.frexp(weights), axis=-1)

    def times(self, left: Values, right: Values) -> Values:
        product = left + right
        product[..., 0], shift = np.frexp(left[..., 0] * right[..., 0])
        product[..., 1] += shift
        return product

    def ratio(self, above: Values, below: Values | float) -> Values:
        below = np.asarray(below)
        return to_floats(self.times(above, np.stack([1 / below[..., 0], -below[..., 1]], axis=-1)))

    def accumulate(self, totals: Values, rows: Indices, terms: Values) -> None:
        touched, places = np.unique(rows, return_inverse=True)
        places = np.append(places, np.arange(len(touched)))
        totals[touched] = self.sums(np.concatenate([terms, totals[touched]]), places, len(touched))

    def total(self, terms: Values) -> Values:
        return self.sums(terms, np.zeros(len(terms), np.intp), 1).ravel()

    def product(self, factors: Values) -> Values:
        """Of at least one factor."""
        while (half := len(factors) // 2) > 0:
            pairs = self.times(factors[:half], factors[half : 2 * half])
            factors = np.concatenate([pairs, factors[2 * half :]])
        return factors.ravel()

    def sums(self, terms: Values, rows: Indices, size: int) -> Values:
        """For each of `size` rows, the sum of the terms that `rows` gives to it."""
        exponents = np.full(size, -np.inf)
        np.maximum.at(exponents, rows, np.where(terms[:, 0] == 0, -np.inf, terms[:, 1]))
        exponents[exponents == -np.inf] = 0
        shifts = np.clip(terms[:, 1] - exponents[rows], _BELOW_ANY_DOUBLE, 0).astype(np.intc)
        totals = self._aligned_sums(np.ldexp(terms[:, 0], shifts), terms, rows, size)
        totals[:, 1] += exponents
        return totals

    def _aligned_sums(self, weights: Values, terms: Values, rows: Indices, size: int) -> Values:
        return self.lift(_sums(weights, rows, size))


class Moments(Scaled):
    """A scaled weight, then the mean and the variance of a sum over the worlds that it weighs.

    A product joins independent terms, and a sum is a mixture. Variances only ever add up, so no
    digits cancel, as they would in the difference of raw moments.
    """

    def lift(self, weights: Values) -> Values:
        return np.stack([*np.frexp(weights), 0 * weights, 0 * weights], axis=-1)

    def _aligned_sums(self, weights: Values, terms: Values, rows: Indices, size: int) -> Values:
        totals = _sums(weights, rows, size)
        shares = weights / np.where(totals, totals, 1)[rows]
        result = self.lift(totals)
        result[:, 2] = _sums(shares * terms[:, 2], rows, size)
        spread = terms[:, 3] + (terms[:, 2] - result[rows, 2]) ** 2
        result[:, 3] = _sums(shares * spread, rows, size)
        return result


SCALED = Scaled()
MOMENTS = Moments()


def to_floats(values: Values) -> Values:
    """Scaled numbers as the nearest doubles."""
    exponents = np.clip(values[..., 1], 2 * _BELOW_ANY_DOUBLE, -2 * _BELOW_ANY_DOUBLE)
    with np.errstate(over="ignore", under="ignore"):
        floats: Values = np.ldexp(values[..., 0], exponents.astype(np.intc))
    return floats


def from_fraction(value: Fraction) -> tuple[float, int]:
    """The mantissa and the exponent of the nearest scaled number."""
    exponent = value.numerator.bit_length() - value.denominator.bit_length()
    mantissa, shift = math.frexp(value / Fraction(2) ** exponent)
    return mantissa, exponent + shift


def _sums(terms: Values, rows: Indices, size: int) -> Values:
    return np.bincount(rows, terms, size).astype(float, copy=False)
