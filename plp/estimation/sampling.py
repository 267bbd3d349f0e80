"""Estimate the queries of a ground problem, with the plainest sampling that serves each."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import exp, hypot, log, log1p
from typing import NamedTuple

import numpy as np

from plp.circuit.sampling import Truths
from plp.circuit.wiring import Values
from plp.errors import InconsistentEvidenceError, LimitError, PlpError
from plp.estimation.cheap import thrifty
from plp.estimation.goal import Goal
from plp.estimation.importance import Learning
from plp.estimation.mixture import Space
from plp.estimation.noise import Weigher
from plp.estimation.tally import Interval, Tally, shortfall
from plp.hints import Hint
from plp.inference.exact_worlds import ExactWorlds
from plp.inference.problem import Problem
from plp.inference.simulation import Batch
from plp.ir.program import FALSE, TRUE, Literal, Observation
from plp.theory.rewrites import Preserves, rewritten
from plp.theory.theory import Contradiction

_FIRST_SAMPLES = 4096
_GROWTH = 8
"""The most by which the samples grow on one prediction."""
_HOPELESS = 100
"""Sampling stops once the goal is predicted to take this many times the samples allowed."""
_DIVISOR_SHARE = 0.4
"""The share of a rare query's error that the evidence's probability may have."""


class _Source(NamedTuple):
    """A way to draw worlds given some evidence, and the tally of those that it has drawn."""

    run: Callable[[int, np.random.Generator], Batch]
    batch: int
    literals: Sequence[Literal]
    """What each query is in those worlds."""
    log_factor: float
    """Of the part of the evidence's probability that is left out of every world's weight."""
    tally: Tally

    @property
    def log_evidence(self) -> float:
        return self.tally.log_mean_weight + self.log_factor


class Sampling:
    """It draws `most` worlds at most, beside those from which it learns a proposal."""

    def __init__(self, problem: Problem, goal: Goal, most: int, rng: np.random.Generator) -> None:
        self._problem, self._goal, self._most, self._rng = problem, goal, most, rng
        self._costs = problem.router.costs
        self.samples, self.effective_samples = 0, 0.0

    def run(self) -> tuple[dict[str, Interval], float]:
        """Return the intervals, and the logarithm of the evidence's probability."""
        weigher, plain = _likelihood_weighting(self._problem)
        source = plain if self._serves(plain) else self._exact() or self._learnt(weigher, plain)
        tally, texts = source.tally, list(self._problem.ground.queries)
        uncertain = np.array([x not in (TRUE, FALSE) for x in plain.literals], bool)

        def worst_shortfall() -> float:
            shortfalls, are_rare = self._outlook(tally)
            # Each has to be seen rare in many samples, or a few would mislead.
            shortfalls[are_rare] = self._costs.worth_adapting / _GROWTH / tally.samples
            return float(shortfalls[uncertain].max(initial=0))

        self._sample(source, worst_shortfall)
        if not tally.weight:
            raise self._no_sample_agrees()
        intervals = dict(zip(texts, map(Interval._make, tally.answers().T.tolist()), strict=True))
        rows = zip(texts, plain.literals, self._outlook(tally)[1], strict=True)
        for text, literal, is_rare in rows:
            if literal in (TRUE, FALSE):
                intervals[text] = Interval(*[float(literal == TRUE)] * 3)
            elif is_rare:
                intervals[text] = self._rare(text, source) or intervals[text]
        self.effective_samples += tally.effective_samples
        return intervals, source.log_evidence

    def _serves(self, plain: _Source) -> bool:
        self._draw(plain, _FIRST_SAMPLES)
        least = self._costs.least_efficiency * plain.tally.samples
        return plain.tally.assured_samples >= least or self.samples >= self._most

    def _exact(self) -> _Source | None:
        theory = self._problem.theory
        # If the queries add nothing to the evidence's cone, compiling that has already failed.
        has_failed = self._costs.cheap and theory.given.issuperset(theory.nodes(theory.kept))
        if has_failed or self._costs.rows_for_exact_samples < 0:
            return None
        router = thrifty(self._problem.router, self._costs.for_exact_samples)
        exact = ExactWorlds(replace(self._problem, router=router))
        if exact.route.rows() > self._costs.rows_for_exact_samples:
            return None
        queries = list(self._problem.ground.queries.values())
        tally = Tally(len(queries), 0.0)
        return _Source(exact.run, exact.batch, queries, exact.sampler.log_evidence, tally)

    def _learnt(self, weigher: Weigher, plain: _Source) -> _Source:
        """Return a source with a proposal that is learnt, or the plain one if none is found."""
        if not (space := Space(weigher)).outcomes:
            return plain
        with self._problem.monitor.stage("adapt") as stage:
            found = (learning := Learning(space, self._rng)).run()
            stage.figures["samples"] = int(stage.figures.get("samples", 0)) + learning.spent
        if not found:
            return plain
        tally = Tally(len(plain.literals), None, found[1])
        return plain._replace(run=partial(space.run, found[0]), batch=space.batch, tally=tally)

    def _outlook(self, tally: Tally) -> tuple[Values, Truths]:
        """Return each query's shortfall, and whether observing it is a quicker way to the goal."""
        allowed = np.array([self._goal.reach(p) for p in tally.answers()[0].tolist()])
        shortfalls = tally.shortfalls(allowed)
        is_slow = tally.samples * shortfalls > max(self._costs.worth_adapting, tally.samples)
        return shortfalls, is_slow & (allowed < self._goal.tolerance)

    def _rare(self, text: str, given: _Source) -> Interval | None:
        """Observe a query too, and divide the probability of all that by the evidence's."""
        if self._most - self.samples < 2 * _FIRST_SAMPLES:
            return None
        ground = self._problem.ground
        evidence = [*ground.evidence, Observation(ground.queries[text], text, None)]
        problem = self._problem.about(replace(ground, queries={}, evidence=evidence))
        try:
            weigher, both = _likelihood_weighting(problem)
        except InconsistentEvidenceError:
            return Interval(0.0, 0.0, 0.0)
        if not self._serves(both):
            plain, both = both, self._learnt(weigher, both)
            self._draw(both, _FIRST_SAMPLES)
            if both is plain and not both.tally.weight and _is_impossible(problem):
                return Interval(0.0, 0.0, 0.0)
        if not both.tally.weight:
            return None
        above, below = both.tally, given.tally

        def estimate() -> float:
            return exp(min(both.log_evidence - given.log_evidence, 0))

        def allowed() -> float:
            return log1p(self._goal.reach(p) / p) if (p := estimate()) else 1.0

        def for_divisor() -> float:
            return float(shortfall(below.mean_error, below.unseen, _DIVISOR_SHARE * allowed()))

        def for_ratio() -> float:
            whole = allowed()
            other = min(below.mean_error, _DIVISOR_SHARE * whole)
            if hypot(above.mean_error, other) + above.unseen <= whole:
                return 0.0
            left = (whole**2 - other**2) ** 0.5
            return max(float(shortfall(above.mean_error, above.unseen, left)), 1.01)

        self._sample(given, for_divisor)
        self._sample(both, for_ratio)
        self.effective_samples += above.effective_samples
        p, spread = estimate(), exp(hypot(above.mean_error, below.mean_error))
        high = p * spread * (1 + above.unseen) if p else 0.0
        return Interval(p, p / spread / (1 + below.unseen), min(high, 1.0))

    def _sample(self, source: _Source, predicted: Callable[[], float]) -> None:
        """Draw until no shortfall is predicted, or the goal is out of reach."""
        tally = source.tally
        self._draw(source, _FIRST_SAMPLES)
        while self.samples < self._most:
            factor = tally.least_shortfall if tally.least_shortfall > 1 else predicted()
            is_hopeless = tally.samples * factor > _HOPELESS * self._most
            if factor <= 1 or (is_hopeless and tally.samples >= 16 * _FIRST_SAMPLES):
                return
            self._draw(source, int(tally.samples * min(factor * 1.05, _GROWTH)) + 1)

    def _draw(self, source: _Source, wanted: int) -> None:
        monitor, tally = self._problem.monitor, source.tally
        with monitor.stage("sample") as stage:
            while (count := min(wanted - tally.samples, self._most - self.samples)) > 0:
                stage.done, stage.total = tally.samples, wanted
                monitor.check()
                batch = source.run(count := min(count, source.batch), self._rng)
                tally.add([batch[literal] for literal in source.literals], batch.log_weights)
                self.samples += count
            stage.figures |= {"samples": self.samples, "effective": tally.effective_samples}

    def _no_sample_agrees(self) -> PlpError:
        if _is_impossible(self._problem):
            return self._problem.impossible()
        message = f"none of {self.samples:,} samples agrees with the evidence"
        return LimitError(message, hint=Hint("it is possible but rare: raise {samples}"))


def _likelihood_weighting(problem: Problem) -> tuple[Weigher, _Source]:
    try:
        simple = rewritten(problem.theory, Preserves.DISTRIBUTION, problem.monitor)
    except Contradiction:
        raise problem.impossible() from None
    kept = list(dict.fromkeys(x for x in simple.kept if x not in (TRUE, FALSE)))
    part = simple.restricted(simple.cone([*simple.evidence, *kept]), simple.evidence, kept)
    weigher = Weigher(part, problem.monitor)
    observed = (choice for choice in weigher.part.choices if weigher.observed.keys() & choice)
    if not all(masses := [weigher.chances[choice[0]].sum() for choice in observed]):
        raise problem.impossible()
    tally = Tally(len(simple.kept), weigher.log_weight_limit())
    return weigher, _Source(weigher.run, weigher.batch, simple.kept, sum(map(log, masses)), tally)


def _is_impossible(problem: Problem) -> bool:
    from plp.theory.cnf.conflict import minimal_conflict

    return bool(minimal_conflict(problem.theory, problem.monitor))
