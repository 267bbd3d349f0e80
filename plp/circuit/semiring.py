"""The arithmetics that a circuit is evaluated in."""

from typing import ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from plp.circuit.wiring import Indices

Values: TypeAlias = NDArray[np.float64]
"""A table's rows along the first axis. A second axis, if any, is a batch: full, or of length 1."""


class Semiring:
    """Sums and products of plain numbers; a subclass changes what these mean."""

    plus: ClassVar[np.ufunc] = np.add
    zero: ClassVar[float] = 0.0
    one: ClassVar[float] = 1.0
    is_linear: ClassVar[bool] = True
    """Whether values are plain numbers, which can be rescaled and multiplied as matrices."""

    def lift(self, weights: Values) -> Values:
        """Probabilities and likelihoods as values of this semiring."""
        return weights

    def times(self, left: Values, right: Values) -> Values:
        return left * right

    def invert(self, values: Values) -> Values:
        """Reciprocals, and anything finite for zero."""
        return 1 / np.where(values == 0, 1, values)

    def ratio(self, above: Values, below: Values | float) -> Values:
        """The quotient as a plain number."""
        return above / below

    def log(self, values: Values) -> Values:
        return np.log(values)

    def accumulate(self, totals: Values, rows: Indices, terms: Values) -> None:
        """`totals[rows] += terms`, where a row may repeat. `totals` is contiguous."""
        if totals.ndim > 1:  # `ufunc.at` is only fast in one dimension
            width = totals.shape[1]
            rows = rows if width == 1 else (rows[:, None] * np.intp(width) + np.arange(width))
            totals, rows, terms = totals.ravel(), rows.ravel(), terms.ravel()
        self.plus.at(totals, rows, terms)


class LogSemiring(Semiring):
    """Logarithms: slower, but nothing underflows."""

    plus = np.logaddexp
    zero = -np.inf
    one = 0.0
    is_linear = False

    def lift(self, weights: Values) -> Values:
        with np.errstate(divide="ignore"):
            return np.log(weights)

    def times(self, left: Values, right: Values) -> Values:
        return left + right

    def invert(self, values: Values) -> Values:
        return -np.where(values == self.zero, 0, values)

    def ratio(self, above: Values, below: Values | float) -> Values:
        return np.exp(above - below)

    def log(self, values: Values) -> Values:
        return values


REAL = Semiring()
LOG = LogSemiring()
