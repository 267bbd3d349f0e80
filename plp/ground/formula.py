"""Collects the atoms, rules and choices of the ground program."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from operator import itemgetter
from typing import TypeAlias

from plp.distributions import LABELS, DistributionLabelError
from plp.errors import EvaluationError, InvalidProbabilityError, NonGroundError, PlpError
from plp.ground.arithmetic import FAILURES, evaluate, explain
from plp.ir.program import FALSE, TRUE, Atom, Body, Choice, Literal
from plp.syntax.program import Clause
from plp.syntax.reader import locate
from plp.syntax.terms import Real, Struct, Term, Terms, is_ground, signature
from plp.syntax.writer import show

Weigher: TypeAlias = Callable[[Terms, Clause], Sequence[float] | None]
"""Gives the probability of each head from the labels of a choice, or None to evaluate them."""
Resolver: TypeAlias = Callable[[Terms, Clause], Terms]
"""Puts the values of parameters in place of their names in labels."""

_ROUNDING_PER_HEAD = 1e-12
_LARGEST_EXCESS = 1e-3
_new = tuple.__new__


class Formula:
    def __init__(self, weigh: Weigher | None) -> None:
        self.names: list[Term | None] = [None, None]
        self.rules: dict[tuple[Atom, Body], Clause] = {}
        self.choices: list[Choice] = []
        self.labels: list[Terms] = []
        """These are the labels of each choice, with the values of their variables."""
        self.draws: list[Body] = []
        """These become `GroundProgram.draws`."""
        self.instances: defaultdict[int, dict[Terms, Atom]] = defaultdict(dict)
        """The first outcome of each choice, by the `id` of its clause and then by its values."""
        self.ground_instances: dict[int, Atom] = {}
        self.certain: set[Atom] = set()
        """Atoms that turned out to be certain after they had been handed out."""
        self.deferred: set[Atom] = set()
        """Atoms that were handed out before their rules were known."""
        self.families: dict[Atom, Atom] = {}
        """Atoms other than outcomes that are known to exclude each other map to the same one."""
        self.resolved: Resolver = lambda labels, _: labels
        self.parametric: dict[Atom, Terms] = {}
        """The labels as written of each choice that reads a parameter, by its first outcome."""
        self.switches: set[Atom] = set()
        """The choices that switch interventions, whose probabilities mean nothing yet."""
        self._weigh = weigh
        self._definitions: defaultdict[Atom, list[Body]] = defaultdict(list)
        self._defined = 0
        self._probabilities: dict[Terms, tuple[float, ...]] = {}
        self._auxiliary: dict[tuple[Body, ...], Atom] = {}

    def atom(self, name: Term | None = None) -> Atom:
        self.names.append(name)
        return len(self.names) - 1

    def either(self, bodies: Iterable[Body], clause: Clause) -> Literal:
        """Return a literal that holds where one of the bodies does."""
        distinct = tuple(dict.fromkeys(bodies))
        if not distinct or () in distinct:
            return TRUE if distinct else FALSE
        if len(distinct) == 1 and len(distinct[0]) == 1:
            return distinct[0][0]
        atom = self._auxiliary.get(distinct)
        if atom is None:
            atom = self._auxiliary[distinct] = self.atom()
            for body in distinct:
                self.rules[atom, body] = clause
        return atom

    def any_of(self, literals: Iterable[Literal], clause: Clause) -> Literal:
        return self.either((() if literal == TRUE else (literal,) for literal in literals), clause)

    def choose(self, clause: Clause, heads: Terms, labels: Terms) -> Atom:
        """Make a choice among the heads, and give its first outcome."""
        first = len(self.names)
        if (probabilities := self._probabilities.get(labels)) is None:
            if (values := self.resolved(labels, clause)) != labels:
                self.parametric[first], labels = labels, values
            probabilities = self._probabilities.get(labels) or self.weights(clause, labels)
        self.names += (None,) * len(probabilities)
        self.choices.append(_new(Choice, (first, probabilities, heads, clause)))
        self.labels.append(labels)
        return first

    def choose_ground(self, clause: Clause) -> Atom:
        """Return the first outcome of the one choice of a clause without variables."""
        first = self.ground_instances.get(id(clause))
        if first is None:
            first = self.choose(clause, clause.heads, clause.labels)
            self.ground_instances[id(clause)] = first
        return first

    def draw(self, guard: Body, outcome: Atom) -> Body:
        """Return the body of a probabilistic rule's instance, and record it."""
        self.draws.append(body := (*guard, outcome))
        return body

    def weights(self, clause: Clause, labels: Terms) -> tuple[float, ...]:
        given = self._weigh and self._weigh(labels, clause)
        probabilities = outcome_probabilities(labels, clause, given)
        if not given:
            self._probabilities[labels] = probabilities
        return probabilities

    def definition(self, atom: Atom) -> Sequence[Body]:
        """Return the bodies of an atom's rules so far."""
        new = list(islice(reversed(self.rules), len(self.rules) - self._defined))
        self._defined = len(self.rules)
        for head, body in reversed(new):
            self._definitions[head].append(body)
        return self._definitions.get(atom, ())

    def choice_of(self, literal: Literal) -> Choice | None:
        """Return the choice that a literal is an outcome of."""
        position = bisect_right(self.choices, literal, key=itemgetter(0)) - 1
        is_outcome = position >= 0 and literal in self.choices[position].outcomes
        return self.choices[position] if is_outcome else None


