"""Products of two circuits over the same atoms, and the integrals that are made of them."""

import math
from collections.abc import Mapping

import numpy as np

from plp.algebra.circuits import LayeredCircuit
from plp.algebra.layered import forward, trimmed
from plp.algebra.pairing import product_layers
from plp.algebra.parity import ParitySystem
from plp.algebra.properties import PropertyError
from plp.algebra.restructuring import Move, check_layered
from plp.algebra.scaled import SCALED, Number
from plp.circuit.wiring import Values
from plp.errors import EvaluationError

_AT_AN_ATOM = np.full(2, 0.5), np.ones(1)


def multiply(one: LayeredCircuit, other: LayeredCircuit) -> LayeredCircuit:
    """Return the pointwise product. On one vtree it has at most `one.size * other.size` products.

    Otherwise a structured one moves onto the other's regions. If both are contiguous in one order,
    that is cubic for a linear vtree, and for any other exponential only in its depth.
    """
    one, other = _on_shared_regions(one, other)
    return LayeredCircuit(
        other.regions,
        trimmed(other.regions, list(product_layers(other.regions, one.layers, other.layers))),
    )


def integrate(
    circuit: LayeredCircuit | ParitySystem, given: Mapping[str, bool] | None = None
) -> Number:
    """Return the sum over all assignments that agree with `given`."""
    return circuit.integrate(given)


def expectation(distribution: LayeredCircuit, function: LayeredCircuit) -> Number:
    check_layered(distribution)
    return Number(*_inner_product(distribution.normalized(), function).tolist())


def squared_distance(one: LayeredCircuit, other: LayeredCircuit) -> Number:
    """Sum the squared differences, to about 15 digits of the larger sum of squares."""
    terms = SCALED.times(_inner_products(one, other), SCALED.lift(np.array([1.0, 1.0, -2.0])))
    mantissa, exponent = SCALED.plus.reduce(terms, 0).tolist()
    return Number(max(mantissa, 0.0), exponent)


def cauchy_schwarz(one: LayeredCircuit, other: LayeredCircuit) -> float:
    """Return the Cauchy-Schwarz divergence in nats: minus the logarithm of their cosine."""
    first, second, mixed = (Number(*pair) for pair in _inner_products(one, other).tolist())
    if not (first.decimal and second.decimal) or mixed.decimal < 0:
        raise EvaluationError("the divergence needs two circuits that are not zero or opposed")
    return max((first.log + second.log) / 2 - mixed.log, 0.0) if mixed.decimal else math.inf


def _inner_products(one: LayeredCircuit, other: LayeredCircuit) -> Values:
    return np.array([_inner_product(*pair) for pair in ((one, one), (other, other), (one, other))])


def _inner_product(one: LayeredCircuit, other: LayeredCircuit) -> Values:
    """Integrate the product, whose layers are dropped as soon as they are evaluated."""
    one, other = _on_shared_regions(one, other)
    tables = forward(other.regions, product_layers(other.regions, one.layers, other.layers), {})
    return np.asarray(SCALED.plus.reduce(tables[-1], 0))


def _on_shared_regions(
    one: LayeredCircuit, other: LayeredCircuit
) -> tuple[LayeredCircuit, LayeredCircuit]:
    check_layered(one)
    check_layered(other)
    if odd := set(one.atoms) ^ set(other.atoms):
        message = f"the circuits are not compatible: only one has the atom `{min(odd)}`"
        raise PropertyError("compatible", message)
    if aligned := _aligned(one, other):
        return aligned, other
    moves = [
        (Move.cheapest(moved, fixed.regions), _overlaps(fixed), fixed)
        for moved, fixed in ((one, other), (other, one))
        if moved.regions.is_vtree
    ]
    if not moves:
        raise PropertyError("structured", "a product needs one of the circuits to be structured")
    move, overlaps, fixed = min(moves, key=lambda x: x[0].products(x[1]))
    return move.run(overlaps), fixed


def _overlaps(circuit: LayeredCircuit) -> list[list[float]]:
    """Estimate how many products of each layer hold at once, and so meet another circuit's."""
    chances: list[Values] = []
    overlaps = []
    for region, layers in enumerate(circuit.layers):
        sides = [(chances[left], chances[right]) for left, right in circuit.regions.splits(region)]
        terms = [
            left[wiring.left] * right[wiring.right]
            for (left, right), (wiring, _) in zip(sides or [_AT_AN_ATOM], layers, strict=True)
        ]
        rows = np.concatenate([layer.wiring.out for layer in layers])
        chances.append(np.bincount(rows, np.concatenate(terms), layers[0].wiring.size).clip(max=1))
        overlaps.append([max(float(own.sum()), 1) for own in terms])
    return overlaps


def _aligned(one: LayeredCircuit, other: LayeredCircuit) -> LayeredCircuit | None:
    """Order the regions of `one` and their halves as in `other`, if both have one vtree."""
    ours, theirs = (circuit.regions.scopes(other.atoms) for circuit in (one, other))
    if not (one.regions.is_vtree and other.regions.is_vtree and set(ours) == set(theirs)):
        return None
    region_of = {scope: region for region, scope in enumerate(ours)}
    layers = []
    for region, scope in enumerate(theirs):
        (layer,) = one.layers[region_of[scope]]
        for left, _ in other.regions.splits(region):
            if theirs[left] != ours[one.regions.splits(region_of[scope])[0][0]]:
                layer = layer.swapped()
        layers.append([layer])
    return LayeredCircuit(other.regions, layers)
