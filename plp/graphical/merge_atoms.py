"""Merges the copies that the grounder makes of an atom for different patterns of call."""

from dataclasses import replace

from plp.ir.program import Atom, GroundProgram, Literal
from plp.limits import Monitor
from plp.syntax.terms import Term
from plp.theory.theory import as_written


def without_twins(ground: GroundProgram, monitor: Monitor) -> GroundProgram:
    """Merge the atoms that have the same name and the same rules."""
    named = [term for term in ground.names if term is not None]
    if len(set(named)) == len(named):
        return ground
    first: dict[tuple[Term | None, frozenset[frozenset[Literal]]], Atom] = {}
    moved: dict[Literal, Literal] = {}
    bodies = {x: own for x, own in as_written(ground, monitor).bodies.items() if x in ground.bodies}
    for atom, own in bodies.items():
        rules = frozenset(frozenset(map(moved.get, body, body)) for body in own)
        if (twin := first.setdefault((ground.names[atom], rules), atom)) != atom:
            moved |= {atom: twin, -atom: -twin}
    kept = [rule for rule in ground.rules if rule[0] in bodies and rule[0] not in moved]
    dropped = {head for head, _, _ in ground.rules}.difference(head for head, _, _ in kept)
    names = [None if atom in dropped else term for atom, term in enumerate(ground.names)]
    return replace(ground, names=names, rules=kept).renumbered(moved)
