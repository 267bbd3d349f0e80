"""A program's Bayesian network, ready to be written or drawn."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from plp.graphical.dependencies import Marginals, asked_literals
from plp.graphical.drawing import Drawing, Edge, Vertex
from plp.graphical.formats.writing import WRITERS, write_network
from plp.graphical.network import Network, Node
from plp.ir.names import atom_names
from plp.ir.program import GroundProgram


@dataclass(frozen=True, repr=False, kw_only=True)
class NetworkExport(Drawing):
    """The drawing of a network, which can also be saved in the formats of networks."""

    network: Network
    formats = (*WRITERS, *Drawing.formats)

    def render(self, format: str) -> bytes:
        return write_network(self.network, format) if format in WRITERS else super().render(format)

    def __repr__(self) -> str:
        return f"<Bayesian network of {len(self.vertices):,} nodes and {len(self.edges):,} arcs>"


def export_network(
    network: Network, ground: GroundProgram, marginals: Marginals | None
) -> NetworkExport:
    literals = {text: atom for atom, text in atom_names(ground).items()} | asked_literals(ground)
    shown = [atom for node in network.nodes for atom in node.atoms if atom]
    found = marginals([literals[atom] for atom in shown]) if marginals else {}
    chances = {atom: found[literals[atom]] for atom in shown if found}
    queried = {text.removeprefix("\\+") for text in ground.queries}
    observed = {seen.text for seen in ground.evidence}
    vertices = []
    for node in network.nodes:
        is_auxiliary = node.auxiliary and node.parents
        vertices.append(
            Vertex(
                node.atoms[1] or node.name if node.is_boolean else node.name,
                "auxiliary" if is_auxiliary else "derived" if node.parents else "fact",
                not queried.isdisjoint(node.atoms),
                _observation(node, observed),
                _bars(node, chances),
            )
        )
    edges = [
        Edge(parent, child, "negative" if negative else "positive")
        for child, node in enumerate(network.nodes)
        for parent, negative in zip(node.parents, _inhibiting(network, node), strict=True)
    ]
    return NetworkExport(vertices, edges, network=network)


def _observation(node: Node, observed: set[str]) -> str | None:
    states = list(zip(node.states, node.atoms, strict=True))
    seen = [state for state, atom in states if atom in observed]
    left = [state for state, atom in states if not atom or f"\\+{atom}" not in observed]
    if seen or len(left) < len(states):
        return " or ".join(seen or left)
    return None


def _bars(node: Node, chances: dict[str, float]) -> list[tuple[str, float]]:
    known = [chances[atom] for atom in node.atoms if atom in chances]
    if not known or node.is_boolean:
        return [("", chance) for chance in known]
    return list(zip(node.states, [*known, max(0.0, round(1 - sum(known), 12))], strict=False))


def _inhibiting(network: Network, node: Node) -> Iterator[bool]:
    """Yield for each parent whether its being true can only make the node less likely to be."""
    before = 1
    for parent in map(network.nodes.__getitem__, node.parents):
        if node.is_boolean and parent.is_boolean:
            change = np.diff(node.table[:, 1].reshape(before, 2, -1), axis=1)
            yield bool(change.min() < 0 and change.max() <= 0)
        else:
            yield False
        before *= len(parent.states)
