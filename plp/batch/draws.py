"""The answers under uncertain parameters, from one circuit and many draws of their values."""

from collections.abc import Mapping, Sequence

import numpy as np

from plp.batch.compiled_circuit import CompiledCircuit
from plp.batch.labels import Formulas, outcomes_of
from plp.errors import InvalidProbabilityError, LimitError, warn
from plp.hints import Hint
from plp.inference.answers import Answers
from plp.inference.arguments import check_count, checked_seed
from plp.inference.cases import likelihoods
from plp.limits import Monitor
from plp.scenarios.chunk import Chunk, Numbers
from plp.syntax.terms import Terms
from plp.syntax.writer import show

LEVELS = (0.05, 0.5, 0.95)
_DRAWS_AT_ONCE, _VALUES_AT_ONCE = 1 << 14, 1 << 22
_MOST_ANSWERS = 1 << 27
_FEW_EFFECTIVE_DRAWS = 100


class Spread(Answers):
    """The mean of each answer over the values of the parameters, given the evidence."""

    quantiles: Mapping[str, Mapping[float, float]]
    """For each atom, the value that its probability stays under with each of these chances."""
    draws: int
    effective_draws: float
    """What the draws are worth, once each is weighed by the probability of the evidence."""


def drawn_answers(
    compiled: CompiledCircuit,
    scenario: Chunk,
    atoms: tuple[str, ...],
    draws: int,
    seed: int | None,
    levels: Sequence[float],
    monitor: Monitor,
) -> Spread | None:
    """Answer one scenario, or return None if its evidence is impossible under every draw."""
    check_count("draws", draws)
    if not all(0 <= level <= 1 for level in levels):
        raise ValueError(f"quantiles are numbers from 0 to 1, not {levels!r}")
    if (draws := int(draws)) * (len(atoms) + 1) > _MOST_ANSWERS:
        message = f"{draws:,} draws of {len(atoms):,} answers are more than can be kept"
        raise LimitError(message, hint=f"ask for at most {_MOST_ANSWERS // (len(atoms) + 1):,}")
    rng, evaluator = np.random.default_rng(checked_seed(seed)), compiled.evaluator(atoms)
    seen = likelihoods(scenario.likelihoods(), compiled.observable)
    answers, log_evidence = np.empty((len(atoms), draws)), np.empty(draws)
    capped = np.zeros(draws, bool)
    size = len(compiled.weights)
    step = max(1, min(_DRAWS_AT_ONCE, _VALUES_AT_ONCE // size))
    block = evaluator.cases_per_block(len(atoms) + size)
    with monitor.stage("draws") as stage:
        for start in range(0, draws, step):
            run = slice(start, start + step)
            weights = _drawn_weights(compiled, scenario, capped[run], rng)
            for first in range(0, weights.shape[1], block):
                part = slice(first, first + block)
                found = evaluator(np.ascontiguousarray(weights[:, part]), seen, monitor)
                answers[:, run][:, part] = found.marginals
                log_evidence[run][part] = found.log_evidence
                stage.done = start + first
    if capped.any():
        message = f"in {capped.sum():,} of {draws:,} draws a label fell outside 0 to 1"
        warn(f"{message}, and was taken as the nearer end", hint="write `min(1, ...)` to say so")
    return _summary(atoms, answers, log_evidence, levels)


def _drawn_weights(
    compiled: CompiledCircuit, scenario: Chunk, capped: np.ndarray, rng: np.random.Generator
) -> Numbers:
    """Return the weights for as many draws as `capped` is long, and mark it."""
    cases = scenario.repeated(len(capped))
    formulas = Formulas(compiled.parameters, cases.parameters, len(cases), rng)
    by_labels: dict[Terms, Numbers] = {}
    for labels in dict.fromkeys(compiled.parameters.labels.values()):
        heads = formulas.heads(labels)
        if len(labels) == 1:  # the usual lognormal has a tail beyond 1
            capped |= (heads[0] < 0) | (heads[0] > 1)
            np.clip(heads, 0, 1, out=heads)
        by_labels[labels], is_wrong = outcomes_of(heads)
        if is_wrong.any():
            message = f"a draw makes `{'; '.join(map(show, labels))}` no probability"
            hint = "a label must be defined for every value, and a disjunction add up to at most 1"
            raise InvalidProbabilityError(message, hint=hint)
    weights = compiled.weights_given(cases, by_labels)
    for error in cases.errors.values():
        raise error
    return np.broadcast_to(weights, (len(weights), len(cases)))


def _summary(
    atoms: Sequence[str], answers: Numbers, log_evidence: Numbers, levels: Sequence[float]
) -> Spread | None:
    draws, best, possible = len(log_evidence), log_evidence.max(), log_evidence > -np.inf
    if not possible.any():
        return None
    answers, weights = answers[:, possible], np.exp(log_evidence[possible] - best)
    means = np.minimum(answers @ weights / weights.sum(), 1)
    log_mean = float(best + np.log(weights.sum() / draws))
    found = Spread(zip(atoms, means.tolist(), strict=True), log_mean * (abs(log_mean) > 1e-11))
    found.quantiles = {}
    for atom, row in zip(atoms, answers, strict=True):
        values = np.quantile(row, levels, weights=weights, method="inverted_cdf").tolist()
        found.quantiles[atom] = dict(zip(levels, values, strict=True))
    found.draws, found.effective_draws = draws, float(weights.sum() ** 2 / (weights @ weights))
    if found.effective_draws < min(_FEW_EFFECTIVE_DRAWS, draws / 2):
        message = f"given the evidence, the draws are worth only {found.effective_draws:.0f}"
        warn(message, hint=Hint("raise {draws}"))
    return found
