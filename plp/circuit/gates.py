"""The semiring whose values are nodes: evaluating in it records a circuit of gates."""

from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from plp.circuit.semiring import Semiring
from plp.circuit.wiring import ONE_NODE, ZERO_NODE, Block, Dense, Indices, Sparse
from plp.errors import LimitError
from plp.ir.rows import ranges
from plp.limits import Monitor

Nodes: TypeAlias = NDArray[Any]
"""Numbers of nodes, as 32-bit integers."""

_BYTES_PER_PRODUCT = 80
"""The peak memory of collecting and sorting the products, for each of them."""
_MOST_PRODUCTS = 1 << 29


class Layers(NamedTuple):
    """Gate `g` adds up the products from `starts[g]` to `starts[g + 1]`; there is at least one.

    Layer `d` holds the gates from `bounds[d]` to `bounds[d + 1]`, and reads only earlier nodes.
    """

    left: Nodes
    right: Nodes
    starts: Nodes
    bounds: Nodes


class Gates(Semiring):
    """Numbers its gates after the `sources`, of which the first two are zero and one.

    Zeros and ones are folded away, and so is a sum over one of the `exhaustive` sets of sources,
    whose values add up to one.
    """

    zero, one, is_linear = ZERO_NODE, ONE_NODE, False

    def __init__(
        self, sources: int, monitor: Monitor, exhaustive: Iterable[Collection[int]] = ()
    ) -> None:
        self._sources = self._count = sources
        self._monitor = monitor
        self._steps: list[Sparse] = []
        self._set_of, self._set_sizes = np.full(sources + 1, -1), []
        for number, nodes in enumerate(exhaustive):
            self._set_of[list(nodes)] = number
            self._set_sizes.append(len(nodes))

    def expect(self, products: int) -> None:
        """Raise `LimitError` if so many products cannot be listed."""
        if products > _MOST_PRODUCTS or not self._monitor.fits(products * _BYTES_PER_PRODUCT):
            raise LimitError(
                f"the circuit has {products:,} products, too many to list as layers",
                hint="compile with fewer queries and observable atoms",
            )

    def zeros(self, shape: tuple[int, ...]) -> Nodes:
        return np.zeros(shape, np.int32)

    def invert(self, values: Nodes) -> Nodes:
        """Gradients stay unnormalised, as a ratio is taken only of the outputs."""
        return np.ones_like(values)

    def times(self, left: Nodes, right: Nodes) -> Nodes:
        return self.sums_of_products(len(left), np.arange(len(left)), left, right)

    def accumulate(self, totals: Nodes, rows: Indices, terms: Nodes) -> None:
        self.add_products(totals, rows, terms, np.ones_like(terms))

    def add_products(self, totals: Nodes, rows: Indices, left: Nodes, right: Nodes) -> None:
        touched, places = np.unique(rows, return_inverse=True)
        places = np.append(places, np.arange(len(touched)))
        left, right = np.append(left, totals[touched]), np.append(right, np.ones_like(touched))
        totals[touched] = self.sums_of_products(len(touched), places, left, right)

    def contract(self, wiring: Dense, left: Nodes, right: Nodes) -> Nodes:
        return self.join(wiring.sparse, (left, right))

    def sums_of_products(self, size: int, rows: Indices, left: Nodes, right: Nodes) -> Nodes:
        self._monitor.check()
        left, right = left.astype(np.int32), right.astype(np.int32)
        for weights, others in ((left, right), (right, left)) if self._set_sizes else ():
            self._sum_out(weights, others, rows)
        left, right = np.minimum(left, right), np.maximum(left, right)
        kept = np.flatnonzero(left != ZERO_NODE)
        kept = kept[np.argsort(rows[kept], kind="stable")]
        left, right, out = left[kept], right[kept], rows[kept]
        counts = np.bincount(out, minlength=size)
        is_copy = (left == ONE_NODE) & (counts[out] == 1)
        nodes = self.zeros((size,))
        nodes[out[is_copy]], counts[out[is_copy]] = right[is_copy], 0
        if len(new := np.flatnonzero(counts)):
            nodes[new] = np.arange(self._count, self._count + len(new))
            gates = np.arange(len(new), dtype=np.int32).repeat(counts[new])
            self._steps.append(Sparse(len(new), left[~is_copy], right[~is_copy], gates))
            self._count += len(new)
        return nodes

    def _sum_out(self, weights: Nodes, others: Nodes, rows: Indices) -> None:
        """Where a sum multiplies one node by each weight of an exhaustive set, keep just it."""
        sets = self._set_of.take(weights, mode="clip")
        own = np.flatnonzero(sets >= 0)
        pairs = np.sort(rows[own].astype(np.int64) << 32 | others[own])
        if (pairs[1:] != pairs[:-1]).all():  # no sum reads one node twice
            return
        own = own[np.lexsort((weights[own], sets[own], others[own], rows[own]))]
        keys = np.stack([rows[own], others[own], sets[own]])
        is_first = np.abs(np.diff(keys, prepend=-1)).sum(axis=0) > 0
        group = np.cumsum(is_first) - 1
        repeats = np.bincount(group, ~is_first & (np.diff(weights[own], prepend=-1) == 0))
        is_whole = (np.bincount(group) == np.take(self._set_sizes, keys[2, is_first])) & (
            repeats == 0
        )
        weights[own[is_whole[group]]] = is_first[is_whole[group]]

    def products(self, lists: Sequence[Sequence[int]]) -> Nodes:
        """Return a node for each list's product, as a balanced tree that shares equal gates."""
        counts = np.array(list(map(len, lists)), np.intp)
        nodes = np.array([node for factors in lists for node in factors], np.int32)
        while len(nodes) > len(lists):
            nodes = np.insert(nodes, np.cumsum(counts)[counts % 2 == 1], ONE_NODE)
            counts = (counts + 1) // 2
            keys, places = np.unique(nodes.view(np.int64), return_inverse=True)
            left, right = keys.view(np.int32).reshape(-1, 2).T
            nodes = self.times(left, right)[places]
        return nodes

    def block(self, outputs: Indices) -> Block:
        """Return all gates, as the wiring of a table whose operands' rows are the sources."""
        return Block(self._sources, self._steps, outputs)

    def layers(self, outputs: Indices) -> tuple[Layers, Nodes]:
        """Return the gates that these nodes need, renumbered by depth, and their new numbers."""
        needed, depth = np.zeros(self._count, bool), np.zeros(self._count, np.int32)
        needed[outputs] = True
        block = self.block(outputs)
        steps = list(zip(self._steps, block.starts, strict=False))
        for step, first in reversed(steps):
            used = needed[first:].take(step.out)
            needed[step.left[used]] = needed[step.right[used]] = True
        for step, first in steps:
            np.maximum.at(
                depth[first:], step.out, np.maximum(depth[step.left], depth[step.right]) + 1
            )
        listed = block.sparse
        counts, left, right = np.bincount(listed.out)[self._sources :], listed.left, listed.right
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


