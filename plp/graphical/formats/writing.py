"""Writes a network in any of the formats."""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial

from plp.errors import warn
from plp.graphical.formats.bif import write_bif
from plp.graphical.formats.hugin import write_hugin
from plp.graphical.formats.names import legalized
from plp.graphical.formats.uai import write_uai
from plp.graphical.formats.xdsl import write_xdsl
from plp.graphical.formats.xmlbif import write_xmlbif
from plp.graphical.network import Network, Node, is_mirrored

_ANY_NAME = re.compile(".+")


def write_json(network: Network) -> Iterator[str]:
    """Yield the network as JSON for scripts, with a node on each line."""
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
    """Return the likelihood of the node's evidence in each state."""
    if node.observed is None:
        return {}
    return {"evidence": [node.scale * (i in node.observed) for i in range(len(node.states))]}


WRITERS: dict[str, Callable[[Network], Iterator[str]]] = {
    "bif": write_bif,
    "xmlbif": write_xmlbif,
    "xdsl": write_xdsl,
    "net": write_hugin,
    "uai": write_uai,
    "json": write_json,
    "xdsl-agrum": partial(write_xdsl, for_agrum=True),
    "uai-agrum": partial(write_uai, for_agrum=True),
}
"""Each gives the lines of a file."""


def write_network(network: Network, format: str) -> bytes:
    """Return the file's content, and warn where pyAgrum would silently misread it."""
    alike = (is_mirrored(n.table, list(map(len, network.parent_states(n)))) for n in network.nodes)
    if f"{format}-agrum" in WRITERS and not all(alike):
        message = (
            f"pyAgrum misreads this file: it reverses the parents of a table in {format.upper()}"
        )
        hint = f"the file follows the standard; for pyAgrum, use the format {format}-agrum or bif"
        warn(message, hint=hint)
    return "".join(f"{line}\n" for line in WRITERS[format](network)).encode()
