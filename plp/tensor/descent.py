"""One world for each case, found by walking down a flat circuit: a sample, or the best."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from plp.circuit.flat import Flat
from plp.tensor.simd import cached_njit


def descend(
    flat: Flat, inputs: NDArray[np.float64], random: np.random.Generator | None
) -> NDArray[np.bool_]:
    """Mark in each row the inputs that a world uses. Without `random` it is the heaviest."""
    used = np.zeros(inputs.shape, bool)
    logs = np.empty(flat.nodes)
    with np.errstate(divide="ignore"):
        logs[:2], logs[2 + flat.inputs : flat.first_gate] = (-np.inf, 0), np.log(flat.constants)
        given = np.log(inputs)
    generator = random or np.random.default_rng(0)
    _descend(flat.layers[:3], flat.numerators[-1], logs, given, random is None, generator, used)
    return used


@cached_njit(nogil=True)
def _descend(
    gates: Any, root: int, logs: Any, inputs: Any, best: bool, random: Any, used: Any
) -> None:
    left, right, starts = gates
    first = len(logs) - len(starts) + 1
    for case in range(len(inputs)):
        changed = case == 0
        for column in range(inputs.shape[1]):
            changed |= logs[2 + column] != inputs[case, column]
            logs[2 + column] = inputs[case, column]
        for gate in range(len(starts) - 1 if changed else 0):
            total = -np.inf
            for at in range(starts[gate], starts[gate + 1]):
                term = logs[left[at]] + logs[right[at]]
                total = max(total, term) if best or total == -np.inf else np.logaddexp(total, term)
            logs[first + gate] = total
        pending = [root]
        while pending:
            node = pending.pop()
            if node >= first:
                at = _pick(
                    gates, node - first, logs, logs[node], 0.0 if best else random.random(), best
                )
                pending.append(left[at])
                pending.append(right[at])
            elif 2 <= node < 2 + inputs.shape[1]:
                used[case, node - 2] = True


@njit
def _pick(gates: Any, gate: int, logs: Any, total: float, share: float, best: bool) -> int:
    """Return the product at which the gate's shares pass `share`. It never has weight zero."""
    left, right, starts = gates
    picked = -1
    for at in range(starts[gate], starts[gate + 1]):
        term = logs[left[at]] + logs[right[at]]
        if term >= total if best else term > -np.inf:
            picked = at
            share -= np.exp(term - total)
            if share < 0:
                break
    return picked
