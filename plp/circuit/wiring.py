"""How a table's rows follow from those of two others: `out[o] += left[l] * right[r]`."""

from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Indices: TypeAlias = NDArray[np.integer]
Axes: TypeAlias = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Sparse:
    """Lists its products. A row that `out` never names is zero."""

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

    def toward_left(self, size: int) -> "Sparse":
        """The join of the derivative at `out` with the right table: the derivative at the left."""
        return Sparse(size, self.out, self.right, self.left)

    def toward_right(self, size: int) -> "Sparse":
        """The join of the left table with the derivative at `out`."""
        return Sparse(size, self.left, self.out, self.right)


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
        """The same products, listed."""
        return Sparse(self.size, *map(self._rows, (self.left, self.right, self.out)))

    def _rows(self, axes: Axes) -> Indices:
        shape = [self.lengths[axis] for axis in axes]
        rows = (
            np.arange(prod(shape))
            .reshape(shape)
            .transpose(sorted(range(len(axes)), key=axes.__getitem__))
        )
        spread = [length if axis in axes else 1 for axis, length in enumerate(self.lengths)]
        return np.broadcast_to(rows.reshape(spread), self.lengths).ravel()


Wiring: TypeAlias = Sparse | Dense


def ranges(starts: Indices, lengths: Indices) -> Indices:
    """The concatenation of `range(start, start + length)` for each pair."""
    shifts: Indices = np.repeat(starts - np.cumsum(lengths) + lengths, lengths)
    shifts += np.arange(len(shifts))
    return shifts
