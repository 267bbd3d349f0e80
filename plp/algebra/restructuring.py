"""Move a structured circuit onto other regions.

The circuit is a tree of sparse tensors, with an *edge* for the rows of each node. A region takes
each node whose smaller child lies in it, and its rows are the joint values of the edges that leave
those nodes. A stretch of a chain has two such edges, and an interval has a few for each level.
"""

import math
from collections.abc import Mapping, Sequence
from operator import mul
from typing import Literal, NamedTuple

import numpy as np

from plp.algebra.circuits import LayeredCircuit
from plp.algebra.layered import BYTES_PER_PRODUCT, ONE, Layer, matches, trimmed
from plp.algebra.properties import PropertyError
from plp.algebra.regions import Regions
from plp.algebra.scaled import SCALED
from plp.circuit.wiring import Indices, Sparse, Values
from plp.errors import LimitError
from plp.limits import current_monitor

_LEFT, _RIGHT = -1, -2
"""The axes for the rows of a split's halves. Any other axis is the edge above a node."""
_MOST = 1e100
"""Predictions stop growing here, so that they stay finite."""


def restructure(circuit: LayeredCircuit, regions: Regions | Literal["shallow"]) -> LayeredCircuit:
    """Return an equal circuit on these regions, or on a "shallow" vtree of logarithmic depth.

    With at most h rows in a region of `circuit`, a split of the shallow vtree gets at most h^3
    products. So does a split of intervals, if the circuit is linear in their order.
    """
    if not isinstance(regions, Regions) and regions != "shallow":
        raise ValueError(f'the regions must be `Regions` or "shallow", not {regions!r}')
    check_layered(circuit)
    if not circuit.regions.is_vtree:
        raise PropertyError("structured", "only a structured circuit can be restructured")
    if not isinstance(regions, Regions):
        regions = circuit.regions.shallow()
        if regions.depth >= circuit.depth:
            return circuit
    if odd := set(circuit.atoms) ^ set(regions.atoms):
        raise PropertyError("compatible", f"only one of the two has the atom `{min(odd)}`")
    return Move.cheapest(circuit, regions).run()


def check_layered(circuit: object) -> None:
    if not isinstance(circuit, LayeredCircuit):
        message = f"this needs a structured or layered circuit, not {circuit!r}"
        hint = "`model.circuit(atoms)` makes one, and so does `layered()` of an arithmetic circuit"
        raise PropertyError("structured", message, hint)


class _Tensor(NamedTuple):
    """The entries that are not zero: their places along each axis, and their scaled values."""

    axes: Mapping[int, Indices]
    weights: Values


class _Step(NamedTuple):
    """How a split or an atom is made."""

    nodes: Sequence[int]
    """The region takes these nodes, which neither of its halves has taken."""
    products: float
    """This number is a prediction, which is exact for dense layers."""
    is_cubic: bool
    """A cubic step has three edges at most, as a product of matrices does."""


