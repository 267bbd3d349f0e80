"""Turns weighted samples into estimates and intervals, and says how many more it takes.

It knows nothing of where the samples come from.
"""

from collections.abc import Sequence
from math import exp, inf, log, sqrt
from typing import NamedTuple

import numpy as np

from plp.circuit.wiring import Values
from plp.inference.simulation import Worlds, unpack

DEVIATIONS = 1.959964
"""Of a normal distribution, for a confidence of 95%."""
_CAUTION = 1.15
"""Samples tend to understate the variance of weights that have a heavy tail."""
_UNSEEN_WEIGHT = 30
"""How many times the usual weight an unseen world is taken to have, where no limit is known."""
_LEAST_EFFECTIVE_SAMPLES = 100
"""Below this the weights' spread, and so any interval, cannot be told from the samples."""
_LEAST_ASSURED = 1e-30
_CELLS_AT_ONCE = 1 << 22


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


class Blind(NamedTuple):
    """Stand-ins for the worlds that a proposal may neglect."""

    log_masses: Values = np.zeros(0)
    """Of the probability that each stands for."""
    log_weights: Values = np.zeros(0)
    """Of the weight that each would have if it were drawn."""

    def share(self, log_total: float, samples: int) -> float:
        """Return what samples of this total weight may have missed, as a share of their mean.

        Worlds above some weight go unseen if no more than a few of them are due.
        """
        order = np.argsort(-self.log_weights)
        masses = np.logaddexp.accumulate(self.log_masses[order]) + log(samples)
        missed = np.minimum(masses, self.log_weights[order] + 2 * log(DEVIATIONS))
        return exp(min(missed.max(initial=-inf) - log_total, -log(_LEAST_ASSURED)))


class Tally:
    """Sums of weights and of their squares, in units of the largest weight so far."""

    def __init__(
        self, queries: int, log_weight_limit: float | None = None, blind: Blind | None = None
    ) -> None:
        """Intervals allow for unseen worlds up to this weight, or up to the largest seen.

        Without a limit the weights are taken to have a heavy tail.
        """
        self._deviations = DEVIATIONS * (_CAUTION if log_weight_limit is None else 1)
        self.samples, self._log_weight_limit = 0, log_weight_limit
        self._log_unit, self._blind = -inf, blind or Blind()
        self._totals = np.zeros(2)
        self._where_true = np.zeros((queries, 2))

    def add(self, truths: Sequence[Worlds], log_weights: Values) -> None:
        """Count a batch of worlds, given those in which each query holds."""
        self.samples += len(log_weights)
        powers = self._weigh(log_weights, 1)
        if (log_weights == log_weights[0]).all():
            counts = np.array([worlds.bit_count() for worlds in truths])
            self._where_true += np.outer(counts, powers[0])
            return
        step = max(_CELLS_AT_ONCE // len(powers), 1)
        for start in range(0, len(truths), step):
            some = slice(start, start + step)
            self._where_true[some] += unpack(truths[some], len(powers)) @ powers

    def add_distinct(
        self, true: Sequence[Sequence[int]], log_weights: Sequence[float], times: Sequence[int]
    ) -> None:
        """Count worlds that were each drawn so many times, given the queries that hold in each.

        These may be new ones. The caller adds to `samples`, as it has left out those of no weight.
        """
        powers = self._weigh(np.array(log_weights), np.array(times)[:, None])
        queries = np.array([query for some in true for query in some], int)
        new = max(queries.max(initial=-1) + 1 - len(self._where_true), 0)
        self._where_true = np.pad(self._where_true, ((0, new), (0, 0)))
        np.add.at(self._where_true, queries, powers.repeat(list(map(len, true)), axis=0))

    def _weigh(self, log_weights: Values, times: Values | int) -> Values:
        """Add to the totals, and return what each world has added."""
        if (unit := max(self._log_unit, log_weights.max(initial=-inf))) == -inf:
            return np.zeros((len(log_weights), 2))
        shrink = np.exp(np.array([1, 2]) * (self._log_unit - unit))
        powers: Values = np.exp(np.outer(log_weights - unit, [1, 2])) * times
        self._log_unit, self._totals = unit, self._totals * shrink + powers.sum(axis=0)
        self._where_true *= shrink
        return powers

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
            return min(self.effective_samples / _UNSEEN_WEIGHT, self.weight)
        return self.weight and self.weight * exp(min(self._log_unit - self._log_weight_limit, 0))

    @property
    def unseen(self) -> float:
        """Return the weight that heavier worlds may have unseen, as a share of all that is drawn.

        Wilson's interval allows for a few missed samples of the usual weight. This is their excess.
        """
        if self.assured_samples < _LEAST_ASSURED:
            return 1 / _LEAST_ASSURED
        excess = DEVIATIONS**2 * (1 / self.assured_samples - 1 / self.effective_samples)
        return max(excess, self._blind.share(log(self.weight) + self._log_unit, self.samples))

    @property
    def mean_error(self) -> float:
        """Return how far the logarithm of the mean weight may be off, beside what is `unseen`."""
        if self.least_shortfall > 1:
            return inf
        return self._deviations * sqrt(max(1 / self.effective_samples - 1 / self.samples, 0))

    def answers(self) -> Values:
        """Return three rows: the estimates, and the ends of their intervals."""
        p, low, high = self._wilson()
        share = self.unseen / (1 + self.unseen)
        return np.array([p, low * (1 - share), high + (1 - high) * share])

    def _wilson(self) -> Values:
        """Return the estimates and Wilson's intervals.

        A query counts with the samples that its own variance is worth, once enough lie on either
        side of it. Until then it counts with no more than the effective samples.
        """
        weights, squares = self._where_true.T
        p = (weights / (self.weight or 1)).clip(0, 1)
        if self.least_shortfall > 1:
            return np.array([p, np.zeros_like(p), np.ones_like(p)])
        others, spread = self._totals[1] - squares, p * (1 - p)
        variance = (squares * (1 - p) ** 2 + others.clip(0) * p**2) / self.weight**2
        own = np.divide(variance, spread, out=np.zeros_like(p), where=(p > 0) & (p < 1 - 1e-12))
        is_told = (weights**2 > _LEAST_EFFECTIVE_SAMPLES * squares) & (p < 0.5)
        z = self._deviations**2 * np.where(
            is_told, own, np.maximum(own, 1 / self.effective_samples)
        )
        middle, half = (p + z / 2) / (1 + z), np.sqrt(z * spread + z**2 / 4) / (1 + z)
        return np.array([p, (middle - half).clip(0, p), (middle + half).clip(p, 1)])

    def shortfalls(self, allowed: Values) -> Values:
        """Predict how many times the samples so far each query takes to be off by so little."""
        if self.least_shortfall > 1:
            return np.full(len(allowed), self.least_shortfall)
        (p, *ends), (_, *wider) = self._wilson(), self.answers()
        errors = abs(ends - p)
        return np.asarray(shortfall(errors, abs(wider - p) - errors, allowed).max(axis=0))

    @property
    def least_shortfall(self) -> float:
        """Return how many times the samples so far it takes to tell anything."""
        return _LEAST_EFFECTIVE_SAMPLES / max(self.effective_samples, 1)


def shortfall(error: Values | float, unseen: Values | float, allowed: Values | float) -> Values:
    """Return by what factor the samples must grow for the sum of two terms to be allowed.

    The error falls with the root of their number, and what is unseen with the number itself.
    """
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        root = (error + np.sqrt(error**2 + 4 * unseen * allowed)) / (2 * allowed)
        return np.where(np.greater(allowed, 0), root**2, inf)
