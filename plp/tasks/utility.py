"""The expectation and the variance of the total utility, given the evidence."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plp.algebra.moments import MomentSemiring
from plp.algebra.totals import total
from plp.errors import EvaluationError, warn
from plp.ground.grounder import Grounder
from plp.ground.utilities import ground_utilities
from plp.inference.arguments import Compiler
from plp.inference.joint import Joint
from plp.ir.program import Literal
from plp.limits import Monitor
from plp.tasks.cones import numbered

_TOLERANCE = 1e-10


class Moments(NamedTuple):
    mean: float
    variance: float

    @property
    def deviation(self) -> float:
        return math.sqrt(self.variance)


def total_utility(grounder: Grounder, monitor: Monitor, compiler: Compiler) -> Moments:
    """The grounder has the evidence."""
    if not (utilities := ground_utilities(grounder)):
        hint = "add a clause such as `utility(wet, -10).`"
        warn("the program has no utility", hint=hint)
    ground, payoffs = grounder.finish(), defaultdict[Literal, float](float)
    for literal, payoff in utilities:
        payoffs[grounder.final(literal)] += payoff
    paying = numbered(payoffs)
    joint = Joint.compile(replace(ground, queries={}, observable=paying), monitor, compiler)
    for subtracts in (True, False):  # the first is much the faster on wide programs
        semiring = MomentSemiring(subtracts=subtracts)
        factors = {literal: semiring.lift(np.ones(2)) for literal in payoffs}
        for literal, payoff in payoffs.items():
            factors[literal][1, 2] = payoff
        with monitor.stage("evaluate"), np.errstate(over="ignore", invalid="ignore"):
            weight, _, mean, variance = total(
                joint.circuit, semiring, joint.weights, factors, monitor
            )
        if not weight:
            raise joint.impossible()
        if semiring.rounding <= _TOLERANCE * variance < math.inf:
            return Moments(float(mean), float(variance))
    raise EvaluationError("the variance of the utility is too large for a double")
