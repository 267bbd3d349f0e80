"""Which observation would say most about the queries: their mutual information with each."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plp.circuit.marginals import Evaluator
from plp.circuit.semiring import Values
from plp.errors import TermTypeError
from plp.hints import Hint
from plp.inference.arguments import Compiler
from plp.inference.joint import Joint
from plp.ir.program import GroundProgram
from plp.limits import Monitor

_ROUNDING = 1e-15


class Suggestion(NamedTuple):
    atom: str
    information: float
    """By how many nats observing it is expected to lower the entropy of the queries."""
    probability: float
    """That it is true, given the evidence so far."""


def suggest(ground: GroundProgram, monitor: Monitor, compiler: Compiler) -> list[Suggestion]:
    """The observable atoms, the best first. Several queries count as one many-valued one."""
    if not ground.queries:
        raise TermTypeError("there is no query to learn about", hint=Hint("name it with {queries}"))
    candidates = {text: x for text, x in ground.observable.items() if text not in ground.queries}
    swapped = replace(ground, queries=candidates, observable=ground.queries)
    joint = Joint.compile(swapped, monitor, compiler, negations=True)
    with monitor.stage("evaluate"):
        truths, weights = joint.table(Hint("name just the queries that matter, with {queries}"))
        evaluator = Evaluator(joint.circuit, list(candidates.values()))
        given = np.hstack(list(joint.given_each(evaluator, truths)))
    overall = np.minimum(given @ weights, 1)
    gains = _surprise(given, overall) + _surprise(1 - given, 1 - overall)
    information = np.where(gains @ weights > _ROUNDING, gains @ weights, 0)
    found = map(Suggestion, candidates, information.tolist(), overall.tolist())
    return sorted(found, key=lambda suggestion: -suggestion.information)


def _surprise(given: Values, overall: Values) -> Values:
    """`given * log(given / overall)`, and zero where either is."""
    overall = np.broadcast_to(overall[:, None], given.shape)
    both = (given > 0) & (overall > 0)
    ratios: Values = np.divide(given, overall, out=np.ones_like(given), where=both)
    return given * np.log(ratios)
