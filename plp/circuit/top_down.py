"""What a walk from the roots down to one world needs: all values, and the products of a row."""

from collections.abc import Collection, Mapping, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from plp.circuit.circuit import Circuit, Table
from plp.circuit.fold import SemiringFold
from plp.circuit.schedule import schedule
from plp.circuit.semiring import Semiring, without_underflow
from plp.circuit.wiring import ONE_NODE, Axes, Block, Dense, Indices, Sparse, Values, Wiring
from plp.costs import COSTS
from plp.ir.rows import ranges
from plp.limits import Monitor


def forward(
    circuit: Circuit,
    semiring: Semiring,
    weights: Values,
    factors: Mapping[Table, Values],
    monitor: Monitor,
    keep: Collection[Table] | None = None,
) -> SemiringFold:
    """Run a forward pass that by default keeps every table. `weights` are plain probabilities."""
    layout = schedule(circuit, COSTS.folded_products)
    fold = SemiringFold(layout, semiring, semiring.lift(weights), factors, monitor)
    fold.forward(keep)
    return fold


def summed(circuit: Circuit, weights: Values, monitor: Monitor) -> SemiringFold:
    """Return the sums of all tables, in plain numbers unless these underflow."""
    return without_underflow(lambda semiring: forward(circuit, semiring, weights, {}, monitor))


def log_total(fold: SemiringFold) -> float:
    """Return the logarithm of the roots' product, times all that any table was scaled by."""
    sums = np.array([fold.semiring.plus.reduce(fold.values[root]) for root in fold.circuit.roots])
    with np.errstate(divide="ignore"):
        return float(
            fold.semiring.log(sums).sum()
            + fold.exponent(np.ones(len(fold.circuit.sizes))) * np.log(2)
        )


class Interior(NamedTuple):
    """What lies inside a block: the value of each node, and where its sources come from."""

    nodes: Values
    tables: Indices
    rows: Indices

    @classmethod
    def of(cls, fold: SemiringFold, operands: Sequence[Table], block: Block) -> "Interior":
        sizes = np.array([ONE_NODE + 1, *(fold.circuit.sizes[table] for table in operands)])
        with np.errstate(under="ignore"):
            nodes = fold.semiring.nodes(block, [fold.values[table] for table in operands])
        return cls(nodes, np.repeat([-1, *operands], sizes), ranges(0 * sizes, sizes))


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
        """Return how far into each operand these combinations of the values of `axes` lead."""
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
    """For a wiring, a function from rows to their `Products`; its `most` is the longest row.

    The rows of a block are its nodes here.
    """

    def __missing__(self, wiring: Wiring) -> _SparseRows | _DenseRows:
        self[wiring] = (
            _DenseRows(wiring) if isinstance(wiring, Dense) else _SparseRows(wiring.sparse)
        )
        return self[wiring]
