"""How probable it is that all the leaves of a proof hold: exactly, and at most."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from math import fsum, inf, log
from typing import NamedTuple

import numpy as np

from plp.circuit.marginals import Evaluator
from plp.compile.offers import Needs
from plp.graphs import Partition
from plp.inference.problem import Problem
from plp.ir.program import Atom, Literal
from plp.tasks.explain.derivations import Leaves
from plp.theory.theory import Theory

_HOLDS = np.array([0.0, 1.0])


class Bound(NamedTuple):
    """Leaves together cost at least the sum of their prices, less the slack."""

    prices: Mapping[Literal, float]
    slack: float


class Costs(NamedTuple):
    together: float
    """This is the cost of some leaves together."""
    extended: Mapping[Literal, float]
    """For each further leaf, this is a lower bound on the cost with that one added."""


class Chances:
    """A cost is minus the logarithm of a probability given the evidence."""

    def __init__(self, problem: Problem, theory: Theory, leaves: Sequence[Literal]) -> None:
        self._ground, self._monitor = (ground := problem.ground), (monitor := problem.monitor)
        self._theory, self._leaves, self._choice_of = theory, leaves, ground.choice_of
        self._priors = {x: self._prior_cost([x]) for x in self._leaves if abs(x) in self._choice_of}
        by_choice = defaultdict[Atom, list[Literal]](list)
        for leaf in self._priors:
            by_choice[self._choice_of[abs(leaf)].first].append(leaf)
        shared = (frozenset(leaves) for leaves in by_choice.values() if len(leaves) > 1)
        self._siblings = {leaf: leaves for leaves in shared for leaf in leaves}
        self._own: Mapping[Literal, float] = self._priors
        self.work = 0
        """Finding one cost may take so many products."""
        if ground.evidence or len(self._priors) < len(self._leaves):
            _, circuit, self._weights = problem.compile(Needs(joint=leaves, fixed_weights=True))
            self.work = sum(wiring.pairs for _, wiring in circuit.joins.values())
            self._evaluate = Evaluator(circuit, leaves)
            self._log_evidence = float(self._evaluate(self._weights, None, monitor).log_evidence)
            self._own = self._evaluated(frozenset()).extended
        self.costs = lru_cache(64)(self._costs)

    def _costs(self, leaves: Leaves) -> Costs:
        if self._ground.evidence or not leaves <= self._priors.keys():
            return self._evaluated(leaves)
        priors, tied = self._priors, leaves.intersection(self._siblings)
        cost = fsum(map(priors.__getitem__, leaves - tied)) + self._prior_cost(tied)
        extended = {
            x: cost + own if x in priors else max(cost, own) for x, own in self._own.items()
        }
        extended |= dict.fromkeys(leaves, cost)
        for siblings in set(map(self._siblings.__getitem__, tied)) if cost < inf else ():
            known = siblings & tied
            rest = cost - self._prior_cost(known)
            extended |= {x: rest + self._prior_cost(known | {x}) for x in siblings}
        return Costs(cost, extended)

    def _evaluated(self, leaves: Leaves) -> Costs:
        found = self._evaluate(self._weights, dict.fromkeys(leaves, _HOLDS), self._monitor)
        cost = max(self._log_evidence - float(found.log_evidence), 0.0)
        with np.errstate(divide="ignore"):
            extended = cost - np.log(np.nan_to_num(found.marginals).clip(0, 1))
        return Costs(cost, dict(zip(self._leaves, extended.tolist(), strict=True)))

    def bounds(self) -> list[Bound]:
        """Return bounds that are tight for different programs. Infinite slack marks a guess."""
        own, observed = self._own, self._theory.evidence
        found = [Bound(self._prices(own, observed), 0.0)]
        if any(price < own[x] < inf for x, price in found[0].prices.items()):
            found.append(Bound({x: cost if cost < inf else 0.0 for x, cost in own.items()}, inf))
            if observed:
                found.append(Bound(self._prices(self._priors, ()), -self._log_evidence))
        return found

    def _prior_cost(self, literals: Iterable[Literal]) -> float:
        by_choice = defaultdict[Atom, set[Literal]](set)
        for literal in literals:
            by_choice[self._choice_of[abs(literal)].first].add(literal)
        masses, chances = [], self._ground.probabilities
        for first, own in by_choice.items():
            chosen = [x for x in own if x > 0]
            left = () if len(chosen) > 1 else chosen or self._choice_of[first].outcomes
            masses.append(fsum(chances[x] for x in left if -x not in own))
        return max(-fsum(map(log, masses)), 0.0) if all(masses) else inf

    def _prices(
        self, costs: Mapping[Literal, float], observed: Iterable[Literal]
    ) -> dict[Literal, float]:
        """Price the leaves in independent groups, each of which costs at least its dearest leaf.

        A leaf that would link two groups is free.
        """
        linked = Partition[int]()

        def choices(literal: Literal) -> set[Atom]:
            self._monitor.check()
            return {linked.find(x) for x in self._theory.cone([literal]) if x in self._choice_of}

        def merged(some: set[Atom]) -> Atom:
            key = max(some, key=groups.__contains__, default=0)
            for other in some:
                linked.unite(key, other)
            return key

        groups: defaultdict[Atom, dict[Literal, float]] = defaultdict(dict)
        for literal in observed:
            merged(choices(literal))
        for leaf in sorted(costs, key=lambda x: (abs(x) not in self._choice_of, -costs[x])):
            some = choices(leaf)
            if costs[leaf] < inf and len(groups.keys() & some) < 2:
                groups[merged(some)][leaf] = costs[leaf]
        prices = dict.fromkeys(self._leaves, 0.0)
        for group in groups.values():
            choice = self._choice_of.get(last := max(group))
            is_exclusive = choice and group.keys() in (
                {last, -last},
                group.keys() & choice.outcomes,
            )
            prices |= {x: cost if is_exclusive else cost / len(group) for x, cost in group.items()}
        return prices
