"""Worlds drawn given the evidence: what that depends on from a circuit, the rest run forward."""

from functools import cached_property

import numpy as np

from plp.circuit.sampling import Sampler
from plp.compile.offers import Needs
from plp.inference.problem import Problem
from plp.inference.simulation import Batch, Simulator, pack
from plp.theory.split import beyond

_CELLS_PER_BATCH = 1 << 25


class ExactWorlds:
    """The problem's queries can be looked up in its worlds. `route.rows()` predicts their cost."""

    def __init__(self, problem: Problem) -> None:
        theory = problem.theory
        rest, self._border = beyond(theory, theory.evidence)
        self._problem, self._simulator = (
            problem.about(theory.ground),
            Simulator(rest, problem.monitor),
        )
        self.route = self._problem.route(Needs(joint=self._border, fixed_weights=True))
        cells = len(theory.kept) + len(self._border) + 1
        self.batch = min(self._simulator.batch, max(_CELLS_PER_BATCH // cells, 1))
        """How many worlds to run at once."""

    @cached_property
    def sampler(self) -> Sampler:
        problem, circuit, weights = self._problem.compile(self.route)
        sampler = Sampler(circuit, weights, self._border, problem.monitor)
        problem.log_evidence(sampler.log_evidence)
        return sampler

    def run(self, count: int, rng: np.random.Generator) -> Batch:
        drawn = map(pack, self.sampler.draw(count, rng))
        return self._simulator.run(count, rng, dict(zip(self._border, drawn, strict=True)))
