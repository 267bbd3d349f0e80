"""The ground program: independent choices, and rules over numbered atoms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import log
from typing import NamedTuple, TypeAlias

from plp.errors import Span
from plp.syntax.program import Clause
from plp.syntax.terms import Term

Atom: TypeAlias = int
"""A positive number that indexes `GroundProgram.names`."""
Literal: TypeAlias = int
"""An atom, or its negation written `-atom`."""
Body: TypeAlias = tuple[Literal, ...]
Rule: TypeAlias = tuple[Atom, Body, Clause]
"""A head, the literals that together make it true, and the clause that this is an instance of."""

TRUE: Literal = 1
FALSE: Literal = -1


class Choice(NamedTuple):
    """One instance of a probabilistic clause: exactly one of its outcomes is true.

    The outcomes are consecutive atoms: one for each head, then one for "no head".
    """

    first: Atom
    probabilities: tuple[float, ...]
    """Of each outcome, so one longer than `heads`. They add up to 1."""
    heads: tuple[Term, ...]
    clause: Clause

    @property
    def outcomes(self) -> range:
        return range(self.first, self.first + len(self.probabilities))


class Observation(NamedTuple):
    """Evidence that `literal` holds. `text` is the user's literal, such as `\\+calls(1)`."""

    literal: Literal
    text: str
    span: Span | None
    scale: float = 1.0
    """What the likelihoods of virtual evidence were divided by, to make them probabilities."""


@dataclass(frozen=True, slots=True)
class GroundProgram:
    """An atom is `TRUE`, an outcome of a choice, or true where the body of one of its rules is.

    A probabilistic rule is a plain rule whose body ends in an outcome.
    """

    names: Sequence[Term | None]
    """The user's atom that each atom is, or None. Entries 0 and `TRUE` are None."""
    rules: Sequence[Rule]
    choices: Sequence[Choice]
    queries: Mapping[str, Literal]
    """By the text of the answer's row."""
    evidence: Sequence[Observation]
    observable: Mapping[str, Literal]
    """Atoms whose evidence is given later, by their text."""
    subqueried: frozenset[Term] = frozenset()
    """Heads of the choices whose probabilities a `subquery` has read."""

    @property
    def log_scale(self) -> float:
        """What the logarithm of the probability of `evidence` lacks of the user's likelihoods."""
        return sum(log(observation.scale) for observation in self.evidence)
