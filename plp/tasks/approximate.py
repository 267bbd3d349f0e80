"""Estimates by likelihood weighting, for programs that are too wide to compile.

Where much evidence leaves few samples any weight, what it depends on is often narrow enough to
compile all the same. The samples are then exact ones, which all weigh alike.
"""

from collections.abc import Mapping, Sequence
from math import exp, inf, log, sqrt
from typing import NamedTuple

import numpy as np

from plp.circuit.wiring import Values
from plp.errors import LimitError, PlpError, warn
from plp.hints import Hint
from plp.inference.answers import Answers
from plp.inference.arguments import Atoms, Evidence, check_count, checked_seed
from plp.inference.exact_worlds import ExactWorlds
from plp.inference.problem import Problem
from plp.inference.simulation import Simulator, Worlds, unpack
from plp.inference.subject import Subject
from plp.ir.program import FALSE, TRUE, Literal
from plp.limits import Monitor
from plp.theory.rewrites import Preserves, rewritten
from plp.theory.theory import Contradiction

CONFIDENCE = 0.95
_DEVIATIONS = 1.959964
_FIRST_SAMPLES = 4096
_LEAST_EFFECTIVE_SAMPLES = 100
"""Below this the weights' spread, and so any interval, cannot be told from the samples."""
_LEAST_ASSURED = 1e-30
_LEAST_EFFICIENCY = 0.05
"""If weighted samples are worth a smaller share of their number, exact ones are tried."""
_MOST_ROWS_COMPILED = 1e7
_CELLS_AT_ONCE = 1 << 22
_HOPELESS = 100
"""Sampling stops once the tolerance is predicted to take this many times the samples allowed."""


class Estimates(Answers):
    """Estimated answers, each with an interval that holds the true one at 95% confidence."""

    intervals: Mapping[str, tuple[float, float]]
    samples: int
    effective_samples: float
    """How many unweighted samples the weighted ones are worth."""


def approximate(
    subject: Subject,
    queries: Atoms = (),
    evidence: Evidence = (),
    *,
    tolerance: float = 0.005,
    samples: int = 10_000_000,
    seed: int | None = 0,
) -> Estimates:
    """Return estimates with confidence intervals, for what is too wide to compile.

    It draws until each interval lies within the tolerance of its estimate, or `samples` times.
    """
    check_count("samples", samples)
    if not tolerance > 0:
        raise ValueError(f"the tolerance must be above zero, not {tolerance!r}")
    problem = subject.asked(queries, evidence, "auto")
    ground, monitor = problem.ground, problem.monitor
    source, rng = _weighted(problem), np.random.default_rng(checked_seed(seed))
    tally = _Tally(len(ground.queries), source.log_weight_limit)
    _sample(source, tally, tolerance, min(int(samples), _FIRST_SAMPLES), rng, monitor)
    is_wasteful = tally.assured_samples < _LEAST_EFFICIENCY * tally.samples
    if is_wasteful and (exact := ExactWorlds(problem)).route.rows() <= _MOST_ROWS_COMPILED:
        source = _Source(exact, list(ground.queries.values()), exact.sampler.log_evidence, 0.0)
        tally = _Tally(len(ground.queries), source.log_weight_limit)
    _sample(source, tally, tolerance, int(samples), rng, monitor)
    if not tally.weight:
        raise _no_sample_agrees(problem, tally.samples)
    if tally.shortfall(tolerance) > 1:
        message = (
            f"the tolerance {tolerance:g} is not reached: {tally.samples:,} samples"
            f" are worth {tally.effective_samples:,.0f}"
        )
        if tally.unseen > tolerance:
            message += ", and worlds too rare to be drawn may explain the evidence"
        hint = Hint("see the intervals; raise {samples} or {tolerance}")
        warn(message, hint=hint)
    rows = tally.answers().T.tolist()
    for row, literal in zip(rows, source.literals, strict=True):
        if literal in (TRUE, FALSE):
            row[:] = [float(literal == TRUE)] * 3
    found = dict(zip(ground.queries, rows, strict=True))
    log_evidence = problem.log_evidence(tally.log_mean_weight + source.log_factor)
    estimates = Estimates({text: p for text, (p, _, _) in found.items()}, log_evidence)
    estimates.intervals = {text: (low, high) for text, (_, low, high) in found.items()}
    estimates.samples, estimates.effective_samples = tally.samples, tally.effective_samples
    return estimates


