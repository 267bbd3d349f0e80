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
    """These are the derivatives of that probability by each outcome, against "no head"."""
    of_evidence: Values
    """These are the same derivatives of the logarithm of the evidence's probability."""


def importance(
    sensitivity: Sensitivity, labels: Sequence[Sequence[Atom]]
) -> Iterator[tuple[float, float | None, float | None, float | None]]:
    """Yield the derivative, both worths and the criticality of labels, given as their outcomes."""
    p, chances = sensitivity.probability, sensitivity.posterior.problem.ground.probabilities
    changes = [(outcomes, value) for outcomes in labels for value in (True, False)]
    answers = _extrapolated(sensitivity, [outcomes[0] for outcomes in labels])
    answers[[len(outcomes) > 1 for outcomes in labels]] = nan
    unknown = np.flatnonzero(np.isnan(answers))
    answers.flat[unknown] = list(_evaluated(sensitivity, [changes[place] for place in unknown]))
    for outcomes, (always, never) in zip(labels, answers.tolist(), strict=True):
        slope = sum(map(sensitivity.derivatives.item, outcomes))
        yield slope, _ratio(always, p), _ratio(p, never), _ratio(slope * chances[outcomes[0]], p)


def _ratio(above: float, below: float) -> float | None:
    ratio = above / below if below else above * inf
    return None if isnan(ratio) else ratio + 0.0


@np.errstate(all="ignore")
def _extrapolated(sensitivity: Sensitivity, outcomes: Sequence[Atom]) -> Values:
    """Return for each outcome the answer if it is certain, and if it is impossible.

    The probabilities of the evidence, and of the goal with it, are linear in any one choice. So
    the derivatives give both answers, unless the terms cancel, for which this returns NaN.
    """
    posterior, _, p, derivatives, of_evidence = sensitivity
    chances, firsts = np.zeros(len(derivatives)), np.zeros(len(derivatives), np.intp)
    for first, (*labels, _), *_ in posterior.problem.ground.choices:
        chances[first : first + len(labels)], firsts[first : first + len(labels)] = labels, first

    def moved(slopes: Values) -> tuple[Values, Values]:
        """Return how far both changes move a linear function, and the size of their terms."""
        losses = chances * slopes
        whole, size = (np.bincount(firsts, x)[firsts] for x in (losses, abs(losses)))
        gains = (1 - chances) * slopes
        pairs = (gains - (whole - losses), -losses), (abs(gains) + size, abs(losses))
        moves, sizes = np.array(pairs).take(outcomes, 2)
        return moves.T, sizes.T

    (moves, sizes), (weights, weight_sizes) = moved(derivatives), moved(of_evidence)
    answers, sizes = p + moves / (1 + weights), p + sizes / (1 + weights)
    is_sound = (1 + weights > _CANCELLED * (1 + weight_sizes)) & (answers >= _CANCELLED * sizes)
    return np.where(is_sound, np.minimum(answers, 1), nan)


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
