"""The named parameters of a ground program, and the labels that read them."""

from collections.abc import Mapping
from typing import NamedTuple

from plp.syntax.terms import Term, Terms


class Parameters(NamedTuple):
    """All that it takes to work out the probabilities again for other values."""

    definitions: Mapping[Term, Term] = {}
    """For each name a number, a formula of other parameters, or a distribution."""
    labels: Mapping[int, Terms] = {}
    """Those of each choice that reads a parameter, by its first outcome."""
    frozen: frozenset[Term] = frozenset()
    """The names that a rule's body or a `subquery` has read, and that so cannot change."""


NO_PARAMETERS = Parameters()
