"""The layers of a compiled model as plain arrays, for other frameworks. It needs only numpy."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plp.batch.compiled_circuit import CompiledCircuit
from plp.tensor.columns import Columns, Head

VERSION = 1


def layer_arrays(compiled: CompiledCircuit, heads: Sequence[Head]) -> dict[str, NDArray[Any]]:
    """Return the arrays in the form that docs/tensors.md describes."""
    columns, queries = Columns(compiled, heads), list(compiled.queries)
    flat = columns.flatten(queries)
    unobserved = np.ones(2 * len(compiled.observable))
    if_false, if_true = (2 + columns.first_likelihood + np.arange(len(unobserved))).reshape(2, -1)
    return {
        "version": np.array(VERSION),
        "sources": np.concatenate(
            ([0, 1], columns.defaults, columns.rests, unobserved, flat.constants)
        ),
        "inputs": np.array([fact for fact, *_ in heads], str),
        "input_nodes": 2 + np.arange(len(heads)),
        "rest_nodes": 2 + len(heads) + columns.choice_of,
        "observable": np.array(list(compiled.observable), str),
        "false_nodes": if_false,
        "true_nodes": if_true,
        "left": flat.layers.left,
        "right": flat.layers.right,
        "starts": flat.layers.starts,
        "layers": flat.layers.bounds,
        "outputs": np.array(queries, str),
        "numerators": flat.numerators[:-1],
        "denominators": flat.denominators[:-1],
        "evidence": np.array(flat.numerators[-1]),
        "log_scale": np.array(columns.log_scale),
    }
