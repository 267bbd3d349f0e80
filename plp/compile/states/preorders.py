"""The states of a front whose links may work one way.

A state is a matrix of bits. Its columns are the goals, and the atoms that later links lead from.
Its first row holds those that are founded, and each other row those that follow from one atom which
later links lead into. Paths into a founded atom are forgotten, and so are those out of an atom that
leads to the only goal.
"""

from collections.abc import Sequence
from itertools import count

import numpy as np
from numpy.typing import NDArray

from plp.circuit.cores import on_all_cores, slices
from plp.circuit.wiring import Indices
from plp.compile.states.front import FOUNDED, STATES_AT_ONCE, Front, States, premise_of
from plp.compile.states.front_order import Order
from plp.compile.states.ledger import Ledger
from plp.compile.states.network import Rule
from plp.compile.tables.packing import Words, identify
from plp.costs import Costs
from plp.ir.program import Atom

MOST_COLUMNS = 56


class Preorders(Front):
    def __init__(self, order: Order, goals: Sequence[Atom], ledger: Ledger, costs: Costs) -> None:
        super().__init__(order, goals, ledger, costs, costs.per_front_state)
        self._rows, self._kept = [FOUNDED], [0]
        self._columns = self._kept_columns = {goal: 1 << bit for bit, goal in enumerate(goals)}

    def _make_room(self, rules: Sequence[Rule]) -> None:
        self._rows, self._columns = [self._rows[i] for i in self._kept], self._kept_columns
        for rule in rules:
            if premise_of(rule) not in self._rows:
                self._rows.append(premise_of(rule))
            if rule.head not in self._columns:
                used = sum(self._columns.values())
                self._columns[rule.head] = next(1 << i for i in count() if not used >> i & 1)
        into, out, step = self._last_into, self._last_from, self._step
        self._kept = [i for i, x in enumerate(self._rows) if not i or into.get(x, -1) > step]
        self._kept_columns = {x: bit for x, bit in self._columns.items() if out.get(x, -1) > step}

    def widened(self, states: States) -> States:
        kind = np.min_scalar_type(max(self._columns.values()))
        wider = np.zeros((len(self._rows), states.shape[1]), kind)
        wider[: len(states)] = states
        return wider

    def _narrowed(self, states: States) -> States:
        return states[self._kept] & sum(self._kept_columns.values())

    def linked(self, states: States, rules: Sequence[Rule]) -> States:
        rows, columns, states = self._rows, self._columns, states.copy()
        bit = states.dtype.type
        for rule in rules:
            premise, head = premise_of(rule), rule.head
            gained = bit(columns[head]) | (states[rows.index(head)] if head in rows else bit(0))
            if premise in columns:
                states |= (states & columns[premise] != 0) * gained
            states[rows.index(premise)] |= gained
        states[1:] &= ~states[0]
        states &= ~np.array([columns.get(atom, 0) for atom in rows], bit)[:, None]
        if len(self._goals) == 1:
            states &= (states & 1) - bit(1) | bit(1)
        return states

    def is_barren(self, states: States) -> NDArray[np.bool_]:
        found: NDArray[np.bool_] = states[0] == 0
        return found & (self._last_from.get(FOUNDED, -1) <= self._step)

    def decided(self, states: States) -> tuple[Indices, Indices]:
        goals = (1 << len(self._goals)) - 1
        found = self.is_barren(states) | (states[0] & goals == goals)
        if all(self._last_into.get(goal, -1) <= self._step for goal in self._goals):
            found |= np.bitwise_or.reduce(states[1:], axis=0) & goals == 0
        gone = found.nonzero()[0]
        return gone, states[0, gone].astype(np.intp) & goals

    def _distinct(self, states: States) -> tuple[States, Indices]:
        width = max(self._kept_columns.values()).bit_length()
        numbers, examples = identify(words := _packed(states, width), 1 << width * len(states))
        # A word is fetched from memory once, where each of its rows would be.
        distinct = np.empty((len(states), len(examples)), states.dtype)

        def unpack(run: slice) -> None:
            own = [word.take(examples[run]) for word in words]
            for row, (word, shift) in enumerate(_places(len(states), width)):
                distinct[row, run] = own[word] >> shift & (1 << width) - 1

        on_all_cores(unpack, slices(len(examples), STATES_AT_ONCE))
        return distinct, numbers


def _places(rows: int, width: int) -> list[tuple[int, int]]:
    """Return the word and the shift of each row of a packed state."""
    return [(row // (64 // width), row % (64 // width) * width) for row in range(rows)]


def _packed(states: States, width: int) -> Words:
    places = _places(len(states), width)
    words = np.zeros((places[-1][0] + 1, states.shape[1]), np.uint64)

    def pack(run: slice) -> None:
        for row, (word, shift) in zip(states[:, run], places, strict=True):
            words[word, run] |= np.left_shift(row, shift, dtype=np.uint64)

    on_all_cores(pack, slices(states.shape[1], STATES_AT_ONCE))
    return list(words)
