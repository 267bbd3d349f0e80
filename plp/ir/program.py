"""The ground program: independent choices, and rules over numbered atoms."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import log
from typing import NamedTuple, TypeAlias

from plp.errors import Span
from plp.ir.parameters import NO_PARAMETERS, Parameters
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


@dataclass(frozen=True)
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
    draws: Sequence[Body] = ()
    """The body of each instance of a probabilistic rule: its guard, and then its outcome."""
    parameters: Parameters = NO_PARAMETERS

    @cached_property
    def bodies(self) -> dict[Atom, list[Body]]:
        """Return the bodies of the rules, by their head."""
        bodies = defaultdict(list)
        for head, body, _ in self.rules:
            bodies[head].append(body)
        return dict(bodies)

    @cached_property
    def choice_of(self) -> dict[Atom, Choice]:
        return {outcome: choice for choice in self.choices for outcome in choice.outcomes}

    @cached_property
    def probabilities(self) -> dict[Atom, float]:
        """Return the probability of each outcome."""
        return {
            outcome: probability
            for choice in self.choices
            for outcome, probability in enumerate(choice.probabilities, choice.first)
        }

    @cached_property
    def guards(self) -> dict[Atom, list[Body]]:
        """Return the guards of each choice by its first outcome. It is made where one holds.

        A choice that is not listed is made in every world.
        """
        guards: defaultdict[Atom, dict[Body, None]] = defaultdict(dict)
        for body in self.draws:
            guards[self.choice_of[body[-1]].first][body[:-1]] = None
        return {first: list(bodies) for first, bodies in guards.items() if () not in bodies}

    @cached_property
    def conditional(self) -> set[Atom]:
        """Return the outcomes that a rule draws under a guard. `guards` has dropped rules too."""
        return {body[-1] for _, body, clause in self.rules if clause.labels and len(body) > 1}

    @property
    def log_scale(self) -> float:
        """Return the logarithm of the factor that virtual evidence has been divided by."""
        return sum(log(observation.scale) for observation in self.evidence)

    def renumbered(self, moved: Mapping[Literal, Literal]) -> "GroundProgram":
        """Put other literals in place of these, in the bodies and the questions."""
        return replace(
            self,
            rules=[(head, tuple(map(moved.get, x, x)), clause) for head, x, clause in self.rules],
            queries={text: moved.get(x, x) for text, x in self.queries.items()},
            evidence=[x._replace(literal=moved.get(x.literal, x.literal)) for x in self.evidence],
            observable={text: moved.get(x, x) for text, x in self.observable.items()},
            draws=[tuple(map(moved.get, body, body)) for body in self.draws],
        )
