"""A compiled circuit as a function of some of its atoms, with all else summed into the weights."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from plp.algebra.circuits import LayeredCircuit
from plp.algebra.layered import BYTES_PER_PRODUCT, ONE, Layer, substituted, swapped, trimmed
from plp.algebra.properties import PropertyError
from plp.algebra.regions import Regions, Split
from plp.algebra.scaled import SCALED
from plp.circuit.circuit import Circuit, Table
from plp.circuit.fold import Fold
from plp.circuit.schedule import schedule
from plp.circuit.wiring import Indices, Sparse, Values, Wiring
from plp.ir.program import Literal
from plp.limits import current_monitor


class _Mixture(NamedTuple):
    """A table whose rows are weighted sums of a region's rows, which are the layer's left rows."""

    region: int
    layer: Layer


_Operand = Values | _Mixture
"""A table with no atom below it is just numbers."""


def project(circuit: Circuit, weights: Values, atoms: Mapping[str, Literal]) -> LayeredCircuit:
    """Return the distribution of these atoms given the evidence, on the vtree that the circuit has.

    There is at least one atom, and each has a view of a leaf under a root.
    """
    if not circuit.is_structured:
        hint = 'compile the model with compiler="tables" or "sdd" before you store it'
        raise PropertyError("structured", "this needs a circuit that follows a vtree", hint)
    projector, lifted = _Projector(circuit), SCALED.lift(weights)
    viewed: defaultdict[Table, dict[str, Indices]] = defaultdict(dict)
    for atom, literal in atoms.items():
        viewed[circuit.view(literal).table][atom] = circuit.truth(literal)
    tables = projector.values
    for leaf, outcomes in circuit.leaves.items():
        tables[leaf] = projector.leaf(lifted[circuit.outcomes.searchsorted(outcomes)], viewed[leaf])
    projector.forward(keep=())
    sums = (projector.summed(tables[root], circuit.sizes[root]) for root in circuit.roots)
    product = reduce(lambda one, other: projector.product(one, other, _diagonal(1)), sums)
    return projector.finish(product, tuple(atoms))


class _Projector(Fold[_Operand]):
    def __init__(self, circuit: Circuit) -> None:
        super().__init__(schedule(circuit, 0), SCALED, {}, current_monitor())
        self._nodes: list[str | tuple[Split, ...]] = []
        self._layers: list[Layer] = []

    def join(self, table: Table, wiring: Wiring, operands: Sequence[_Operand]) -> _Operand:
        if not self.circuit.counted[table]:  # it serves only a side root
            return ONE
        if not self.monitor.fits(wiring.pairs * BYTES_PER_PRODUCT):
            raise self.monitor.out_of_memory()
        return self.product(operands[0], operands[1], wiring.sparse)

    def leaf(self, weights: Values, truths: Mapping[str, Indices]) -> _Operand:
        table: _Operand = weights
        for atom, truth in truths.items():
            rows = np.arange(len(truth))
            own = self._add(atom, _unweighted(Sparse(len(rows), truth, 0 * rows, rows)))
            table = self.product(own, table, _diagonal(len(rows)))
        return table

    def summed(self, table: _Operand, size: int) -> _Operand:
        rows = np.arange(size)
        return self.product(table, ONE, Sparse(1, rows, 0 * rows, 0 * rows))

    def product(self, left: _Operand, right: _Operand, wiring: Sparse) -> _Operand:
        if not isinstance(right, _Mixture):
            if not isinstance(left, _Mixture):
                return SCALED.join(wiring, (left, right))
            step = Sparse(wiring.size, wiring.left, 0 * wiring.left, wiring.out)
            layer = Layer(step, right[wiring.right]).merged()
            return _Mixture(left.region, substituted(layer, left.layer))
        if not isinstance(left, _Mixture):
            return self.product(right, left, swapped(wiring))
        self._absorb(left)
        self._absorb(right)
        return self._add(((left.region, right.region),), _unweighted(wiring))

    def finish(self, root: _Operand, atoms: tuple[str, ...]) -> LayeredCircuit:
        assert isinstance(root, _Mixture)
        self._absorb(root)
        regions = Regions(tuple(self._nodes), atoms)
        return LayeredCircuit(regions, trimmed(regions, [[x] for x in self._layers])).normalized()

    def _add(self, node: str | tuple[Split, ...], layer: Layer) -> _Mixture:
        self._nodes.append(node)
        self._layers.append(layer)
        rows = np.arange(layer.wiring.size)
        return _Mixture(len(self._nodes) - 1, _unweighted(Sparse(len(rows), rows, 0 * rows, rows)))

    def _absorb(self, table: _Mixture) -> None:
        """Give the region the rows of the table."""
        self._layers[table.region] = substituted(table.layer, self._layers[table.region])


def _unweighted(wiring: Sparse) -> Layer:
    return Layer(wiring, np.broadcast_to(ONE, (wiring.pairs, 2)))


def _diagonal(size: int) -> Sparse:
    rows = np.arange(size)
    return Sparse(size, rows, rows, rows)
