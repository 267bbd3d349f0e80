"""Why some literals hold: the outcomes that may help, and those that suffice in given worlds."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import log

import numpy as np

from plp.circuit.wiring import Indices
from plp.graphs import reachable
from plp.inference.simulation import Batch, Worlds, pack
from plp.ir.program import Atom, Body, Literal
from plp.theory.theory import Bodies, Theory, literals_of

SLICES = 3
"""The parts of a round's worlds, each of which is explained in an order of its own."""
_CLASS_WIDTH = 4.0
"""Bodies count as alike if the logarithms of their probabilities differ by about this much."""
_LEAST = -1e6


class Preference:
    """Which of an atom's bodies explains it, where several hold.

    Any fixed order would let a cause that is easy to bring about hide the others. So bodies fall
    into classes by their likeliest proof, were all literals independent, and these take turns.
    """

    def __init__(self, part: Theory, rng: np.random.Generator) -> None:
        chance, logs = part.ground.probabilities, defaultdict[Literal, float](float)
        for x in part.choice_of:
            for literal, p in (x, chance[x]), (-x, 1 - chance[x]):
                logs[literal] = log(p) if p > 0 else _LEAST
        for atom, bodies in part.bodies.items():
            proofs = (sum(logs[x] for x in body) for body in bodies)
            refutations = (max((logs[-x] for x in body), default=_LEAST) for body in bodies)
            logs[atom], logs[-atom] = max([*proofs, _LEAST]), max(sum(refutations), _LEAST)
        self._logs, self._rng = logs, rng
        self._classes: dict[Atom, Indices] = {}
        self._turns = defaultdict[Atom, int](int)

    def orders(self, atom: Atom, bodies: Sequence[Body]) -> list[list[int]]:
        """Return an order of the atom's bodies for each of the `SLICES` of a round's worlds."""
        if len(bodies) == 1:
            return [[0]] * SLICES
        if atom not in self._classes:
            logs = np.array([sum(map(self._logs.__getitem__, body)) for body in bodies])
            self._classes[atom] = np.unique((-logs / _CLASS_WIDTH).round(), return_inverse=True)[1]
        classes, turn = self._classes[atom], self._turns[atom]
        self._turns[atom] += SLICES - 1
        firsts = np.array([0, *range(turn + 1, turn + SLICES)])[:, None]
        ranks = (classes - firsts) % (classes.max() + 1) + self._rng.random((SLICES, len(bodies)))
        return list(ranks.argsort(axis=1).tolist())


def helpful(part: Theory, target: Iterable[Literal]) -> set[Literal]:
    """Return the literals whose truth may help the target to hold."""

    def inputs(literal: Literal) -> list[Literal]:
        return [x if literal > 0 else -x for x in literals_of(part.bodies.get(abs(literal), ()))]

    return reachable(target, inputs)


def reasons(
    part: Theory,
    target: Mapping[Literal, Worlds],
    batch: Batch,
    worlds: Worlds,
    preference: Preference,
    guards: Mapping[Atom, Body],
) -> defaultdict[Literal, Worlds]:
    """Return where each literal is part of one sufficient reason for the target.

    The target says in which of these worlds each of its literals is to be explained. A reason
    that has an outcome in `guards`, or its negation, proves that guard too.
    """
    needed = defaultdict[Literal, Worlds](int, target)
    turns = np.arange(len(batch.log_weights)) % SLICES
    slices = [worlds & pack(turns == number) for number in range(SLICES)]

    def prove(body: Body, where: Worlds) -> None:
        for literal in body if where else ():
            needed[literal] |= where

    def refute(literals: Iterable[Literal], where: Worlds) -> None:
        for literal in literals:
            if failing := where and where & batch[-literal]:
                needed[-literal] |= failing
                prove(guards.get(abs(literal), ()), failing)
                where ^= failing

    for atoms in reversed(part.components()):
        inside = set(atoms)
        if any(needed[atom] for atom in atoms):
            orders = {x: preference.orders(x, part.bodies[x]) for x in atoms}
            for number, some in enumerate(slices):
                bodies = {x: [part.bodies[x][i] for i in orders[x][number]] for x in atoms}
                for head, body, where in reversed(_derivation(bodies, batch, some)):
                    prove(body, where & needed[head])
        done = dict.fromkeys(atoms, 0)
        while grown := [atom for atom in atoms if needed[-atom] != done[atom]]:
            for atom in grown:
                new, done[atom] = needed[-atom] ^ done[atom], needed[-atom]
                for body in part.bodies[atom]:  # a false premise on the cycle costs no outcome
                    refute(sorted(body, key=lambda x: x not in inside), new)
    return needed


def _derivation(bodies: Bodies, batch: Batch, worlds: Worlds) -> list[tuple[Atom, Body, Worlds]]:
    """Return the rules in the order in which they fire, with where each is first for its head."""
    derived, steps, before = dict.fromkeys(bodies, 0), list[tuple[Atom, Body, Worlds]](), -1
    while before < (before := len(steps)):
        for head, own in bodies.items():
            for body in own:
                if not (where := worlds & batch[head] & ~derived[head]):
                    break
                for literal in body:
                    where &= derived[literal] if literal in derived else batch[literal]
                if where:
                    derived[head] |= where
                    steps.append((head, body, where))
    return steps
