"""The marginals of a one-off query, straight from the text of a small diagram.

Loading numpy for a circuit would take longer. As there, a complement has a weight of its own.
"""

from bisect import bisect_left
from collections.abc import Sequence
from math import log
from operator import neg

from plp.compile.bdd.dddmp import Listing
from plp.compile.bdd.questions import Questions
from plp.compile.bdd.tournament import Order, Tournament
from plp.compile.offers import Result
from plp.theory.theory import Node

_LEAST = 1e-280
"""A smaller weight may have lost digits to underflow, which a circuit guards against."""
_FALSE = -1


def counted(
    questions: Questions, tournament: Tournament, listing: Listing, by_scope: Order
) -> Result | None:
    """Return None if a circuit is needed after all."""
    gates, numbers = tournament.gates, list(map(int, listing.nodes.split()))
    places, highs, lows = numbers[1::4], numbers[2::4], numbers[3::4]
    weights = [0.0] * (2 * listing.size + 1)  # those of the complements count from the end
    weights[1], level = 1.0, 0
    place_of = {level: place for place, level in enumerate(listing.support)}
    of_module: dict[Node, Sequence[float]] = {}
    for module, order, root in zip([*tournament.modules, 0], by_scope, listing.roots, strict=False):
        level = end = level + tournament.levels(order)
        for variable in reversed(order):
            *values, later = of_module.get(variable) or [
                gates.ground.probabilities[outcome] for outcome in gates.choice_of[variable]
            ]
            for value in reversed(values):
                # An edge may skip a level, so its two weights must add up to one.
                (true, false), later = _shares(value, later), value + later
                level -= 1
                if (place := place_of.get(level)) is not None:
                    start, stop = (bisect_left(places, x, key=neg) for x in (-place, 1 - place))
                    nodes = range(start + 2, stop + 2)
                    for node, high, low in zip(
                        nodes, highs[start:stop], lows[start:stop], strict=True
                    ):
                        weights[node] = true * weights[high] + false * weights[low]
                        weights[-node] = true * weights[-high] + false * weights[-low]
        level, of_module[module] = end, (weights[root], weights[-root])
    roots = listing.roots[len(tournament.modules) :]
    if roots[0] == _FALSE or any(weights[x] < _LEAST for x in roots if x != _FALSE):
        return None
    halves = zip(questions.asked, roots[1::2], roots[2::2], strict=True)
    marginals = {x: _shares(weights[true], weights[false])[0] for x, true, false in halves}
    return Result(log_weight=log(weights[roots[0]]), marginals=marginals)


def _shares(one: float, other: float) -> tuple[float, float]:
    return (one / total, other / total) if (total := one + other) else (0.0, 1.0)
