"""Merge a disjunction into the one disjunction that reads it.

With `any :- f(_).` over many noisy-ors, each `f` ties its causes together. Merged, the rules can be
grouped by their cause instead, and the plan carries a single partial result.
"""

from dataclasses import replace

from plp.ir.program import Body
from plp.limits import Monitor
from plp.theory.theory import Theory, literals_of


def merge_nested_disjunctions(theory: Theory, monitor: Monitor) -> Theory:
    bodies, cyclic = theory.bodies, theory.cycle_of
    wide = {atom: own for atom, own in bodies.items() if len(own) > 1 and atom not in cyclic}
    inner = {body[0] for own in wide.values() for body in own if len(body) == 1} & wide.keys()
    if len(inner) < 2:
        return theory
    uses = theory.uses
    # The heads of an annotated disjunction stay, as the states of one variable.
    states = {x for choice in theory.ground.choices if choice.heads[1:] for x in choice.outcomes}
    inner = {x for x in inner if uses[x] == 1 and states.isdisjoint(literals_of(bodies[x]))}
    merged = {atom: own for atom, own in bodies.items() if atom not in inner}
    for atom in wide.keys() - inner:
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
