"""A smooth and decomposable circuit over atoms, with a vector of sums for each region."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from plp.algebra.regions import Regions
from plp.algebra.scaled import SCALED, Number
from plp.circuit.semiring import Values
from plp.circuit.wiring import Indices, Sparse, ranges
from plp.errors import InconsistentEvidenceError, TermTypeError
from plp.scope import current_monitor

if TYPE_CHECKING:
    from plp.algebra.arithmetic import ArithmeticCircuit

ONE = SCALED.lift(np.ones(1))
"""A table of one row."""
BYTES_PER_PRODUCT = 120


class Properties(NamedTuple):
    smooth: bool
    """The terms of a sum mention the same variables."""
    decomposable: bool
    """The factors of a product mention different variables."""
    deterministic: bool
    """No assignment reaches two terms of one sum."""
    structured: bool
    """All products divide their variables as one vtree does."""


class Layer(NamedTuple):
    """`out[o] += weight * left[l] * right[r]`. At an atom, `l` is its truth value and `r` is 0."""

    wiring: Sparse
    weights: Values
    """A scaled number for each product."""

    def take(self, products: Indices) -> "Layer":
        wiring = self.wiring
        lists = (places[products] for places in (wiring.left, wiring.right, wiring.out))
        return Layer(Sparse(wiring.size, *lists), self.weights.take(products, 0))

    def swapped(self) -> "Layer":
        return Layer(swapped(self.wiring), self.weights)

    def merged(self) -> "Layer":
        """With equal products added up, and those of weight zero gone."""
        wiring = self.wiring
        lists = np.stack([wiring.out, wiring.left, wiring.right])
        keys = np.ravel_multi_index(tuple(lists), lists.max(axis=1, initial=0) + 1)
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        weights = SCALED.sums(self.weights, places, len(firsts))
        return Layer(self.take(firsts).wiring, weights).take(np.flatnonzero(weights[:, 0]))


@dataclass(frozen=True, eq=False)
class LayeredCircuit:
    """A function of its atoms' truth values: the one row of the last region. It may be negative."""

    regions: Regions
    layers: Sequence[Sequence[Layer]]
    """For each region, one for each of its splits, or one for its atom. Their results add up."""

    @property
    def atoms(self) -> tuple[str, ...]:
        return self.regions.atoms

    @property
    def size(self) -> int:
        """The number of weighted products."""
        return sum(layer.wiring.pairs for layers in self.layers for layer in layers)

    def integrate(self, given: Mapping[str, bool] | None = None) -> Number:
        """The sum over all assignments that agree with `given`."""
        return Number(*self.total(given).tolist())

    def total(self, given: Mapping[str, bool] | None = None) -> Values:
        """`integrate`, as a scaled number."""
        return forward(self.regions, self.layers, given or {})[-1].ravel()

    def normalized(self) -> "LayeredCircuit":
        """The multiple of this circuit that integrates to one."""
        mantissa, exponent = self.total()
        if not mantissa:
            raise InconsistentEvidenceError("the circuit integrates to zero")
        factor = np.array([1 / mantissa, -exponent])
        last = [Layer(wiring, SCALED.times(weights, factor)) for wiring, weights in self.layers[-1]]
        return LayeredCircuit(self.regions, [*self.layers[:-1], last])

    def marginals(self, given: Mapping[str, bool] | None = None) -> dict[str, float]:
        """For each atom, the share of `integrate(given)` in which it is true."""
        given = given or {}
        values = forward(self.regions, self.layers, given)
        if not values[-1][0, 0]:
            raise InconsistentEvidenceError("the circuit is zero wherever the evidence holds")
        slopes = [*map(np.zeros_like, values[:-1]), ONE]
        shares = {}
        for region, node in reversed(list(enumerate(self.regions.nodes))):
            for split, (wiring, weights) in enumerate(self.layers[region]):
                above = SCALED.times(slopes[region][wiring.out], weights)
                if isinstance(node, str):
                    flows = SCALED.times(SCALED.sums(above, wiring.left, 2), _input(node, given))
                    shares[node] = float(SCALED.ratio(flows[1], values[-1][0]))
                    continue
                sides = list(zip(node[split], (wiring.left, wiring.right), strict=True))
                for (own, rows), (other, other_rows) in (sides, sides[::-1]):
                    terms = SCALED.times(above, values[other][other_rows])
                    SCALED.accumulate(slopes[own], rows, terms)
        return {atom: shares[atom] for atom in self.atoms}

    def properties(self) -> Properties:
        from plp.algebra.products import is_deterministic

        if self.regions.is_vtree:
            return Properties(True, True, is_deterministic(self), True)
        return self.arithmetic().properties()

    def arithmetic(self) -> "ArithmeticCircuit":
        """Its network polynomial, node by node."""
        from plp.algebra.layering import to_arithmetic

        return to_arithmetic(self)

    def __repr__(self) -> str:
        return f"<LayeredCircuit: {len(self.atoms)} atoms, {self.size} products>"


