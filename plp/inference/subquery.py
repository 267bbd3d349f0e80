"""The inference that `subquery` runs in the middle of grounding."""

from plp.errors import TermTypeError
from plp.ir.program import GroundProgram
from plp.limits import Monitor
from plp.syntax.terms import signature
from plp.tasks.query import answer

_LABELS_WITH_STAND_INS = ("?", "t", "nn")
"""Decisions, parameters and networks are grounded with probabilities that mean nothing."""


def answer_subquery(program: GroundProgram, monitor: Monitor) -> dict[str, float]:
    for choice in program.choices:
        names = (found[0] for label in choice.clause.labels if (found := signature(label)))
        if any(name in _LABELS_WITH_STAND_INS for name in names):
            message = "a `subquery` depends on this label, whose value is not known while grounding"
            raise TermTypeError(message, choice.clause.span, "call the goal itself instead")
    return answer(program, monitor).answers
