"""Chooses between grounding a program whole and running it one world at a time.

Grounding gets a short trial. If that does not end, a few worlds tell what drawing all of them
would cost, and grounding gets a share of that. Both count steps, so a run repeats.
"""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from io import StringIO
from math import inf
from typing import TextIO, TypeAlias, TypeVar

import numpy as np

from plp.costs import COSTS
from plp.distributions import DistributionLabelError
from plp.errors import LimitError, PlpError
from plp.ground.engine import Options
from plp.ground.one_world import DrawnWorld, WorldSampler
from plp.hints import Hint
from plp.inference.arguments import Atoms, Evidence, checked_seed
from plp.inference.subject import Subject, infer_exactly
from plp.limits import collector_paused, current_monitor, grounding_held_to
from plp.syntax.watchdog import watched_stage

Drawn: TypeAlias = list[tuple[DrawnWorld, int]]
"""Worlds, each with how often it was drawn."""
Wanted: TypeAlias = Callable[[WorldSampler, Drawn, int], float]
"""Predicts from some of so many worlds how many a task needs that agree with the evidence."""
_Whole = TypeVar("_Whole")

FIRST_WORLDS, MOST_WORLDS_AT_ONCE = 256, 1 << 20
_PILOT_WORLDS = 4096
_OUTLIER = 8
"""A later world of the pilot may take so many times the steps of the first, or of the trial."""


def whole_or_worlds(
    subject: Subject,
    queries: Atoms,
    evidence: Evidence,
    ground: Callable[[], _Whole],
    wanted: Wanted,
    seed: int | None,
) -> _Whole | WorldSampler:
    """Return what `ground` does, or else a sampler. The question is read repeatedly."""

    def options(output: TextIO) -> Options:
        return subject.options._replace(output=output, infer=infer_exactly, rewrites=())

    def sampler(rng: np.random.Generator, output: TextIO) -> WorldSampler:
        goals, observed = subject.goals(subject.or_all_nodes(queries)), subject.observed(evidence)
        return WorldSampler(
            subject.program, current_monitor(), options(output), goals, observed, rng
        )

    limit = current_monitor().limits.max_grounding
    try:
        if whole := _within(min(COSTS.grounding_trial, limit), ground):
            return whole[0]
        try:
            pilot = sampler(np.random.default_rng(0), StringIO())
            steps = _allowance(_predicted_steps(pilot, wanted), pilot)
        except LimitError:
            raise
        except PlpError:  # what single worlds cannot do, a whole grounding may
            steps = inf
        allowance = int(min(steps, limit))
        if allowance > COSTS.grounding_trial and (whole := _within(allowance, ground)):
            return whole[0]
    except DistributionLabelError:
        pass
    found = sampler(rng := np.random.default_rng(checked_seed(seed)), sys.stdout)
    if found.findings and _seldom_agrees(sampler(np.random.default_rng(0), StringIO())):
        from plp.inference.settled import settled

        if choices := settled(subject.program, options(StringIO()), found.findings, rng):
            found.settle(choices)
    return found


def _seldom_agrees(pilot: WorldSampler) -> bool:
    """Tell whether under `least_agreeing` of the worlds have the evidence.

    A small draw comes first, as it settles the usual case of likely evidence.
    """
    count = round(2 / COSTS.least_agreeing)
    return all(sum(times for _, times in draw(pilot, n)) < 2 for n in (count // 16, count))


def _allowance(predicted: float, pilot: WorldSampler) -> float:
    steps = predicted * COSTS.grounding_share
    if steps > COSTS.endless_trial and pilot.invents_terms:
        return max(COSTS.endless_trial, predicted * COSTS.endless_share)
    return steps


def _within(steps: int, ground: Callable[[], _Whole]) -> tuple[_Whole] | None:
    """Try to ground in so many steps. What an attempt writes is dropped with it."""
    written = StringIO()
    try:
        with grounding_held_to(steps), redirect_stdout(written):
            return (ground(),)
    except LimitError:
        written.truncate(0)
        current_monitor().check()
        return None
    except DistributionLabelError:
        written.truncate(0)
        raise
    finally:
        if text := written.getvalue():
            sys.stdout.write(text)


def _predicted_steps(pilot: WorldSampler, wanted: Wanted) -> float:
    found, count = draw(pilot, 2), 2  # the first world also fills the tables that all share
    start, total = pilot.steps, 0
    pilot.hold_to(_OUTLIER * max(start, COSTS.grounding_trial))
    while pilot.steps - start < COSTS.grounding_trial and total < (
        _PILOT_WORLDS if found else MOST_WORLDS_AT_ONCE
    ):
        try:
            found += draw(pilot, count)
        except LimitError:  # worlds of such different sizes are those of an endless program
            return 0
        total, count = total + count, count * 2
    accepted = sum(times for _, times in found)
    return wanted(pilot, found, total + 2) * (pilot.steps - start) / accepted if accepted else inf


def draw(sampler: WorldSampler, count: int) -> Drawn:
    with watched_stage(sampler.monitor, "sample"), collector_paused():
        return sampler.draw(count)


def heaviest(found: Drawn) -> Drawn:
    """Keep the worlds with the fewest densities: beside a probability, a density is nothing."""
    fewest = min((world.densities for world, _ in found), default=0)
    return [pair for pair in found if pair[0].densities == fewest]


def is_hopeless(sampler: WorldSampler) -> bool:
    """Tell whether worlds that all disagree with the evidence have had their share of steps."""
    return sampler.steps > sampler.monitor.limits.max_grounding // 4


def no_world_agrees(count: int) -> LimitError:
    return LimitError(
        f"none of {count:,} worlds agrees with the evidence",
        hint=Hint(
            "check that it can hold, and that a measured value is observed as it is drawn",
            "if it is just rare, raise {max_grounding}",
        ),
    )
