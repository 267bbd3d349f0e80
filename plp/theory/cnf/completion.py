"""A part as a CNF with one model for each total choice that agrees with the evidence."""

from plp.limits import Monitor
from plp.theory.cnf.clauses import Cnf, CnfBuilder
from plp.theory.cnf.loops import add_completion, add_loop_formula, needed_loops
from plp.theory.cnf.ranking import add_ranking
from plp.theory.theory import Part

LOOP_BUDGET = 100
"""Past so many loop formulas, a component gets the polynomial encoding."""


def encode(part: Part, monitor: Monitor, loop_budget: int = LOOP_BUDGET) -> Cnf:
    """The Clark completion, what rules out self-supporting loops, and the evidence."""
    cnf = complete(part, monitor)
    for component in part.cycles:
        loops = needed_loops(part.bodies, component, monitor, loop_budget)
        if loops is None:
            add_ranking(cnf, part.bodies, component, monitor)
        else:
            for loop in loops:
                add_loop_formula(cnf, loop)
    for literal in part.evidence:
        cnf.add(cnf.literal(literal))
    return cnf.build()


def complete(part: Part, monitor: Monitor) -> CnfBuilder:
    """The choices and the Clark completion, whose models may still hold unfounded loops."""
    cnf = CnfBuilder()
    for outcomes in part.choices:
        if len(outcomes) == 2:
            cnf.atoms[outcomes[1]] = -cnf.literal(outcomes[0])
        else:
            cnf.exactly_one([cnf.literal(outcome) for outcome in outcomes])
    for atom in part.bodies:
        cnf.literal(atom)  # numbers the atoms before the gates
    for atom, bodies in part.bodies.items():
        monitor.check()
        add_completion(cnf, atom, bodies)
    return cnf
