"""Estimates with confidence intervals, for programs that are too wide to compile."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from plp.errors import warn
from plp.estimation.cheap import exact_where_cheap
from plp.estimation.goal import Goal
from plp.estimation.sampling import Sampling
from plp.estimation.tally import Interval
from plp.estimation.world_estimates import Sampled, estimate_by_worlds, worlds_wanted
from plp.ground.one_world import WorldSampler
from plp.hints import Hint
from plp.inference.answers import Answers
from plp.inference.arguments import (
    Atoms,
    Evidence,
    atom_texts,
    check_count,
    checked_seed,
    truth_values,
)
from plp.inference.problem import Problem
from plp.inference.single_worlds import whole_or_worlds
from plp.inference.subject import Subject


class Estimates(Answers):
    """Estimated answers, each with an interval that holds the true one at 95% confidence."""

    intervals: Mapping[str, tuple[float, float]]
    """That of an exact answer is a point."""
    samples: int
    effective_samples: float
    """How many unweighted samples the weighted ones are worth."""


def approximate(
    subject: Subject,
    queries: Atoms = (),
    evidence: Evidence = (),
    *,
    tolerance: float = 0.005,
    relative_tolerance: float = 0.1,
    samples: int = 10_000_000,
    seed: int | None = 0,
) -> Estimates:
    """Return estimates with confidence intervals. What compiles cheaply is exact.

    It draws until each interval lies within both tolerances of its estimate, or `samples` times.
    A relative tolerance of 1 or more asks for nothing.
    """
    check_count("samples", samples)
    goal, rng = Goal(tolerance, relative_tolerance), np.random.default_rng(checked_seed(seed))
    asked, seen, most = atom_texts(queries), truth_values(evidence), int(samples)
    subject, wanted = subject.rewritten(), partial(worlds_wanted, goal, most)
    found = whole_or_worlds(
        subject, asked, seen, lambda: subject.asked(asked, seen, "auto"), wanted, seed
    )
    if isinstance(found, WorldSampler):
        sampled = estimate_by_worlds(found, goal, most)
    else:
        sampled = _estimate_by_parts(found, goal, most, rng)
    answers = {text: interval.estimate for text, interval in sampled.intervals.items()}
    estimates = Estimates(answers, sampled.log_evidence)
    estimates.intervals = {text: interval[1:] for text, interval in sampled.intervals.items()}
    estimates.samples, estimates.effective_samples = sampled.samples, sampled.effective_samples
    return estimates


def _estimate_by_parts(
    problem: Problem, goal: Goal, most: int, rng: np.random.Generator
) -> Sampled:
    division = exact_where_cheap(problem, problem.router.costs.cheap)
    asked, known, log_weight = problem.ground.queries, division.known, division.log_weight
    found = {text: Interval(*[known[x]] * 3) for text, x in asked.items() if x in known}
    samples, effective_samples = 0, 0.0
    for done, part in enumerate(division.hard):
        share = max((most - samples) // (len(division.hard) - done), 1)
        sampling = Sampling(part, goal, share, rng)
        intervals, log_evidence = sampling.run()
        found, log_weight = found | intervals, log_weight + log_evidence
        samples += sampling.samples
        effective_samples += sampling.effective_samples
    if wide := [x for x, (p, low, high) in found.items() if max(high - p, p - low) > goal.reach(p)]:
        p, low, high = found[wide[0]]
        missed = f"tolerance {goal.tolerance:g}"
        if max(high - p, p - low) <= goal.tolerance:
            missed = f"relative tolerance {goal.relative_tolerance:g}"
        others = f" and {len(wide) - 1:,} more" if wide[1:] else ""
        warn(
            f"the {missed} is not reached for `{wide[0]}`{others}:"
            f" {samples:,} samples are worth {effective_samples:,.0f}",
            hint=Hint("see the intervals; raise {samples}", "get sure bounds with {anytime}"),
        )
    in_order = {text: found[text] for text in asked}
    return Sampled(in_order, problem.log_evidence(log_weight), samples, effective_samples)
