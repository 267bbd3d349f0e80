"""Vtrees for a part: where the bits of each variable go."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from plp.compile.elimination import positions
from plp.compile.sdd.scopes import Scopes
from plp.compile.sdd.variables import Index, Variables
from plp.compile.sdd.vtree import Node, Vtree, VtreeBuilder


class Forest(NamedTuple):
    """The variables of a plan in the order of their elimination, and the parent of each, or -1."""

    order: Sequence[Index]
    parent: Sequence[Index]
    fixed: Collection[Index] = ()
    """Variables whose children must stand from left to right as they do in `order`."""
    spine: Sequence[Index] = ()
    """A path down from the only root. All else hangs below its end."""


@dataclass(frozen=True, slots=True)
class Layout:
    vtree: Vtree
    bits: Mapping[Index, range]
    """A variable's bits fill one balanced subtree."""
    subtree: Mapping[Index, Node]
    homes: Sequence[Node]
    """For each scope, a node with all its variables inside or to the left of an ancestor."""
    selectors: int = 0
    """So many bits head the right spine and belong to no variable. They spell a number."""


class _Planter(VtreeBuilder):
    def __init__(self, variables: Variables) -> None:
        super().__init__()
        self._variables = variables.all
        self._first_leaf: dict[Index, Node] = {}
        self.subtree: dict[Index, Node] = {}

    def plant(self, index: Index) -> Node:
        leaves = [self.leaf() for _ in range(self._variables[index].bits)]
        self._first_leaf[index] = leaves[0]
        self.subtree[index] = self.balanced(leaves)
        return self.subtree[index]

    def side_by_side(self, nodes: list[Node]) -> Node:
        """The largest goes right, since the library also builds the negation of what goes left."""
        largest = max(reversed(nodes), key=self.sizes.__getitem__)
        if 2 * self.sizes[largest] < sum(map(self.sizes.__getitem__, nodes)) or len(nodes) == 1:
            return self.balanced(nodes)
        return self.join(self.balanced([node for node in nodes if node != largest]), largest)

    def layout(self, homes: Sequence[Node], selectors: int = 0) -> Layout:
        vtree = self.build()
        bits = {
            index: range(vtree.bit(leaf), vtree.bit(leaf) + self._variables[index].bits)
            for index, leaf in self._first_leaf.items()
        }
        return Layout(vtree, bits, self.subtree, homes, selectors)


def decision_layout(variables: Variables, scopes: Scopes, forest: Forest) -> Layout:
    """Each variable is a left child, with everything below it in the forest to its right."""
    planter, rank = _Planter(variables), positions(list(forest.order))
    below: list[list[Node]] = [[] for _ in range(len(rank) + 1)]  # the last is for the roots
    buckets = [min(scope.shared, key=rank.__getitem__, default=-1) for scope in scopes.all]
    if forest.spine:
        bare = {-1, *forest.spine}
        buckets = [forest.spine[-1] if at in bare else at for at in buckets]
    own_home: dict[int, Node] = {}
    for place, scope in enumerate(scopes.all):
        if scope.private:
            own_home[place] = planter.balanced([planter.plant(index) for index in scope.private])
            below[buckets[place]].append(own_home[place])
    top: dict[Index, Node] = {}
    for index in forest.order:
        nodes = below[index]
        if nodes:
            nodes = [(planter.balanced if index in forest.fixed else planter.side_by_side)(nodes)]
        if index < len(variables.all) and index not in scopes.private:
            nodes.insert(0, planter.plant(index))
        if nodes:
            top[index] = planter.balanced(nodes)
            below[forest.parent[index]].append(top[index])
    top[-1] = planter.side_by_side(below[-1])
    for index in reversed(forest.order):
        top.setdefault(index, top[forest.parent[index]])
    return planter.layout([own_home.get(place, top[at]) for place, at in enumerate(buckets)])


def linear_layout(variables: Variables, order: Iterable[Index], selectors: int) -> Layout:
    """Only these variables, decided one after the other."""
    planter = _Planter(variables)
    *nodes, root = *(planter.leaf() for _ in range(selectors)), *map(planter.plant, order)
    for node in reversed(nodes):
        root = planter.join(node, root)
    return planter.layout((), selectors)
