"""The labels to be learnt: `t(_)`, `t(0.3)` with a start, and `t(_,X)` for each value of `X`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import fsum
from typing import TypeAlias

import numpy as np

from plp.circuit.wiring import Values
from plp.errors import InvalidProbabilityError, NonGroundError, Span
from plp.ground.formula import Weigher, probability_of
from plp.ir.program import Choice
from plp.syntax.program import Clause
from plp.syntax.terms import Struct, Term, Terms, Var, arguments, is_ground, struct
from plp.syntax.writer import write_term

Key: TypeAlias = tuple[Span, Term]
"""A clause, and the values of the arguments of its labels."""

_ROUNDING = 1e-9
_RANDOM_STARTS = 0.2, 0.8


def is_learnt(label: Term) -> bool:
    return type(label) is Struct and label.name == "t"


def label_arguments(labels: Terms) -> Term:
    """Return what tells the parameters of one clause apart."""
    return struct(
        "t", (0, *(x for label in filter(is_learnt, labels) for x in arguments(label)[1:]))
    )


def weigh_learnt(labels: Terms, clause: Clause) -> list[float] | None:
    """Return what stands in for the learnt probabilities while grounding."""
    if not any(map(is_learnt, labels)):
        return None
    if not is_ground(label_arguments(labels)):
        hint = "bind it in the body, or write `t(_)` for one parameter that all instances share"
        raise NonGroundError("an argument of this `t` label has no value", clause.span, hint)
    family = Family.of(labels, clause)
    return family.labels(np.full(family.size, 1 / family.size))


def remembering_weigher() -> Weigher:
    """Return a `weigh_learnt` that works out equal labels only once."""
    known: dict[Terms, list[float] | None] = {}

    def weigh(labels: Terms, clause: Clause) -> list[float] | None:
        if labels not in known:
            known[labels] = weigh_learnt(labels, clause)
        return known[labels]

    return weigh


@dataclass(frozen=True, slots=True)
class Family:
    """The learnt heads of a clause, and "no head", which share what its fixed heads leave."""

    fixed: Sequence[float | None]
    """For each head."""
    starts: Sequence[float | None]
    """For each learnt head."""

    @classmethod
    def of(cls, labels: Terms, clause: Clause) -> "Family":
        fixed: list[float | None] = []
        starts = []
        for place, label in enumerate(labels):
            fixed.append(None if is_learnt(label) else probability_of(label, clause, place))
            if is_learnt(label):
                start = arguments(label)[0]
                starts.append(None if type(start) is Var else probability_of(start, clause, place))
        return cls(fixed, starts)

    @property
    def size(self) -> int:
        return len(self.starts) + 1

    @property
    def mass(self) -> float:
        return max(1 - fsum(filter(None, self.fixed)), 0.0)

    def labels(self, shares: Values) -> list[float]:
        learnt = iter((shares * self.mass).tolist())
        return [next(learnt) if label is None else label for label in self.fixed]

    def start(self, rng: np.random.Generator | None, afresh: bool = False) -> Values:
        """Return first shares. Several heads leave "no head" none; `afresh` keeps only zeros."""
        starts = [None if afresh and start else start for start in self.starts]
        known = np.array([start is not None for start in starts] + [False])
        shares = rng.uniform(*_RANDOM_STARTS, self.size) if rng else np.ones(self.size)
        shares[-1] *= len(starts) == 1
        shares[known] = [start / (self.mass or 1) for start in starts if start is not None]
        if unknown := shares[~known].sum():
            left = 1 - shares[known].sum()
            shares[~known] *= (
                left if left > _ROUNDING else _ROUNDING * (len(starts) > 1)
            ) / unknown
        if not shares.any():
            shares[-1] = 1
        return shares / float(shares.sum())


def _place(key: Key) -> tuple[str, int, int, str]:
    span, values = key[0], write_term(key[1])
    return span.source.name, span.offset, len(values), values


class Parameters:
    """The shares of all families in one array, and the outcomes that they weigh."""

    def __init__(self, choices: Sequence[Choice], labels: Sequence[Terms]) -> None:
        self.families: dict[Key, Family] = {}
        self.instances: list[tuple[Choice, Key]] = []
        known: dict[tuple[Span, Terms], Key] = {}
        for choice, own in zip(choices, labels, strict=True):
            if any(map(is_learnt, own)):
                if (choice.clause.span, own) not in known:
                    known[choice.clause.span, own] = self._add(own, choice.clause)
                self.instances.append((choice, known[choice.clause.span, own]))
        # In an order of their own, so that random starts do not depend on that of the examples.
        self.families = {key: self.families[key] for key in sorted(self.families, key=_place)}
        sizes = np.array([family.size for family in self.families.values()], np.intp)
        self.firsts = dict(zip(self.families, (np.cumsum(sizes) - sizes).tolist(), strict=True))
        self.family_of = np.arange(len(sizes)).repeat(sizes)
        self.masses = np.array([family.mass for family in self.families.values()]).repeat(sizes)

    def _add(self, labels: Terms, clause: Clause) -> Key:
        key, family = (clause.span, label_arguments(labels)), Family.of(labels, clause)
        if self.families.setdefault(key, family).fixed != family.fixed:
            raise InvalidProbabilityError(
                "instances of this disjunction share parameters, but differ in their fixed labels",
                clause.span,
                "give them parameters of their own, as in `t(_,P)::a; P::b`",
            )
        return key

    def shares_of(self, choice: Choice, key: Key) -> dict[int, int]:
        """Return for each outcome of an instance that is not fixed, the place of its share."""
        fixed = (*self.families[key].fixed, None)
        learnt = [x for x, label in zip(choice.outcomes, fixed, strict=False) if label is None]
        return {outcome: place for place, outcome in enumerate(learnt, self.firsts[key])}

    def start(self, rng: np.random.Generator, afresh: bool) -> Values:
        return np.concatenate([[], *(f.start(rng, afresh) for f in self.families.values())])

    def totals(self, values: Values) -> Values:
        """Return for each share, the sum over its family."""
        return np.bincount(self.family_of, values).astype(float)[self.family_of]

    def labels(self, shares: Values) -> Mapping[Key, list[float]]:
        return {
            key: family.labels(shares[self.firsts[key] :][: family.size])
            for key, family in self.families.items()
        }
