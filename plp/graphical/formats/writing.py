"""Writes a network in any of the formats."""

from collections.abc import Callable, Iterator
from functools import partial

from plp.errors import warn
from plp.graphical.formats.bif import write_bif
from plp.graphical.formats.hugin import write_hugin
from plp.graphical.formats.records import write_json
from plp.graphical.formats.uai import write_uai
from plp.graphical.formats.xdsl import write_xdsl
from plp.graphical.formats.xmlbif import write_xmlbif
from plp.graphical.network import Network, is_mirrored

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
    alike = (is_mirrored(n.table, list(map(len, network.parent_states(n)))) for n in network.nodes)
    if f"{format}-agrum" in WRITERS and not all(alike):
        message = (
            f"pyAgrum misreads this file: it reverses the parents of a table in {format.upper()}"
        )
        hint = f"the file follows the standard; for pyAgrum, use the format {format}-agrum or bif"
        warn(message, hint=hint)
    return "".join(f"{line}\n" for line in WRITERS[format](network)).encode()
