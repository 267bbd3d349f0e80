"""Why some literals hold: the outcomes that may help, and those that suffice in given worlds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from plp.graphs import reachable
from plp.inference.simulation import Batch, Worlds
from plp.ir.program import Atom, Body, Literal
from plp.theory.theory import Theory, literals_of


def helpful(part: Theory, target: Iterable[Literal]) -> set[Literal]:
    """Return the literals whose truth may help the target to hold."""

    def inputs(literal: Literal) -> list[Literal]:
        return [x if literal > 0 else -x for x in literals_of(part.bodies.get(abs(literal), ()))]

    return reachable(target, inputs)


def reasons(
    part: Theory, target: Iterable[Literal], batch: Batch, worlds: Worlds
) -> defaultdict[Literal, Worlds]:
    """Return where each literal is part of one sufficient reason for the target in these worlds."""
    needed = defaultdict[Literal, Worlds](int, dict.fromkeys(target, worlds))

    def prove(body: Body, where: Worlds) -> None:
        for literal in body if where else ():
            needed[literal] |= where

    def refute(literals: Iterable[Literal], where: Worlds) -> None:
        for literal in literals:
            if failing := where and where & batch[-literal]:
                needed[-literal] |= failing
                where ^= failing

    for atoms in reversed(part.components()):
        inside = set(atoms)
        if any(needed[atom] for atom in atoms):
            for head, body, where in reversed(_derivation(part, atoms, batch, worlds)):
                prove(body, where & needed[head])
        done = dict.fromkeys(atoms, 0)
        while grown := [atom for atom in atoms if needed[-atom] != done[atom]]:
            for atom in grown:
                new, done[atom] = needed[-atom] ^ done[atom], needed[-atom]
                for body in part.bodies[atom]:  # a false premise on the cycle costs no outcome
                    refute(sorted(body, key=lambda x: x not in inside), new)
    return needed


def _derivation(
    part: Theory, atoms: Sequence[Atom], batch: Batch, worlds: Worlds
) -> list[tuple[Atom, Body, Worlds]]:
    """Return the rules in the order in which they fire, with where each is first for its head."""
    derived, steps, before = dict.fromkeys(atoms, 0), list[tuple[Atom, Body, Worlds]](), -1
    while before < (before := len(steps)):
        for head in atoms:
            for body in part.bodies[head]:
                if not (where := worlds & batch[head] & ~derived[head]):
                    break
                for literal in body:
                    where &= derived[literal] if literal in derived else batch[literal]
                if where:
                    derived[head] |= where
                    steps.append((head, body, where))
    return steps
