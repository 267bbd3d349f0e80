"""Gates that add up products of two nodes, collected with zeros and ones folded away."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from plp.circuit.wiring import Indices, ranges
from plp.errors import LimitError
from plp.limits import Monitor

Nodes: TypeAlias = NDArray[np.int32]

ZERO_NODE, ONE_NODE = 0, 1
_BYTES_PER_PRODUCT = 80
"""At the peak of collecting and sorting them."""
_MOST_PRODUCTS = 1 << 29


class Sums(NamedTuple):
    """`size` sums: `out` says to which of them each product of `left` and `right` belongs."""

    size: int
    left: Nodes
    right: Nodes
    out: Indices


class Layers(NamedTuple):
    """Gate `g` adds up the products from `starts[g]` to `starts[g + 1]`; there is at least one.

    Layer `d` holds the gates from `bounds[d]` to `bounds[d + 1]`, and reads only earlier nodes.
    """

    left: Nodes
    right: Nodes
    starts: Nodes
    bounds: Nodes


class _Step(NamedTuple):
    """Consecutive gates that do not read each other."""

    first: int
    counts: Nodes
    left: Nodes
    right: Nodes


class Gates:
    """Numbers its gates after the `sources`, of which the first two are zero and one."""

    def __init__(self, sources: int, monitor: Monitor) -> None:
        self._sources = self._count = sources
        self._monitor = monitor
        nothing = np.zeros(0, np.int32)
        self._steps = [_Step(sources, nothing, nothing, nothing)]

    def expect(self, products: int) -> None:
        """Refuse early what cannot be listed."""
        if products > _MOST_PRODUCTS or not self._monitor.fits(products * _BYTES_PER_PRODUCT):
            raise LimitError(
                f"the circuit has {products:,} products, too many to list as layers",
                hint="compile with fewer queries and observable atoms",
            )

    def sums(self, groups: Sequence[Sums]) -> list[Nodes]:
        """For each group, a node for each of its sums."""
        if not groups:
            return []
        self._monitor.check()
        ends = [0, *accumulate(group.size for group in groups)]
        left = np.concatenate([group.left for group in groups])
        right = np.concatenate([group.right for group in groups])
        out = np.concatenate([g.out + end for g, end in zip(groups, ends, strict=False)])
        nodes = self._add(Sums(ends[-1], left, right, out))
        return [nodes[start:end] for start, end in pairwise(ends)]

    def dots(self, pairs: Sequence[tuple[Nodes, Nodes]]) -> Nodes:
        """A node for the inner product of each pair."""
        sums = self.sums([Sums(1, left, right, np.zeros_like(left)) for left, right in pairs])
        return np.concatenate([np.zeros(0, np.int32), *sums])

    def products(self, lists: Sequence[Sequence[int]]) -> Nodes:
        """A node for the product of each list, as a balanced tree in which equal gates are one."""
        counts = np.array(list(map(len, lists)), np.intp)
        nodes = np.array([node for factors in lists for node in factors], np.int32)
        while len(nodes) > len(lists):
            nodes = np.insert(nodes, np.cumsum(counts)[counts % 2 == 1], ONE_NODE)
            counts = (counts + 1) // 2
            keys, places = np.unique(nodes.view(np.int64), return_inverse=True)
            left, right = keys.view(np.int32).reshape(-1, 2).T
            nodes = self._add(Sums(len(keys), left, right, np.arange(len(keys))))[places]
        return nodes

    def _add(self, sums: Sums) -> Nodes:
        left, right = np.minimum(sums.left, sums.right), np.maximum(sums.left, sums.right)
        kept = np.flatnonzero(left != ZERO_NODE)
        kept = kept[np.argsort(sums.out[kept], kind="stable")]
        left, right, out = left[kept], right[kept], sums.out[kept]
        counts = np.bincount(out, minlength=sums.size).astype(np.int32)
        is_copy = (left == ONE_NODE) & (counts[out] == 1)
        nodes = np.full(sums.size, ZERO_NODE, np.int32)
        nodes[out[is_copy]], counts[out[is_copy]] = right[is_copy], 0
        if len(new := np.flatnonzero(counts)):
            nodes[new] = np.arange(self._count, self._count + len(new))
            self._steps.append(_Step(self._count, counts[new], left[~is_copy], right[~is_copy]))
            self._count += len(new)
        return nodes

    def layers(self, outputs: Indices) -> tuple[Layers, Nodes]:
        """The gates that these nodes need, renumbered by depth, and the nodes' new numbers."""
        needed, depth = np.zeros(self._count, bool), np.zeros(self._count, np.int32)
        needed[outputs] = True
        for first, counts, left, right in reversed(self._steps):
            used = needed[first : first + len(counts)].repeat(counts)
            needed[left[used]] = needed[right[used]] = True
        for first, counts, left, right in self._steps[1:]:
            deepest = np.maximum(depth[left], depth[right])
            starts = np.cumsum(counts) - counts
            depth[first : first + len(counts)] = np.maximum.reduceat(deepest, starts) + 1
        _, *arrays = zip(*self._steps, strict=True)
        counts, left, right = map(np.concatenate, arrays)
        depth, gates = depth[self._sources :], np.flatnonzero(needed[self._sources :])
        # Equal lengths in a row keep a processor's branches predictable.
        gates = gates[np.lexsort((counts[gates], depth[gates]))]
        number = np.arange(self._count, dtype=np.int32)
        number[gates + self._sources] = np.arange(len(gates)) + self._sources
        products = ranges((np.cumsum(counts) - counts)[gates], counts[gates])
        starts = np.append(0, np.cumsum(counts[gates])).astype(np.int32)
        bounds = np.cumsum(np.bincount(depth[gates], minlength=1)).astype(np.int32)
        layers = Layers(number[left[products]], number[right[products]], starts, bounds)
        return layers, number[outputs]