class SingleGates:
    """Collects gates one at a time, in any order in which each reads only earlier nodes."""

    zero, one = ZERO_NODE, ONE_NODE

    def __init__(self, sources: int) -> None:
        self._sources, self._depths = sources, [0] * sources
        self._lefts, self._rights, self._lengths = list[int](), list[int](), list[int]()

    def dot(self, lefts: Sequence[int], rights: Sequence[int]) -> int:
        """Return a node for the sum of the products of these nodes."""
        self._lefts += lefts
        self._rights += rights
        self._lengths.append(len(lefts))
        depths = self._depths
        depths.append(1 + max(map(depths.__getitem__, (*lefts, *rights))))
        return len(depths) - 1

    def both(self, one: tuple[int, int], other: tuple[int, int]) -> tuple[int, int]:
        """Conjoin two independent events, each a node for where it holds and one for elsewhere."""
        (true, false), (other_true, other_false), depths = one, other, self._depths
        self._lefts += true, false, true
        self._rights += other_true, ONE_NODE, other_false
        self._lengths += 1, 2
        depth = 1 + max(depths[true], depths[false], depths[other_true], depths[other_false])
        depths += depth, depth
        return len(depths) - 2, len(depths) - 1

    def block(self, outputs: Sequence[int]) -> Block:
        """Return the gates as a layer for each depth."""
        depths, lengths = np.array(self._depths), np.array(self._lengths, np.intp)
        number = (order := np.argsort(depths, kind="stable")).argsort()
        gates = order[self._sources :] - self._sources
        products = ranges((np.cumsum(lengths) - lengths)[gates], lengths[gates])
        left, right = (number[np.array(x, np.intp)[products]] for x in (self._lefts, self._rights))
        out = np.arange(len(gates)).repeat(lengths[gates])
        bounds = np.cumsum(np.bincount(depths)) - self._sources
        spans = zip(pairwise(bounds.tolist()), pairwise(out.searchsorted(bounds)), strict=True)
        layers = [Sparse(b - a, left[p:q], right[p:q], out[p:q] - a) for (a, b), (p, q) in spans]
        return Block(self._sources, layers, number[list(outputs)])
