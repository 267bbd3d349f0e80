"""Signed doubles of unbounded range, as a semiring."""

import math
from collections.abc import Mapping
from contextlib import suppress
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from fractions import Fraction
from functools import reduce
from typing import Any, Self

import numpy as np

from plp.circuit.circuit import Circuit
from plp.circuit.dense import contract
from plp.circuit.fold import leaf_factors
from plp.circuit.semiring import Semiring
from plp.circuit.top_down import forward
from plp.circuit.wiring import Dense, Indices, Values
from plp.ir.program import Literal
from plp.limits import Monitor

_BELOW_ANY_DOUBLE = -1100
_WIDEST_SPREAD = 400
_DECIMALS = Context(prec=17, Emin=MIN_EMIN, Emax=MAX_EMAX)


class Number(float):
    """The nearest double to a result, which it also holds where that is 0 or infinity."""

    decimal: Decimal
    log: float
    """The natural logarithm of the magnitude."""

    def __new__(cls, mantissa: float, exponent: float = 0) -> Self:
        exact = _DECIMALS.multiply(Decimal(mantissa), _DECIMALS.power(2, int(exponent)))
        number = super().__new__(cls, to_floats(np.array([mantissa, exponent])) + 0.0)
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
        sums = self._semiring.sums(terms.reshape(len(rows), terms.shape[-1]), rows, size)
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

    def sums(self, terms: Values, rows: Indices, size: int) -> Values:
        exponents = np.full(size, -np.inf)
        np.maximum.at(exponents, rows, np.where(terms[:, 0] == 0, -np.inf, terms[:, 1]))
        exponents[exponents == -np.inf] = 0
        shifts = np.clip(terms[:, 1] - exponents[rows], _BELOW_ANY_DOUBLE, 0).astype(np.intc)
        totals = self._aligned_sums(np.ldexp(terms[:, 0], shifts), terms, rows, size)
        totals[:, 1] += exponents
        return totals

    def contract(self, wiring: Dense, left: Values, right: Values) -> Values:
        with suppress(FloatingPointError):
            return self._contract_aligned(wiring, left, right)
        return super().contract(wiring, left, right)

    def total_of(
        self,
        circuit: Circuit,
        weights: Values,
        likelihoods: Mapping[Literal, Values],
        monitor: Monitor,
    ) -> Values:
        """Return the weight of a circuit. Its weights are plain numbers, unlike `likelihoods`."""
        factors = leaf_factors(circuit, self, likelihoods)
        values = forward(circuit, self, weights, factors, monitor, set(circuit.roots)).values
        tables = [values[root] for root in circuit.roots]
        rows = np.arange(len(tables)).repeat([len(table) for table in tables])
        total: Values = reduce(self.times, self.sums(np.concatenate(tables), rows, len(tables)))
        return total

    def _contract_aligned(self, wiring: Dense, left: Values, right: Values) -> Values:
        """Join in plain doubles, and raise `FloatingPointError` where those will not do."""
        (ones, first), (others, second) = aligned(left), aligned(right)
        result = self.lift(signed_contract(wiring, ones, others))
        result[:, 1] += first + second
        return result

    def _aligned_sums(self, weights: Values, terms: Values, rows: Indices, size: int) -> Values:
        return self.lift(row_sums(weights, rows, size))


SCALED = Scaled()


def to_floats(values: Values) -> Values:
    """Return scaled numbers as the nearest doubles."""
    exponents = np.clip(values[..., 1], 2 * _BELOW_ANY_DOUBLE, -2 * _BELOW_ANY_DOUBLE)
    with np.errstate(over="ignore", under="ignore"):
        floats: Values = np.ldexp(values[..., 0], exponents.astype(np.intc))
    return floats


def aligned(values: Values) -> tuple[Values, float]:
    """Return scaled numbers as doubles whose products cannot underflow, and their exponent."""
    exponents = values[:, 1][values[:, 0] != 0]
    if not len(exponents):
        return np.zeros(len(values)), 0
    if np.ptp(exponents) > _WIDEST_SPREAD:
        raise FloatingPointError("the rows of a table lie too far apart")
    shifts = np.clip(values[:, 1] - (top := exponents.max()), -_WIDEST_SPREAD, 0)
    return np.ldexp(values[:, 0], shifts.astype(np.intc)), top


def signed_contract(wiring: Dense, left: Values, right: Values) -> Values:
    """Join signed tables. One with no positive row is negated, or it would pass for tiny."""
    one, other = (1 if table.max() > 0 else -1 for table in (left, right))
    return one * other * contract(wiring, one * left, other * right)


def from_fraction(value: Fraction) -> tuple[float, int]:
    """Return the mantissa and the exponent of the nearest scaled number."""
    exponent = value.numerator.bit_length() - value.denominator.bit_length()
    mantissa, shift = math.frexp(value / Fraction(2) ** exponent)
    return mantissa, exponent + shift


def row_sums(terms: Values, rows: Indices, size: int) -> Values:
    return np.bincount(rows, terms, size).astype(float, copy=False)
