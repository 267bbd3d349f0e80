"""A network as JSON, for scripts."""

import json
import re
from collections.abc import Iterator

from plp.graphical.formats.names import legalized
from plp.graphical.network import Network, Node

_ANY_NAME = re.compile(".+")


def write_json(network: Network) -> Iterator[str]:
    """A node on each line."""
    network = legalized(network, loose_names=_ANY_NAME, loose_states=_ANY_NAME)
    nodes = (
        {
            "name": node.name,
            "states": node.states,
            "atoms": node.atoms or [None] * len(node.states),
            "parents": network.parent_names(node),
            "table": node.table.tolist(),
        }
        | _evidence(node)
        for node in network.nodes
    )
    yield '{"nodes": ['
    yield ",\n".join(f"  {json.dumps(node, ensure_ascii=False)}" for node in nodes)
    yield "]}"


def _evidence(node: Node) -> dict[str, list[float]]:
    """Its likelihood in each state."""
    if node.observed is None:
        return {}
    return {"evidence": [node.scale * (i in node.observed) for i in range(len(node.states))]}
