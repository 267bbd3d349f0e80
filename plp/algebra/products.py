"""Products of two circuits over the same atoms, and the integrals that are made of them."""

import math
from collections.abc import Mapping

import numpy as np

from plp.algebra.circuits import LayeredCircuit
from plp.algebra.contiguous import is_linear, restructure
from plp.algebra.layered import forward, trimmed
from plp.algebra.pairing import product_layers
from plp.algebra.properties import PropertyError
from plp.algebra.scaled import SCALED, Number
from plp.circuit.wiring import Values
from plp.errors import EvaluationError


def multiply(one: LayeredCircuit, other: LayeredCircuit) -> LayeredCircuit:
    """Return the pointwise product. On one vtree it has at most `one.size * other.size` products.

    Otherwise one of them must be on a linear vtree, and the other contiguous in its order.
    """
    one, other = _on_shared_regions(one, other)
    return LayeredCircuit(
        other.regions,
        trimmed(other.regions, list(product_layers(other.regions, one.layers, other.layers))),
    )


def integrate(circuit: LayeredCircuit, given: Mapping[str, bool] | None = None) -> Number:
    """Return the sum over all assignments that agree with `given`."""
    return circuit.integrate(given)


def expectation(distribution: LayeredCircuit, function: LayeredCircuit) -> Number:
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
    if odd := set(one.atoms) ^ set(other.atoms):
        message = f"the circuits are not compatible: only one has the atom `{min(odd)}`"
        raise PropertyError("compatible", message)
    if aligned := _aligned(one, other):
        return aligned, other
    for chain, contiguous in ((one, other), (other, one)):
        if is_linear(chain.regions):
            return restructure(chain, contiguous.regions), contiguous
    hint = "compile one with `vtree=other.regions`, or put one on a linear vtree"
    if one.regions.is_vtree and other.regions.is_vtree:
        message = "the circuits are not compatible: their vtrees differ, and neither is linear"
        raise PropertyError("compatible", message, hint)
    message = "one circuit is not structured, and the other's vtree is not linear"
    raise PropertyError("structured", message, hint)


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
