"""The min-fill heuristic, for the platforms that goatd has no wheel for."""

from heapq import heapify, heappop, heappush
from itertools import combinations
from random import Random


def min_fill_order(near: list[set[int]], widest: int, random: Random) -> list[int]:
    """Always eliminate the vertex whose neighbours lack the fewest edges. This changes `near`.

    Past `widest` neighbours the graph is hopeless, and the rest go as they are ranked by then.
    """
    fill = [
        (len(others) * (len(others) - 1) - sum(len(others & near[x]) for x in others)) // 2
        for others in near
    ]
    ties = [random.random() for _ in near]

    def rank(vertex: int) -> tuple[int, int, float, int]:
        return fill[vertex], len(near[vertex]), ties[vertex], vertex

    queue = list(map(rank, range(len(near))))
    heapify(queue)
    done: dict[int, None] = {}
    while queue:
        entry = heappop(queue)
        if (vertex := entry[-1]) in done or entry != rank(vertex):
            continue
        if len(bag := near[vertex]) > widest:
            return [*done, *sorted(set(range(len(near))) - set(done), key=rank)]
        done[vertex], changed = None, set(bag)
        for a, b in combinations(bag, 2) if fill[vertex] else ():
            if b not in near[a]:
                changed |= (common := near[a] & near[b])
                for other in common:
                    fill[other] -= 1
                for end, other in (a, b), (b, a):
                    fill[end] += len(near[end]) - len(common)
                    near[end].add(other)
        for other in bag:
            fill[other] -= len(near[other]) - len(bag)
            near[other].remove(vertex)
        for other in changed - {vertex}:
            heappush(queue, rank(other))
    return list(done)
