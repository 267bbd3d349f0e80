"""Orders of a diagram's variables. Which one is best differs from tree to tree, often tenfold."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import TypeAlias

from plp.compile.bdd.modules import depth_first
from plp.theory.theory import Node, Theory, literals_of

TOP: Node = -1
"""The gate that reads all the roots of a scope."""

_FLAT = 0.9
_QUICK = 0.15
"""The share of the steps below which a heuristic costs less than its order's first turn."""

Scope: TypeAlias = Mapping[Node, Sequence[Node]]
"""The inputs of each gate of one diagram, without back edges. Inputs come first, and `TOP` last."""
_Heuristic: TypeAlias = Callable[[Scope], list[Node]]


def scope(gates: Theory, roots: Sequence[Node], modules: Collection[Node]) -> Scope:
    """Return the gates below these roots. Its variables are the choices and modules they read."""

    def inputs(node: Node) -> Sequence[Node]:
        if node == TOP:
            return list(dict.fromkeys(roots))
        own = () if node in modules else gates.bodies.get(node, ())
        return list(dict.fromkeys(gates.nodes(literals_of(own))))

    found: dict[Node, Sequence[Node]] = {}
    done: set[Node] = set()
    for node, is_leaving in depth_first([TOP], inputs):
        if is_leaving:
            if node == TOP or (node in gates.bodies and node not in modules):
                found[node] = list(filter(done.__contains__, inputs(node)))
            done.add(node)
    return found


def _weights(gates: Scope) -> Callable[[Node], tuple[int, int]]:
    """Return a key: the leaves of a node if it were written as a tree, and then its readers."""
    leaves: dict[Node, int] = {}
    for gate, inputs in gates.items():
        leaves[gate] = sum(leaves.get(node, 1) for node in inputs)
    readers = Counter(node for inputs in gates.values() for node in inputs)
    return lambda node: (leaves.get(node, 1), readers[node])


def heaviest_first(gates: Scope) -> list[Node]:
    weight = _weights(gates)
    met = depth_first([TOP], lambda gate: sorted(gates.get(gate, ()), key=weight, reverse=True))
    return [node for node, is_leaving in met if is_leaving and node not in gates]


def most_shared_first(gates: Scope) -> list[Node]:
    """Go depth first, to the input that has the largest share of its variables placed already."""
    weight, placed, order = _weights(gates), 0, []
    support: dict[Node, int] = {}
    for gate, inputs in gates.items():
        below = 0
        for node in inputs:
            below |= support.setdefault(node, 1 << len(support))
        support[gate] = below

    def promise(node: Node) -> tuple[float, tuple[int, int]]:
        old = (support[node] & placed).bit_count()
        return old / (support[node].bit_count() - old + 0.01), weight(node)

    def inputs_by_promise(gate: Node) -> Iterator[Node]:
        left = list(gates.get(gate, ()))
        while left := [node for node in left if support[node] & ~placed]:
            yield max(left, key=promise)

    for node, is_leaving in depth_first([TOP], inputs_by_promise):
        if is_leaving and node not in gates:
            order.append(node)
            placed |= support[node]
    return order


def most_influential_first(gates: Scope, focus: int) -> list[Node]:
    """Spread a weight from the top down, and take away the variable that gets most (Minato).

    A gate's weight grows as its inputs go, to the power of `focus`, so what is begun is finished.
    """
    left, order = _without(gates, set()), list[Node]()
    while left:
        weights = defaultdict(float, {TOP: 1.0})
        for gate, inputs in reversed(left.items()):
            share = weights.pop(gate, 0.0) / len(inputs)
            share *= (len(gates[gate]) / len(inputs)) ** focus
            for node in inputs:
                weights[node] += share
        order.append(max(weights, key=weights.__getitem__))
        left = _without(left, {order[-1]})
    return order


def _without(gates: Scope, gone: set[Node]) -> dict[Node, Sequence[Node]]:
    """Take these nodes out, and the gates that have no input left."""
    left = {}
    for gate, inputs in gates.items():
        if rest := inputs if gone.isdisjoint(inputs) else [x for x in inputs if x not in gone]:
            left[gate] = rest
        else:
            gone.add(gate)
    return left


def orders(scopes: Sequence[Scope], steps: float) -> Iterator[tuple[list[list[Node]], bool]]:
    """Yield an order of each scope by each heuristic within so many steps, the likeliest first.

    With each comes whether it is the favourite, the one that most often wins on large diagrams.
    """
    lengths = [list(map(len, gates.values())) for gates in scopes]
    is_cheap = sum(length**2 for own in lengths for length in own) < steps
    favourite: _Heuristic = most_shared_first if is_cheap else heaviest_first
    heuristics = [favourite]
    plain, focused, narrow = (partial(most_influential_first, focus=x) for x in range(3))
    cost = sum(len(variables(x)) * sum(own) for x, own in zip(scopes, lengths, strict=True))
    if cost < steps:
        # Depth says nothing about a list of clauses.
        are_clauses = [gates.keys().isdisjoint(x) for gates in scopes for x in gates.values()]
        if sum(are_clauses) > _FLAT * len(are_clauses):
            heuristics.insert(0, favourite := plain)
        elif cost < steps * _QUICK:
            heuristics = [focused, favourite, narrow]
        else:
            heuristics.append(focused)
    return ((list(map(x, scopes)), x is favourite) for x in heuristics)


def variables(gates: Scope) -> set[Node]:
    return set[Node]().union(*gates.values()).difference(gates)
