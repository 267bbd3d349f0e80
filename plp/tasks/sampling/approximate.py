"""Estimates by likelihood weighting, for programs that are too wide to compile."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf, log

import numpy as np

from plp.answers import Answers
from plp.circuit.semiring import Values
from plp.errors import LimitError, PlpWarning
from plp.ground.program import FALSE, TRUE, GroundProgram
from plp.limits import Monitor
from plp.logic.names import outcome_probabilities
from plp.logic.simplify import Contradiction, simplify
from plp.logic.split import Dependencies
from plp.logic.strata import stratify
from plp.tasks.marginals import impossible_evidence
from plp.tasks.sampling.simulation import Simulator, Worlds, unpack
from plp.tasks.worlds import check_count

CONFIDENCE = 0.95
_DEVIATIONS = 1.959964
_FIRST_SAMPLES = 4096
_LEAST_EFFECTIVE_SAMPLES = 100
"""Below this the weights' spread, and so any interval, cannot be told from the samples."""
_CELLS_AT_ONCE = 1 << 22
_HOPELESS = 100
"""Sampling stops once the tolerance is predicted to take this many times the samples allowed."""


class Estimates(Answers):
    """Estimated answers, each with an interval that holds the true one at 95% confidence."""

    intervals: Mapping[str, tuple[float, float]]
    samples: int
    effective_samples: float
    """How many unweighted samples the weighted ones are worth."""


def estimate(
    ground: GroundProgram, monitor: Monitor, tolerance: float, samples: int, seed: int | None
) -> Estimates:
    """Draws until each interval lies within the tolerance of its estimate, or `samples` times."""
    check_count("samples", samples)
    if not tolerance > 0:
        raise ValueError(f"the tolerance must be above zero, not {tolerance!r}")
    stratified = stratify(replace(ground, observable={}), monitor)
    try:
        simple = simplify(stratified, monitor)
    except Contradiction:
        raise impossible_evidence(stratified, monitor) from None
    asked = {text: simple.replaced.get(x, x) for text, x in ground.queries.items()}
    kept = list(dict.fromkeys(x for x in asked.values() if x not in (TRUE, FALSE)))
    dependencies = Dependencies(simple)
    part = dependencies.part(dependencies.cone([*simple.evidence, *kept]), simple.evidence, kept)
    simulator = Simulator(part, outcome_probabilities(ground), monitor)
    masses = [simulator.chances[c[0]].sum() for c in part.choices if simulator.observed.keys() & c]
    if not all(masses):
        raise impossible_evidence(stratified, monitor)
    tally = _sample(simulator, tolerance, int(samples), np.random.default_rng(seed))
    if not tally.weight:
        from plp.logic.conflict import minimal_conflict

        if minimal_conflict(stratified, ground.evidence, monitor):
            raise impossible_evidence(stratified, monitor)
        message = f"none of {tally.samples:,} samples agrees with the evidence"
        hint = "it is possible but rare: raise --samples, or draw exact samples with `plp sample`"
        raise LimitError(message, hint=hint)
    rows = dict(zip(kept, tally.answers().T.tolist(), strict=True))
    rows |= {TRUE: [1.0] * 3, FALSE: [0.0] * 3}
    log_evidence = min(tally.log_mean_weight + sum(map(log, masses)), 0.0) + ground.log_scale
    estimates = Estimates({text: rows[x][0] for text, x in asked.items()}, log_evidence)
    estimates.intervals = {text: (rows[x][1], rows[x][2]) for text, x in asked.items()}
    estimates.samples, estimates.effective_samples = tally.samples, tally.effective_samples
    return estimates


