"""A compiled circuit as a function of some of its atoms, with all else summed into the weights."""

from collections import defaultdict
from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np

from plp.algebra.layered import ONE, Layer, LayeredCircuit, matches, swapped, trimmed
from plp.algebra.regions import Regions, Split
from plp.algebra.scaled import SCALED
from plp.circuit.circuit import Circuit, Table
from plp.circuit.semiring import Values
from plp.circuit.wiring import Indices, Sparse
from plp.ir.program import Literal
from plp.scope import current_monitor

_BYTES_PER_PRODUCT = 120


class _Mixture(NamedTuple):
    """A table whose rows are weighted sums of a region's rows, which are the layer's left rows."""

    region: int
    layer: Layer


_Operand = Values | _Mixture
"""A table with no atom below it is just numbers."""


def project(circuit: Circuit, weights: Values, atoms: Mapping[str, Literal]) -> LayeredCircuit:
    """The distribution of these atoms given the evidence, on the vtree that the circuit has.

    There is at least one atom, and each has a view of a leaf under a root.
    """
    projector, lifted = _Projector(), SCALED.lift(weights)
    viewed: defaultdict[Table, dict[str, Indices]] = defaultdict(dict)
    for atom, literal in atoms.items():
        viewed[circuit.views[literal].table][atom] = circuit.truth(literal)
    needed = circuit.below(circuit.roots)
    tables = {
        leaf: projector.leaf(lifted[circuit.outcomes.searchsorted(outcomes)], viewed[leaf])
        for leaf, outcomes in circuit.leaves.items()
        if leaf in needed
    }
    monitor = current_monitor()
    for table, (left, right, wiring) in circuit.joins.items():
        monitor.check()
        if not monitor.fits(wiring.pairs * _BYTES_PER_PRODUCT):
            raise monitor.out_of_memory()
        if table in needed:
            tables[table] = projector.join(tables[left], tables[right], wiring.sparse)
            tables[left] = tables[right] = ONE
    sums = (projector.summed(tables[root], circuit.sizes[root]) for root in circuit.roots)
    product = reduce(lambda one, other: projector.join(one, other, _diagonal(1)), sums)
    return projector.finish(product, tuple(atoms))


class _Projector:
    def __init__(self) -> None:
        self._nodes: list[str | tuple[Split, ...]] = []
        self._layers: list[Layer] = []

    def leaf(self, weights: Values, truths: Mapping[str, Indices]) -> _Operand:
        table: _Operand = weights
        for atom, truth in truths.items():
            rows = np.arange(len(truth))
            own = self._add(atom, _unweighted(Sparse(len(rows), truth, 0 * rows, rows)))
            table = self.join(own, table, _diagonal(len(rows)))
        return table

    def summed(self, table: _Operand, size: int) -> _Operand:
        rows = np.arange(size)
        return self.join(table, ONE, Sparse(1, rows, 0 * rows, 0 * rows))

    def join(self, left: _Operand, right: _Operand, wiring: Sparse) -> _Operand:
        if not isinstance(right, _Mixture):
            if not isinstance(left, _Mixture):
                terms = SCALED.times(left[wiring.left], right[wiring.right])
                return SCALED.sums(terms, wiring.out, wiring.size)
            step = Sparse(wiring.size, wiring.left, 0 * wiring.left, wiring.out)
            layer = Layer(step, right[wiring.right]).merged()
            return _Mixture(left.region, _substituted(layer, left.layer))
        if not isinstance(left, _Mixture):
            return self.join(right, left, swapped(wiring))
        self._absorb(left)
        self._absorb(right)
        return self._add(((left.region, right.region),), _unweighted(wiring))

    def finish(self, root: _Operand, atoms: tuple[str, ...]) -> LayeredCircuit:
        assert isinstance(root, _Mixture)
        self._absorb(root)
        return trimmed(Regions(tuple(self._nodes), atoms), [[x] for x in self._layers]).normalized()

    def _add(self, node: str | tuple[Split, ...], layer: Layer) -> _Mixture:
        self._nodes.append(node)
        self._layers.append(layer)
        rows = np.arange(layer.wiring.size)
        return _Mixture(len(self._nodes) - 1, _unweighted(Sparse(len(rows), rows, 0 * rows, rows)))

    def _absorb(self, table: _Mixture) -> None:
        """Give the region the rows of the table."""
        self._layers[table.region] = _substituted(table.layer, self._layers[table.region])


def _substituted(mixing: Layer, inner: Layer) -> Layer:
    """One layer for `inner` and then `mixing`, which reads its rows on the left."""
    ones, others = matches(mixing.wiring.left, inner.wiring.out)
    left, right = inner.wiring.left[others], inner.wiring.right[others]
    wiring = Sparse(mixing.wiring.size, left, right, mixing.wiring.out[ones])
    return Layer(wiring, SCALED.times(mixing.weights[ones], inner.weights[others])).merged()


def _unweighted(wiring: Sparse) -> Layer:
    return Layer(wiring, np.broadcast_to(ONE, (wiring.pairs, 2)))


def _diagonal(size: int) -> Sparse:
    rows = np.arange(size)
    return Sparse(size, rows, rows, rows)
