"""What an answer would be if a label were 0 or 1, and the measures of importance made of that."""

from collections.abc import Iterator, Sequence
from math import inf, isnan, nan
from typing import NamedTuple

import numpy as np

from plp.circuit.marginals import Evaluator
from plp.circuit.wiring import Values
from plp.inference.problem import Posterior
from plp.ir.program import Atom, Literal

_CANCELLED = 1e-6
"""A difference below this share of its terms is worked out afresh."""


class Sensitivity(NamedTuple):
    posterior: Posterior
    goal: Literal
    probability: float
    derivatives: Values
    """Of that probability, by each outcome against "no head"."""
    of_evidence: Values
    """The same of the logarithm of the evidence's probability."""


def importance(
    sensitivity: Sensitivity, labels: Sequence[Sequence[Atom]]
) -> Iterator[tuple[float, float | None, float | None, float | None]]:
    """Yield the derivative, both worths and the criticality of labels, given as their outcomes."""
    p, chances = sensitivity.probability, sensitivity.posterior.problem.ground.probabilities
    changes = [(outcomes, value) for outcomes in labels for value in (True, False)]
    answers = [_extrapolated(sensitivity, *change) for change in changes]
    unknown = [place for place, answer in enumerate(answers) if isnan(answer)]
    evaluated = _evaluated(sensitivity, [changes[place] for place in unknown])
    for place, answer in zip(unknown, evaluated, strict=True):
        answers[place] = answer
    for outcomes, always, never in zip(labels, answers[::2], answers[1::2], strict=True):
        slope = sum(map(sensitivity.derivatives.item, outcomes))
        yield slope, _ratio(always, p), _ratio(p, never), _ratio(slope * chances[outcomes[0]], p)


def _ratio(above: float, below: float) -> float | None:
    ratio = above / below if below else above * inf
    return None if isnan(ratio) else ratio + 0.0


def _extrapolated(sensitivity: Sensitivity, outcomes: Sequence[Atom], value: bool) -> float:
    """Return the answer after a change from the derivatives, or NaN if they do not tell it.

    The probabilities of the evidence, and of the goal with it, are linear in any one choice.
    """
    posterior, _, p, derivatives, of_evidence = sensitivity
    if len(outcomes) > 1:
        return nan
    ground = posterior.problem.ground
    heads = ground.choice_of[outcomes[0]].outcomes[:-1] if value else outcomes
    steps = [(x, (value and x == outcomes[0]) - ground.probabilities[x]) for x in heads]
    moves = [step * derivatives.item(x) for x, step in steps]
    weights = [step * of_evidence.item(x) for x, step in steps]
    if not _CANCELLED * (1 + sum(map(abs, weights))) < (weight := 1 + sum(weights)):
        return nan
    answer, size = p + sum(moves) / weight, p + sum(map(abs, moves)) / weight
    return min(answer, 1.0) if answer >= _CANCELLED * size else nan


def _evaluated(
    sensitivity: Sensitivity, changes: Sequence[tuple[Sequence[Atom], bool]]
) -> Iterator[float]:
    """Yield the answer after each change, or NaN if that makes the evidence impossible."""
    problem, circuit, weights = sensitivity.posterior
    if not changes:
        return
    evaluate, choice_of = Evaluator(circuit, [sensitivity.goal]), problem.ground.choice_of
    rows = np.full(len(problem.ground.names), len(weights))  # a spare row takes the unread ones
    rows[circuit.outcomes[2:]] = np.arange(2, len(weights))
    for start in range(0, len(changes), step := evaluate.cases_per_block(len(weights))):
        block = changes[start : start + step]
        columns = np.append(weights, 0.0)[:, None].repeat(len(block), axis=1)
        for column, (outcomes, value) in zip(columns.T, block, strict=True):
            for outcome in outcomes:
                own = choice_of[outcome].outcomes
                if value:
                    column[rows[own.start : own.stop]] = 0
                else:
                    column[rows[own[-1]]] += problem.ground.probabilities[outcome]
                column[rows[outcome]] = value
        found = evaluate(columns[:-1], None, problem.monitor)
        answers = np.where(found.log_evidence > -inf, found.marginals[0], nan)
        yield from np.broadcast_to(answers, len(block)).tolist()
