"""Orders in which to run a program from causes to effects, opening each choice as late as can be.

A table then lists the states that the program can be in. Where many atoms exclude or imply each
other, those are few however wide the table is, and no plan can tell that from the graph.
"""

from collections.abc import Collection, Iterator, Sequence
from heapq import heapify, heappop, heappush

from plp.ir.program import TRUE
from plp.theory.factors.graph import FactorGraph


def share_of_gates(graph: FactorGraph) -> float:
    """Return the share of the families that are Boolean gates, or constraints on earlier ones."""
    gates, defined = 0, set[int]()
    for *_, last in graph.families:
        is_boolean = last.layout.lengths[-1:] == (2,) or defined.issuperset(last.scope)
        gates += is_boolean and set(last.weights) == {TRUE}
        defined.update(last.scope)
    return gates / len(graph.families)


def forward_orders(graph: FactorGraph) -> Iterator[list[int]]:
    """Order the families of an acyclic graph step by step, and then branch by branch."""
    families = graph.families
    parents = _parents(graph)
    readers: list[list[int]] = [[] for _ in parents]
    for node, others in enumerate(parents):
        for parent in others:
            readers[parent].append(node)
    for urgency in (_distances(readers, parents), _distances(parents, readers)):
        yield [node for node in _run(parents, readers, urgency) if node < len(families)]


def _parents(graph: FactorGraph) -> list[set[int]]:
    """Return for each family, and then each wide gate, those that define what it reads."""
    definer = {gate.output: node for node, gate in enumerate(graph.gates, len(graph.families))}
    parents = [
        {definer.setdefault(v, node) for factor in family for v in factor.scope} - {node}
        for node, family in enumerate(graph.families)
    ]
    return parents + [{definer[v] for v in gate.inputs} for gate in graph.gates]


def _distances(before: Sequence[Collection[int]], after: Sequence[Collection[int]]) -> list[int]:
    """Return the longest path to each node from one with nothing before it."""
    distances, waiting = [0] * len(before), list(map(len, before))
    queue = [node for node, count in enumerate(waiting) if not count]
    for node in queue:
        for other in after[node]:
            distances[other] = distances[node] + 1
            waiting[other] -= 1
            if not waiting[other]:
                queue.append(other)
    return distances


def _run(
    parents: Sequence[set[int]], readers: Sequence[Sequence[int]], urgency: Sequence[int]
) -> list[int]:
    """A node that needs no new source goes at once; otherwise the most urgent opens its sources."""
    sources = {node for node, others in enumerate(parents) if not others}
    unopened = [len(others & sources) for others in parents]
    waiting = [len(others) - count for others, count in zip(parents, unopened, strict=True)]

    def rank(node: int) -> tuple[bool, int, int, int]:
        return unopened[node] > 0, -urgency[node], unopened[node], node

    queue = [rank(node) for node, count in enumerate(waiting) if not count and node not in sources]
    heapify(queue)
    done: dict[int, None] = {}
    while queue:
        chosen = heappop(queue)[-1]
        for node in (*sorted(parents[chosen] & sources), chosen) if chosen not in done else ():
            if node not in done:
                done[node] = None
                for reader in readers[node]:
                    (unopened if node in sources else waiting)[reader] -= 1
                    if not waiting[reader]:
                        heappush(queue, rank(reader))
    return [*done, *sorted(sources.difference(done))]
