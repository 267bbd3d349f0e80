"""Which of the observations cannot hold together."""

from collections.abc import Sequence

from plp.ir.program import Observation
from plp.limits import Monitor
from plp.theory.cnf.clauses import CnfLiteral
from plp.theory.cnf.completion import complete
from plp.theory.cnf.loops import founded_model
from plp.theory.cnf.sat import open_solver
from plp.theory.stratify import StratifiedProgram


def minimal_conflict(
    stratified: StratifiedProgram, evidence: Sequence[Observation], monitor: Monitor
) -> list[Observation]:
    """Observations that no world of positive probability satisfies, with none to spare.

    Empty if the evidence is possible.
    """
    part = stratified.whole()
    cnf = complete(part, monitor)
    for choice in stratified.ground.choices:
        for outcome, probability in zip(choice.outcomes, choice.probabilities, strict=True):
            if probability == 0 and outcome in cnf.atoms:
                cnf.add(cnf.literal(-outcome))
    observations = {cnf.literal(seen.literal): seen for seen in reversed(evidence)}
    suspects = list(dict.fromkeys(cnf.literal(seen.literal) for seen in evidence))
    with open_solver(cnf, monitor) as solver:
        if founded_model(part.bodies, part.cycles, solver, suspects):
            return []
        suspects = list(filter(solver.core().__contains__, suspects))
        needed: list[CnfLiteral] = []
        while suspects:
            dropped = suspects.pop()
            if founded_model(part.bodies, part.cycles, solver, suspects + needed):
                needed.append(dropped)
            else:
                suspects = list(filter(solver.core().__contains__, suspects))
    return [observations[literal] for literal in suspects + needed[::-1]]
