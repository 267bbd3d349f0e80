"""An SDD as tables of a circuit: one for each node of the vtree.

The rows of a table are the SDD nodes that are needed there. A node that belongs further down has a
row all the way to its place, beside a row "true" on the other side, which makes the circuit smooth.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from plp.circuit.circuit import UNIT, CircuitBuilder, Table
from plp.circuit.wiring import Sparse
from plp.compile.sdd.vtree import Vtree
from plp.ir.rows import owners, ranges
from plp.limits import Monitor

_Array: TypeAlias = NDArray[np.int64]
_NEW_LINE = -(1 << 40)


class Nodes(NamedTuple):
    """An SDD in arrays. `true` has a number of its own, and elements that are false are gone."""

    root: int | None
    """None if the SDD is false."""
    true: int
    position: _Array
    """Each node's place in the vtree."""
    literal: _Array
    """Zero unless the node is a literal."""
    start: _Array
    """Node `n` has the elements from `start[n]` up to `start[n + 1]`."""
    primes: _Array
    subs: _Array


def _read_nodes(text: str) -> Nodes:
    """Read the library's format, in which nodes are numbered from 0 and the root comes last."""
    text = text[text.index("\n", text.index("\nsdd ") + 1) :]
    named = {kind: int(node) for kind, node in re.findall(r"\n([TF]) (\d+)", text)}
    for kind in "TFLD":
        text = text.replace(kind, str(_NEW_LINE))
    words = np.fromstring(f"{text} {_NEW_LINE} 0 0", dtype=np.int64, sep=" ")
    lines = np.flatnonzero(words == _NEW_LINE)
    root, true = int(words[lines[-2] + 1]), named.get("T", len(lines) - 1)
    by_number = np.argsort(words[lines[:-1] + 1])
    lengths, lines = np.append(np.diff(lines)[by_number], 2), np.append(lines[by_number], lines[-1])
    position = np.where(lengths > 2, words[lines + 2], -1)
    literal = np.where(lengths == 4, words.take(lines + 3, mode="clip"), 0)
    decisions, nth = _expand(np.maximum(lengths - 4, 0) // 2)
    primes = lines[decisions] + 4 + 2 * nth
    alive = words[primes + 1] != named.get("F", -1)
    start = np.searchsorted(decisions[alive], np.arange(len(lines) + 1))
    elements = words[primes[alive]], words[primes[alive] + 1]
    return Nodes(
        None if root == named.get("F") else root, true, position, literal, start, *elements
    )


def add_tables(
    text: str, vtree: Vtree, leaves: Sequence[Table], builder: CircuitBuilder, monitor: Monitor
) -> Table:
    """Join `leaves`, which hold each variable's false and true, up to a table of one row."""
    nodes = _read_nodes(text)
    wirings, tables = _Wirer(nodes, vtree).wire(monitor), list[Table]()
    for node, pair in enumerate(vtree.children):
        if pair:
            wiring = wirings[vtree.positions[node]]
            tables.append(builder.join(tables[pair[0]], tables[pair[1]], wiring))
        else:
            tables.append(leaves[vtree.variables[node] - 1])
    if nodes.root is not None and wirings:
        return tables[-1]
    # A false SDD uses no row, and an SDD over one variable uses the rows of its leaf.
    sign = 0 if nodes.root is None else nodes.literal[nodes.root]
    rows = np.array([] if nodes.root is None else [0, 1] if not sign else [int(sign > 0)], np.intp)
    return builder.join(tables[-1], UNIT, Sparse(1, rows, 0 * rows, 0 * rows))


class _Wirer:
    """Goes down the vtree, all nodes of one depth at once. They are named by their positions."""

    def __init__(self, nodes: Nodes, vtree: Vtree) -> None:
        self._nodes, self._count = nodes, len(nodes.position)
        self._root = vtree.positions[-1]
        self._children = np.zeros((2, len(vtree.children)), dtype=np.int64)
        joins = [(node, *pair) for node, pair in enumerate(vtree.children) if pair]
        named = np.array(vtree.positions)[np.array(joins, dtype=np.int64).reshape(-1, 3)]
        self._children[:, named[:, 0]] = named[:, 1:].T
        self._shared: dict[bytes, Sparse] = {}

    def wire(self, monitor: Monitor) -> dict[int, Sparse]:
        wirings: dict[int, Sparse] = {}
        root = self._nodes.true if self._nodes.root is None else self._nodes.root
        keys = np.array([self._root * self._count + root] * (self._root % 2), dtype=np.int64)
        while len(keys):  # each is a table and one of its rows, in sorted order
            monitor.check()
            tables, rows = np.divmod(keys, self._count)
            out, operands = self._products(tables, rows)
            out, keys, read = self._rows_below(tables, out, operands)
            firsts = np.flatnonzero(np.append(True, tables[1:] != tables[:-1]))
            pairs = np.vstack((read, out - np.searchsorted(tables, tables)[out])).astype(np.int32)
            row_ends = [*firsts.tolist(), len(tables)]
            pair_ends = np.searchsorted(out, row_ends).tolist()
            for i, table in enumerate(tables[firsts].tolist()):
                own = pairs[:, pair_ends[i] : pair_ends[i + 1]]
                wirings[table] = self._share(row_ends[i + 1] - row_ends[i], own)
        return wirings

    def _products(self, tables: _Array, rows: _Array) -> tuple[_Array, _Array]:
        """Return for each product the row that it adds to, and its left and right SDD nodes."""
        nodes = self._nodes
        position, start = nodes.position[rows], nodes.start[rows]
        here = position == tables
        out, nth = _expand(np.where(here, nodes.start[rows + 1] - start, 1))
        passed = np.where([position < tables, position > tables], rows, nodes.true)
        operands = passed[:, out]
        own = np.flatnonzero(here[out])
        elements = start[out[own]] + nth[own]
        operands[0, own], operands[1, own] = nodes.primes[elements], nodes.subs[elements]
        return out, operands

    def _rows_below(
        self, tables: _Array, out: _Array, operands: _Array
    ) -> tuple[_Array, _Array, _Array]:
        """Return the products again, the keys of the next depth, and the rows that each reads."""
        children = self._children[:, tables[out]]
        read = (self._nodes.literal[operands] > 0).astype(np.int64)
        for side in (0, 1):  # a leaf has no row "true", so such a product reads both of its rows
            twice = (children[side] % 2 == 0) & (operands[side] == self._nodes.true)
            if twice.any():
                copies, nth = _expand(twice + 1)
                out, operands = out[copies], operands[:, copies]
                children, read = children[:, copies], read[:, copies]
                read[side] += nth
        inner = children % 2 == 1
        below = children[inner] * self._count
        keys, places = np.unique(below + operands[inner], return_inverse=True)
        read[inner] = places - np.searchsorted(keys, below)
        return out, keys, read

    def _share(self, size: int, pairs: NDArray[np.int32]) -> Sparse:
        key = pairs.tobytes()
        if key not in self._shared:
            left, right, out = np.frombuffer(key, dtype=np.int32).reshape(3, -1)
            self._shared[key] = Sparse(size, left, right, out)
        return self._shared[key]


def _expand(counts: _Array) -> tuple[_Array, _Array]:
    """Return each index as often as its count, and beside it 0, 1, 2 and so on."""
    return owners(counts), ranges(np.zeros_like(counts), counts)
