"""Merges the copies that the grounder makes of an atom for different patterns of call."""

from collections.abc import Mapping
from dataclasses import replace

from plp.graphical.dependencies import rules_as_written
from plp.ir.program import Atom, GroundProgram, Literal
from plp.limits import Monitor
from plp.syntax.terms import Term


def without_twins(ground: GroundProgram, monitor: Monitor) -> GroundProgram:
    """Atoms with the same name and the same rules become one."""
    named = [term for term in ground.names if term is not None]
    if len(set(named)) == len(named):
        return ground
    first: dict[tuple[Term | None, frozenset[frozenset[Literal]]], Atom] = {}
    moved: dict[Literal, Literal] = {}
    bodies = rules_as_written(ground, monitor)[0]
    for atom, own in bodies.items():
        rules = frozenset(frozenset(map(moved.get, body, body)) for body in own)
        if (twin := first.setdefault((ground.names[atom], rules), atom)) != atom:
            moved |= {atom: twin, -atom: -twin}
    kept = [rule for rule in ground.rules if rule[0] in bodies and rule[0] not in moved]
    dropped = {head for head, _, _ in ground.rules}.difference(head for head, _, _ in kept)
    names = [None if atom in dropped else term for atom, term in enumerate(ground.names)]
    return renumbered(replace(ground, names=names, rules=kept), moved)


def renumbered(ground: GroundProgram, moved: Mapping[Literal, Literal]) -> GroundProgram:
    """With other literals in place of these, in the bodies and the questions."""
    return replace(
        ground,
        rules=[(head, tuple(map(moved.get, x, x)), clause) for head, x, clause in ground.rules],
        queries={text: moved.get(x, x) for text, x in ground.queries.items()},
        evidence=[x._replace(literal=moved.get(x.literal, x.literal)) for x in ground.evidence],
        observable={text: moved.get(x, x) for text, x in ground.observable.items()},
    )
