"""The weighted CNF in DIMACS, as the model counting competition writes it."""

from collections.abc import Iterator, Mapping

from plp.ir.names import atom_names, outcome_probabilities
from plp.ir.program import Atom, GroundProgram
from plp.limits import Monitor
from plp.theory.cnf.completion import encode
from plp.theory.stratify import stratify


def write_dimacs(ground: GroundProgram, monitor: Monitor) -> str:
    """A CNF whose weighted model count is the probability of the evidence."""
    part = stratify(ground, monitor).whole()
    with monitor.stage("cnf") as stage:
        cnf = encode(part, monitor)
        stage.figures |= {"variables": cnf.size, "clauses": len(cnf.clauses)}
        lines = [f"p cnf {cnf.size} {len(cnf.clauses)}", "c t wmc"]
        lines += describe_variables(ground, cnf.atoms, cnf.size)
        lines += (" ".join(map(str, (*clause, 0))) for clause in cnf.clauses)
    return "\n".join(lines) + "\n"


def describe_variables(
    ground: GroundProgram, literals: Mapping[Atom, int], size: int
) -> Iterator[str]:
    """Comment lines with the literal of each atom and of each query, and every literal's weight."""
    names, probabilities = atom_names(ground), outcome_probabilities(ground)
    for atom, literal in literals.items():
        yield f"c atom {literal} {_one_line(names[atom])}"
    for text, asked in ground.queries.items():
        yield f"c query {literals[asked] if asked > 0 else -literals[-asked]} {_one_line(text)}"
    weights = {literal: probabilities.get(atom, 1) for atom, literal in literals.items()}
    for variable in range(1, size + 1):
        for literal in (variable, -variable):
            yield f"c p weight {literal} {weights.get(literal, 1)!r} 0"


def _one_line(text: str) -> str:
    return "\\n".join(text.splitlines())
