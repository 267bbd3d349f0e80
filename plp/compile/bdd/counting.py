"""The marginals of a one-off query, straight from the text of a small diagram.

Loading numpy for a circuit would take longer. As there, a complement has a weight of its own.
"""

from bisect import bisect_left
from itertools import count
from math import log

from plp.compile.bdd.dddmp import Listing
from plp.compile.bdd.questions import Questions
from plp.compile.bdd.tournament import Order, Tournament
from plp.compile.offers import Result

_LEAST = 1e-280
"""A smaller weight may have lost digits to underflow, which a circuit guards against."""
_FALSE = -1


def counted(
    questions: Questions, tournament: Tournament, listing: Listing, by_scope: Order
) -> Result | None:
    """Return None if a circuit is needed after all."""
    gates, weights, first = tournament.gates, _Weights(listing), 0
    chances = gates.ground.probabilities
    values = {choice[0]: [chances[outcome] for outcome in choice] for choice in gates.choices}
    for module, order, root in zip([*tournament.modules, 0], by_scope, listing.roots, strict=False):
        level = first = first + tournament.levels(order)
        for variable in reversed(order):
            *earlier, later = values[variable]
            for value in reversed(earlier):
                weights.add(level := level - 1, *_shares(value, later))
                later += value
        values[module] = [weights.of[root], weights.of[-root]]
    roots = listing.roots[len(tournament.modules) :]
    if roots[0] == _FALSE or any(weights.of[x] < _LEAST for x in roots if x != _FALSE):
        return None
    worlds, *halves = map(weights.of.__getitem__, roots)
    shares = map(_shares, halves[::2], halves[1::2])
    marginals = {x: share for x, (share, _) in zip(questions.asked, shares, strict=True)}
    return Result(log_weight=log(worlds), marginals=marginals)


class _Weights:
    def __init__(self, listing: Listing) -> None:
        self._words = listing.nodes.split()
        self._places = {level: place for place, level in enumerate(listing.support)}
        self.of = [0.0] * (2 * listing.size + 1)
        """By the number of a node. Those of the complements count from the end."""
        self.of[1] = 1.0

    def add(self, level: int, true: float, false: float) -> None:
        """Weigh a level's nodes. An edge may skip it, so its two weights must add up to one."""
        if (place := self._places.get(level)) is None:
            return
        words, of, lines = self._words, self.of, range(len(self._words) // 4)
        start, stop = (
            bisect_left(lines, x, key=lambda line: -int(words[4 * line + 1]))
            for x in (-place, 1 - place)
        )
        highs, lows = (map(int, words[4 * start + i : 4 * stop : 4]) for i in (2, 3))
        for node, high, low in zip(count(start + 2), highs, lows):
            of[node] = true * of[high] + false * of[low]
            of[-node] = true * of[-high] + false * of[-low]


def _shares(one: float, other: float) -> tuple[float, float]:
    return (one / total, other / total) if (total := one + other) else (0.0, 1.0)
