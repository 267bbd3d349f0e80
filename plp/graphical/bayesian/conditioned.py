"""A network's tables as factors, with the evidence folded in."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from plp.graphical.network import Network, Table
from plp.graphs import strongly_connected
from plp.theory.factors.graph import CONSTANT, Factor, FactorGraph, Layout, Variable
from plp.theory.theory import Contradiction

State = tuple[int, int]
"""The positions of a node, and of one of its states."""


class Conditioned(NamedTuple):
    graph: FactorGraph
    """Its literals count the states that were asked about, from 2."""
    weights: Table
    """The weight of each outcome: zero, one, and then each entry of each table."""


def conditioned(
    network: Network, asked: Sequence[State], evidence: Iterable[tuple[State, bool]]
) -> Conditioned:
    """Return the factors, and raise `Contradiction` if the evidence leaves a node no state."""
    nodes = network.nodes
    allowed: dict[int, set[int]] = {}
    for (node, state), holds in evidence:
        own = allowed.setdefault(node, set(range(len(nodes[node].states))))
        allowed[node] = own & {state} if holds else own - {state}
    roots = dict.fromkeys([*allowed, *(node for node, _ in asked)])
    factors = _Factors(network)
    for (node,) in strongly_connected(roots, lambda node: nodes[node].parents):
        factors.add(node, allowed)
    meaning = {literal: factors.meaning(*state) for literal, state in enumerate(asked, 2)}
    graph = FactorGraph(factors.sizes, factors.families, [], meaning)
    return Conditioned(graph, np.concatenate(factors.weights))


class _Factors:
    def __init__(self, network: Network) -> None:
        self._nodes = network.nodes
        self.sizes: list[int] = []
        self.families: list[list[Factor]] = []
        self.weights: list[Table] = [np.array([0.0, 1.0])]
        self._outcomes = 2
        self._values: dict[int, dict[int, int]] = {}
        """For each node, its variable's value for each state that can occur."""
        self._variable: dict[int, Variable] = {}
        self._layouts: dict[Hashable, Layout] = {}

    def add(self, index: int, allowed: Mapping[int, set[int]]) -> None:
        """Add a node's factor. A node that is left with one state gets no variable."""
        node, rows = self._nodes[index], np.zeros(1, np.intp)
        for parent in node.parents:
            possible = list(self._values[parent])
            rows = (rows[:, None] * len(self._nodes[parent].states) + possible).ravel()
        table = node.table[rows]
        states = np.flatnonzero(table.any(axis=0)).tolist()
        if index in allowed and not (states := [s for s in states if s in allowed[index]]):
            raise Contradiction
        self._values[index] = {state: value for value, state in enumerate(states)}
        if len(states) > 1:
            self._variable[index] = len(self.sizes)
            self.sizes.append(len(states))
        scope = tuple(self._variable[n] for n in (*node.parents, index) if n in self._variable)
        entries = table[:, states].ravel()
        self.weights.append(entries[entries > 0])
        first, self._outcomes = self._outcomes, self._outcomes + len(self.weights[-1])
        outcomes = tuple(range(first, self._outcomes))
        self.families.append([Factor(scope, self._layout(scope, entries), outcomes)])

    def meaning(self, node: int, state: int) -> tuple[Variable, int]:
        if state not in self._values[node]:
            return CONSTANT, 0
        if node not in self._variable:
            return CONSTANT, -1
        return self._variable[node], 1 << self._values[node][state]

    def _layout(self, scope: Sequence[Variable], entries: Table) -> Layout:
        lengths, filled = tuple(self.sizes[variable] for variable in scope), entries > 0
        key = lengths, filled.tobytes()
        if key not in self._layouts:
            self._layouts[key] = Layout(lengths, np.flatnonzero(filled).tolist())
        return self._layouts[key]
