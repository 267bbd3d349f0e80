"""Estimates from worlds that are run one at a time, for programs that cannot be grounded whole."""

from collections import defaultdict
from math import exp, inf, log, sqrt
from typing import NamedTuple

from plp.errors import warn
from plp.estimation.goal import Goal
from plp.estimation.sampling import Interval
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

_DEVIATIONS = 1.959964
_LEAST_EFFECTIVE_SAMPLES = 100
"""Below this the weights' spread, and so any interval, cannot be told from the samples."""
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
        return _DEVIATIONS**2 * max(p * (1 - p) / reach, 1) / reach if reach else inf

    tally = _Tally(sampler)
    tally.add(found, drawn)
    shares = (weight / tally.weight for weight, _ in tally.named())
    needed = max(map(unweighted, shares), default=unweighted(0.5))
    allowed = most * sum(times for _, times in found) / drawn
    return min(needed, _BEYOND * allowed)


def estimate_by_worlds(sampler: WorldSampler, goal: Goal, most: int) -> Sampled:
    """Draw until the goal is met. A query with variables has the instances that were seen."""
    if not sampler.queries:
        warn_of_no_query()
    tally, wanted, shortfall = _Tally(sampler), FIRST_WORLDS, inf
    while (count := min(min(wanted, most) - tally.samples, MOST_WORLDS_AT_ONCE)) > 0:
        tally.add(draw(sampler, count), count)
        if (shortfall := tally.shortfall(goal)) <= 1:
            break
        if shortfall * tally.samples > _BEYOND * most and is_hopeless(sampler):
            break
        wanted = int(tally.samples * min(shortfall * 1.02, _GROWTH)) + FIRST_WORLDS
    if not tally.weight:
        raise no_world_agrees(tally.samples)
    if shortfall > 1:
        warn(
            f"the tolerance is not reached: {tally.samples:,} samples"
            f" are worth {tally.effective_samples:,.0f}",
            hint=Hint("see the intervals; raise {samples} or {tolerance}"),
        )
    intervals = {write_term(atom): Interval(*tally.interval(atom)) for atom in tally.sums}
    log_evidence = log(tally.weight / tally.samples) + tally.log_unit
    return Sampled(intervals, log_evidence, tally.samples, tally.effective_samples)


class _Tally:
    """Sums of weights and of their squares, in units of the largest weight so far."""

    def __init__(self, sampler: WorldSampler) -> None:
        self.samples, self.log_unit, self.weight, self._squares = 0, -inf, 0.0, 0.0
        self._densities = inf
        self.sums: defaultdict[Term, list[float]] = defaultdict(lambda: [0.0, 0.0])
        """Over the worlds where each atom holds."""
        self._named = dict.fromkeys(filter(is_ground, sampler.queries))
        self.sums.update({goal: [0.0, 0.0] for goal in self._named})

    def add(self, found: Drawn, count: int) -> None:
        self.samples += count
        found = heaviest(found)
        if not found or found[0][0].densities > self._densities:
            return
        if found[0][0].densities < self._densities:
            self._densities, self.log_unit = found[0][0].densities, -inf
        unit = max(self.log_unit, max(world.log_weight for world, _ in found))
        shrink, self.log_unit = exp(self.log_unit - unit), unit
        self.weight, self._squares = self.weight * shrink, self._squares * shrink**2
        for sums in self.sums.values():
            sums[:] = sums[0] * shrink, sums[1] * shrink**2
        for (true, log_weight, _), times in found:
            each = exp(log_weight - unit)
            weight, squares = times * each, times * each * each
            self.weight += weight
            self._squares += squares
            for atom in true:
                sums = self.sums[atom]
                sums[0] += weight
                sums[1] += squares

    def named(self) -> list[list[float]]:
        return [self.sums[atom] for atom in self._named]

    @property
    def effective_samples(self) -> float:
        return self.weight and self.weight**2 / self._squares

    def interval(self, atom: Term) -> tuple[float, float, float]:
        """Return the estimate and Wilson's interval, wider where the heavy worlds disagree."""
        weight, squares = self.sums[atom]
        p = min(weight / self.weight, 1.0)
        if self.effective_samples < _LEAST_EFFECTIVE_SAMPLES:
            return p, 0.0, 1.0
        spread = p * (1 - p)
        variance = (squares * (1 - p) ** 2 + (self._squares - squares) * p**2) / self.weight**2
        own = variance / spread if spread > 1e-12 else 0.0
        z = _DEVIATIONS**2 * max(own, 1 / self.effective_samples)
        middle, half = (p + z / 2) / (1 + z), sqrt(z * spread + z**2 / 4) / (1 + z)
        return p, min(max(middle - half, 0.0), p), max(min(middle + half, 1.0), p)

    def shortfall(self, goal: Goal) -> float:
        """Return how many times the samples so far the goal is predicted to take."""
        if not self.weight:
            return inf
        worst = max(_LEAST_EFFECTIVE_SAMPLES, _DEVIATIONS**2 / goal.tolerance)
        worst /= self.effective_samples
        for atom in self.sums if self.effective_samples >= _LEAST_EFFECTIVE_SAMPLES else ():
            p, low, high = self.interval(atom)
            # An endless family always has an instance that was seen just once.
            reach = goal.reach(p) if atom in self._named else goal.tolerance
            worst = max(worst, (max(high - p, p - low) / reach) ** 2 if reach else inf)
        return worst
