"""A program as a product of factors over variables with several values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from plp.ir.program import Atom, Literal

Variable: TypeAlias = int
"""Indexes `FactorGraph.sizes`. Its values count from 0; for a Boolean one, 1 is true."""
Mask: TypeAlias = int
"""A set of values, as bits."""

CONSTANT: Variable = -1
"""Stands in for the variable of a literal that is always true (mask -1) or always false (0)."""


class Derivation(NamedTuple):
    """What the rows of a rule on a cycle say about support."""

    atoms: tuple[int, ...]
    """The places in the scope of the head, and then of the premises on the same cycle."""
    fires: Sequence[bool]
    """The rows in which the body is true."""


@dataclass(frozen=True, eq=False)
class Layout:
    """The combinations of values that a factor allows. Factors of one shape share a layout.

    A combination stands once for each outcome that leads to it.
    """

    lengths: tuple[int, ...]
    cells: Sequence[int]
    """For each row, the place of its combination among all of them, in row-major order."""
    derivation: Derivation | None = None


class Factor(NamedTuple):
    """Weighs each row of a layout with the probability of an outcome, or with `TRUE` for one.

    The variable that it defines comes last in its scope, unless evidence leaves that one value.
    """

    scope: tuple[Variable, ...]
    layout: Layout
    weights: tuple[Atom, ...]


class WideGate(NamedTuple):
    """A disjunction of Boolean variables that the plan has yet to chain through partial results."""

    output: Variable
    inputs: Sequence[Variable]


class FactorGraph(NamedTuple):
    """Without cycles and evidence, each factor is a conditional table of a Bayesian network.

    A choice that only one rule instance reads is folded into that rule's factor, and is not
    drawn in the rows where the rule's body is false.
    """

    sizes: Sequence[int]
    families: Sequence[Sequence[Factor]]
    """The factors that together define a variable: one, or a short chain of partial results."""
    gates: Sequence[WideGate]
    meaning: Mapping[Literal, tuple[Variable, Mask]]
    """For which values of which variable a literal holds."""


def members(mask: Mask) -> list[int]:
    found = []
    while mask:
        found.append(mask.bit_length() - 1)
        mask ^= 1 << found[-1]
    return found[::-1]
