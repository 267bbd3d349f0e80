"""Lower and upper probabilities over stable models (the credal semantics)."""

from collections.abc import Iterable
from typing import NamedTuple

from plp.arguments import Compiler
from plp.ground.program import Body, GroundProgram
from plp.limits import Monitor
from plp.logic.credal import CredalProgram
from plp.syntax.program import Clause
from plp.tasks.marginals import answer


class Bounds(NamedTuple):
    """Over all ways to share each world's probability among its stable models."""

    lower: float
    upper: float


def credal_bounds(
    ground: GroundProgram,
    constraints: Iterable[tuple[Body, Clause]],
    monitor: Monitor,
    compiler: Compiler = "auto",
) -> dict[str, Bounds]:
    """`ground` must hold every cycle through an odd number of negations, asked about or not."""
    with monitor.stage("stable models"):
        program = CredalProgram(ground, constraints, monitor)
        extremes = {text: program.extremes(query) for text, query in ground.queries.items()}
    asked = {str(literal): literal for pair in extremes.values() for x in pair for literal in x}
    mass = answer(program.stratified(asked), monitor, compiler).answers

    def share(own: int, rival: int, *, alone: float) -> float:
        total = mass[str(own)] + mass[str(rival)]
        return mass[str(own)] / total if total else alone

    # The query is least likely if it gets only the worlds that it must, and its negation all that
    # it can. Where neither gets any, the other bound's worlds are the only ones with the evidence.
    return {
        text: Bounds(
            share(holds.every, fails.some, alone=1.0), share(holds.some, fails.every, alone=0.0)
        )
        for text, (holds, fails) in extremes.items()
    }