def _sample(
    simulator: Simulator, tolerance: float, most: int, rng: np.random.Generator
) -> "_Tally":
    kept = simulator.part.kept
    tally, wanted = _Tally(len(kept)), min(_FIRST_SAMPLES, most)
    with simulator.monitor.stage("sample") as stage:
        while tally.samples < wanted:
            simulator.monitor.check()
            batch = simulator.run(min(simulator.batch, wanted - tally.samples), rng)
            tally.add([batch[literal] for literal in kept], batch.log_weights)
            shortfall = tally.shortfall(tolerance)
            needed = int(tally.samples * shortfall * 1.05) + 1
            is_hopeless = needed > _HOPELESS * most and tally.samples >= 16 * _FIRST_SAMPLES
            wanted = 0 if shortfall <= 1 or is_hopeless else min(needed, most)
            stage.done, stage.total = tally.samples, wanted
        stage.figures |= {"samples": tally.samples, "effective": tally.effective_samples}
    if shortfall > 1 and tally.weight:
        message = (
            f"the tolerance {tolerance:g} is not reached: {tally.samples:,} samples"
            f" are worth {tally.effective_samples:,.0f}"
        )
        hint = "see the intervals; raise --samples or --tolerance, or use `plp sample`"
        warnings.warn(PlpWarning(message, hint=hint), stacklevel=1)
    return tally


class _Tally:
    """Sums of weights and of their squares, in units of the largest weight so far."""

    def __init__(self, queries: int) -> None:
        self.samples = 0
        self._log_unit = -inf
        self._totals = np.zeros(2)
        self._where_true = np.zeros((queries, 2))

    def add(self, truths: Sequence[Worlds], log_weights: Values) -> None:
        self.samples += len(log_weights)
        if (unit := max(self._log_unit, log_weights.max())) == -inf:
            return
        shrink = np.exp(np.array([1, 2]) * (self._log_unit - unit))
        powers = np.exp(np.outer(log_weights - unit, [1, 2]))
        self._log_unit, self._totals = unit, self._totals * shrink + powers.sum(axis=0)
        self._where_true *= shrink
        if (log_weights == log_weights[0]).all():
            self._where_true += np.outer([worlds.bit_count() for worlds in truths], powers[0])
            return
        step = max(_CELLS_AT_ONCE // len(powers), 1)
        for start in range(0, len(truths), step):
            some = slice(start, start + step)
            self._where_true[some] += unpack(truths[some], len(powers)) @ powers

    @property
    def weight(self) -> float:
        return float(self._totals[0])

    @property
    def log_mean_weight(self) -> float:
        return log(self.weight / self.samples) + float(self._log_unit)

    @property
    def effective_samples(self) -> float:
        return self.weight and self.weight**2 / float(self._totals[1])

    def answers(self) -> Values:
        """Three rows: the estimates, and the ends of Wilson's intervals.

        A query counts with fewer effective samples where the heavy ones disagree about it.
        """
        p = (self._where_true[:, 0] / self.weight).clip(0, 1)
        if self.effective_samples < _LEAST_EFFECTIVE_SAMPLES:
            return np.array([p, np.zeros_like(p), np.ones_like(p)])
        squares, spread = self._where_true[:, 1], p * (1 - p)
        variance = (squares * (1 - p) ** 2 + (self._totals[1] - squares) * p**2) / self.weight**2
        own = np.divide(variance, spread, out=np.zeros_like(p), where=spread > 1e-12)
        z = _DEVIATIONS**2 * np.maximum(own, 1 / self.effective_samples)
        middle, half = (p + z / 2) / (1 + z), np.sqrt(z * spread + z**2 / 4) / (1 + z)
        return np.array([p, (middle - half).clip(0, p), (middle + half).clip(p, 1)])

    def shortfall(self, tolerance: float) -> float:
        """How many times the samples so far the tolerance is predicted to take."""
        if self.effective_samples < _LEAST_EFFECTIVE_SAMPLES:
            least = max(_DEVIATIONS**2 / 4 / tolerance**2, _LEAST_EFFECTIVE_SAMPLES)
            return least / max(self.effective_samples, 1)
        p, low, high = self.answers()
        return float(np.maximum(high - p, p - low).max(initial=0) / tolerance) ** 2
