"""How a table's rows follow from those of others, by sums of products of two rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from math import prod
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Indices: TypeAlias = NDArray[np.integer]
Values: TypeAlias = NDArray[np.float64]
"""A table's rows along the first axis. A second axis, if any, is a batch: full, or of length 1."""
Axes: TypeAlias = tuple[int, ...]

_DEEPEST_GRID = 8


@dataclass(frozen=True, eq=False)
class Sparse:
    """Lists its products, `out[o] += left[l] * right[r]`. A row that `out` never names is zero."""

    size: int
    left: Indices
    right: Indices
    out: Indices

    @property
    def pairs(self) -> int:
        return len(self.out)

    @property
    def scratch(self) -> int:
        """The length of the longest array made while evaluating it."""
        return max(self.size, self.pairs)

    @property
    def sparse(self) -> "Sparse":
        return self

    @cached_property
    def grid(self) -> tuple[Indices, Indices] | None:
        """`left` and `right` with a column for each row, if the rows are alike and in order.

        The first has only one column if all rows have the same left factors, as in a diagram.
        """
        if not self.pairs or self.pairs % self.size:
            return None
        order: Literal["C", "F"] = "F" if self.pairs > 1 and self.out[1] == 0 else "C"
        left, right, out = (
            rows.reshape((-1, self.size), order=order) for rows in (self.left, self.right, self.out)
        )
        if len(out) > _DEEPEST_GRID:
            return None
        in_order = np.arange(self.size, dtype=np.int32)
        if not all((rows == in_order).all() for rows in out):
            return None
        return left[:, :1] if all((rows == rows[0]).all() for rows in left) else left, right

    def toward_left(self, size: int) -> "Sparse":
        """Return the join of the gradient at `out` and the right table: the left one's gradient."""
        return self._turned.setdefault((0, size), Sparse(size, self.out, self.right, self.left))

    def toward_right(self, size: int) -> "Sparse":
        """Return the join of the left table and the gradient at `out`."""
        return self._turned.setdefault((1, size), Sparse(size, self.left, self.out, self.right))

    @cached_property
    def _turned(self) -> dict[tuple[int, int], "Sparse"]:
        """The joins of the backward pass. They are kept so that their tapes are made only once."""
        return {}


@dataclass(frozen=True, eq=False)
class Dense:
    """Reads each table as an array in row-major order, and sums over the axes that `out` lacks.

    An axis is an index into `lengths`, and belongs to at least two of the three tables.
    """

    lengths: tuple[int, ...]
    left: Axes
    right: Axes
    out: Axes

    @cached_property
    def size(self) -> int:
        return prod(self.lengths[axis] for axis in self.out)

    @cached_property
    def pairs(self) -> int:
        return prod(self.lengths)

    @property
    def scratch(self) -> int:
        return self.size

    def toward_left(self, size: int) -> "Dense":
        return self._reversed[0]

    def toward_right(self, size: int) -> "Dense":
        return self._reversed[1]

    @cached_property
    def _reversed(self) -> tuple["Dense", "Dense"]:
        return (
            Dense(self.lengths, self.out, self.right, self.left),
            Dense(self.lengths, self.left, self.out, self.right),
        )

    @property
    def sparse(self) -> Sparse:
        """The same join as a sparse one, which lists its products."""
        return Sparse(self.size, *map(self._rows, (self.left, self.right, self.out)))

    def _rows(self, axes: Axes) -> Indices:
        shape = [self.lengths[axis] for axis in axes]
        rows = (
            np.arange(prod(shape))
            .reshape(shape)
            .transpose(sorted(range(len(axes)), key=axes.__getitem__))
        )
        spread = np.empty(self.lengths, np.intp)
        spread[...] = rows.reshape([n if x in axes else 1 for x, n in enumerate(self.lengths)])
        return spread.ravel()


Binary: TypeAlias = Sparse | Dense

ZERO_NODE, ONE_NODE = 0, 1


@dataclass(frozen=True, eq=False)
class Block:
    """A d-DNNF over the rows of any number of tables, as decision diagrams and searches make it.

    Its nodes are zero, one, the rows of each operand in turn, and then the rows of each layer. A
    layer reads any earlier nodes, so nodes are shared and no vtree is followed.
    """

    sources: int
    """The number of nodes before the first layer."""
    layers: Sequence[Sparse]
    outputs: Indices
    """The node that each row of the table is."""

    @property
    def size(self) -> int:
        return len(self.outputs)

    @cached_property
    def pairs(self) -> int:
        return sum(layer.pairs for layer in self.layers)

    @cached_property
    def starts(self) -> list[int]:
        """The first node of each layer, and then the number of nodes."""
        return list(accumulate((layer.size for layer in self.layers), initial=self.sources))

    @property
    def scratch(self) -> int:
        return max([self.starts[-1], *(layer.pairs for layer in self.layers)])

    @property
    def sparse(self) -> Sparse:
        """All products, as a wiring from the nodes to themselves."""
        layers = zip(self.layers, self.starts, strict=False)
        listed = [(layer.left, layer.right, layer.out + start) for layer, start in layers]
        return Sparse(self.starts[-1], *np.concatenate([np.zeros((3, 0), int), *listed], axis=1))


Wiring: TypeAlias = Binary | Block
