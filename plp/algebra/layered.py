"""The layers of a smooth and decomposable circuit over atoms: a vector of sums for each region."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from plp.algebra.regions import Regions
from plp.algebra.scaled import SCALED
from plp.circuit.wiring import Indices, Sparse, Values
from plp.errors import TermTypeError
from plp.ir.rows import ranges
from plp.limits import current_monitor

ONE = SCALED.lift(np.ones(1))
"""A table of one row."""
BYTES_PER_PRODUCT = 120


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
        """Return the layer with equal products added up, and those of weight zero gone."""
        wiring = self.wiring
        lists = np.stack([wiring.out, wiring.left, wiring.right])
        keys = np.ravel_multi_index(tuple(lists), lists.max(axis=1, initial=0) + 1)
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        weights = SCALED.sums(self.weights, places, len(firsts))
        return Layer(self.take(firsts).wiring, weights).take(np.flatnonzero(weights[:, 0]))


Layers: TypeAlias = Sequence[Sequence[Layer]]
"""For each region, one layer for each of its splits, or one for its atom. Their results add up."""


def forward(
    regions: Regions, layers: Iterable[Sequence[Layer]], given: Mapping[str, bool]
) -> list[Values]:
    """Return the rows of every region, summed over the assignments that agree with `given`."""
    check_given(regions.atoms, given)
    values: list[Values] = []
    monitor = current_monitor()
    for node, own in zip(regions.nodes, layers, strict=True):
        monitor.check()
        if isinstance(node, str):
            operands = [(input_rows(node, given), ONE)]
        else:
            operands = [(values[left], values[right]) for left, right in node]
        terms = [
            SCALED.times(SCALED.times(left.take(wiring.left, 0), right.take(wiring.right, 0)), w)
            for (left, right), (wiring, w) in zip(operands, own, strict=True)
        ]
        rows = np.concatenate([layer.wiring.out for layer in own])
        values.append(SCALED.sums(np.concatenate(terms), rows, own[0].wiring.size))
    return values


def input_rows(atom: str, given: Mapping[str, bool]) -> Values:
    return SCALED.lift(np.array([given.get(atom, value) == value for value in (0, 1)], float))


def check_given(atoms: Sequence[str], given: Mapping[str, bool]) -> None:
    known = set(atoms)
    for atom, value in given.items():
        if atom not in known or value not in (True, False):
            hint = "give True or False for some of its `atoms`"
            raise TermTypeError(f"the circuit cannot take `{atom}` = {value!r}", hint=hint)


def trimmed(regions: Regions, layers: Layers) -> Layers:
    """Drop the rows that are always zero, or that the last region never reads."""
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
    return kept


def substituted(outer: Layer, inner: Layer) -> Layer:
    """Return one layer for `inner` and then `outer`, which reads its rows on the left.

    One of the two has only row 0 on the right.
    """
    ones, others = matches(outer.wiring.left, inner.wiring.out)
    right = outer.wiring.right[ones] + inner.wiring.right[others]
    wiring = Sparse(outer.wiring.size, inner.wiring.left[others], right, outer.wiring.out[ones])
    return Layer(wiring, SCALED.times(outer.weights[ones], inner.weights[others])).merged()


def swapped(wiring: Sparse) -> Sparse:
    return Sparse(wiring.size, wiring.right, wiring.left, wiring.out)


def matches(ones: Indices, others: Indices) -> tuple[Indices, Indices]:
    """Return every pair of a place in `ones` and a place in `others` that hold the same number."""
    order = np.argsort(others, kind="stable")
    starts, ends = (others[order].searchsorted(ones, side) for side in ("left", "right"))
    monitor = current_monitor()
    monitor.check()
    if not monitor.fits(int((ends - starts).sum()) * BYTES_PER_PRODUCT):
        raise monitor.out_of_memory()
    return np.arange(len(ones)).repeat(ends - starts), order[ranges(starts, ends - starts)]
