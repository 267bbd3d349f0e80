"""Merge a disjunction into the one disjunction that reads it.

With `any :- f(_).` over many noisy-ors, each `f` ties its causes together. Merged, the rules can be
grouped by their cause instead, and the plan carries a single partial result.
"""

from dataclasses import replace

from plp.ir.program import Atom, Body
from plp.limits import Monitor
from plp.theory.theory import Theory, literals_of


def nested_disjunctions(theory: Theory) -> set[Atom]:
    """Return the atoms with several rules whose only use is as a whole body of another such."""
    bodies, wide = theory.bodies, _disjunctions(theory)
    inner = {body[0] for atom in wide for body in bodies[atom] if len(body) == 1} & wide
    if len(inner) < 2:
        return set()
    # The heads of an annotated disjunction stay, as the states of one variable.
    uses, states = theory.uses, theory.states
    return {x for x in inner if uses[x] == 1 and states.isdisjoint(literals_of(bodies[x]))}


def _disjunctions(theory: Theory) -> set[Atom]:
    return {atom for atom, own in theory.bodies.items() if len(own) > 1}.difference(theory.cycle_of)


def merge_nested_disjunctions(theory: Theory, monitor: Monitor) -> Theory:
    if not (inner := nested_disjunctions(theory)):
        return theory
    bodies = theory.bodies
    merged = {atom: own for atom, own in bodies.items() if atom not in inner}
    for atom in _disjunctions(theory) - inner:
        found: dict[Body, None] = {}
        pending = list(reversed(bodies[atom]))
        while pending:
            if len(body := pending.pop()) == 1 and body[0] in inner:
                pending += reversed(bodies[body[0]])
            else:
                found[body] = None
        merged[atom] = list(found)
    monitor.check()
    return replace(theory, bodies=merged)
