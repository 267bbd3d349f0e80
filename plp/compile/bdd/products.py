"""Conjoin a few large diagrams in numpy, a level at a time.

The library takes twice as long to list a node as to make it, and its depth-first search misses the
processor's caches. So the last conjunctions, which hold most of the nodes, are made here.
"""

from collections import defaultdict
from collections.abc import Generator, Sequence

import numpy as np
from numpy.typing import NDArray

from plp.circuit.wiring import Indices
from plp.compile.bdd.diagram import Diagram
from plp.limits import TooWideError

_TRUE, _FALSE = 0, 1
_PAIRS_PER_LEVEL = 1000
"""The calls of numpy for one level cost as much as so many pairs."""


class Products:
    """Nodes that grow by conjunctions, within a number of pairs of nodes that may be visited."""

    def __init__(self, diagram: Diagram, most_pairs: int) -> None:
        self._size, self._left = len(diagram.levels), most_pairs
        kind = np.min_scalar_type(-1 - diagram.levels.item(0))  # short ones sort in linear time
        self._levels = np.empty(self._size + most_pairs, kind)
        self._children = np.empty((self._size + most_pairs, 2), np.int32)
        self._levels[: self._size], self._children[: self._size] = diagram.levels, diagram.children
        self._ends = np.empty(2 * most_pairs + 2, np.int32)
        """Two for each pair of the current conjunction: an edge, or `~` the number of a pair."""
        self._waiting = defaultdict[int, list[tuple[NDArray[np.int64], Indices]]](list)
        """For each level, the pairs of edges that reach it, and their places in `_ends`."""

    def conjunction(self, one: int, other: int, per_pair: float) -> Generator[float, None, int]:
        """Find the pairs from the top, and merge them from the bottom."""
        self._ask(np.array([one], np.int32), np.array([other], np.int32), 0)
        found, count = [], 1
        while self._waiting:
            keys, places = zip(*self._waiting.pop(level := min(self._waiting)), strict=True)
            pairs, numbers = np.unique(np.concatenate(keys), return_inverse=True)
            if (left := self._left - len(pairs)) < 0:
                raise TooWideError("too wide to compile exactly")
            self._left, self._ends[np.concatenate(places)] = left, ~(numbers + count)
            sides = (pairs >> 32).astype(np.int32), pairs.astype(np.int32)
            self._ask(self._split(sides[0], level), self._split(sides[1], level), 2 * count)
            found.append((level, count, count := count + len(pairs)))
            yield per_pair * (len(pairs) + _PAIRS_PER_LEVEL)
        edges = np.zeros(count, np.int32)
        for level, start, stop in reversed(found):
            ends = self._ends[2 * start : 2 * stop]
            ends = np.where(ends < 0, edges.take(~ends, mode="clip"), ends)
            edges[start:stop] = self._nodes(level, ends[::2], ends[1::2])
            yield 0
        root = int(self._ends[0])
        return int(edges[~root]) if root < 0 else root

    def diagram(self, roots: Sequence[int]) -> Diagram:
        levels = self._levels[: self._size]
        order = np.argsort(-levels, kind="stable")
        moved = np.empty(self._size, np.int32)
        moved[order] = np.arange(0, 2 * self._size, 2, dtype=np.int32)
        children = self._children.take(order, 0)
        children = moved.take(children >> 1) | children & 1
        edges = [int(moved[root >> 1]) | root & 1 for root in roots]
        return Diagram(levels[order].astype(np.int32), children, edges)

    def _split(self, edges: Indices, level: int) -> Indices:
        """Return each edge's two cofactors, side by side."""
        children = self._children.take(nodes := edges >> 1, 0) ^ (edges & 1)[:, None]
        is_here = self._levels.take(nodes) == level
        return np.where(is_here[:, None], children, edges[:, None]).ravel()

    def _ask(self, ones: Indices, others: Indices, first: int) -> None:
        """Fill the ends from `first` on where the answer is plain, and let the other pairs wait."""
        low, high = np.minimum(ones, others), np.maximum(ones, others)
        self._ends[first : first + len(low)] = np.where(
            (low == _TRUE) | (low == high), high, _FALSE
        )
        places = np.flatnonzero((low > _FALSE) & (low ^ high > 1))
        low, high = low[places], high[places]
        levels = np.minimum(self._levels.take(low >> 1), self._levels.take(high >> 1))
        order = np.argsort(levels, kind="stable")
        keys, places = (low.astype(np.int64) << 32 | high)[order], places[order] + first
        counts, start = np.bincount(levels), 0
        for level in np.flatnonzero(counts).tolist():
            stop = start + counts.item(level)
            self._waiting[level].append((keys[start:stop].copy(), places[start:stop].copy()))
            start = stop

    def _nodes(self, level: int, high: Indices, low: Indices) -> Indices:
        """Return an edge for each two children. A function and its complement share a node."""
        edges, differ = high.copy(), np.flatnonzero(high != low)
        negated = high[differ] & 1
        keys = (high[differ] ^ negated).astype(np.int64) << 32 | low[differ] ^ negated
        distinct, numbers = np.unique(keys, return_inverse=True)
        new = slice(self._size, self._size + len(distinct))
        self._levels[new] = level
        self._children[new, 0], self._children[new, 1] = distinct >> 32, distinct & 0xFFFFFFFF
        edges[differ], self._size = 2 * (numbers + new.start) + negated, new.stop
        return edges
