"""The states of a front whose links work both ways: partitions of its atoms, in one word each.

Each atom has a slot of four bits, for the *label* of its block: the slot of the member that stays
longest. So an atom leaves without changing any other label. The last slot stands for what is
founded, and never leaves. A slot stores its label xor its own number, which is zero for a loner.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from itertools import count
from operator import or_

import numpy as np
from numpy.typing import NDArray

from plp.circuit.cores import slices
from plp.circuit.wiring import Indices
from plp.compile.states.front import FOUNDED, Front, States, premise_of
from plp.compile.states.front_order import Order
from plp.compile.states.ledger import Ledger
from plp.compile.states.network import Rule
from plp.compile.states.preorders import Preorders
from plp.compile.tables.packing import identify
from plp.costs import Costs
from plp.ir.program import Atom

_SOURCE = 15
_IN_CACHE = 1 << 15
_NUMBERS, _ONES = np.uint64(0xFEDCBA9876543210), np.uint64(0x1111111111111111)
_FIRST, _SECOND = np.divmod(np.arange(256, dtype=np.uint64), np.uint64(16))
"""All pairs of labels."""


def front_of(order: Order, goals: Sequence[Atom], ledger: Ledger, costs: Costs) -> Front:
    return (Partitions if fits_partitions(order, goals) else Preorders)(order, goals, ledger, costs)


def fits_partitions(order: Order, goals: Sequence[Atom]) -> bool:
    """Tell whether the slots suffice, and running every rule backwards too would change no goal."""
    rules = [rule for link in order.links for rule in link]
    causes, read = Counter(rule.head for rule in rules), set(map(premise_of, rules))

    def is_two_way(rule: Rule, link: Sequence[Rule]) -> bool:
        head, premise = rule.head, premise_of(rule)
        if premise == FOUNDED or [head] == [*goals] or (causes[head] == 1 and head not in read):
            return True
        back = (x for x in link if x.head == premise and premise_of(x) in (head, FOUNDED))
        return any(x.guards == rule.guards for x in back)

    are_two_way = all(is_two_way(rule, link) for link in order.links for rule in link)
    return are_two_way and max(_slots(order, goals).values()) < _SOURCE


def _exits(order: Order) -> dict[Atom, int]:
    """Return the place of each atom's last link."""
    rules = ((step, rule) for step, link in enumerate(order.links) for rule in link)
    return {atom: step for step, rule in rules for atom in (rule.head, *rule.premises)}


def _slots(order: Order, goals: Sequence[Atom]) -> dict[Atom, int]:
    """The goals keep the first slots for good, and each other atom takes the first that is free."""
    exits, slots = _exits(order), {goal: slot for slot, goal in enumerate(goals)}
    ends = dict.fromkeys(slots.values(), len(order.links))
    for step, link in enumerate(order.links):
        for atom in (atom for rule in link for atom in (rule.head, *rule.premises)):
            if atom not in slots:
                slots[atom] = slot = next(i for i in count() if ends.get(i, -1) < step)
                ends[slot] = exits[atom]
    return slots


class Partitions(Front):
    def __init__(self, order: Order, goals: Sequence[Atom], ledger: Ledger, costs: Costs) -> None:
        super().__init__(order, goals, ledger, costs, costs.per_partition)
        self._slots: Mapping[Atom, int] = _slots(order, goals) | {FOUNDED: _SOURCE}
        self._exits, self._live = _exits(order), set(goals)
        self._ranks = np.arange(16) + 16 * len(order.links)
        """The label of a block is its slot of the highest rank."""

    def _make_room(self, rules: Sequence[Rule]) -> None:
        for atom in {x for rule in rules for x in (rule.head, *rule.premises) if x in self._slots}:
            self._live.add(atom)
            if atom not in self._goals:
                self._ranks[self._slots[atom]] = self._slots[atom] + 16 * self._exits[atom]
        self._live = {atom for atom in self._live if self._exits.get(atom, -1) > self._step}
        self._open, self._kept = self._ones(self._live), self._ones([*self._live, *self._goals])
        is_first_higher = (self._ranks[:, None] > self._ranks).ravel()
        self._losers = np.where(is_first_higher, _SECOND, _FIRST) * _ONES ^ _NUMBERS

    def _ones(self, atoms: Iterable[Atom]) -> int:
        return sum({1 << 4 * self._slots[atom] for atom in atoms})

    def widened(self, states: States) -> States:
        return states.astype(np.uint64, copy=False)

    def linked(self, states: States, rules: Sequence[Rule]) -> States:
        slots = self._slots
        ends = ((slots[x.head], slots[premise_of(x)]) for x in rules if premise_of(x) in slots)
        for low, high in {(min(pair), max(pair)) for pair in ends}:
            pairs = (states >> 4 * low & 15) << 4 | states >> 4 * high & 15
            pairs ^= low << 4 | high
            moves = _zero_slots(states ^ self._losers.take(pairs.view(np.int64)))
            moves *= (pairs ^ pairs >> 4) & 15
            states = states ^ moves
        return states

    def _narrowed(self, states: States) -> States:
        return states & 15 * self._kept

    def _lacks(self, states: States, labels: Sequence[int], among: int) -> NDArray[np.bool_]:
        """Tell where none of some slots has one of these labels."""

        def lacks(some: slice) -> NDArray[np.bool_]:
            each = (_zero_slots(states[0, some] ^ (_NUMBERS ^ _ONES * x)) for x in labels)
            return ~(reduce(or_, each) & among).astype(bool)

        return np.concatenate(list(map(lacks, slices(states.shape[1], _IN_CACHE) or [slice(0)])))

    def is_barren(self, states: States, among: int | None = None) -> NDArray[np.bool_]:
        if self._last_from.get(FOUNDED, -1) > self._step:
            return np.zeros(states.shape[1], bool)
        return self._lacks(states, [_SOURCE], self._kept if among is None else among)

    def decided(self, states: States) -> tuple[Indices, Indices]:
        goals = range(len(self._goals))
        is_settled = self.is_barren(states, self._open) | self._lacks(states, goals, self._open)
        gone = is_settled.nonzero()[0]
        founded = _zero_slots(states[0].take(gone) ^ ~_NUMBERS).view(np.int64)
        return gone, np.bitwise_or.reduce([founded >> 3 * goal & 1 << goal for goal in goals])

    def _distinct(self, states: States) -> tuple[States, Indices]:
        numbers, examples = identify([states[0]], 1 << (15 * self._kept).bit_length())
        return states.take(examples, 1), numbers


def _zero_slots(words: States) -> States:
    """Return a one in each slot that holds zero. The words are overwritten."""
    words |= words >> 1
    words |= words >> 2
    words &= _ONES
    words ^= _ONES
    return words
