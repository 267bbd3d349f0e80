"""Diagrams as arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plp.circuit.wiring import Indices
from plp.compile.bdd.dddmp import Listing


class Diagram(NamedTuple):
    """Shared diagrams with complement edges. An edge is twice a node, plus one if it negates it.

    Node 0 is true, and the others lie level by level from the bottom up.
    """

    levels: Indices
    children: Indices
    """The edges of each node, for its variable being true and false."""
    roots: Sequence[int]
    """The edge of each function."""


def read_diagram(listing: Listing) -> Diagram:
    nodes = np.zeros((listing.size, 4), np.int32)
    if listing.size > 1:
        nodes[1:] = np.fromstring(listing.nodes, np.int32, sep=" ").reshape(-1, 4)
    levels = np.array([*listing.support, 0], np.int32)[nodes[:, 1]]
    levels[0] = listing.levels
    return Diagram(levels, _edges(nodes[:, 2:]), _edges(np.array(listing.roots, np.int32)).tolist())


def _edges(signed: Indices) -> Indices:
    edges: Indices = 2 * np.abs(signed) - 2 + (signed < 0)
    return edges
