"""Recognise the literals that are disjunctions of triggers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TYPE_CHECKING

from plp.graphs import reachable
from plp.ir.program import Body, Literal
from plp.theory.theory import Theory

if TYPE_CHECKING:
    from plp.circuit.wiring import Indices


class Triggers:
    """The literals that hold just where one of their triggers fires."""

    def __init__(self, part: Theory) -> None:
        self.facts = [choice for choice in part.choices if len(choice) == 2]
        self.row: dict[Literal, int] = {}
        """For a literal of a fact, the row of the facts' leaves in which it holds."""
        for number, (first, second) in enumerate(self.facts):
            self.row[first] = self.row[-second] = 2 * number
            self.row[second] = self.row[-first] = 2 * number + 1
        self.below: dict[Literal, tuple[list[Literal], list[int]]] = {}
        """For a derived literal, those that it is the disjunction of, and its own triggers."""
        self._numbers: dict[tuple[int, ...], int] = {}
        self._position: dict[Literal, int] = {}

    def covers(self, literal: Literal) -> bool:
        return literal in self.below or (literal in self.row and self._add(literal, [(literal,)]))

    def define(self, atom: Literal, bodies: Sequence[Body]) -> bool:
        """Note the atom's triggers or its negation's, and return False if neither has any."""
        negation = len(bodies) == 1 and self._add(-atom, [(-x,) for x in bodies[0]])
        return self._add(atom, bodies) or negation

    def _add(self, literal: Literal, bodies: Iterable[Body]) -> bool:
        others, own = list[Literal](), list[int]()
        for body in bodies:
            if len(body) in (1, 2) and all(map(self.row.__contains__, body)):
                rows = tuple(sorted(set(map(self.row.__getitem__, body))))
                own.append(self._numbers.setdefault(rows, len(self._numbers)))
            elif len(body) == 1 and body[0] in self.below:
                others += body
            else:
                return False
        self._position[literal], self.below[literal] = len(self.below), (others, own)
        return True

    def sort(self, literals: Sequence[Literal], joint: Sequence[Literal]) -> bool:
        """Tell each trigger's cause from its coin, or return False if one shares its coin."""
        import numpy as np

        listed = list(self._numbers)
        used = {x for literal in self._reached(literals) for x in self.below[literal][1]}
        readers = Counter(row // 2 for trigger in used for row in listed[trigger])
        readers.update(2 * [self.row[literal] // 2 for literal in joint if literal in self.row])
        self.causes, self.coins = np.zeros(len(listed), np.intp), np.full(len(listed), -1)
        for trigger in used:
            self.causes[trigger], *coin = sorted(listed[trigger], key=lambda x: -readers[x // 2])
            if coin:
                self.coins[trigger] = coin[0]
                if readers[coin[0] // 2] > 1:
                    return False
        return all(map(self.row.__contains__, joint))

    def pairs(self, sets: Sequence[Sequence[Literal]]) -> "tuple[Indices, Indices, int]":
        """Return each set's number with each of its triggers, and the literals that this walked."""
        import numpy as np

        masks = dict.fromkeys(reached := self._reached(chain(*sets)), 0)
        for number, literals in enumerate(sets):
            masks |= {literal: masks[literal] | 1 << number for literal in literals}
        found: dict[int, int] = {}
        for literal in sorted(reached, key=self._position.__getitem__, reverse=True):
            (others, own), mask = self.below[literal], masks[literal]
            for other in others:
                masks[other] |= mask
            for trigger in own:
                found[trigger] = found.get(trigger, 0) | mask
        size = (len(sets) + 7) // 8
        packed = np.frombuffer(
            b"".join(x.to_bytes(size, "little") for x in found.values()), np.uint8
        )
        filled = np.flatnonzero(packed)
        places, bits = np.unpackbits(packed[filled, None], axis=1, bitorder="little").nonzero()
        triggers, sets_of = np.divmod(filled[places], size)
        return 8 * sets_of + bits, np.array(list(found), np.intp)[triggers], len(reached)

    def _reached(self, literals: Iterable[Literal]) -> set[Literal]:
        return reachable(literals, lambda literal: self.below[literal][0])
