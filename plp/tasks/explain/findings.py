"""Which observation mattered: the answer without each one in turn."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from math import inf
from typing import NamedTuple

import numpy as np

from plp.circuit.marginals import Evaluator
from plp.compile.offers import Needs
from plp.inference.cases import compiling_seconds, is_worth_sharing
from plp.inference.problem import Problem
from plp.ir.program import TRUE, Literal
from plp.limits import TooWideError
from plp.tasks.explain.importance import Sensitivity
from plp.theory.split import independent_parts
from plp.theory.theory import Theory

_FEW = 3
"""So many observations are left out one by one, without a look at a circuit for all."""
_PASSES = 4
"""That circuit is run forward and backward, twice."""
_SLIP = 1e-100
"""The weight of a world in which one observation fails. Those with two failures vanish."""
_MOST_ODDS = 1e40


class Finding(NamedTuple):
    evidence: str
    without: float | None
    """The answer given all the other evidence, or None if that is too wide to compile."""


def findings(theory: Theory, sensitivity: Sensitivity) -> list[Finding]:
    """Return the observations, the one that changes the answer most first."""
    problem, goal, p = sensitivity.posterior.problem, sensitivity.goal, sensitivity.probability
    seen = {x.text: x.literal for x in problem.ground.evidence}
    if not seen:
        return []
    (linked,) = (set(part.evidence) for part in independent_parts(theory) if part.kept)
    # Leaving out one of two ways to say the same changes nothing.
    times = Counter(seen.values())
    bearing = [x for x in times if times[x] == 1 and x in linked and x != TRUE]
    answers: dict[Literal, float | None] = {}
    if len(bearing) > _FEW and p:
        with suppress(TooWideError):
            answers.update(_together(sensitivity, bearing, linked))
    for literal in bearing:
        if literal not in answers:
            answers[literal] = None
            with suppress(TooWideError):
                answers[literal] = _given(problem, linked - {literal}).marginals([goal]).of[goal]
    found = [Finding(text, answers.get(literal, p)) for text, literal in seen.items()]
    return sorted(found, key=lambda x: inf if x.without is None else -abs(x.without - p))


def _given(problem: Problem, literals: Collection[Literal]) -> Problem:
    evidence = [x for x in problem.ground.evidence if x.literal in literals]
    return problem.about(replace(problem.ground, evidence=evidence))


def _together(
    sensitivity: Sensitivity, literals: list[Literal], linked: set[Literal]
) -> dict[Literal, float]:
    """Find the odds against each observation given the others, with the goal and without it.

    This takes two passes over a circuit that has the observations as inputs, if that is narrow.
    """
    (problem, own, _), goal = sensitivity.posterior, sensitivity.goal
    costs, problem = problem.router.costs, _given(problem, linked.difference(literals))
    rows = sum(wiring.scratch for _, wiring in own.joins.values())
    apart = len(literals) * (compiling_seconds(problem) + costs.per_row * rows)
    route = problem.route(Needs(joint=[goal, *literals], fixed_weights=True))
    if not is_worth_sharing(route, _PASSES, apart):
        return {}
    _, circuit, weights = problem.compile(route)
    evaluate = Evaluator(circuit, [-x for x in literals])
    nearly = dict.fromkeys(literals, np.array([_SLIP, 1.0]))
    with problem.monitor.stage("evaluate"):
        odds, with_goal = (
            evaluate(weights, likelihoods, problem.monitor).marginals / _SLIP
            for likelihoods in (nearly, nearly | {goal: np.array([0.0, 1.0])})
        )
    if not max(odds.max(), with_goal.max()) < _MOST_ODDS:
        return {}
    answers = np.minimum(sensitivity.probability * (1 + with_goal) / (1 + odds), 1)
    return {x: p for x, p in zip(literals, answers.tolist(), strict=True) if x != goal}
