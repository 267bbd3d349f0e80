"""Standard errors from the observed information: the curvature of the log-likelihood."""

import numpy as np

from plp.circuit.wiring import Indices, Values
from plp.limits import current_monitor
from plp.tasks.learning.expectation import Counter
from plp.tasks.learning.parameters import Parameters

_STEP = 1e-4
"""Of a share, in the central differences of the gradient."""
_UNUSED = 1e-4
"""An outcome with a lower expected count is taken to be on its way to zero."""
_FLAT = 1e-5
"""A direction is flat if it has less than this part of the information of complete examples."""
_ALONG = 1e-2
"""A share is undetermined if this much of its direction is flat."""


def standard_errors(
    parameters: Parameters,
    counter: Counter,
    block_of: Indices,
    shares: Values,
    prior: Values,
) -> Values:
    """Return the error of each share, or NaN where it is at a bound or is not determined."""
    counts = counter(shares).counts + prior
    family_of, totals = parameters.family_of, parameters.totals(counts)
    # The largest share of a family makes up for changes in its others.
    order = np.lexsort((shares, family_of))
    largest = order[np.cumsum(np.bincount(family_of)) - 1][family_of]
    free = np.flatnonzero((counts > _UNUSED) & (largest != np.arange(len(shares))))
    blocks = [free[block_of[free] == block] for block in set(block_of[free].tolist())]

    def slopes(moved: Indices, steps: Values) -> Values:
        current_monitor().check()
        point = shares.copy()
        point[moved] += steps
        point[largest[moved]] -= steps
        rates = (counter(point).counts + prior) / np.where(point > 0, point, 1)
        found: Values = rates - rates[largest]
        return found

    # Blocks share no piece, so one pass finds a column of each.
    curvatures = [np.zeros((len(block), len(block))) for block in blocks]
    for column in range(max(map(len, blocks), default=0)):
        active = [pair for pair in zip(blocks, curvatures, strict=True) if column < len(pair[0])]
        moved = np.array([block[column] for block, _ in active])
        steps = _STEP * shares[moved]
        change = slopes(moved, -steps) - slopes(moved, steps)
        for (block, curvature), step in zip(active, steps, strict=True):
            curvature[column] = change[block] / (2 * step)
    errors = np.full(len(shares), np.nan)
    for block, curvature in zip(blocks, curvatures, strict=True):
        scale = (totals[block] * (1 / shares[block] + 1 / shares[largest[block]])) ** -0.5
        values, vectors = np.linalg.eigh((curvature + curvature.T) / 2 * np.outer(scale, scale))
        others = np.unique(largest[block])
        directions = np.vstack([np.eye(len(block)), largest[block] == others[:, None]]) * scale
        parts, is_flat = (directions @ vectors) ** 2, values < _FLAT
        is_loose = parts[:, is_flat].sum(axis=1) > _ALONG**2 * parts.sum(axis=1)
        variances = parts[:, ~is_flat] @ (1 / values[~is_flat])
        errors[np.append(block, others)] = np.where(is_loose, np.nan, np.sqrt(variances))
    return errors
