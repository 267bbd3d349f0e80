"""Marginals of a tiny program, from its SDD and the SDD library's own model count.

Loading numpy for the circuit would take longer than all the rest of such a run.
"""

from math import log, prod

from plp.limits import Monitor
from plp.theory.stratify import StratifiedProgram

_MOST_RULES = 120
_MOST_OUTCOMES = 150
_LEAST_WORLD = 1e-280
"""The library counts in plain doubles, so no world may be so unlikely that it underflows."""


def count_tiny(
    program: StratifiedProgram, monitor: Monitor
) -> tuple[dict[str, float], float] | None:
    """The answers and the logarithm of P(evidence); None if it is not tiny or that is 0."""
    ground = program.ground
    if len(ground.rules) > _MOST_RULES or len(ground.choices) > _MOST_OUTCOMES / 2:
        return None
    if sum(len(choice.probabilities) for choice in ground.choices) > _MOST_OUTCOMES:
        return None
    if prod(min(filter(None, choice.probabilities)) for choice in ground.choices) < _LEAST_WORLD:
        return None
    from plp.compile.sdd.diagram import SddPlan
    from plp.ir.names import outcome_probabilities

    with monitor.stage("plan"):
        plan = SddPlan(program.whole(), monitor)
    with monitor.stage("sdd") as stage:
        stage.figures["width"] = plan.width
        counted = plan.count_if_tiny(outcome_probabilities(ground))
    if not counted or not counted[0]:
        return None
    weight, shares = counted
    answers = {text: min(share, 1.0) for text, share in zip(ground.queries, shares, strict=False)}
    return answers, (min(log(weight), 0.0) if ground.evidence else 0.0) + ground.log_scale
