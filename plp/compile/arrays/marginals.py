"""Tries the ways to a lineage's marginals in turn."""

import numpy as np

from plp.compile.arrays.conjunctions import shared_marginals
from plp.compile.arrays.factoring import factored
from plp.compile.arrays.unfolding import unfolded_marginals
from plp.compile.arrays.variables import marginals_of_values
from plp.costs import Costs
from plp.ir.lineage import Lineage
from plp.limits import Monitor
from plp.syntax.columns import Array


def easy_marginals(
    lineage: Lineage, queries: Array, evidence: Array, costs: Costs, monitor: Monitor
) -> Array:
    """Return the probability of each query, or NaN if it is hard or the evidence bears on it."""
    found = np.full(len(queries), np.nan)
    left = np.flatnonzero(~_entangled(lineage, evidence)[np.abs(queries)])
    if lineage.outcome_counts[1:].max() > 2:
        positive = left[queries[left] > 0]
        found[positive] = marginals_of_values(lineage, costs, monitor)[queries[positive]]
        left = left[np.isnan(found[left])]
    if len(left):
        found[left] = unfolded_marginals(factored(lineage, monitor), queries[left], costs, monitor)
    if len(hard := left[np.isnan(found[left])]) > costs.sampled_trees:
        found[hard] = shared_marginals(lineage, queries[hard], costs, monitor)
    is_outcome = (queries[left] > 0) & (lineage.choices[np.abs(queries[left])] > 0)
    found[left[is_outcome]] = lineage.probabilities[queries[left[is_outcome]]]  # to the last digit
    return found


def _entangled(lineage: Lineage, evidence: Array) -> Array:
    """Mark the atoms that share a choice with the evidence."""
    is_marked = np.zeros(len(lineage.choices), bool)
    is_marked[lineage.choices[lineage.cone(evidence)]] = True
    is_marked[0] = False
    if is_marked.any():
        is_marked = is_marked[lineage.choices]
        heads, atoms = lineage.heads, np.abs(lineage.bodies)
        while (is_reached := is_marked[atoms].any(axis=0)).any():
            is_marked[heads[is_reached]] = True
            is_left = ~is_marked[heads]
            heads, atoms = heads[is_left], atoms[:, is_left]
    return is_marked
