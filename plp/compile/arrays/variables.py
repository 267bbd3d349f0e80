"""Finds atoms that are the values of one random variable, a function of independent others.

The outcomes of a choice are such values. So are atoms whose rules each read one value of the same
variables, and never the same ones twice: the partial sums of some dice, say. Their probabilities
are sums of products.
"""

from itertools import pairwise

import numpy as np

from plp.costs import Costs
from plp.ir.lineage import Lineage
from plp.ir.program import TRUE
from plp.ir.rows import distinct
from plp.limits import Monitor
from plp.syntax.columns import Array


def marginals_of_values(lineage: Lineage, costs: Costs, monitor: Monitor) -> Array:
    """Return the probability of each atom that is a value, and NaN for the others."""
    variables = lineage.choices.astype(np.int64)  # each is named by one of its values
    variables[TRUE] = TRUE
    chances = np.where(variables > 0, lineage.probabilities, np.nan)
    chances[TRUE] = 1
    supports, bits = {TRUE: 0}, 0  # of each variable, the choices under it as a bit mask
    for start, end in pairwise(lineage.batches):
        monitor.check()
        heads, bodies = lineage.heads[start:end], lineage.bodies[:, start:end]
        atoms, firsts, owners = np.unique(heads, return_index=True, return_inverse=True)
        read = np.where(bodies > 0, variables[np.abs(bodies)], 0)
        is_odd = (read != read[:, firsts[owners]]).any(axis=0) | (read == 0).any(axis=0)
        _, same = distinct(bodies.astype(np.int64))
        is_odd |= np.bincount(same)[same] > 1
        is_value = np.bincount(owners, ~is_odd) == lineage.rule_counts[atoms]
        parents, groups = distinct(read[:, firsts[is_value]])
        if len(supports) + parents.shape[1] > costs.most_variables:
            break
        names = np.zeros(parents.shape[1], np.int64)
        names[groups] = atoms[is_value]
        for group, own in enumerate(parents.T.tolist()):
            for parent in own:
                if parent not in supports:
                    supports[parent], bits = 1 << bits, bits + 1
            masks = [supports[parent] for parent in own]
            if sum(masks).bit_count() == sum(mask.bit_count() for mask in masks):
                supports[int(names[group])] = sum(masks)
            else:
                names[group] = 0
        variables[atoms[is_value]] = names[groups]
        sums = np.bincount(owners, chances[np.abs(bodies)].prod(axis=0))
        chances[atoms] = np.where(variables[atoms] > 0, sums, np.nan)
    return np.minimum(chances, 1.0)
