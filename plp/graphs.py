"""The graph algorithms that several stages share. Nothing here recurses."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

Node = TypeVar("Node")


class Partition(Generic[Node]):
    """Disjoint sets (union-find)."""

    def __init__(self) -> None:
        self._parent: dict[Node, Node] = {}

    def find(self, member: Node) -> Node:
        """Return the member that stands for this one's set."""
        parent = self._parent
        while (above := parent.get(member)) is not None:
            parent[member] = member = parent.get(above, above)
        return member

    def unite(self, *members: Node) -> None:
        for other in members[1:]:
            if (root := self.find(other)) != (first := self.find(members[0])):
                self._parent[root] = first


def reachable(roots: Iterable[Node], successors: Callable[[Node], Iterable[Node]]) -> set[Node]:
    """Return the roots, and all nodes that a path leads to from one of them."""
    found = set(roots)
    queue = list(found)
    for node in queue:
        for other in successors(node):
            if other not in found:
                found.add(other)
                queue.append(other)
    return found


def least_model(rules: Iterable[tuple[int, Iterable[int]]]) -> set[int]:
    """Return the heads that these definite rules derive, in time linear in their size."""
    waiting: defaultdict[int, list[tuple[int, set[int]]]] = defaultdict(list)
    queue = []
    for head, body in rules:
        missing = set(body)
        if not missing:
            queue.append(head)
        for premise in missing:
            waiting[premise].append((head, missing))
    for derived in queue:
        for head, missing in waiting.pop(derived, ()):
            missing.remove(derived)
            if not missing:
                queue.append(head)
    return set(queue)


def strongly_connected(
    roots: Iterable[Node], successors: Callable[[Node], Iterable[Node]]
) -> list[list[Node]]:
    """Return the components that `roots` reach, each after those that it reaches (Gabow)."""
    components: list[list[Node]] = []
    unfinished: list[Node] = []
    boundaries: list[int] = []
    place: dict[Node, int] = {}  # in `unfinished`, or -1 once the node's component is complete
    path = [(-1, iter(roots))]
    while True:
        start, rest = path[-1]
        for node in rest:
            seen = place.get(node)
            if seen is None:
                place[node] = seen = len(unfinished)
                unfinished.append(node)
                boundaries.append(seen)
                path.append((seen, iter(successors(node))))
                break
            while 0 <= seen < boundaries[-1]:
                boundaries.pop()
        else:
            path.pop()
            if not path:
                return components
            if boundaries[-1] == start:
                components.append(unfinished[boundaries.pop() :])
                del unfinished[start:]
                for node in components[-1]:
                    place[node] = -1
