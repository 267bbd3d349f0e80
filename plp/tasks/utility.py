"""The expectation and the variance of the total utility, given the evidence."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from plp.algebra.moments import MomentSemiring
from plp.compile.offers import Needs
from plp.errors import EvaluationError, warn
from plp.ground.utilities import ground_utilities
from plp.inference.arguments import Compiler, Evidence
from plp.inference.subject import Subject
from plp.ir.program import Literal

_TOLERANCE = 1e-10


class Moments(NamedTuple):
    mean: float
    variance: float

    @property
    def deviation(self) -> float:
        return math.sqrt(self.variance)


def utility(subject: Subject, evidence: Evidence = (), *, compiler: Compiler = "auto") -> Moments:
    """Return the mean and the variance of the total `utility/2`, given the evidence."""
    grounder = subject.rewritten().grounder(evidence)
    if not (utilities := ground_utilities(grounder)):
        hint = "add a clause such as `utility(wet, -10).`"
        warn("the program has no utility", hint=hint)
    ground, payoffs = grounder.finish(), defaultdict[Literal, float](float)
    for literal, payoff in utilities:
        payoffs[grounder.final(literal)] += payoff
    problem, circuit, weights = subject.problem(ground, compiler).compile(
        Needs(joint=payoffs, fixed_weights=True)
    )
    monitor = problem.monitor
    for subtracts in (True, False):  # the first is much the faster on wide programs
        semiring = MomentSemiring(subtracts=subtracts)
        factors = {literal: semiring.lift(np.ones(2)) for literal in payoffs}
        for literal, payoff in payoffs.items():
            factors[literal][1, 2] = payoff
        with monitor.stage("evaluate"), np.errstate(over="ignore", invalid="ignore"):
            weight, _, mean, variance = semiring.total_of(circuit, weights, factors, monitor)
        if not weight:
            raise problem.impossible()
        if semiring.rounding <= _TOLERANCE * variance < math.inf:
            return Moments(float(mean), float(variance))
    raise EvaluationError("the variance of the utility is too large for a double")
