"""A theory as a CNF with one model for each total choice that agrees with the evidence."""

from collections.abc import Collection

from plp.ir.program import Atom
from plp.limits import Monitor
from plp.theory.cnf.clauses import Clause, Cnf, CnfBuilder
from plp.theory.cnf.loops import add_completion, add_loop_formula, all_loops
from plp.theory.theory import Theory


def encode(theory: Theory, most_loops: int, monitor: Monitor) -> Cnf:
    """Return the Clark completion, the loop formulas and the evidence."""
    loops = [(atoms, all_loops(theory.bodies, atoms, most_loops)) for atoms in theory.cycles]
    too_many = [atoms for atoms, found in loops if found is None]
    cnf, choices = complete(theory, monitor, {atom for atoms in too_many for atom in atoms})
    for _, found in loops:
        for loop in found or ():
            add_loop_formula(cnf, loop)
    for literal in theory.evidence:
        cnf.add(cnf.literal(literal))
    cycles = [
        {
            cnf.literal(a): [tuple(map(cnf.literal, body)) for body in theory.bodies[a]]
            for a in atoms
        }
        for atoms in too_many
    ]
    return Cnf(cnf.size, cnf.clauses, cnf.atoms, choices, cycles)


def complete(
    theory: Theory, monitor: Monitor, undefined: Collection[Atom] = ()
) -> tuple[CnfBuilder, list[Clause]]:
    """Return the Clark completion, and the outcomes of each choice that needs several variables."""
    cnf, choices = CnfBuilder(), []
    for outcomes in theory.choices:
        if len(outcomes) == 2:
            cnf.atoms[outcomes[1]] = -cnf.literal(outcomes[0])
        else:
            choices.append(tuple(map(cnf.literal, outcomes)))
    for atom in theory.bodies:
        cnf.literal(atom)  # numbers the atoms before the gates
    for atom, bodies in theory.bodies.items():
        monitor.check()
        if atom not in undefined:
            add_completion(cnf, atom, bodies)
    return cnf, choices