def outcome_probabilities(
    labels: Terms, clause: Clause, given: Sequence[float] | None = None
) -> tuple[float, ...]:
    """Return the probability of each head of an instance of the clause, and then of none."""
    values = given or [probability_of(label, clause, i) for i, label in enumerate(labels)]
    total = math.fsum(values)
    rounding = _ROUNDING_PER_HEAD * len(values) if len(values) > 1 else 0.0
    if total > 1 + rounding and is_rounding(total - 1, values):
        values = [value / total for value in values]
    elif total > 1 + rounding:
        raise InvalidProbabilityError(
            f"the probabilities of this disjunction add up to {total:.15g}",
            clause.span,
            "at most one head of a disjunction holds, so they may add up to 1 at most",
        )
    return (*values, 0.0 if total >= 1 - rounding else 1 - total)


def is_rounding(excess: float, probabilities: Sequence[float]) -> bool:
    """Return whether rounding to four or more places can have added this much to a sum of 1."""
    places = next((n for n in (4, 5) if all(round(p, n) == p for p in probabilities)), 6)
    most = sum(p > 0 for p in probabilities) * 0.5 / 10**places
    return bool(excess < min(most, _LARGEST_EXCESS) - _ROUNDING_PER_HEAD)


def probability_of(label: Term, clause: Clause, position: int = 0) -> float:
    """Return the value of the label of head number `position` in an instance of the clause."""
    if type(label) is Real and 0 <= label <= 1:
        return float(label)
    try:
        return _probability(label)
    except (PlpError, *FAILURES) as failure:
        span = locate(clause, clause.labels[position]) if position else clause.span
        raise explain(failure, span) from None


def _probability(label: Term) -> float:
    if label == "?":
        raise InvalidProbabilityError("`?` marks a decision", hint="run `plp decide`")
    if type(label) is Struct and label.name == "t":
        raise InvalidProbabilityError(
            "this probability is still to be learnt", hint="run `plp learn`"
        )
    if type(label) is Struct and label.name == "nn":
        hint = "bind it in Python: `model.to_torch(networks={...})`"
        raise InvalidProbabilityError("this probability comes from a neural network", hint=hint)
    if signature(label) in LABELS:
        raise DistributionLabelError.of(show(label))
    if not is_ground(label):
        hint = "bind it in the body of the clause, or pass it in the call"
        raise NonGroundError("this probability has a variable without a value", hint=hint)
    try:
        value = evaluate(label)
    except EvaluationError as error:
        raise EvaluationError(
            error.message, hint="a probability is a number or a formula"
        ) from None
    if not (0 <= value <= 1 or (1 < value < 2 and is_rounding(value - 1, [value]))):
        shown = show(value if isinstance(value, int) else Real(value))
        raise InvalidProbabilityError(f"the probability {shown} is not between 0 and 1")
    return min(float(value), 1.0)
