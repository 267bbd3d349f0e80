"""Writes a network in any of the formats."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from plp.errors import warn
from plp.graphical.formats.bif import write_bif
from plp.graphical.formats.hugin import write_hugin
from plp.graphical.formats.records import write_json
from plp.graphical.formats.uai import write_uai
from plp.graphical.formats.xdsl import write_xdsl
from plp.graphical.formats.xmlbif import write_xmlbif
from plp.graphical.network import Network, Node, first_parent_fastest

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
    """Warns where pyAgrum would take the file for another network, since it does not say so."""
    if f"{format}-agrum" in WRITERS and not all(_is_mirrored(network, n) for n in network.nodes):
        message = (
            f"pyAgrum misreads this file: it reverses the parents of a table in {format.upper()}"
        )
        hint = f"the file follows the standard; for pyAgrum, use the format {format}-agrum or bif"
        warn(message, hint=hint)
    return "".join(f"{line}\n" for line in WRITERS[format](network)).encode()


def _is_mirrored(network: Network, node: Node) -> bool:
    """Whether the table is the same with its parents in the opposite order."""
    sizes = list(map(len, network.parent_states(node)))
    return np.array_equal(node.table, first_parent_fastest(node.table, sizes))
