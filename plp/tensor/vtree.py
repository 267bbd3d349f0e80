"""A constraint as a probabilistic circuit on a vtree, with dense weights at each node."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plp.algebra.circuits import LayeredCircuit
from plp.circuit.wiring import Indices
from plp.errors import LimitError

MOST_ENTRIES = 1 << 26
"""Of one matrix or tensor."""


class Node(NamedTuple):
    """Its rows are `weights @ (left child[left] * right child[right])`; each is a distribution.

    A leaf has no children, and the two columns of its weights are for false and for true.
    """

    variables: Sequence[int]
    """In the order of the leaves, larger subtrees first: no prefix then cuts the tree often."""
    children: tuple[int, ...]
    left: Indices
    right: Indices
    weights: NDArray[np.float64]


def check_size(entries: int, hint: str) -> None:
    if entries > MOST_ENTRIES:
        message = f"this needs a tensor of {entries:,} entries, and the limit is {MOST_ENTRIES:,}"
        raise LimitError(message, hint=hint)


def nodes_of(circuit: LayeredCircuit, labels: Sequence[str]) -> list[Node]:
    """List the nodes, children first, of a circuit with a vtree and no negative weight."""
    variable = {label: index for index, label in enumerate(labels)}
    nodes: list[Node] = []
    log_totals: list[NDArray[np.float64]] = []
    for region, ((wiring, scaled),) in zip(circuit.regions.nodes, circuit.layers, strict=True):
        logs = np.log(scaled[:, 0]) + scaled[:, 1] * np.log(2)
        children: tuple[int, ...] = ()
        if isinstance(region, str):
            variables, pairs, columns = [variable[region]], np.eye(2, dtype=int), wiring.left
        else:
            (children,) = region
            logs += log_totals[children[0]][wiring.left] + log_totals[children[1]][wiring.right]
            larger, smaller = sorted((nodes[x].variables for x in children), key=len, reverse=True)
            variables = [*larger, *smaller]
            pairs, columns = np.unique([wiring.left, wiring.right], axis=1, return_inverse=True)
        log_totals.append(np.full(wiring.size, -np.inf))
        np.logaddexp.at(log_totals[-1], wiring.out, logs)
        check_size(wiring.size * pairs.shape[1], "cirkit's layers are dense: use `semantic_layer`")
        weights = np.zeros((wiring.size, pairs.shape[1]))
        np.add.at(weights, (wiring.out, columns.ravel()), np.exp(logs - log_totals[-1][wiring.out]))
        nodes.append(Node(variables, children, pairs[0], pairs[1], weights))
    return nodes
