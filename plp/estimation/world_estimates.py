"""Estimates from worlds that are run one at a time, for programs that cannot be grounded whole."""

from math import inf
from typing import NamedTuple

import numpy as np

from plp.errors import warn
from plp.estimation.goal import Goal
from plp.estimation.tally import DEVIATIONS, Interval, Tally
from plp.ground.one_world import WorldSampler
from plp.hints import Hint
from plp.inference.single_worlds import (
    FIRST_WORLDS,
    MOST_WORLDS_AT_ONCE,
    Drawn,
    draw,
    heaviest,
    is_hopeless,
    no_world_agrees,
)
from plp.inference.subject import warn_of_no_query
from plp.syntax.terms import Term, is_ground
from plp.syntax.writer import write_term

_GROWTH, _BEYOND = 4, 30


class Sampled(NamedTuple):
    intervals: dict[str, Interval]
    log_evidence: float
    samples: int
    effective_samples: float


def worlds_wanted(goal: Goal, most: int, sampler: WorldSampler, found: Drawn, drawn: int) -> float:
    """Predict from a few worlds how many it takes, or up to `_BEYOND` times those allowed."""

    def unweighted(p: float) -> float:
        reach = goal.reach(p)
        return DEVIATIONS**2 * max(p * (1 - p) / reach, 1) / reach if reach else inf

    seen = _Seen(sampler)
    seen.add(found, drawn)
    shares = seen.tally.answers()[0, : seen.named].tolist()
    needed = max(map(unweighted, shares), default=unweighted(0.5))
    allowed = most * sum(times for _, times in found) / drawn
    return min(needed, _BEYOND * allowed)


def estimate_by_worlds(sampler: WorldSampler, goal: Goal, most: int) -> Sampled:
    """Draw until the goal is met. A query with variables has the instances that were seen."""
    if not sampler.queries:
        warn_of_no_query()
    seen, wanted, shortfall = _Seen(sampler), FIRST_WORLDS, inf
    while (count := min(min(wanted, most) - seen.tally.samples, MOST_WORLDS_AT_ONCE)) > 0:
        seen.add(draw(sampler, count), count)
        if (shortfall := seen.shortfall(goal)) <= 1:
            break
        if shortfall * seen.tally.samples > _BEYOND * most and is_hopeless(sampler):
            break
        wanted = int(seen.tally.samples * min(shortfall * 1.02, _GROWTH)) + FIRST_WORLDS
    tally = seen.tally
    if not tally.weight:
        raise no_world_agrees(tally.samples)
    if shortfall > 1:
        warn(
            f"the tolerance is not reached: {tally.samples:,} samples"
            f" are worth {tally.effective_samples:,.0f}",
            hint=Hint("see the intervals; raise {samples} or {tolerance}"),
        )
    rows = map(Interval._make, tally.answers().T.tolist())
    intervals = dict(zip(map(write_term, seen.atoms), rows, strict=True))
    return Sampled(intervals, tally.log_mean_weight, tally.samples, tally.effective_samples)


class _Seen:
    """The atoms that the worlds have shown, each with its place in their tally."""

    def __init__(self, sampler: WorldSampler) -> None:
        self.atoms: dict[Term, int] = {
            goal: place for place, goal in enumerate(filter(is_ground, sampler.queries))
        }
        self.named = len(self.atoms)
        """So many of the first are queries without variables."""
        self.tally, self._densities = Tally(self.named, -inf), inf

    def add(self, found: Drawn, count: int) -> None:
        samples, atoms, found = self.tally.samples + count, self.atoms, heaviest(found)
        densities = found[0][0].densities if found else inf
        if densities < self._densities:
            self.tally, self._densities = Tally(len(atoms), -inf), densities
        if densities == self._densities and found:
            self.tally.add_distinct(
                [[atoms.setdefault(x, len(atoms)) for x in world.true] for world, _ in found],
                [world.log_weight for world, _ in found],
                [times for _, times in found],
            )
        self.tally.samples = samples

    def shortfall(self, goal: Goal) -> float:
        """Return how many times the samples so far the goal is predicted to take."""
        tally = self.tally
        if not tally.weight:
            return inf
        # An endless family always has an instance that was seen just once, and one never seen.
        allowed = np.full(len(self.atoms), goal.tolerance)
        allowed[: self.named] = list(map(goal.reach, tally.answers()[0, : self.named].tolist()))
        unseen = DEVIATIONS**2 / goal.tolerance / tally.effective_samples
        return float(tally.shortfalls(allowed).max(initial=max(unseen, tally.least_shortfall)))
