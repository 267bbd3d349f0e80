"""Rewrites that make a theory easier to compile, each with what it preserves.

A rewrite gives a theory whose kept literals stand, place by place, for those that it was given.
"""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import NamedTuple

from plp.limits import Monitor
from plp.theory.rewrites.combinations import factor_combinations
from plp.theory.rewrites.consequences import propagate_evidence
from plp.theory.rewrites.nested_gates import merge_nested_disjunctions
from plp.theory.rewrites.prefixes import share_prefixes
from plp.theory.rewrites.simplify import simplify
from plp.theory.rewrites.symmetric_edges import share_coins
from plp.theory.theory import Theory


class Preserves(IntEnum):
    """What stays the same. Each promise includes those before it."""

    DISTRIBUTION = 1
    """The joint distribution of the evidence and the kept literals, at today's probabilities."""
    FUNCTION = 2
    """Their truth values in every world, and so their distribution at any probabilities."""


class Rewrite(NamedTuple):
    apply: Callable[[Theory, Monitor], Theory]
    preserves: Preserves


REWRITES = (
    Rewrite(simplify, Preserves.FUNCTION),
    Rewrite(propagate_evidence, Preserves.FUNCTION),
    Rewrite(share_coins, Preserves.DISTRIBUTION),
    Rewrite(merge_nested_disjunctions, Preserves.FUNCTION),
    Rewrite(factor_combinations, Preserves.FUNCTION),
    Rewrite(share_prefixes, Preserves.FUNCTION),
)
"""In the order in which they run. Compilers rely on the first, which leaves no constant."""


def rewritten(
    theory: Theory, needed: Preserves, monitor: Monitor, rewrites: Sequence[Rewrite] = REWRITES
) -> Theory:
    """Apply the rewrites that preserve what is needed. They may raise `Contradiction`."""
    with monitor.stage("simplify") as stage:
        for rewrite in rewrites:
            if rewrite.preserves >= needed:
                theory = rewrite.apply(theory, monitor)
        stage.figures["atoms"] = len(theory.bodies)
    return theory
