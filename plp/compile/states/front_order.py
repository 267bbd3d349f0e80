"""An order of the links that keeps the front narrow, found by a beam search.

An atom has a row in the front once a link from it has been seen, while links into it are to come;
and a column once a link into it has been seen, while links from it are to come. A move of the
search takes all the remaining links into one atom, or all those from it.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plp.circuit.cores import matmul
from plp.compile.states.network import Rule
from plp.ir.program import Atom

Link = Sequence[Rule]
"""The rules that one variable guards, or one rule without a guard."""

_LOOKAHEAD = 6
"""Further steps that a partial order is charged at its present width."""
_MANY_ENTRIES = 1 << 14


class Order(NamedTuple):
    links: Sequence[Link]
    widths: Sequence[int]
    """The rows and columns of the front after each link."""

    def reversed(self) -> "Order":
        """Rows and columns change places, so it is as wide, but its states are others."""
        return Order(self.links[::-1], [*self.widths[-2::-1], self.widths[-1]])


class OrderSearch:
    def __init__(self, links: Sequence[Link], goals: Collection[Atom], growth: float) -> None:
        """`growth` is the factor by which one more row or column multiplies the states."""
        self._links, self._growth = links, growth
        atoms = {x: None for link in links for r in link for x in (r.head, *r.premises)}
        place = {atom: index for index, atom in enumerate(atoms)}
        self._halves = halves = np.zeros((2 * len(atoms), len(links)), np.float32)
        for index, link in enumerate(links):
            for rule in link:
                halves[place[rule.head], index] = 1
                halves[[len(atoms) + place[x] for x in rule.premises], index] = 1
        self._totals = halves.sum(axis=1)
        self._totals[[len(atoms) + place[goal] for goal in goals if goal in place]] += 1
        self._moves = np.array(list({x.tobytes(): x for x in halves if x.any()}.values()))
        starts = [any(not rule.premises for rule in link) for link in links]
        ends = [any(rule.head in goals for rule in link) for link in links]
        self._ends = np.array([starts, ends], np.float32)
        self._sizes = self._moves.sum(axis=1)

    def _widths(self, done: NDArray[Any]) -> NDArray[Any]:
        seen = _overlaps(done, self._halves)
        is_begun, is_unfinished, atoms = seen > 0, seen < self._totals, seen.shape[1] // 2
        live = (is_begun[:, :atoms] & is_unfinished[:, atoms:]).view(np.uint8)
        live += is_begun[:, atoms:] & is_unfinished[:, :atoms]
        widths: NDArray[Any] = live.sum(axis=1, dtype=np.int32)
        return widths

    def run(self, beam: int, bias: tuple[int, int]) -> Order:
        """Keep so many partial orders of each length, each as the round in which it takes a link.

        `bias` is added to the width from the first link without a premise, and into a goal, on.
        """
        count, moves = len(self._links), self._moves
        noise = np.sin(np.arange(1, count + 1) ** 2)  # its sums tell sets of links apart
        waiting = defaultdict(list)
        waiting[0].append((np.zeros((1, count), np.int16), np.zeros(1), np.zeros(1)))
        while (length := min(waiting)) < count:
            rounds, costs, scores = map(np.concatenate, zip(*waiting.pop(length), strict=True))
            best = scores.argsort(kind="stable")[: 4 * beam]
            best = best[
                np.sort(np.unique(((rounds[best] > 0) * noise).sum(axis=1), return_index=True)[1])[
                    :beam
                ]
            ]
            rounds, costs = rounds[best], costs[best]
            done = (rounds > 0).astype(np.float32)
            seen = _overlaps(done, moves)
            is_left = seen < self._sizes
            is_begun = is_left & (seen > 0)
            is_begun |= is_left & (is_begun.sum(axis=1, keepdims=True) < 4)
            parents, chosen = is_begun.nonzero()
            after = np.maximum(done[parents], moves[chosen])
            added = (self._sizes[chosen] - seen[parents, chosen]).astype(np.intp)
            widths = self._widths(after) + (_overlaps(after, self._ends) > 0) @ np.array(bias)
            weights = self._growth ** np.minimum(widths, 200)
            costs = costs[parents] + added * weights
            scores = costs + _LOOKAHEAD * weights
            rounds = rounds[parents] + (after > done[parents]) * np.int16(length + 1)
            order = np.lexsort((scores, added))
            ends = np.bincount(added).cumsum().tolist()
            for more, (start, end) in enumerate(pairwise(ends), 1):
                if len(own := order[start:end][: 4 * beam]):
                    waiting[length + more].append((rounds[own], costs[own], scores[own]))
        rounds, costs, _ = map(np.concatenate, zip(*waiting[count], strict=True))
        return self._ordered(rounds[costs.argmin()])

    def _ordered(self, rounds: NDArray[Any]) -> Order:
        """Within a round, take first the link that leaves the narrowest front."""
        done, links, widths = np.zeros(len(rounds), np.float32), [], []
        for number in sorted(set(rounds.tolist())):
            left = np.flatnonzero(rounds == number).tolist()
            while left:
                after = np.tile(done, (len(left), 1))
                after[range(len(left)), left] = 1
                best = int((found := self._widths(after)).argmin())
                done = after[best]
                links.append(self._links[left.pop(best)])
                widths.append(int(found[best]))
        return Order(links, widths)


def _overlaps(some: NDArray[Any], others: NDArray[Any]) -> NDArray[Any]:
    """Count the links that each of some sets shares with each of the others."""
    shared = 0
    if others.size > _MANY_ENTRIES:  # the sets of one beam differ in few links
        common = some.min(axis=0)
        varying = (some.max(axis=0) > common).nonzero()[0]
        shared, some, others = others @ common, some[:, varying], others[:, varying]
    found = matmul(some, others.T)
    found += shared
    return found
