"""The text in which the library lists its diagrams, and what can be read off it without numpy."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from plp.compile.child import temporary_files

if TYPE_CHECKING:
    from oxidd.bcdd import BCDDFunction, BCDDManager


class Listing(NamedTuple):
    """Nodes count from 1, which is true, and lie from the bottom up. A minus sign negates one."""

    size: int
    """The number of nodes."""
    levels: int
    support: Sequence[int]
    """The levels that have a node."""
    roots: Sequence[int]
    nodes: bytes
    """For each node but the first: its number, its place in `support`, and its two children."""


def exported(manager: "BCDDManager", roots: Sequence["BCDDFunction"]) -> bytes:
    from tempfile import TemporaryDirectory

    with temporary_files(), TemporaryDirectory(prefix="plp-") as folder:
        manager.export_dddmp(path := os.path.join(folder, "diagram"), roots, ascii=True)
        with open(path, "rb") as file:
            return file.read()


def listed(text: bytes) -> Listing:
    start = text.index(b"\n.nodes\n")
    header = {key: values for key, *values in map(bytes.split, text[:start].splitlines())}
    size, levels, support, roots = (
        list(map(int, header[key])) for key in (b".nnodes", b".nvars", b".permids", b".rootids")
    )
    second = text.index(b"\n", start + len(b"\n.nodes\n"))
    return Listing(size[0], levels[0], support, roots, text[second : text.rindex(b".end")])
