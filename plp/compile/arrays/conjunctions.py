"""Lets many queries share their work, where they are long conjunctions over few disjunctions.

Followed through the atoms that have one rule, a body comes to some outcomes and some disjunctions.
The outcomes give a product. The disjunctions are worked out by inclusion and exclusion, and only
once for all the queries that have the same ones and agree on the outcomes under them.
"""

from contextlib import suppress
from itertools import combinations
from math import prod
from typing import NamedTuple

import numpy as np

from plp.costs import Costs
from plp.graphs import strongly_connected
from plp.ir.lineage import Lineage
from plp.ir.program import TRUE, Atom
from plp.limits import Monitor
from plp.syntax.columns import Array

_MOST_CANCELLED = 1e4
"""The factor by which the terms of a sum may exceed it, and so the digits that it may lose."""


class _Conjunction(NamedTuple):
    outcomes: frozenset[Atom] = frozenset()
    disjunctions: frozenset[int] = frozenset()
    """Each is numbered after those under it."""

    def joined(self, others: "list[_Conjunction] | tuple[_Conjunction, ...]") -> "_Conjunction":
        return _Conjunction(
            self.outcomes.union(*[other.outcomes for other in others]),
            self.disjunctions.union(*[other.disjunctions for other in others]),
        )


class _TooLong(Exception):
    pass


def shared_marginals(lineage: Lineage, queries: Array, costs: Costs, monitor: Monitor) -> Array:
    """Return each query's probability, or NaN for a cycle, a negation or a long disjunction."""
    found = np.full(len(queries), np.nan)
    own = lineage.with_rules(np.flatnonzero(lineage.cone(queries)[lineage.heads]))
    is_conjunction = own.rule_counts[own.heads] == 1
    if 2 * is_conjunction.sum() < len(is_conjunction):
        return found
    solver = _Solver(own, costs.shared_per_rule * len(own.heads), costs, monitor)
    with suppress(_TooLong):
        solver.flatten(queries[queries > 0].tolist())
        for place, query in enumerate(queries.tolist()):
            if query in solver.meaning:
                found[place] = solver.marginal(solver.meaning[query])
    return found


class _Solver:
    def __init__(self, lineage: Lineage, steps: int, costs: Costs, monitor: Monitor) -> None:
        self._steps, self._costs, self._monitor = steps, costs, monitor
        self._allowance = 0
        self._bodies: dict[Atom, list[list[int]]] = {}
        for head, body in zip(lineage.heads.tolist(), lineage.bodies.T.tolist(), strict=True):
            self._bodies.setdefault(head, []).append(body)
        read = np.unique(np.abs(lineage.bodies))
        firsts = lineage.choices[read]
        coins = read[(firsts == read) & (lineage.outcome_counts[firsts] == 2)]
        self._chances = dict(
            zip(coins.tolist(), lineage.probabilities[coins].tolist(), strict=True)
        )
        self.meaning = {coin: _Conjunction(frozenset([coin])) for coin in self._chances}
        self.meaning[TRUE] = _Conjunction()
        self._terms: list[list[_Conjunction]] = []
        self._under: list[frozenset[Atom]] = []
        """The outcomes under each disjunction."""
        self._known: dict[_Conjunction, tuple[float, float]] = {}

    def flatten(self, roots: list[Atom]) -> None:
        bodies, meaning = self._bodies, self.meaning

        def read(atom: Atom) -> list[Atom]:
            return [literal for body in bodies[atom] for literal in body if literal in bodies]

        for atom, *_ in strongly_connected(filter(bodies.__contains__, roots), read):
            is_short = len(bodies[atom]) <= self._costs.most_included
            if is_short and all(x in meaning for body in bodies[atom] for x in body):
                terms = [meaning[TRUE].joined([meaning[x] for x in body]) for body in bodies[atom]]
                meaning[atom] = terms[0] if len(terms) == 1 else self._disjunction(terms)
                self._spend(sum(len(term.outcomes) for term in terms))

    def _disjunction(self, terms: list[_Conjunction]) -> _Conjunction:
        """Return the disjunction of the terms, with what they all have in common pulled out."""
        outcomes = frozenset.intersection(*(term.outcomes for term in terms))
        shared = frozenset.intersection(*(term.disjunctions for term in terms))
        terms = [_Conjunction(x.outcomes - outcomes, x.disjunctions - shared) for x in terms]
        whole = terms[0].joined(terms[1:])
        self._terms.append(terms)
        self._under.append(whole.outcomes.union(*(self._under[x] for x in whole.disjunctions)))
        self._spend(len(self._under[-1]))
        return _Conjunction(outcomes, shared | {len(self._terms) - 1})

    def marginal(self, query: _Conjunction) -> float:
        self._allowance = self._costs.sums_per_query
        try:
            value, size = self._probability(query, frozenset())
        except (_TooLong, RecursionError):
            self._spend(0)
            return np.nan
        return min(value, 1.0) if size <= _MOST_CANCELLED * value else np.nan

    def _probability(self, formula: _Conjunction, given: frozenset[Atom]) -> tuple[float, float]:
        """Return the probability where some outcomes hold, and the sum of its terms' sizes."""
        factor = prod(map(self._chances.__getitem__, formula.outcomes - given))
        if not (disjunctions := formula.disjunctions):
            return factor, factor
        given |= formula.outcomes
        self._spend(len(given))
        given = frozenset().union(*[given & self._under[x] for x in disjunctions])
        if (key := _Conjunction(given, disjunctions)) not in self._known:
            terms = self._terms[last := max(disjunctions)]
            rest, value, size = _Conjunction(frozenset(), disjunctions - {last}), 0.0, 0.0
            for count in range(1, len(terms) + 1):
                for some in combinations(terms, count):
                    if (allowance := self._allowance) == 0:
                        raise _TooLong
                    self._allowance = allowance - 1
                    term, own = self._probability(rest.joined(some), given)
                    value, size = value + (term if count % 2 else -term), size + own
            self._known[key] = value, size
        value, size = self._known[key]
        return factor * value, factor * size

    def _spend(self, steps: int) -> None:
        self._monitor.check()
        self._steps -= steps
        if self._steps < 0:
            raise _TooLong
