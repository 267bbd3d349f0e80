"""Estimates with confidence intervals, for programs that are too wide to compile."""

from collections.abc import Mapping

import numpy as np

from plp.errors import warn
from plp.estimation.cheap import exact_where_cheap
from plp.estimation.goal import Goal
from plp.estimation.sampling import Interval, Sampling
from plp.hints import Hint
from plp.inference.answers import Answers
from plp.inference.arguments import Atoms, Evidence, check_count, checked_seed
from plp.inference.problem import Problem
from plp.inference.subject import Subject
from plp.tasks.world_estimates import asked_or_estimated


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
    found = asked_or_estimated(
        subject.rewritten(),
        queries,
        evidence,
        Estimates,
        tolerance,
        samples,
        seed,
        relative_tolerance,
    )
    return found if isinstance(found, Estimates) else _estimates(found, goal, int(samples), rng)


def _estimates(problem: Problem, goal: Goal, most: int, rng: np.random.Generator) -> Estimates:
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
    answers = {text: found[text].estimate for text in asked}
    estimates = Estimates(answers, problem.log_evidence(log_weight))
    estimates.intervals = {text: found[text][1:] for text in asked}
    estimates.samples, estimates.effective_samples = samples, effective_samples
    return estimates