class _Source(NamedTuple):
    worlds: Simulator | ExactWorlds
    literals: Sequence[Literal]
    """What each query is in those worlds."""
    log_factor: float
    """Of the part of the evidence's probability that is left out of every world's weight."""
    log_weight_limit: float


def _weighted(problem: Problem) -> _Source:
    try:
        simple = rewritten(problem.theory, Preserves.DISTRIBUTION, problem.monitor)
    except Contradiction:
        raise problem.impossible() from None
    kept = list(dict.fromkeys(x for x in simple.kept if x not in (TRUE, FALSE)))
    part = simple.restricted(simple.cone([*simple.evidence, *kept]), simple.evidence, kept)
    simulator = Simulator(part, problem.monitor)
    masses = [simulator.chances[c[0]].sum() for c in part.choices if simulator.observed.keys() & c]
    if not all(masses):
        raise problem.impossible()
    return _Source(simulator, simple.kept, sum(map(log, masses)), simulator.log_weight_limit())


def _no_sample_agrees(problem: Problem, samples: int) -> PlpError:
    from plp.theory.cnf.conflict import minimal_conflict

    if minimal_conflict(problem.theory, problem.monitor):
        return problem.impossible()
    message = f"none of {samples:,} samples agrees with the evidence"
    return LimitError(message, hint=Hint("it is possible but rare: raise {samples}"))


def _sample(
    source: _Source,
    tally: "_Tally",
    tolerance: float,
    most: int,
    rng: np.random.Generator,
    monitor: Monitor,
) -> None:
    """Add to the tally until it has the tolerance, or `most` samples."""
    worlds = source.worlds
    with monitor.stage("sample") as stage:
        while (wanted := min(tally.wanted(tolerance, most), most)) > tally.samples:
            stage.done, stage.total = tally.samples, wanted
            monitor.check()
            batch = worlds.run(min(worlds.batch, wanted - tally.samples), rng)
            tally.add([batch[literal] for literal in source.literals], batch.log_weights)
        stage.figures |= {"samples": tally.samples, "effective": tally.effective_samples}


class _Tally:
    """Sums of weights and of their squares, in units of the largest weight so far."""

    def __init__(self, queries: int, log_weight_limit: float) -> None:
        self.samples, self._log_weight_limit = 0, log_weight_limit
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

    @property
    def assured_samples(self) -> float:
        """Return what the samples are worth in units of the heaviest world that there may be."""
        return self.weight and self.weight * exp(self._log_unit - self._log_weight_limit)

    @property
    def unseen(self) -> float:
        """Return the weight that heavier worlds may have unseen, as a share of all that is drawn.

        Wilson's interval allows for a few missed samples of the usual weight. This is their excess.
        """
        if self.assured_samples < _LEAST_ASSURED:
            return 1 / _LEAST_ASSURED
        return _DEVIATIONS**2 * max(1 / self.assured_samples - 1 / self.effective_samples, 0.0)

    def answers(self) -> Values:
        """Return rows of estimates, and of the ends of intervals that allow for unseen worlds."""
        p, low, high = self._wilson()
        share = self.unseen / (1 + self.unseen)
        return np.array([p, low * (1 - share), high + (1 - high) * share])

    def _wilson(self) -> Values:
        """Return three rows: the estimates, and the ends of Wilson's intervals.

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
        """Return how many times the samples so far the tolerance is predicted to take."""
        if self.effective_samples < _LEAST_EFFECTIVE_SAMPLES:
            least = max(_DEVIATIONS**2 / 4 / tolerance**2, _LEAST_EFFECTIVE_SAMPLES)
            return least / max(self.effective_samples, 1)
        p, low, high = self._wilson()
        # Wilson's part shrinks with the root of the samples, and the unseen part with their number.
        reach = float(np.maximum(high - p, p - low).max(initial=0)) / tolerance
        unseen = self.unseen / tolerance if len(p) else 0.0
        return (reach + sqrt(reach**2 + 4 * unseen)) ** 2 / 4

    def wanted(self, tolerance: float, most: int) -> int:
        """Return how many samples to have: no more, if these will do or `most` is far too few."""
        if not self.samples:
            return _FIRST_SAMPLES
        needed = int(self.samples * (shortfall := self.shortfall(tolerance)) * 1.05) + 1
        is_hopeless = needed > _HOPELESS * most and self.samples >= 16 * _FIRST_SAMPLES
        return self.samples if shortfall <= 1 or is_hopeless else needed
