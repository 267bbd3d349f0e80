"""The tree that says in what order, and in what groups, an SDD decides its variables."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

Node: TypeAlias = int
"""Counts the nodes of a `Vtree` from 0, children before parents."""

_T = TypeVar("_T")


def pairwise_reduce(combine: Callable[[_T, _T], _T], items: Sequence[_T]) -> _T:
    """Combine neighbours, round after round: a reduction in the shape of a balanced tree."""
    while len(items) > 1:
        pairs = list(map(combine, items[::2], items[1::2]))
        items = [*pairs, items[-1]] if len(items) % 2 else pairs
    return items[0]


class Vtree(NamedTuple):
    """A binary tree over the variables of a CNF. Its last node is the root."""

    children: Sequence[tuple[Node, Node] | None]
    positions: Sequence[int]
    """The place of each node from the left, which is its name in the library's files."""
    variables: Mapping[Node, int]
    """The variable at each leaf."""
    depth: int

    def __str__(self) -> str:
        """Write it in the SDD library's format."""
        names = self.positions
        lines = [f"vtree {len(names)}\n"]
        lines += (
            f"I {names[node]} {names[pair[0]]} {names[pair[1]]}\n"
            if pair
            else f"L {names[node]} {self.variables[node]}\n"
            for node, pair in enumerate(self.children)
        )
        return "".join(lines)


class VtreeBuilder:
    def __init__(self) -> None:
        self._children: list[tuple[Node, Node] | None] = []
        self._variables: dict[Node, int] = {}
        self.sizes: list[int] = []
        """The number of nodes in each subtree."""

    def leaf(self, variable: int) -> Node:
        self._variables[len(self.sizes)] = variable
        self._children.append(None)
        self.sizes.append(1)
        return len(self.sizes) - 1

    def join(self, left: Node, right: Node) -> Node:
        self._children.append((left, right))
        self.sizes.append(self.sizes[left] + 1 + self.sizes[right])
        return len(self.sizes) - 1

    def balanced(self, nodes: Sequence[Node]) -> Node:
        return pairwise_reduce(self.join, nodes)

    def beside(self, nodes: Sequence[Node]) -> Node:
        """Join subtrees with the largest on the right, as the library also negates what is left."""
        largest = max(reversed(nodes), key=self.sizes.__getitem__)
        if 2 * self.sizes[largest] < sum(map(self.sizes.__getitem__, nodes)) or len(nodes) == 1:
            return self.balanced(nodes)
        return self.join(self.balanced([node for node in nodes if node != largest]), largest)

    def build(self) -> Vtree:
        """Every node must by now be below the last one."""
        positions, depths = [0] * len(self.sizes), [0] * len(self.sizes)
        for node in reversed(range(len(self.sizes))):
            if pair := self._children[node]:  # until here, its position was that of its first leaf
                left, right = pair
                positions[left] = positions[node]
                positions[node] += self.sizes[left]
                positions[right] = positions[node] + 1
                depths[left] = depths[right] = depths[node] + 1
        return Vtree(self._children, positions, self._variables, max(depths))
