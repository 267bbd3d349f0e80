"""Pulls the literals that several rules of an atom share out of them, by sorting and grouping."""

from dataclasses import replace

import numpy as np

from plp.ir.lineage import Lineage, side_by_side
from plp.ir.program import TRUE
from plp.limits import Monitor
from plp.syntax.columns import Array


def factored(lineage: Lineage, monitor: Monitor) -> Lineage:
    """Group an atom's rules by the literal that most of them share, and then each group so."""
    size, heads, bodies = len(lineage.choices), lineage.heads, lineage.bodies
    done_heads, done_bodies = [], []
    while True:
        monitor.check()
        most, common = np.ones(len(heads), np.int32), np.full(len(heads), TRUE, np.int32)
        for column in bodies:
            counts = _repeats(heads, column)
            if counts is not None:
                is_better = (counts > most) | ((counts == most) & (column > common) & (counts > 1))
                most, common = np.maximum(most, counts), np.where(is_better, column, common)
        is_shared = most > 1
        done_heads.append(heads[~is_shared])
        done_bodies.append(bodies.compress(~is_shared, axis=1))
        if not is_shared.any():
            break
        heads, common = heads[is_shared], common[is_shared]
        _, firsts, groups = np.unique(_pairs(heads, common), return_index=True, return_inverse=True)
        done_heads.append(heads[firsts])
        done_bodies.append(np.stack([common[firsts], np.arange(size, size + len(firsts))]))
        bodies = bodies.compress(is_shared, axis=1)
        bodies[bodies == common] = TRUE
        bodies = bodies[(bodies != TRUE).any(axis=1)]
        heads, size = (groups + size).astype(np.int32), size + len(firsts)
    added = 0, size - len(lineage.choices)
    return replace(
        lineage,
        probabilities=np.pad(lineage.probabilities, added),
        choices=np.pad(lineage.choices, added),
        heads=np.concatenate(done_heads),
        bodies=side_by_side(done_bodies),
        batches=(),
    )


def _pairs(heads: Array, literals: Array) -> Array:
    pairs: Array = (heads.astype(np.int64) << 32) + literals
    return pairs


def _repeats(heads: Array, literals: Array) -> Array | None:
    """Count the rules that have each one's head and literal, unless there is just one of each."""
    rules = np.flatnonzero(literals != TRUE)
    pairs = _pairs(heads[rules], literals[rules])
    ordered = np.sort(pairs)
    starts = np.flatnonzero(np.diff(ordered, prepend=-1))
    if len(starts) == len(pairs):
        return None
    sizes, counts = np.diff(starts, append=len(pairs)), np.ones(len(heads), np.int32)
    counts[rules[np.argsort(pairs, kind="stable")]] = np.repeat(sizes, sizes)
    return counts
