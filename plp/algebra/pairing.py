"""The products of two circuits on the same regions that can hold together."""

from collections.abc import Iterator

import numpy as np

from plp.algebra.layered import Layer, Layers, matches, swapped
from plp.algebra.regions import Regions
from plp.algebra.scaled import SCALED
from plp.circuit.wiring import Indices, Sparse

_KEY = 1 << 32
_AT_AN_ATOM = np.array([0, _KEY + 1]), np.array([0])
"""An atom has the keys "both false" and "both true" on the left, and one row on the right."""


def product_layers(regions: Regions, one: Layers, other: Layers) -> Iterator[list[Layer]]:
    """Yield the layers of the product of two circuits, region by region."""
    for region in zip(one, other, _pairings(regions, one, other), strict=True):
        yield [
            Layer(wiring, SCALED.times(ours.weights.take(ones, 0), theirs.weights.take(others, 0)))
            for ours, theirs, (ones, others, wiring) in zip(*region, strict=True)
        ]


def is_deterministic(vtree: Regions, layers: Layers) -> bool:
    """Tell whether no assignment reaches two products of one row."""
    return not any(
        ((ones != others) & (layer.wiring.out[ones] == layer.wiring.out[others])).any()
        for (layer,), ((ones, others, _),) in zip(
            layers, _pairings(vtree, layers, layers), strict=True
        )
    )


def _pairings(
    regions: Regions, one: Layers, other: Layers
) -> Iterator[list[tuple[Indices, Indices, Sparse]]]:
    """Yield the pairs of products in each layer that can hold together.

    They are wired among the pairs of rows that can do so, each of which is known by a key.
    """
    keys: list[Indices] = []
    for region, layers in enumerate(zip(one, other, strict=True)):
        operands = [(keys[left], keys[right]) for left, right in regions.splits(region)]
        meetings = [
            _meet(ours.wiring, theirs.wiring, *pair)
            for ours, theirs, pair in zip(*layers, operands or [_AT_AN_ATOM], strict=True)
        ]
        keys.append(np.unique(np.concatenate([meeting[-1] for meeting in meetings])))
        yield [
            (ones, others, Sparse(len(keys[-1]), left, right, keys[-1].searchsorted(out)))
            for ones, others, left, right, out in meetings
        ]


def _meet(ours: Sparse, theirs: Sparse, lefts: Indices, rights: Indices) -> tuple[Indices, ...]:
    """List pairs of products by the side on which fewer meet, and sift them by the other."""
    if _candidates(ours.right, theirs.right, rights) < _candidates(ours.left, theirs.left, lefts):
        ones, others, right, left, out = _meet(swapped(ours), swapped(theirs), rights, lefts)
        return ones, others, left, right, out
    left, ones = matches(lefts // _KEY, ours.left)
    repeated, others = matches(lefts[left] % _KEY, theirs.left)
    left, ones = left[repeated], ones[repeated]
    alive, right = matches(_key(ours.right[ones], theirs.right[others]), rights)
    ones, others = ones[alive], others[alive]
    return ones, others, left[alive], right, _key(ours.out[ones], theirs.out[others])


def _candidates(ours: Indices, theirs: Indices, keys: Indices) -> int:
    sides = zip((ours, theirs), np.divmod(keys, _KEY), strict=True)
    ones, others = (np.bincount(read, None, rows.max(initial=0) + 1)[rows] for read, rows in sides)
    return int(ones @ others)


def _key(ours: Indices, theirs: Indices) -> Indices:
    return ours.astype(np.int64) * _KEY + theirs
