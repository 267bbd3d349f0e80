"""The minimal solutions of any function, by Rauzy's recursion on zero-suppressed diagrams."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from plp.circuit.wiring import Indices
from plp.compile.bdd.blocks import Blocks
from plp.compile.bdd.diagram import Diagram
from plp.compile.bdd.families import Families, Scopes, levelled
from plp.ir.program import Atom
from plp.limits import Monitor, TooWideError, collector_paused

_EMPTY, _UNIT = 0, 1
"""The family without a set, and that of the empty set."""
_NODES_PER_STEP = 3
"""A step that Python remembers takes the memory of so many nodes of the library."""


@collector_paused()
def by_subsumption(
    diagram: Diagram, scopes: Scopes, most_nodes: float, monitor: Monitor
) -> Families:
    """Take the solutions without a node's member, and those with it that hold none of these."""
    rests, roots = _at_rest(diagram, scopes)
    sets = _Sets(len(rests), most_nodes / _NODES_PER_STEP, monitor)
    found = np.zeros(2 * len(diagram.levels), np.int64)
    found[0] = _UNIT
    with _deeper(len(rests)):
        reached = Blocks(diagram, monitor).reached(range(len(rests)), roots)
        for level, (edges, children) in reversed(list(enumerate(reached))):
            pairs = found[children[:, ::-1] if rests[level] else children]
            distinct, places = np.unique(pairs[:, 0] << 32 | pairs[:, 1], return_inverse=True)
            having, lacking = (distinct >> 32).tolist(), (distinct & 0xFFFFFFFF).tolist()
            nodes = map(
                sets.node, [level] * len(having), map(sets.without, having, lacking), lacking
            )
            found[edges] = np.fromiter(nodes, np.int64)[places]
    table = np.array(sets.nodes)

    def split(nodes: Indices, level: int) -> Indices:
        skipping = np.stack([np.full_like(nodes, _EMPTY), nodes], axis=1)
        return np.where(table[nodes, :1] == level, table[nodes, 1:], skipping)

    return levelled(scopes, found[roots].tolist(), _EMPTY, split)


def _at_rest(diagram: Diagram, scopes: Scopes) -> tuple[list[bool], list[int]]:
    """Return each level's value while nothing is chosen, and the edges for leaving such values."""
    rests, roots, modules = list[bool](), [], dict[Atom, bool]()
    for (module, members), root in zip(scopes.items(), diagram.roots, strict=True):
        rests += (modules.get(member, False) for member in members)
        edge = root
        while node := edge >> 1:
            edge = diagram.children.item(node, int(not rests[diagram.levels[node]])) ^ (edge & 1)
        modules[module] = not edge
        roots.append(root ^ 1 if module and modules[module] else root)
    return rests, roots


@contextmanager
def _deeper(calls: int) -> Iterator[None]:
    """Allow so many more nested calls. Those between Python functions use no machine stack."""
    sys.setrecursionlimit((before := sys.getrecursionlimit()) + calls)
    try:
        yield
    finally:
        sys.setrecursionlimit(before)


class _Sets:
    """Families in which no set holds another."""

    def __init__(self, levels: int, most_steps: float, monitor: Monitor) -> None:
        self._most_steps, self._monitor = most_steps, monitor
        self.nodes = [(levels, _EMPTY, _EMPTY), (levels, _EMPTY, _UNIT)]
        """The level of each, and its families with and without that level's member."""
        self._numbers: dict[tuple[int, int, int], int] = {}
        self._steps: dict[int, int] = {}

    def node(self, level: int, having: int, lacking: int) -> int:
        if not having:
            return lacking
        number = self._numbers.setdefault(key := (level, having, lacking), len(self.nodes))
        if number == len(self.nodes):
            self.nodes.append(key)
        return number

    def without(self, sets: int, subsets: int) -> int:
        """Return those of the `sets` that hold none of the `subsets`."""
        if not sets:
            return _EMPTY
        level, having, lacking = self.nodes[sets]
        other = self.nodes[subsets]
        while other[0] < level:
            other = self.nodes[subsets := other[2]]
        if not subsets:
            return sets
        if subsets in (_UNIT, sets):
            return _EMPTY
        if (found := self._steps.get(key := sets << 32 | subsets)) is None:
            if other[0] == level:
                having, subsets = self.without(having, other[1]), other[2]
            found = self.node(level, self.without(having, subsets), self.without(lacking, subsets))
            self._steps[key] = found
            if not len(self._steps) % 4096:
                self._monitor.check()
                if len(self._steps) > self._most_steps:
                    raise TooWideError("too wide to compile exactly")
        return found