def forward(
    regions: Regions, layers: Iterable[Sequence[Layer]], given: Mapping[str, bool]
) -> list[Values]:
    """The rows of every region, summed over the assignments that agree with `given`."""
    check_given(regions.atoms, given)
    values: list[Values] = []
    monitor = current_monitor()
    for node, own in zip(regions.nodes, layers, strict=True):
        monitor.check()
        if isinstance(node, str):
            operands = [(_input(node, given), ONE)]
        else:
            operands = [(values[left], values[right]) for left, right in node]
        terms = [
            SCALED.times(SCALED.times(left.take(wiring.left, 0), right.take(wiring.right, 0)), w)
            for (left, right), (wiring, w) in zip(operands, own, strict=True)
        ]
        rows = np.concatenate([layer.wiring.out for layer in own])
        values.append(SCALED.sums(np.concatenate(terms), rows, own[0].wiring.size))
    return values


def _input(atom: str, given: Mapping[str, bool]) -> Values:
    return SCALED.lift(np.array([given.get(atom, value) == value for value in (0, 1)], float))


def check_given(atoms: Sequence[str], given: Mapping[str, bool]) -> None:
    known = set(atoms)
    for atom, value in given.items():
        if atom not in known or value not in (True, False):
            hint = "give True or False for some of its `atoms`"
            raise TermTypeError(f"the circuit cannot take `{atom}` = {value!r}", hint=hint)


def trimmed(regions: Regions, layers: Sequence[Sequence[Layer]]) -> LayeredCircuit:
    """The circuit without the rows that are always zero, or that the last region never reads."""
    kept = [list(own) for own in layers]
    alive: list[Indices] = []
    for region, own in enumerate(kept):
        for split, (left, right) in enumerate(regions.splits(region)):
            wiring = own[split].wiring
            is_alive = alive[left][wiring.left] & alive[right][wiring.right]
            if not is_alive.all():
                own[split] = own[split].take(np.flatnonzero(is_alive))
        rows = np.concatenate([layer.wiring.out for layer in own])
        alive.append(np.minimum(np.bincount(rows, None, own[0].wiring.size), 1))
    read = [*map(np.zeros_like, alive[:-1]), np.ones(1, np.intp)]
    for region, own in reversed(list(enumerate(kept))):
        own[:] = [layer.take(np.flatnonzero(read[region][layer.wiring.out])) for layer in own]
        for (left, right), (wiring, _) in zip(regions.splits(region), own, strict=False):
            read[left][wiring.left] = read[right][wiring.right] = 1
    places = [np.cumsum(rows) - 1 for rows in read]
    for region, own in enumerate(kept):
        splits = regions.splits(region)
        for split, (wiring, weights) in enumerate(own):
            ones, others = wiring.left, wiring.right
            if splits:
                ones, others = places[splits[split][0]][ones], places[splits[split][1]][others]
            size = int(read[region].sum())
            own[split] = Layer(Sparse(size, ones, others, places[region][wiring.out]), weights)
    return LayeredCircuit(regions, kept)


def swapped(wiring: Sparse) -> Sparse:
    return Sparse(wiring.size, wiring.right, wiring.left, wiring.out)


def matches(ones: Indices, others: Indices) -> tuple[Indices, Indices]:
    """Every pair of a place in `ones` and a place in `others` that hold the same number."""
    order = np.argsort(others, kind="stable")
    starts, ends = (others[order].searchsorted(ones, side) for side in ("left", "right"))
    monitor = current_monitor()
    monitor.check()
    if not monitor.fits(int((ends - starts).sum()) * BYTES_PER_PRODUCT):
        raise monitor.out_of_memory()
    return np.arange(len(ones)).repeat(ends - starts), order[ranges(starts, ends - starts)]
