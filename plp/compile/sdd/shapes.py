"""Plans that respect a vtree given by the caller."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from plp.compile.elimination import Elimination, positions
from plp.compile.sdd.layout import Forest
from plp.compile.sdd.scopes import Scopes
from plp.compile.sdd.variables import Index
from plp.ir.program import Atom

Shape: TypeAlias = Sequence[Atom | tuple[int, int]]
"""A binary tree over distinct atoms, its root last. A pair holds the positions of two children."""


def under_spine(plan: Elimination, top: Sequence[Index]) -> Forest:
    """`top`, first one highest, above everything else. They must go last in `plan`."""
    if not top:
        return Forest(plan.order, plan.parent)
    above = dict(zip(top, [-1, *top], strict=False))
    parent = [
        above.get(index, top[-1] if parent < 0 or parent in above else parent)
        for index, parent in enumerate(plan.parent)
    ]
    order = [*(index for index in plan.order if index not in above), *reversed(top)]
    return Forest(order, parent, spine=top)


def around_shape(
    plan: Elimination, scopes: Scopes, shape: Shape, leaves: Mapping[Atom, Index]
) -> Forest:
    """Each other variable goes just above the lowest node of `shape` that covers its scopes.

    A scope belongs to the leaf that is nearest in the graph. A pair becomes a variable with no bit.
    """
    count = len(plan.order)
    own = [leaves[x] if isinstance(x, int) else count + i for i, x in enumerate(shape)]
    above = [-1] * len(shape)
    for node, entry in enumerate(shape):
        if not isinstance(entry, int):
            above[entry[0]] = above[entry[1]] = node
    anchor = _anchors(scopes, {index: i for i, index in enumerate(own) if index < count}, above)
    stacked: list[list[Index]] = [[index] for index in own]
    given = set(own)
    for index in sorted(anchor.keys() - given, key=positions(plan.order).__getitem__):
        stacked[anchor[index]].append(index)
    order = [index for index in plan.order if index not in anchor and index not in given]
    parent = [*plan.parent, *[-1] * len(shape)]
    order += (count + node for node, index in enumerate(own) if index < count)
    for node in _left_to_right(shape):
        order += stacked[node]
        next_up = [*stacked[node][1:], own[above[node]] if above[node] >= 0 else -1]
        for index, higher in zip(stacked[node], next_up, strict=True):
            parent[index] = higher
    return Forest(order, parent, fixed=range(count, len(parent)))


def _anchors(scopes: Scopes, leaves: dict[Index, int], above: Sequence[int]) -> dict[Index, int]:
    holding: list[list[int]] = [[] for _ in scopes.sizes]
    for place, scope in enumerate(scopes.all):
        for index in scope.shared:
            holding[index].append(place)
    nearest, anchor = dict(leaves), dict(leaves)
    queue, placed = list(leaves), set[int]()
    for index in queue:
        for place in set(holding[index]) - placed:
            placed.add(place)
            for other in scopes.all[place].shared:
                if other not in nearest:
                    nearest[other] = anchor[other] = nearest[index]
                    queue.append(other)
                anchor[other] = _common_ancestor(above, anchor[other], nearest[index])
    return anchor


def _common_ancestor(above: Sequence[int], one: int, other: int) -> int:
    while one != other:
        one, other = above[min(one, other)], max(one, other)
    return one


def _left_to_right(shape: Shape) -> list[int]:
    """The nodes, each after its left and then its right subtree."""
    order, stack = [], [len(shape) - 1]
    while stack:
        order.append(stack.pop())
        entry = shape[order[-1]]
        stack += () if isinstance(entry, int) else entry
    return order[::-1]
