"""Many cases of one problem: whether they share a circuit, and how each one's evidence enters."""

from collections.abc import Callable, Mapping

from plp.circuit.wiring import Values
from plp.compile.router import Route
from plp.inference.problem import Problem
from plp.ir.program import Literal, Observation
from plp.scenarios.chunk import SEEN_FALSE, SEEN_TRUE, Chunk


def compiling_seconds(problem: Problem) -> float:
    """Predict the seconds to compile a narrow circuit for one case."""
    costs = problem.router.costs
    return costs.per_circuit + costs.per_rule * len(problem.ground.rules)


def is_worth_sharing(
    shared: Route, evaluations: float, apart: float, own_rows: Callable[[], float] = lambda: 0
) -> bool:
    """Tell whether one circuit that keeps the evidence open beats a circuit for each case.

    Those take `apart` seconds to make, and `own_rows` predicts the size of one.
    """
    costs = shared.context.costs
    excess = shared.rows() - apart / costs.per_row / max(evaluations, 1)
    return excess <= 0 or excess <= costs.much_wider * own_rows()


def observations(case: Chunk, observable: Mapping[str, Literal]) -> tuple[Observation, ...]:
    """Return the evidence of a chunk's first case, for a circuit that is conditioned on it."""
    return tuple(
        Observation(sign * observable[atom], atom, None)
        for atom, seen in case.evidence.items()
        for bit, sign in ((SEEN_TRUE, 1), (SEEN_FALSE, -1))
        if seen[0] & bit
    )


def likelihoods(
    by_atom: Mapping[str, Values], observable: Mapping[str, Literal]
) -> dict[Literal, Values]:
    """Return the likelihoods by literal, which atoms that are always equal share."""
    found: dict[Literal, Values] = {}
    for atom, pair in by_atom.items():
        literal = observable[atom]
        found[literal] = found[literal] * pair if literal in found else pair
    return found
