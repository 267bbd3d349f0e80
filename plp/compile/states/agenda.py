"""The bits of a derivation's state, and the canonical form that forgets all that cannot matter.

An atom is *open* while it may yet be derived. A literal that has come to hold *waits* until its
consequences are drawn, and is then *known* for as long as a rule needs it beside other premises.
A negative literal comes to hold when its atom can no longer be derived. The value of a variable is
*drawn* when a rule first needs it, and remembered while another may.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plp.circuit.wiring import Indices
from plp.compile.states.layer import classes
from plp.compile.states.network import Rule, Variables, by_head
from plp.graphs import strongly_connected
from plp.ir.program import Atom, Literal

States = NDArray[np.uint64]


class Draw(NamedTuple):
    """The rules that one literal sets off and one variable guards; -1 stands for no guard."""

    variable: int
    rules: Sequence[Rule]
    is_remembered: bool


class Settled(NamedTuple):
    """Canonical states, and the rows in which certain things have happened on the way to them."""

    states: States
    decided: dict[Literal, Indices]
    """Where the literal of a target has come to hold, and will not be taken."""
    unread: dict[int, Indices]
    """Where no rule will draw a variable that is owed."""
    failed: Indices
    """Where the evidence fails."""


class Agenda:
    """A rule without a premise gets one, which waits from the start: that of its component."""

    def __init__(
        self,
        rules: Sequence[Rule],
        targets: Collection[Atom],
        evidence: Sequence[Literal],
        variables: Variables,
        is_viewed: Callable[[int], bool],
        recorded: Collection[Atom] = (),
    ) -> None:
        self.targets, self.evidence = set(targets), evidence
        self.rules, self.starts = list[Rule](), list[Atom]()
        self.readers: defaultdict[Literal, list[Rule]] = defaultdict(list)
        atoms, events = self._order(rules, variables)
        bits = count()
        self.waiting = dict(zip(events, bits, strict=False))
        self.open = dict(zip(atoms, bits, strict=False))
        self.pending_bits = len(self.waiting) + len(self.open)
        joint = (x for rule in self.rules if rule.premises[1:] for x in rule.premises)
        self.known = dict(zip(dict.fromkeys(joint), bits, strict=False))
        self._guarded: defaultdict[int, list[Rule]] = defaultdict(list)
        for rule in self.rules:
            self._guarded[rule.guards[0].variable if rule.guards else -1].append(rule)
        self.draws = {event: self._draws(event) for event in events}
        self.drawn: dict[int, dict[int, int]] = {}
        """For each variable that may be remembered, the bit of each class of its values."""
        for variable, _, is_remembered in (x for draws in self.draws.values() for x in draws):
            if is_remembered and variable not in self.drawn:
                masks = [rule.guards[0].mask for rule in self._guarded[variable]]
                sets = classes(variables.sizes[variable], masks)
                self.drawn[variable] = dict(zip(sets, bits, strict=False))
        viewed = (variable for variable in self._guarded if variable >= 0 and is_viewed(variable))
        self.owed = dict(zip(viewed, bits, strict=False))
        """For each variable that every path must draw, the bit that says that it is yet to."""
        self.recorded = dict(zip(recorded, bits, strict=False))
        """For each atom that the last states must tell apart, the bit that says that it holds."""
        self.bits = next(bits)

    def _order(
        self, rules: Sequence[Rule], variables: Variables
    ) -> tuple[list[Atom], list[Literal]]:
        """Return the atoms, and the literals in the order in which they are taken."""
        own, atoms, events = by_head(rules), [], []
        read = Counter(premise for rule in rules for premise in rule.premises)

        def reads(atom: Atom) -> list[Atom]:
            return [abs(x) for rule in own[atom] for x in rule.premises]

        for component in strongly_connected(sorted(self.targets), reads):
            # An atom with few causes is seldom derived late, so it hardly ever waits out of turn.
            ordered = sorted(component, key=lambda atom: (len(reads(atom)), read[atom]))
            start = next(variables.new_atoms)
            for rule in (rule for atom in ordered for rule in own[atom]):
                self.rules.append(rule if rule.premises else rule._replace(premises=(start,)))
                for premise in self.rules[-1].premises:
                    self.readers[premise].append(self.rules[-1])
            if start in self.readers:
                self.starts.append(start)
                events.append(start)
            atoms += ordered
            events += [*ordered, *(-atom for atom in ordered if -atom in read)]
        return atoms, events

    def _draws(self, event: Literal) -> list[Draw]:
        groups = defaultdict(list)
        for rule in self.readers[event]:
            groups[rule.guards[0].variable if rule.guards else -1].append(rule)

        def is_spent(atom: Atom) -> bool:
            """Once the event has been taken, is there no use in deriving this atom?"""
            is_inner = atom not in self.targets and not self.readers.get(-atom)
            return atom == event or (is_inner and all(x.head == event for x in self.readers[atom]))

        draws = []
        for variable, rules in sorted(groups.items()):
            others = (x for x in self._guarded[variable] if event not in x.premises)
            is_partial = len(rules) > 1 and any(rule.premises[1:] for rule in rules)
            is_shared = variable >= 0 and (is_partial or not all(is_spent(x.head) for x in others))
            draws.append(Draw(variable, rules, is_shared))
        return draws

    def mask(self, bits: Collection[int]) -> States:
        """Return the one state that has just these bits."""
        words = self.bits // 64 + 1
        number = sum(1 << bit for bit in bits)
        return np.frombuffer(number.to_bytes(8 * words, "little"), "<u8").reshape(-1, 1).copy()

    def settle(self, states: States) -> Settled:
        """Forget all that cannot matter.

        The work is done on one integer for each bit of a state, which holds it for all the rows.
        """
        planes = _planes(states, self.bits)
        is_open = {atom: planes[bit] for atom, bit in self.open.items()}
        waits = {literal: planes[bit] for literal, bit in self.waiting.items()}
        derivable, live, armed = self._derivable(planes, is_open, waits)
        needed, read = self._needed(derivable, live)
        decided, failed = {}, 0
        for literal, bit in self.waiting.items():
            if literal < 0:
                planes[bit] |= is_open[-literal] ^ derivable[-literal]
            planes[bit] &= read[literal]
        for atom in self.targets:
            decided[atom] = waits[atom] ^ planes[self.waiting[atom]]
            decided[-atom] = is_open[atom] ^ derivable[atom]
        for literal in self.evidence:
            failed |= decided[-literal] if literal > 0 else waits[-literal]
        for atom, bit in self.open.items():
            planes[bit] = needed[atom]
        for literal, bit in self.known.items():
            planes[bit] &= read[literal]
        unread = {}
        for variable in self.drawn.keys() | self.owed.keys():
            wanted = 0
            for rule in self._guarded[variable]:
                wanted |= armed[rule] & needed[rule.head]
            for bit in self.drawn.get(variable, {}).values():
                planes[bit] &= wanted
            if variable in self.owed:
                unread[variable] = planes[self.owed[variable]] & ~wanted
                planes[self.owed[variable]] &= wanted

        def where(plane: int) -> Indices:
            return _unpacked(plane, states.shape[1]).view(bool).nonzero()[0]

        return Settled(
            _states(planes, states.shape),
            {literal: where(plane) for literal, plane in decided.items() if plane},
            {variable: where(plane) for variable, plane in unread.items() if plane},
            where(failed),
        )

    def _derivable(
        self, planes: Sequence[int], is_open: dict[Atom, int], waits: dict[Literal, int]
    ) -> tuple[dict[Atom, int], dict[Rule, int], dict[Rule, int]]:
        """Return where each open atom may yet be derived, where each rule may yet fire, and where
        it might but for its guard."""
        coming = {x: plane | is_open[-x] if x < 0 else plane for x, plane in waits.items()}
        derivable, live = dict.fromkeys(is_open, 0), dict.fromkeys(self.rules, 0)
        armed = dict(live) if self.drawn else live
        queue = dict.fromkeys(literal for literal, plane in coming.items() if plane)
        while queue:
            del queue[literal := next(iter(queue))]
            for rule in self.readers[literal]:
                head, premises, guards = rule
                if not (fires := coming[literal] & is_open[head]):
                    continue
                for other in premises if len(premises) > 1 else ():
                    fires &= coming[other] | planes[self.known[other]]
                armed[rule] |= fires
                for variable, mask in guards if self.drawn else ():
                    for values, bit in self.drawn.get(variable, {}).items():
                        fires ^= 0 if values & mask else fires & planes[bit]
                live[rule] |= fires
                if (more := derivable[head] | fires) != derivable[head]:
                    derivable[head], coming[head], queue[head] = more, more | waits[head], None
        return derivable, live, armed

    def _needed(
        self, derivable: dict[Atom, int], live: dict[Rule, int]
    ) -> tuple[dict[Atom, int], defaultdict[Literal, int]]:
        """Return where each open atom bears on a target, and where each literal may be read."""
        needed = {atom: plane if atom in self.targets else 0 for atom, plane in derivable.items()}
        read: defaultdict[Literal, int] = defaultdict(int)
        own = by_head(rule for rule, plane in live.items() if plane)
        queue = dict.fromkeys(atom for atom in reversed(needed) if needed[atom])
        while queue:
            del queue[head := next(iter(queue))]
            for rule in own[head]:
                useful = live[rule] & needed[head]
                for premise in rule.premises:
                    read[premise] |= useful
                    if (atom := abs(premise)) in needed and atom not in self.targets:
                        more = needed[atom] | useful & derivable[atom]
                        if more != needed[atom]:
                            needed[atom], queue[atom] = more, None
        return needed, read


def _planes(states: States, bits: int) -> list[int]:
    octets = states.astype("<u8", copy=False).view(np.uint8).reshape(len(states), -1, 8)
    planes = []
    for start in range(0, bits, 8):
        column = octets[start // 64, :, start // 8 % 8].copy()
        for bit in range(8):
            packed = np.packbits(column & 1 << bit, bitorder="little")
            planes.append(int.from_bytes(packed.tobytes(), "little"))
    return planes


def _states(planes: Sequence[int], shape: tuple[int, ...]) -> States:
    octets = np.zeros((*shape, 8), np.uint8)
    for start in range(0, len(planes), 8):
        column = np.zeros(shape[1], np.uint8)
        for bit, plane in enumerate(planes[start : start + 8]):
            if plane:
                column |= _unpacked(plane, shape[1]) * np.uint8(1 << bit)
        octets[start // 64, :, start // 8 % 8] = column
    return octets.view("<u8").reshape(shape)


def _unpacked(plane: int, rows: int) -> NDArray[np.uint8]:
    octets = np.frombuffer(plane.to_bytes(-(-rows // 8), "little"), np.uint8)
    return np.unpackbits(octets, count=rows, bitorder="little")
