"""Plans that respect a vtree given by the caller."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from plp.compile.elimination import Elimination, positions
from plp.compile.offers import Shape

Vertex: TypeAlias = int
"""A variable of the CNF, a group of them, or the hub of a long clause."""
Scopes: TypeAlias = Sequence[Collection[Vertex]]


class Forest(NamedTuple):
    """The vertices of a plan in the order of their elimination, and the parent of each, or -1."""

    order: Sequence[Vertex]
    parent: Sequence[Vertex]
    fixed: Collection[Vertex] = ()
    """Vertices whose children must stand from left to right as they do in `order`."""


def under_spine(plan: Elimination, top: Sequence[Vertex]) -> Forest:
    """Put `top`, its first one highest, above all else. They must go last in `plan`."""
    if not top:
        return Forest(plan.order, plan.parent)
    above = dict(zip(top, [-1, *top], strict=False))
    parent = [
        above.get(vertex, top[-1] if parent < 0 or parent in above else parent)
        for vertex, parent in enumerate(plan.parent)
    ]
    order = [*(vertex for vertex in plan.order if vertex not in above), *reversed(top)]
    return Forest(order, parent)


def around_shape(
    plan: Elimination, scopes: Scopes, shape: Shape, leaves: Mapping[int, Vertex]
) -> Forest:
    """Each other vertex goes just above the lowest node of `shape` that covers its scopes.

    A scope belongs to the leaf that is nearest in the graph. A pair becomes a vertex of its own.
    """
    count = len(plan.order)
    own = [leaves[x] if isinstance(x, int) else count + i for i, x in enumerate(shape)]
    above = [-1] * len(shape)
    for node, entry in enumerate(shape):
        if not isinstance(entry, int):
            above[entry[0]] = above[entry[1]] = node
    anchor = _anchors(scopes, {vertex: i for i, vertex in enumerate(own) if vertex < count}, above)
    stacked: list[list[Vertex]] = [[vertex] for vertex in own]
    given = set(own)
    for vertex in sorted(anchor.keys() - given, key=positions(plan.order).__getitem__):
        stacked[anchor[vertex]].append(vertex)
    order = [vertex for vertex in plan.order if vertex not in anchor and vertex not in given]
    parent = [*plan.parent, *[-1] * len(shape)]
    order += (count + node for node, vertex in enumerate(own) if vertex < count)
    for node in _left_to_right(shape):
        order += stacked[node]
        next_up = [*stacked[node][1:], own[above[node]] if above[node] >= 0 else -1]
        for vertex, higher in zip(stacked[node], next_up, strict=True):
            parent[vertex] = higher
    return Forest(order, parent, fixed=range(count, len(parent)))


def _anchors(scopes: Scopes, leaves: dict[Vertex, int], above: Sequence[int]) -> dict[Vertex, int]:
    holding: defaultdict[Vertex, list[int]] = defaultdict(list)
    for place, scope in enumerate(scopes):
        for vertex in scope:
            holding[vertex].append(place)
    nearest, anchor = dict(leaves), dict(leaves)
    queue, placed = list(leaves), set[int]()
    for vertex in queue:
        for place in set(holding[vertex]) - placed:
            placed.add(place)
            for other in scopes[place]:
                if other not in nearest:
                    nearest[other] = anchor[other] = nearest[vertex]
                    queue.append(other)
                anchor[other] = _common_ancestor(above, anchor[other], nearest[vertex])
    return anchor


def _common_ancestor(above: Sequence[int], one: int, other: int) -> int:
    while one != other:
        one, other = above[min(one, other)], max(one, other)
    return one


def _left_to_right(shape: Shape) -> list[int]:
    """Return the nodes, each after its left and then its right subtree."""
    order, stack = [], [len(shape) - 1]
    while stack:
        order.append(stack.pop())
        entry = shape[order[-1]]
        stack += () if isinstance(entry, int) else entry
    return order[::-1]
