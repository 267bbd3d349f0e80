"""A batch in which each case has a circuit of its own.

The circuits have no constants. A case's inputs and outputs are the first of its row.
"""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from plp.circuit.flat import Flat
from plp.circuit.gates import Layers
from plp.circuit.wiring import ONE_NODE, ZERO_NODE
from plp.ir.rows import ranges
from plp.tensor.function import Backend, CircuitFunction, differentiable


def evaluate_mixed(
    flats: Sequence[Flat], inputs: Tensor, log_inputs: bool, backend: Backend
) -> Tensor:
    """Return the logarithms of the outputs, padded with minus infinity, from one call."""
    outputs = max(len(flat.numerators) for flat in flats)
    if backend == "auto" and inputs.is_cpu:
        from plp.tensor.kernel import MixedKernel

        return differentiable(MixedKernel(flats, log_inputs), inputs, 0, outputs)
    whole = _side_by_side(flats, inputs.shape[1], outputs)
    function = CircuitFunction(whole, True, backend, whole.inputs * log_inputs)
    return function(inputs.reshape(1, -1))[0, :-1].view(len(flats), outputs)


def _side_by_side(flats: Sequence[Flat], width: int, outputs: int) -> Flat:
    """Return one circuit of all the rows, whose layers are the unions of theirs."""
    sizes = [np.diff(flat.layers.bounds) for flat in flats]
    depths = np.concatenate([np.arange(len(own)).repeat(own) for own in sizes])
    order = np.argsort(depths, kind="stable")
    numbers = 2 + len(flats) * width + np.argsort(order)
    gates = np.split(numbers, np.cumsum([own.sum() for own in sizes]))
    ends = np.array([ZERO_NODE, ONE_NODE], np.int32).repeat(len(flats) * outputs + 1).reshape(2, -1)
    ends[0, -1] = ONE_NODE  # the last output of a flat circuit is its evidence
    factors = []
    for case, flat in enumerate(flats):
        given = 2 + case * width + np.arange(flat.inputs)
        node = np.concatenate(([ZERO_NODE, ONE_NODE], given, gates[case])).astype(np.int32)
        factors.append(node[np.stack(flat.layers[:2])])
        own = slice(case * outputs, case * outputs + len(flat.numerators))
        ends[:, own] = node[flat.numerators], node[flat.denominators]
    counts = np.concatenate([np.diff(flat.layers.starts) for flat in flats])
    products = ranges((np.cumsum(counts) - counts)[order], counts[order])
    left, right = np.concatenate(factors, 1)[:, products]
    starts, bounds = (np.append(0, np.cumsum(x)) for x in (counts[order], np.bincount(depths)))
    layers = Layers(left, right, starts.astype(np.int32), bounds.astype(np.int32))
    return Flat(len(flats) * width, np.empty(0), layers, *ends)
