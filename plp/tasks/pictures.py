"""The probabilities that a picture shows as bars."""

from collections.abc import Sequence
from dataclasses import replace

from plp.ir.program import GroundProgram, Literal
from plp.limits import Monitor
from plp.tasks.query import answer


def atom_marginals(
    ground: GroundProgram, literals: Sequence[Literal], monitor: Monitor
) -> dict[Literal, float]:
    """Given the evidence."""
    asking = replace(ground, queries={str(x): x for x in literals}, observable={})
    return {int(text): value for text, value in answer(asking, monitor).answers.items()}