class Move:
    """A plan to move a circuit onto regions. Of two equal children, `tie` counts as the smaller."""

    def __init__(self, circuit: LayeredCircuit, regions: Regions, tie: int) -> None:
        self.circuit, self.regions = circuit, regions
        vtree = circuit.regions
        self._layers = [layer for (layer,) in circuit.layers]
        self._sizes = [max(layer.wiring.size, 1) for layer in self._layers]
        self._children = [sum(vtree.splits(node), ()) for node in range(len(vtree.nodes))]
        self._scopes = vtree.scopes(regions.atoms)
        self._taker = {smaller: node for node, (smaller, _) in vtree.by_size(tie).items()}
        leaf = {atom: node for node, atom in enumerate(vtree.nodes) if isinstance(atom, str)}
        self._edges: list[set[int]] = []
        self._rows: list[float] = []
        self.steps: list[list[_Step]] = []
        for node, scope in zip(regions.nodes, regions.scopes(regions.atoms), strict=True):
            if isinstance(node, str):
                planned = [self._plan(scope, (), [leaf[node]])]
            else:
                planned = [self._plan(scope, split, []) for split in node]
            self.steps.append([step for step, _ in planned])
            self._edges.append(edges := planned[0][1])
            self._rows.append(min(self._entries(edges), sum(x.products for x in self.steps[-1])))

    @classmethod
    def cheapest(cls, circuit: LayeredCircuit, regions: Regions) -> "Move":
        return min((cls(circuit, regions, tie) for tie in (0, 1)), key=lambda move: move.products())

    def products(self, factors: Sequence[Sequence[float]] = (), cubic: bool = True) -> float:
        """Predict the size, with a factor for each split, and with or without the cubic splits."""
        return sum(
            step.products * (factors[region][split] if factors else 1)
            for region, steps in enumerate(self.steps)
            for split, step in enumerate(steps)
            if cubic or not step.is_cubic
        )

    def run(self, factors: Sequence[Sequence[float]] = ()) -> LayeredCircuit:
        """Build the circuit, unless it would not fit once each split has grown by its factor."""
        # A sparse chain may stay far below its prediction, so it is held to the limit as it grows.
        size = self.products(factors, cubic=self._is_dense())
        if not current_monitor().fits(size * BYTES_PER_PRODUCT):
            raise LimitError(
                f"restructuring would need about {size:.1e} products, which do not fit in memory",
                hint="compile one circuit with `vtree=other.regions`, or make both contiguous in "
                'one order, and one of them with `vtree="linear"`',
            )
        rows: list[dict[int, Indices]] = []
        layers: list[list[Layer]] = []
        for region, steps in enumerate(self.steps):
            made = [
                self._contracted([rows[half] for half in split], step.nodes)
                for split, step in zip(self.regions.splits(region) or [()], steps, strict=True)
            ]
            edges = {x: np.concatenate([t.axes[x] for t in made]) for x in self._edges[region]}
            firsts, out = _distinct(list(edges.values()))
            rows.append({edge: places[firsts] for edge, places in edges.items()})
            outs = np.split(out, np.cumsum([len(tensor.weights) for tensor in made]))
            layers.append(
                [
                    Layer(Sparse(len(firsts), axes[_LEFT], axes[_RIGHT], own), weights)
                    for (axes, weights), own in zip(made, outs, strict=False)
                ]
            )
        return LayeredCircuit(self.regions, trimmed(self.regions, layers))

    def _is_dense(self) -> bool:
        """Tell whether a typical row reads a good part of the rows of its larger child."""
        widths = (max((self._sizes[x] for x in own), default=1) for own in self._children)
        return 2 * self.circuit.size >= sum(map(mul, self._sizes, widths))

    def _plan(self, scope: int, halves: Sequence[int], nodes: list[int]) -> tuple[_Step, set[int]]:
        """Return a step that starts from these halves or nodes, and the edges that it leaves."""
        if halves:
            ones, others = (self._edges[half] for half in halves)
            edges, before = ones ^ others, ones | others
            pairs = math.prod(self._rows[half] for half in halves)
            products = pairs / self._entries(ones & others)
        else:
            edges, before, pairs, products = {*nodes}, set(), 2, self._layers[nodes[0]].wiring.pairs
        while whole := [x for x in edges if x in self._taker and not self._scopes[x] & ~scope]:
            nodes.append(node := self._taker[whole[0]])
            own = {node, *self._children[node]}
            products *= self._layers[node].wiring.pairs / self._entries(edges & own)
            edges ^= own
            products = min(products, pairs * self._entries(edges - before), _MOST)
        return _Step(nodes, min(products, _MOST), len(before | edges) <= 3), edges

    def _entries(self, edges: set[int]) -> float:
        return min(math.prod(float(self._sizes[edge]) for edge in edges), _MOST)

    def _contracted(self, halves: Sequence[Mapping[int, Indices]], nodes: Sequence[int]) -> _Tensor:
        pending = [*map(_numbered, halves, (_LEFT, _RIGHT)), *map(self._tensor, nodes)]
        total = pending.pop(0)
        while pending:
            shared = [len(total.axes.keys() & tensor.axes.keys()) for tensor in pending]
            total = _contract(total, pending.pop(shared.index(max(shared))))
        return total

    def _tensor(self, node: int) -> _Tensor:
        wiring, weights = self._layers[node]
        left, right = self._children[node] or (_LEFT, _RIGHT)
        return _Tensor({node: wiring.out, left: wiring.left, right: wiring.right}, weights)


def _numbered(rows: Mapping[int, Indices], axis: int) -> _Tensor:
    count = len(next(iter(rows.values())))
    return _Tensor({**rows, axis: np.arange(count)}, np.broadcast_to(ONE, (count, 2)))


def _contract(one: _Tensor, other: _Tensor) -> _Tensor:
    """Multiply two tensors, and sum over the axes that they share."""
    shared, count = one.axes.keys() & other.axes.keys(), len(one.weights)
    both = [np.concatenate([one.axes[axis], other.axes[axis]]) for axis in shared]
    keys = _keys(both) if both else np.zeros(count + len(other.weights), np.intp)
    ones, others = matches(keys[:count], keys[count:])
    axes = {
        axis: places[entries]
        for tensor, entries in ((one, ones), (other, others))
        for axis, places in tensor.axes.items()
        if axis not in shared
    }
    weights = SCALED.times(one.weights[ones], other.weights[others])
    if not shared:
        return _Tensor(axes, weights)
    firsts, places = _distinct(list(axes.values()))
    weights = SCALED.sums(weights, places, len(firsts))
    kept = np.flatnonzero(weights[:, 0])
    return _Tensor({axis: own[firsts[kept]] for axis, own in axes.items()}, weights[kept])


def _distinct(columns: Sequence[Indices]) -> tuple[Indices, Indices]:
    """Return the first place of each distinct row, and the number of the row at each place."""
    return np.unique(_keys(columns), return_index=True, return_inverse=True)[1:]


def _keys(columns: Sequence[Indices]) -> Indices:
    keys: Indices = columns[0].astype(np.int64)
    for column in columns[1:]:
        size = int(column.max(initial=0)) + 1
        if int(keys.max(initial=0)) * size >> 62:
            keys = np.unique(keys, return_inverse=True)[1]
        keys = keys * size + column
    return keys
