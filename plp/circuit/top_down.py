"""What a walk from the roots down to one world needs: all values, and the products of a row."""

from collections.abc import Mapping
from math import prod
from typing import NamedTuple

import numpy as np

from plp.circuit.circuit import Circuit, Table
from plp.circuit.fold import Passes
from plp.circuit.schedule import schedule
from plp.circuit.semiring import LOG, REAL, Semiring, Values
from plp.circuit.wiring import Axes, Dense, Indices, Sparse, Wiring, ranges
from plp.limits import Monitor

FOLDED_PRODUCTS = 1024


def forward(
    circuit: Circuit,
    semiring: Semiring,
    weights: Values,
    factors: Mapping[Table, Values],
    monitor: Monitor,
) -> Passes:
    """A forward pass that keeps every table. `weights` are plain probabilities."""
    layout = schedule(circuit, FOLDED_PRODUCTS)
    passes = Passes(layout, semiring, semiring.lift(weights), factors, monitor)
    passes.forward()
    return passes


def summed(circuit: Circuit, weights: Values, monitor: Monitor) -> Passes:
    """The sums of all tables, in plain numbers unless these underflow."""
    try:
        with np.errstate(all="raise"):
            return forward(circuit, REAL, weights, {}, monitor)
    except FloatingPointError:
        return forward(circuit, LOG, weights, {}, monitor)


def log_total(passes: Passes) -> float:
    """The logarithm of the product of the roots' sums, with all that was taken out of any table."""
    circuit, semiring = passes.schedule.circuit, passes.semiring
    sums = np.array([semiring.plus.reduce(passes.values[root]) for root in circuit.roots])
    with np.errstate(divide="ignore"):
        scale = passes.exponent(np.ones(len(circuit.sizes))) * np.log(2)
        return float(semiring.log(sums).sum() + scale)


class Products(NamedTuple):
    """The products of some rows of a join, row after row."""

    counts: Indices
    left: Indices
    right: Indices


class _SparseRows:
    def __init__(self, wiring: Sparse) -> None:
        self._wiring = wiring
        self._order = np.argsort(wiring.out, kind="stable")
        self._counts = np.bincount(wiring.out, minlength=wiring.size)
        self._starts = np.cumsum(self._counts) - self._counts
        self.most = int(self._counts.max(initial=1))

    def __call__(self, rows: Indices) -> Products:
        counts = self._counts[rows]
        pairs = self._order[ranges(self._starts[rows], counts)]
        return Products(counts, self._wiring.left[pairs], self._wiring.right[pairs])


class _DenseRows:
    def __init__(self, wiring: Dense) -> None:
        self._wiring = wiring
        self.most = wiring.pairs // wiring.size
        inner = tuple(axis for axis in wiring.left if axis not in wiring.out)
        self._offsets = self._places(np.arange(self.most), inner)

    def __call__(self, rows: Indices) -> Products:
        left, right = self._places(rows, self._wiring.out)[:, :, None] + self._offsets[:, None]
        return Products(np.full(len(rows), self.most), left.ravel(), right.ravel())

    def _places(self, numbers: Indices, axes: Axes) -> Indices:
        """How far into each operand these combinations of the values of `axes` lead."""
        lengths = self._wiring.lengths
        places = np.zeros((2, len(numbers)), np.intp)
        for axis in reversed(axes):
            numbers, values = np.divmod(numbers, np.intp(lengths[axis]))
            for side, operand in enumerate((self._wiring.left, self._wiring.right)):
                if axis in operand:
                    stride = prod(lengths[later] for later in operand[operand.index(axis) + 1 :])
                    places[side] += values * stride
        return places


class ProductsByRow(dict[Wiring, _SparseRows | _DenseRows]):
    """For a wiring, a function from rows to their `Products`; its `most` is the longest row."""

    def __missing__(self, wiring: Wiring) -> _SparseRows | _DenseRows:
        self[wiring] = _DenseRows(wiring) if isinstance(wiring, Dense) else _SparseRows(wiring)
        return self[wiring]
