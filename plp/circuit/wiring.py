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
    def sparse(self) -> "Sparse":
        return self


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
    def sparse(self) -> Sparse:
        """The same products, listed."""
        return Sparse(self.size, *map(self._rows, (self.left, self.right, self.out)))

    def _rows(self, axes: Axes) -> Indices:
        shape = [self.lengths[axis] for axis in axes]
        rows = np.arange(prod(shape)).reshape(shape).transpose(np.argsort(axes))
        spread = [length if axis in axes else 1 for axis, length in enumerate(self.lengths)]
        return np.broadcast_to(rows.reshape(spread), self.lengths).ravel()


Wiring: TypeAlias = Sparse | Dense
