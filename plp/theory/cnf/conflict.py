"""Which of the observations cannot hold together."""

from plp.ir.program import Observation
from plp.limits import Monitor
from plp.theory.cnf.clauses import CnfLiteral
from plp.theory.cnf.completion import complete
from plp.theory.cnf.loops import founded_model
from plp.theory.cnf.sat import open_solver
from plp.theory.theory import Theory


def minimal_conflict(part: Theory, monitor: Monitor) -> list[Observation]:
    """Return observations that no possible world satisfies, with none to spare, if any."""
    (cnf, choices), evidence = complete(part, monitor), part.ground.evidence
    for outcomes in choices:
        cnf.exactly_one(outcomes)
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
