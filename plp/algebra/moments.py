"""The semiring that gives the mean and the variance of a sum over a circuit's worlds."""

from functools import partial

import numpy as np

from plp.algebra.scaled import Scaled, aligned, row_sums, signed_contract
from plp.circuit.wiring import Dense, Indices, Values

_ROUNDING = 1e-15


class MomentSemiring(Scaled):
    """A scaled weight, then the mean and the variance of the sum over the worlds that it weighs.

    A product joins independent terms, and a sum is a mixture, so variances only ever add up. Only
    a dense join subtracts raw moments, and `rounding` says what that may have cost the variance.
    """

    def __init__(self, *, subtracts: bool) -> None:
        super().__init__()
        self.subtracts, self.rounding = subtracts, 0.0

    def lift(self, weights: Values) -> Values:
        return np.stack([*np.frexp(weights), 0 * weights, 0 * weights], axis=-1)

    def _contract_aligned(self, wiring: Dense, left: Values, right: Values) -> Values:
        if not self.subtracts:
            raise FloatingPointError("raw moments would cancel")
        (ones, first), (others, second) = aligned(left), aligned(right)
        (one, a), (other, b) = _centered(left), _centered(right)
        join = partial(signed_contract, wiring)
        weights = join(ones, others)
        result, weights = self.lift(weights), np.where(weights, weights, 1)
        mean = (join(ones * a, others) + join(ones, others * b)) / weights
        square = join(ones * (left[:, 3] + a**2), others) + 2 * join(ones * a, others * b)
        square += join(ones, others * (right[:, 3] + b**2))
        result[:, 1] += first + second
        result[:, 2] = mean + (one + other)
        result[:, 3] = np.maximum(square / weights - mean**2, 0)
        self.rounding += _ROUNDING * (a.max() + b.max()) ** 2
        return result

    def _aligned_sums(self, weights: Values, terms: Values, rows: Indices, size: int) -> Values:
        totals = row_sums(weights, rows, size)
        shares = weights / np.where(totals, totals, 1)[rows]
        result = self.lift(totals)
        result[:, 2] = row_sums(shares * terms[:, 2], rows, size)
        spread = terms[:, 3] + (terms[:, 2] - result[rows, 2]) ** 2
        result[:, 3] = row_sums(shares * spread, rows, size)
        return result


def _centered(values: Values) -> tuple[float, Values]:
    """Return the least mean of a row that has weight, and each row's mean above that."""
    alive = values[:, 0] != 0
    least = values[:, 2][alive].min() if alive.any() else 0.0
    return least, np.where(alive, values[:, 2] - least, 0)
