"""The expectation and the variance of the total utility, given the evidence."""

import math
import warnings
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plp.algebra.scaled import MOMENTS
from plp.algebra.totals import total
from plp.arguments import Compiler
from plp.errors import PlpWarning
from plp.ground.grounder import Grounder
from plp.ground.program import Literal
from plp.limits import Monitor
from plp.tasks.joint import Joint
from plp.tasks.utilities import ground_utilities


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
        warnings.warn(PlpWarning("the program has no utility", hint=hint), stacklevel=3)
    ground, payoffs = grounder.finish(), defaultdict[Literal, float](float)
    for literal, payoff in utilities:
        payoffs[grounder.final(literal)] += payoff
    paying = {str(literal): literal for literal in payoffs}
    joint = Joint.compile(replace(ground, queries={}, observable=paying), monitor, compiler)
    likelihoods = {literal: MOMENTS.lift(np.ones(2)) for literal in payoffs}
    for literal, payoff in payoffs.items():
        likelihoods[literal][1, 2] = payoff
    with monitor.stage("evaluate"):
        weight, _, mean, variance = total(
            joint.circuit, MOMENTS, joint.weights, likelihoods, monitor
        )
    if not weight:
        raise joint.impossible()
    return Moments(float(mean), float(variance))
