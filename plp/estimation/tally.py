"""Turns weighted samples into estimates and intervals, and says how many more it takes.

It knows nothing of where the samples come from.
"""

from collections.abc import Sequence
from math import exp, inf, log

import numpy as np

from plp.circuit.wiring import Values
from plp.estimation.goal import Goal
from plp.inference.simulation import Worlds, unpack

_DEVIATIONS = 1.959964
"""Of a normal distribution, for a confidence of 95%."""
_CAUTION = 1.25
"""Samples tend to understate the variance of weights that have a heavy tail."""
_LEAST_EFFECTIVE_SAMPLES = 100
"""Below this the weights' spread, and so any interval, cannot be told from the samples."""
_LEAST_ASSURED = 1e-30
_CELLS_AT_ONCE = 1 << 22


class Tally:
    """Sums of weights and of their squares, in units of the largest weight so far."""

    def __init__(self, queries: int, log_weight_limit: float | None = None) -> None:
        """Intervals allow for unseen worlds up to this weight. With no limit they are wider."""
        self._deviations = _DEVIATIONS * (_CAUTION if log_weight_limit is None else 1)
        self.samples, self._log_weight_limit = 0, log_weight_limit
        self._log_unit = -inf
        self._totals = np.zeros(2)
        self._where_true = np.zeros((queries, 2))

    def add(self, truths: Sequence[Worlds], log_weights: Values) -> None:
        """Count a batch of worlds, given those in which each query holds."""
        self.samples += len(log_weights)
        if (unit := max(self._log_unit, log_weights.max())) == -inf:
            return
        shrink = np.exp(np.array([1, 2]) * (self._log_unit - unit))
        powers = np.exp(np.outer(log_weights - unit, [1, 2]))
        self._log_unit, self._totals = unit, self._totals * shrink + powers.sum(axis=0)
        self._where_true *= shrink
        if (log_weights == log_weights[0]).all():
            counts = np.array([worlds.bit_count() for worlds in truths])
            self._where_true += np.outer(counts, powers[0])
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
        if self._log_weight_limit is None:
            return self.effective_samples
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
        """Return three rows: the estimates, and the ends of Wilson's intervals.

        A query counts with the samples that its own variance is worth, once enough lie on either
        side of it. Until then it counts with no more than the effective samples.
        """
        weights, squares = self._where_true.T
        p = (weights / (self.weight or 1)).clip(0, 1)
        if self.effective_samples < _LEAST_EFFECTIVE_SAMPLES:
            return np.array([p, np.zeros_like(p), np.ones_like(p)])
        others, spread = self._totals[1] - squares, p * (1 - p)
        variance = (squares * (1 - p) ** 2 + others.clip(0) * p**2) / self.weight**2
        own = np.divide(variance, spread, out=np.zeros_like(p), where=(p > 0) & (p < 1 - 1e-12))
        is_told = (weights**2 > _LEAST_EFFECTIVE_SAMPLES * squares) & (p < 0.5)
        z = self._deviations**2 * np.where(
            is_told, own, np.maximum(own, 1 / self.effective_samples)
        )
        middle, half = (p + z / 2) / (1 + z), np.sqrt(z * spread + z**2 / 4) / (1 + z)
        low, high = (middle - half).clip(0, p), (middle + half).clip(p, 1)
        share = self.unseen / (1 + self.unseen)
        return np.array([p, low * (1 - share), high + (1 - high) * share])

    def shortfalls(self, goal: Goal) -> Values:
        """Return for each query how many times the samples so far the goal is predicted to take."""
        p, low, high = self.answers()
        if self.effective_samples < _LEAST_EFFECTIVE_SAMPLES:
            return np.full(len(p), self.least_shortfall)
        allowed = np.array([goal.reach(x) for x in p.tolist()])
        with np.errstate(divide="ignore", over="ignore"):
            plain = (np.maximum(high - p, p - low) / allowed) ** 2
        # An interval narrows at once when enough weight lies where its query holds.
        weights, squares = self._where_true.T
        hits = np.divide(weights**2, squares, out=np.zeros_like(p), where=squares > 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            told = np.maximum(2 * _LEAST_EFFECTIVE_SAMPLES, (self._deviations * p / allowed) ** 2)
            return np.asarray(np.where(hits > 0, np.minimum(plain, told / hits + 1), plain))

    @property
    def least_shortfall(self) -> float:
        """Return how many times the samples so far it takes to tell anything."""
        return _LEAST_EFFECTIVE_SAMPLES / max(self.effective_samples, 1)
