"""Estimate the queries of a ground problem, with the plainest sampling that serves each."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from math import log
from typing import NamedTuple

import numpy as np

from plp.errors import LimitError, PlpError
from plp.estimation.cheap import thrifty
from plp.estimation.goal import Goal
from plp.estimation.importance import Mixture, Proposals
from plp.estimation.tally import Tally
from plp.hints import Hint
from plp.inference.exact_worlds import ExactWorlds
from plp.inference.problem import Problem
from plp.inference.simulation import Batch, Simulator
from plp.ir.program import FALSE, TRUE, Literal, Observation
from plp.theory.rewrites import Preserves, rewritten
from plp.theory.theory import Contradiction

_FIRST_SAMPLES = 4096
_GROWTH = 8
"""The most by which the samples grow on one prediction."""
_HOPELESS = 100
"""Sampling stops once the goal is predicted to take this many times the samples allowed."""


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


class _Source(NamedTuple):
    run: Callable[[int, np.random.Generator], Batch]
    batch: int
    literals: Sequence[Literal]
    """What each query is in those worlds."""
    log_factor: float
    """Of the part of the evidence's probability that is left out of every world's weight."""


class Sampling:
    """It draws `most` worlds at most, beside those from which it learns a proposal."""

    def __init__(self, problem: Problem, goal: Goal, most: int, rng: np.random.Generator) -> None:
        self._problem, self._goal, self._most, self._rng = problem, goal, most, rng
        self._costs = problem.router.costs
        self.samples, self.effective_samples = 0, 0.0
        try:
            simple = rewritten(problem.theory, Preserves.DISTRIBUTION, problem.monitor)
        except Contradiction:
            raise problem.impossible() from None
        kept = list(dict.fromkeys(x for x in simple.kept if x not in (TRUE, FALSE)))
        part = simple.restricted(simple.cone([*simple.evidence, *kept]), simple.evidence, kept)
        self._simulator = simulator = Simulator(part, problem.monitor)
        observed = (choice for choice in part.choices if simulator.observed.keys() & choice)
        if not all(masses := [simulator.chances[choice[0]].sum() for choice in observed]):
            raise problem.impossible()
        self._plain = _Source(simulator.run, simulator.batch, simple.kept, sum(map(log, masses)))

    def run(self) -> tuple[dict[str, Interval], float]:
        """Return the intervals, and the logarithm of the evidence's probability."""
        source, tally = self._given_evidence()
        self._sample(source, tally, leaves_rare=True)
        if not tally.weight:
            raise self._no_sample_agrees()
        self.effective_samples += tally.effective_samples
        queries, intervals = self._problem.ground.queries, {}
        rows = zip(tally.answers().T.tolist(), self._are_rare(tally), strict=True)
        for text, literal, (row, is_rare) in zip(queries, self._plain.literals, rows, strict=True):
            if literal in (TRUE, FALSE):
                row = [float(literal == TRUE)] * 3
            elif is_rare:
                row = self._rare(text, literal) or row
            intervals[text] = Interval(*row)
        return intervals, tally.log_mean_weight + source.log_factor

    def _given_evidence(self) -> tuple[_Source, Tally]:
        """Try likelihood weighting, then exact samples, and then a proposal that is learnt."""
        source, queries = self._plain, list(self._problem.ground.queries.values())
        tally = Tally(len(queries), self._simulator.log_weight_limit())
        self._draw(source, tally, _FIRST_SAMPLES)
        is_efficient = tally.assured_samples >= self._costs.least_efficiency * tally.samples
        if is_efficient or self.samples >= self._most:
            return source, tally
        router = thrifty(self._problem.router, self._costs.for_exact_samples)
        exact = ExactWorlds(replace(self._problem, router=router))
        if exact.route.rows() <= self._costs.rows_for_exact_samples:
            source = _Source(exact.run, exact.batch, queries, exact.sampler.log_evidence)
            return source, Tally(len(queries), 0.0)
        if self._for_evidence:
            return self._from(self._for_evidence, source.literals), Tally(len(queries))
        return source, tally

    @cached_property
    def _proposals(self) -> Proposals:
        return Proposals(self._simulator)

    @cached_property
    def _for_evidence(self) -> Mixture | None:
        return self._learn([]) if self._simulator.observed else self._proposals.prior

    def _learn(self, query: Sequence[Literal]) -> Mixture | None:
        with self._problem.monitor.stage("adapt") as stage:
            mixture = self._proposals.learn(query, self._rng)
            stage.figures["samples"] = self._proposals.spent
        return mixture

    def _from(self, mixture: Mixture, literals: Sequence[Literal]) -> _Source:
        run = partial(self._proposals.run, mixture)
        return _Source(run, self._proposals.batch, literals, self._plain.log_factor)

    def _rare(self, text: str, literal: Literal) -> list[float] | None:
        """Estimate one query from worlds of which half are drawn to make it true."""
        if self._most - self.samples < _FIRST_SAMPLES or not self._for_evidence:
            return None
        if not (mixture := self._learn([literal])):
            query = Observation(self._problem.ground.queries[text], text, None)
            return [0.0] * 3 if self._is_impossible(query) else None
        tally = Tally(1)
        self._sample(self._from(mixture.beside(self._for_evidence), [literal]), tally)
        self.effective_samples += tally.effective_samples
        return list(tally.answers()[:, 0].tolist())

    def _are_rare(self, tally: Tally) -> list[bool]:
        """Tell for which queries a proposal of their own is the quicker way to the goal."""
        needed, estimates = tally.samples * tally.shortfalls(self._goal), tally.answers()[0]
        return [
            self._goal.reach(p) < self._goal.tolerance
            and n > max(self._costs.worth_adapting, tally.samples)
            for p, n in zip(estimates.tolist(), needed.tolist(), strict=True)
        ]

    def _sample(self, source: _Source, tally: Tally, leaves_rare: bool = False) -> None:
        """Add to the tally until it has the goal, or that is out of reach."""
        uncertain = np.array([x not in (TRUE, FALSE) for x in source.literals], bool)
        self._draw(source, tally, _FIRST_SAMPLES)
        while self.samples < self._most:
            shortfalls = tally.shortfalls(self._goal)
            if leaves_rare:  # each has to be seen rare in many samples, or a few would mislead
                enough = self._costs.worth_adapting / _GROWTH / tally.samples
                shortfalls[np.array(self._are_rare(tally), bool)] = enough
            shortfall = max(shortfalls[uncertain].max(initial=0), tally.least_shortfall)
            is_hopeless = tally.samples * shortfall > _HOPELESS * self._most
            if shortfall <= 1 or (is_hopeless and tally.samples >= 16 * _FIRST_SAMPLES):
                return
            self._draw(source, tally, int(tally.samples * min(shortfall * 1.05, _GROWTH)) + 1)

    def _draw(self, source: _Source, tally: Tally, wanted: int) -> None:
        monitor = self._problem.monitor
        with monitor.stage("sample") as stage:
            while (count := min(wanted - tally.samples, self._most - self.samples)) > 0:
                stage.done, stage.total = tally.samples, wanted
                monitor.check()
                batch = source.run(count := min(count, source.batch), self._rng)
                tally.add([batch[literal] for literal in source.literals], batch.log_weights)
                self.samples += count
            stage.figures |= {"samples": self.samples, "effective": tally.effective_samples}

    def _is_impossible(self, *further: Observation) -> bool:
        from plp.theory.cnf.conflict import minimal_conflict

        ground = self._problem.ground
        problem = self._problem.about(replace(ground, evidence=[*ground.evidence, *further]))
        return bool(minimal_conflict(problem.theory, problem.monitor))

    def _no_sample_agrees(self) -> PlpError:
        if self._is_impossible():
            return self._problem.impossible()
        message = f"none of {self.samples:,} samples agrees with the evidence"
        return LimitError(message, hint=Hint("it is possible but rare: raise {samples}"))
