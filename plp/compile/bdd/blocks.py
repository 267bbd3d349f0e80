"""Turn diagrams into blocks of a circuit.

A function and its complement get separate nodes, as `1 - p` would lose a rare event.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from plp.circuit.wiring import ONE_NODE, ZERO_NODE, Block, Indices, Sparse
from plp.compile.bdd.diagram import Diagram
from plp.limits import Monitor


class Variable(NamedTuple):
    values: int
    is_skippable: bool
    """Whether its weights add up to one, whatever is observed. If not, every path must read it."""


class Blocks:
    def __init__(self, diagram: Diagram, monitor: Monitor) -> None:
        self._diagram, self._monitor = diagram, monitor
        levels = np.arange(-1, diagram.levels[0])
        self._ends = (2 * np.searchsorted(-diagram.levels, -levels)).tolist()
        """The edges into level `l` are those from `ends[l + 1]` to `ends[l]`."""
        self._is_needed = np.zeros(2 * len(diagram.levels), bool)
        self._node = np.zeros(len(self._is_needed), np.int32)
        self._node[:2] = ONE_NODE, ZERO_NODE

    def block(self, first: int, variables: Sequence[Variable], roots: Sequence[int]) -> Block:
        """Return a row for each root, over the variables that have the levels from `first` on."""
        levels = [(i, j) for i, x in enumerate(variables) for j in range(x.values - 1)]
        reached = self.reached(range(first, first + len(levels)), roots)
        layers = _Layers(variables)
        place = np.array([layers.unskippable[i] for i, _ in levels] + layers.unskippable[-1:])

        def levels_of(edges: Indices) -> Indices:
            found: Indices = np.minimum(self._diagram.levels[edges >> 1] - first, len(levels))
            return found

        for level, (variable, value) in reversed(list(enumerate(levels))):
            self._monitor.check()
            edges, children = reached.pop()
            if len(edges):
                weights = np.empty_like(children)
                weights[:] = layers.weights(variable, value)
                if value < variables[variable].values - 2:
                    weights[levels_of(children[:, 1]) == level + 1, 1] = ONE_NODE
                if layers.skips:
                    weights = layers.smoothed(weights, place[levels_of(children)])
                self._node[edges] = layers.add(weights, self._node.take(children))
            if not value:
                layers.leave(variable)
        outputs: Indices = self._node[roots]
        if layers.skips:
            skipped = layers.skipped[place[levels_of(np.array(roots))]]
            outputs = layers.add(skipped[:, None], outputs[:, None])
        return Block(layers.firsts[-1], layers.made, outputs)

    def reached(self, levels: range, roots: Sequence[int]) -> list[tuple[Indices, Indices]]:
        """Return for each level the edges into it that the roots need, and their two children."""
        self._is_needed[roots] = True
        reached: list[tuple[Indices, Indices]] = []
        for level in levels:
            start = self._ends[level + 1]
            edges = np.flatnonzero(self._is_needed[start : self._ends[level]]).astype(np.int32)
            edges += start
            children = self._diagram.children.take(edges >> 1, 0) ^ (edges & 1)[:, None]
            self._is_needed[children] = True
            reached.append((edges, children))
        return reached


class _Layers:
    """The layers of a block, made from the last variable up."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self._variables = variables
        self.firsts = list(accumulate((x.values for x in variables), initial=ONE_NODE + 1))
        self.unskippable = list(accumulate((not x.is_skippable for x in variables), initial=0))
        """How many such variables come before each variable, and then in all."""
        self.skipped = np.full(self.unskippable[-1] + 1, ONE_NODE, np.int32)
        """The total weight of the variables between here and each place of `unskippable`."""
        self.skips = False
        self.made: list[Sparse] = []
        self._count = self.firsts[-1]

    def add(self, left: Indices, right: Indices) -> Indices:
        """Return a new node for each row's sum of products."""
        size, width = left.shape
        out = np.arange(size, dtype=np.int32)
        self.made.append(Sparse(size, left.ravel(), right.ravel(), out.repeat(width)))
        self._count += size
        return np.arange(self._count - size, self._count, dtype=np.int32)

    def weights(self, variable: int, value: int) -> tuple[int, int]:
        """Return the nodes that weigh this value, and all the later ones together."""
        node = self.firsts[variable] + value
        return node, self._sum(node + 1, self.firsts[variable + 1])

    def leave(self, variable: int) -> None:
        """Go on above this variable, so that an edge from now on may skip it."""
        if not self._variables[variable].is_skippable:
            beyond = self.skipped[self.unskippable[variable + 1] :, None]
            total = self._sum(self.firsts[variable], self.firsts[variable + 1])
            beyond[:, 0] = self.add(np.full_like(beyond, total), beyond.copy())
            self.skips = True

    def smoothed(self, weights: Indices, places: Indices) -> Indices:
        """Return nodes for these weights times those of the variables skipped up to `places`."""
        kinds = np.array(sorted({weights[0, 0], weights[:, 1].min(), weights[:, 1].max()}))
        keys = kinds.searchsorted(weights) * len(self.skipped) + places
        nodes = np.bincount(keys.ravel()).astype(np.int32)
        used = np.flatnonzero(nodes)
        kind, place = np.divmod(used[:, None], len(self.skipped))
        nodes[used] = self.add(kinds[kind], self.skipped[place])
        return nodes.take(keys)

    def _sum(self, start: int, stop: int) -> int:
        if stop - start == 1:
            return start
        terms = np.arange(start, stop, dtype=np.int32)[None]
        return int(self.add(terms, np.full_like(terms, ONE_NODE))[0])
