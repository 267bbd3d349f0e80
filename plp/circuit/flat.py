"""A circuit and its backward pass, unrolled into one list of gates that add up products.

The marginals are then outputs of a plain forward circuit, so learning needs first derivatives only.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from plp.circuit.circuit import Circuit, Table
from plp.circuit.gates import ONE_NODE, Gates, Layers, Nodes, Sums
from plp.circuit.wiring import Sparse
from plp.ir.program import Atom, Literal
from plp.limits import Monitor

_Rows: TypeAlias = dict[Table, Nodes]


class Sources(NamedTuple):
    """The nodes that are given: zero, one, the inputs, and then the constants."""

    inputs: int
    constants: NDArray[np.float64]
    weights: Nodes
    """The node of each of `Circuit.outcomes`."""
    likelihoods: Sequence[tuple[Literal, int, int]]
    """A literal, and the nodes that weigh the worlds where it is false and where it is true."""
    exhaustive: Collection[frozenset[Atom]]
    """Sets of outcomes whose weights always add up to one."""


@dataclass(frozen=True, eq=False)
class Flat:
    """Output `j` is node `numerators[j]` over node `denominators[j]`. The last is the evidence."""

    inputs: int
    constants: NDArray[np.float64]
    layers: Layers
    numerators: Nodes
    denominators: Nodes

    @property
    def first_gate(self) -> int:
        return 2 + self.inputs + len(self.constants)

    @property
    def nodes(self) -> int:
        return self.first_gate + len(self.layers.starts) - 1

    def __repr__(self) -> str:
        depth, products = len(self.layers.bounds) - 1, len(self.layers.left)
        return f"<Flat: {self.nodes} nodes, {products} products, {depth} layers>"


def flatten(
    circuit: Circuit, sources: Sources, literals: Sequence[Literal], monitor: Monitor
) -> Flat:
    """Outputs: the probability of each literal given the evidence, and that of the evidence."""
    with monitor.stage("flatten") as stage:
        gates = Gates(2 + sources.inputs + len(sources.constants), monitor)
        unrolled = _Unrolled(circuit, sources, gates)
        numerators, denominators = unrolled.marginals(literals)
        evidence = gates.products([list(unrolled.totals(circuit.roots))])
        outputs = np.concatenate((numerators, evidence, denominators, [ONE_NODE]))
        layers, outputs = gates.layers(outputs)
        stage.figures["products"] = len(layers.left)
    return Flat(sources.inputs, sources.constants, layers, *outputs.reshape(2, -1))


class _Unrolled:
    """The forward pass, as gates. All joins of one height are made in one step."""

    def __init__(self, circuit: Circuit, sources: Sources, gates: Gates) -> None:
        self._circuit, self._gates = circuit, gates
        gates.expect(sum(wiring.pairs for *_, wiring in circuit.joins.values()))
        weight = np.zeros(circuit.outcomes[-1] + 1, np.int32)
        weight[circuit.outcomes] = sources.weights
        self._values: _Rows = {leaf: weight[list(rows)] for leaf, rows in circuit.leaves.items()}
        observed = self._observe(sources.likelihoods)
        self._add_to_one = {
            leaf
            for leaf, rows in circuit.leaves.items()
            if leaf not in observed
            and frozenset(rows) in sources.exhaustive
            and len(set(rows)) == len(rows)
        }
        self._levels = _by_height(circuit)
        for level in self._levels:
            self._values.update(zip(level, gates.sums(list(map(self._up, level))), strict=True))

    def _observe(self, likelihoods: Sequence[tuple[Literal, int, int]]) -> Collection[Table]:
        factors: dict[Table, list[Nodes]] = {}
        for literal, *pair in likelihoods:
            leaf = self._circuit.views[literal].table
            factor = np.array(pair, np.int32)[self._circuit.truth(literal)]
            factors.setdefault(leaf, [self._values[leaf]]).append(factor)
        rows = [row for lists in factors.values() for row in np.stack(lists, 1).tolist()]
        products, start = self._gates.products(rows), 0
        for leaf in factors:
            self._values[leaf] = products[start : (start := start + self._circuit.sizes[leaf])]
        return factors

    def _up(self, table: Table) -> Sums:
        left, right, wiring = self._circuit.joins[table]
        return self._join(wiring.sparse, self._values[left], self._values[right], left, right)

    def _join(self, wiring: Sparse, left: Nodes, right: Nodes, *tables: Table | None) -> Sums:
        """`tables` says whose values the operands are. Smoothing by a whole choice is dropped."""
        rows, values, out = [wiring.left, wiring.right], [left, right], wiring.out
        for side, table in enumerate(tables):
            if table in self._add_to_one:
                size, other = len(values[side]), 1 - side
                keys = out.astype(np.int64) * len(values[other]) + rows[other]
                whole = _meets_every_row(keys, rows[side], size)
                kept = ~whole | (rows[side] == 0)
                rows[side] = np.where(whole, size, rows[side])
                values[side] = np.append(values[side], np.int32(ONE_NODE))
                rows, out = [rows[0][kept], rows[1][kept]], out[kept]
        return Sums(wiring.size, values[0][rows[0]], values[1][rows[1]], out)

    def totals(self, tables: Sequence[Table]) -> Nodes:
        """The sum of each table's rows."""
        rows = [_ONE if t in self._add_to_one else self._values[t] for t in tables]
        return self._gates.dots([(values, np.ones_like(values)) for values in rows])

    def marginals(self, literals: Sequence[Literal]) -> tuple[Nodes, Nodes]:
        """For each literal, the weight of the worlds where it holds, and that of all worlds."""
        views = [self._circuit.views[literal] for literal in literals]
        slopes, root_of = self._backward({view.table for view in views})
        roots = list(dict.fromkeys(root_of[view.table] for view in views))
        total = dict(zip(roots, self.totals(roots).tolist(), strict=True))
        flows = [(self._values[t][list(rows)], slopes[t][list(rows)]) for t, rows in views]
        totals = np.array([total[root_of[view.table]] for view in views], np.int32)
        return self._gates.dots(flows), totals

    def _backward(self, viewed: set[Table]) -> tuple[_Rows, Mapping[Table, Table]]:
        """The derivative of its root at each viewed table, and which root that is."""
        circuit, values = self._circuit, self._values
        wanted = circuit.above(viewed.intersection(circuit.leaves))
        root_of = {root: root for root in (*circuit.roots, *circuit.side_roots)}
        slopes = {root: np.full(circuit.sizes[root], ONE_NODE, np.int32) for root in root_of}
        for level in reversed(self._levels):
            below: dict[Table, Sums] = {}
            for table in filter(wanted.__contains__, level):
                left, right, wiring = circuit.joins[table]
                if left in wanted:
                    toward = wiring.sparse.toward_left(circuit.sizes[left])
                    below[left] = self._join(toward, slopes[table], values[right], None, right)
                    root_of[left] = root_of[table]
                if right in wanted:
                    toward = wiring.sparse.toward_right(circuit.sizes[right])
                    below[right] = self._join(toward, values[left], slopes[table], left, None)
                    root_of[right] = root_of[table]
            slopes.update(zip(below, self._gates.sums(list(below.values())), strict=True))
        return slopes, root_of


_ONE = np.array([ONE_NODE], np.int32)


def _meets_every_row(
    keys: NDArray[np.int64], rows: NDArray[np.integer], size: int
) -> NDArray[np.bool_]:
    """For each product, whether those of its key hold each of `size` rows just once."""
    order = np.lexsort((rows, keys))
    keys = keys[order]
    first, last = keys.searchsorted(keys), keys.searchsorted(keys, "right")
    misplaced = np.bincount(first, rows[order] != np.arange(len(keys)) - first, len(keys))
    whole = np.empty(len(keys), bool)
    whole[order] = (last - first == size) & (misplaced[first] == 0)
    return whole


def _by_height(circuit: Circuit) -> list[list[Table]]:
    heights = dict.fromkeys(circuit.leaves, 0)
    levels: list[list[Table]] = []
    for table, (left, right, _) in circuit.joins.items():
        height = max(heights[left], heights[right])
        heights[table] = height + 1
        if height == len(levels):
            levels.append([])
        levels[height].append(table)
    return levels
