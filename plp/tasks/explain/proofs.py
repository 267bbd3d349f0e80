"""The most probable minimal proofs of a literal, by branch and bound.

A branch holds the proofs that have some leaves and lack others. Its bound comes from cuts: sets of
leaves of which each proof has one (Helmert and Domshlak, 2009). So a leaf is paid for once, however
many steps use it.
"""

from bisect import insort
from collections.abc import Iterator, Mapping
from heapq import heappop, heappush
from itertools import count
from math import exp, fsum, inf
from typing import NamedTuple

from plp.inference.problem import Problem
from plp.ir.program import FALSE, Literal
from plp.tasks.explain.derivations import Cut, Derivations, Leaves
from plp.tasks.explain.proof_probability import Chances
from plp.theory.theory import Theory

_TIE = 1e-9
"""Proofs whose probabilities differ by a smaller share are equally good."""
_MOST_WORK = 500_000
"""Where leaves depend on each other, a wanted proof is allowed so many branches times rules."""
_TURNS_TO_FIND_ONE = 100
_PRODUCTS_PER_RULE = 50
"""So many products of a circuit take as long as one rule does in a branch."""


class _Branch(NamedTuple):
    required: Leaves
    banned: Leaves
    cuts: list[Cut]
    proof: Leaves | None
    """This proof has no banned leaf. It is None if no such proof is known yet."""


class ProofSearch:
    def __init__(self, problem: Problem, theory: Theory, derivations: Derivations, k: int) -> None:
        self._k, self._monitor, ground = k, problem.monitor, problem.ground
        self._derivations = derivations
        leaves = [x for x in self._derivations.sources if x < FALSE or x in ground.choice_of]
        self._chances = Chances(problem, theory, leaves)
        self._seen: set[Leaves] = set()
        self._best: list[tuple[float, Leaves]] = []
        self.is_exact = True
        """Whether `best` has shown that no other proof is better."""
        searches = [self._search(*bound) for bound in self._chances.bounds()]
        # The searches take turns and share what they find. Any one that ends has seen it all.
        self._turns, self._is_tied = zip(*searches, strict=False), len(searches) > 1
        self._work_per_turn = len(ground.rules) + 100 + self._chances.work // _PRODUCTS_PER_RULE

    def ends_within(self, work: float) -> bool:
        """Search for so many branches times rules, and tell whether that was enough."""
        return all(turn * self._work_per_turn < work for turn, _ in enumerate(self._turns))

    def best(self) -> list[tuple[float, Leaves]]:
        """Return proofs with their probabilities, the likeliest first."""
        most_turns = self._k * (_MOST_WORK // self._work_per_turn + 1)
        for turn, _ in enumerate(self._turns):
            grace = 0 if len(self._best) == self._k else self._k * _TURNS_TO_FIND_ONE
            if self._is_tied and self._best and turn > most_turns + grace:
                self.is_exact = False
                break
        return [(exp(-cost), leaves) for cost, leaves in self._best]

    @property
    def _limit(self) -> float:
        """Return the cost from which a proof is of no interest."""
        return self._best[-1][0] - _TIE if len(self._best) == self._k else inf

    def _search(self, prices: Mapping[Literal, float], slack: float) -> Iterator[None]:
        """Search, and pause at each branch. A proof costs at least its prices less `slack`."""
        derivations, order = self._derivations, count(-1, -1)
        shared = frozenset(derivations.unavoidable(derivations.fired(prices))).intersection(prices)
        queue = [(0.0, 0, 0.0, _Branch(shared, frozenset(), [], None))]
        while queue:
            self._monitor.check()
            yield
            _, _, before, (required, banned, cuts, proof) = heappop(queue)
            if before - slack >= self._limit:
                return
            costs = self._chances.costs(required).extended
            cuts = [cut for cut in cuts if required.isdisjoint(cut.leaves)]
            limit = self._limit
            left = {x: p for x, p in prices.items() if costs[x] < limit and x not in banned}
            if not left.keys() >= required:
                continue
            left |= dict.fromkeys(required, 0.0)
            for cut in cuts:
                cut.charge(left)
            if proof is None or any(left.get(x, inf) for x in proof):
                paid = fsum(prices[x] for x in required) + fsum(cut.cost for cut in cuts)
                for cut in derivations.cuts(left, self._monitor):
                    cuts.append(cut)
                    paid += cut.cost
                    if paid - slack >= self._limit:
                        break
                if paid == inf or paid - slack >= self._limit:
                    continue
                proof = derivations.minimal({x for x in left if not left[x]}, self._monitor)
                self._record(proof)
                before = max(before, paid)
            if undecided := proof - required:
                leaf = max(undecided, key=lambda x: (costs[x], x))
                for branch in (
                    _Branch(required, banned | {leaf}, cuts, None),
                    _Branch(required | {leaf}, banned, cuts, proof),
                ):
                    heappush(queue, (round(before, 10), next(order), before, branch))

    def _record(self, proof: Leaves) -> None:
        if proof not in self._seen:
            self._seen.add(proof)
            if (cost := self._chances.costs(proof).together) < self._limit:
                insort(self._best, (cost, proof), key=lambda pair: pair[0])
                del self._best[self._k :]
