"""Bounds on a conjunction's probability, from a search that drops its lightest states.

A state is what is left of the program once some choices are made: a bit for each literal of a body
that is still undecided and may still matter. Equal states merge. What is dropped is the gap.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import count, groupby, repeat
from math import prod
from operator import itemgetter
from typing import NamedTuple, TypeAlias, TypeVar

from plp.estimation.symmetry import Item, Rule, symmetry
from plp.graphs import strongly_connected
from plp.ir.program import Atom, Body, Literal
from plp.limits import Monitor
from plp.theory.theory import Theory, literals_of

T = TypeVar("T")
State: TypeAlias = int
Branches: TypeAlias = Sequence[tuple[float, Sequence[Literal]]]
"""The ways in which a choice may go, each with its probability and the literals that then hold."""

_HOLDS, _FAILS = -1, -2
_ROOT: Atom = 0
_BYTES_REMEMBERED, _BYTES_PER_ENTRY = 1 << 27, 300
_PER_LEVEL = 1.2
"""The factor by which a gate seems to cost more than its inputs: near choices decide more."""
_SMALLEST = 1e-100


class Masses(NamedTuple):
    """The probabilities that the goal is known to hold, is known to fail, and is undecided."""

    holds: float
    fails: float
    undecided: float


class Search:
    def __init__(self, theory: Theory, goal: Body, monitor: Monitor) -> None:
        """The theory is simplified, and the goal has some literals, none of them a constant."""
        self._monitor = monitor
        bodies, self._branches = _folded(theory, goal)
        bodies = _cheapest_first(bodies, self._branches)
        self._uses: defaultdict[Literal, int] = defaultdict(int)
        self._rules_of: defaultdict[Atom, int] = defaultdict(int)
        self._places: list[tuple[Literal, Atom, int]] = []
        """For each bit its literal, the head of its rule, and the bits of that rule."""
        self._cycle_of: dict[Atom, Sequence[Atom]] = {}
        self._premises = self._last_bits = 0
        for atoms in _in_order(bodies):
            monitor.check()
            if atoms[0] in theory.cycle_of:
                self._cycle_of |= dict.fromkeys(atoms, atoms)
            for head in atoms:
                for body in bodies[head]:
                    self._add(head, body)
        self._readers = {abs(x): self._uses[x] | self._uses.get(-x, 0) for x in self._uses}
        self._cycle_bits: dict[Atom, int] = {}
        for first, *others in {x[0]: x for x in self._cycle_of.values()}.values():
            own = sum(self._rules_of[atom] for atom in (first, *others))
            self._cycle_bits |= dict.fromkeys((first, *others), own)
            read = sum(self._readers.get(atom, 0) for atom in (first, *others))
            self._premises |= read & own
        self._symmetry = symmetry(self._described(), self._cycle_of) if self._cycle_of else None
        self._known: dict[State, list[tuple[float, State]]] = {}
        """The successors of the first states, which every later run meets again."""
        self.expanded = 0
        """How many states the last run has branched on."""

    def _add(self, head: Atom, body: Body) -> None:
        start = len(self._places)
        rule = (1 << len(body)) - 1 << start
        self._rules_of[head] |= rule
        self._last_bits |= 1 << start + len(body) - 1
        for place, literal in enumerate(body, start):
            self._uses[literal] |= 1 << place
            self._places.append((literal, head, rule))

    def _described(self) -> list[tuple[Rule, Item]]:
        """Return each bit's rule and literal, with the coins of single links left nameless."""

        def link(bit: int) -> tuple[Atom, Literal] | None:
            """Return the head and the other literal of a rule that has two."""
            _, head, rule = self._places[bit]
            is_pair = rule.bit_count() == 2
            return (head, self._places[(rule ^ 1 << bit).bit_length() - 1][0]) if is_pair else None

        @cache
        def item(x: Literal) -> Item:
            ways, uses = self._branches.get(abs(x), ()), self._uses[x]
            chances = {literals[0]: p for p, literals in ways if len(literals) == 1}
            if not chances or uses != self._readers[abs(x)] or (times := uses.bit_count()) > 2:
                return x
            there, back = link(uses.bit_length() - 1), link((uses & -uses).bit_length() - 1)
            if times == 2 and not (there and there[::-1] == back):
                return x
            return chances.get(x, 0.0), chances.get(-x, 0.0), times

        places: list[tuple[Rule, Item]] = []
        for (head, _), own in groupby(self._places, itemgetter(1, 2)):
            body = [item(x) for x, _, _ in own]
            places += zip(repeat(Rule(head, frozenset(body))), body)
        return places

    def run(self, least: float) -> Masses:
        """Follow every state of at least this probability."""
        # Every step clears bits, so all the ways to a state are summed before its turn.
        layers: list[dict[State, float]] = [{} for _ in range(len(self._places) + 1)]
        layers[-1][(1 << len(self._places)) - 1] = 1.0
        ends, dropped, self.expanded = {_HOLDS: 0.0, _FAILS: 0.0}, 0.0, 0
        while layers:
            for state, weight in layers.pop().items():
                if weight < least:
                    dropped += weight
                    continue
                self.expanded += 1
                if not self.expanded % 256:
                    self._monitor.check()
                for chance, after in self._known.get(state) or self._successors(state):
                    layer = ends if after < 0 else layers[after.bit_count()]
                    layer[after] = layer.get(after, 0.0) + weight * chance
        return Masses(ends[_HOLDS], ends[_FAILS], dropped)

    def _successors(self, state: State) -> list[tuple[float, State]]:
        found = [(p, self._assume(state, list(literals))) for p, literals in self._next(state)]
        if self._symmetry:
            found = [(p, x if x < 0 else self._symmetry.canonical(x)) for p, x in found]
        if len(self._known) * (len(self._places) // 4 + _BYTES_PER_ENTRY) < _BYTES_REMEMBERED:
            self._known[state] = found
        return found

    def _next(self, state: State) -> Branches:
        """Return the first choice that a lazy evaluation of the state would read."""
        atom = _ROOT
        while atom not in self._branches:
            own = state & self._rules_of[atom]
            if atom in self._cycle_of and not (own := self._ready(state, atom)):
                return [(1.0, [-x for x in self._cycle_of[atom] if state & self._rules_of[x]])]
            atom = abs(self._places[own.bit_length() - 1][0])
        return self._branches[atom]

    def _ready(self, state: State, atom: Atom) -> int:
        """Return a rule of the atom's cycle that waits for none of it. Else it is unfounded."""
        cycle, last = self._cycle_bits[atom], self._last_bits
        own, inner = state & cycle, cycle & ~last
        waiting = own & self._premises
        # A sum that carries into each rule's last bit tells which rules have any bit left.
        ready = ((own & inner) + inner | own) & ~((waiting & inner) + inner | waiting) & last
        if ready and self._symmetry:  # to finish with one atom's readers keeps the others alike
            ready = next(filter(None, map(ready.__and__, self._symmetry.sources)))
        return ready and state & self._places[ready.bit_length() - 1][2]

    def _assume(self, state: State, known: list[Literal]) -> State:
        """Return the state in which these literals hold, with all that follows from them."""
        places, uses, rules_of, readers = self._places, self._uses, self._rules_of, self._readers
        before, decided = state, set(known)
        for literal in known:
            state ^= state & rules_of[abs(literal)]
            while found := state & uses[-literal]:
                _, head, rule = places[found.bit_length() - 1]
                state ^= state & rule
                if not state & rules_of[head] and head not in decided and -head not in decided:
                    if head == _ROOT:
                        return _FAILS
                    known.append(-head)
            while found := state & uses[literal]:
                _, head, rule = places[place := found.bit_length() - 1]
                state ^= 1 << place
                if not state & rule:
                    if head == _ROOT:
                        return _HOLDS
                    state ^= state & rules_of[head]
                    known.append(head)
        # What nothing reads any longer is forgotten, so that more states are equal.
        cleared = before ^ state
        while cleared:
            atom = abs(places[cleared.bit_length() - 1][0])
            cleared ^= cleared & readers[atom]
            if (unread := state & rules_of[atom]) and not state & readers[atom]:
                state ^= unread
                cleared |= unread
        return state


def _folded(theory: Theory, goal: Body) -> tuple[dict[Atom, Sequence[Body]], dict[Atom, Branches]]:
    """Return the goal's rules and choices, with one coin for all that a gate alone reads."""
    part = theory.restricted(theory.cone(goal), (), goal)
    uses, chance = Counter(part.nodes(part.literals())), theory.ground.probabilities
    branches: dict[Atom, Branches] = {}
    private: dict[Literal, float] = {}
    for choice in part.choices:
        read = [x for x in choice if x in part.atoms]
        ways = [(chance[x], [y if y == x else -y for y in read]) for x in read]
        if rest := sum(chance[x] for x in choice if x not in part.atoms):
            ways.append((rest, [-y for y in read]))
        branches |= dict.fromkeys(read, ways)
        if uses[choice[0]] == 1:
            private |= {read[0]: chance[read[0]], -read[0]: rest}
    fresh = count(max(len(theory.ground.names), max(part.bodies, default=0) + 1))

    def coin(atom: Atom, holds: float, fails: float, is_private: bool = True) -> Atom:
        branches[atom] = [(holds, [atom]), (fails, [-atom])]
        if is_private:
            private.update({atom: holds, -atom: fails})
        return atom

    def both(literals: Sequence[Literal]) -> Literal:
        fails = 0.0
        for x in literals:  # unlike 1 - p, this keeps a small probability
            fails = private[-x] + private[x] * fails
        return coin(next(fresh), prod(private[x] for x in literals), fails)

    bodies: dict[Atom, Sequence[Body]] = {}
    for atom, written in part.bodies.items():
        lone, others = [], []
        for body in written:
            shared = tuple(x for x in body if x not in private)
            coins = [x for x in body if x in private]
            if shared:
                others.append((*shared, both(coins)) if coins else shared)
            else:
                lone.append(-both(coins))
        if others or atom in part.cycle_of:
            bodies[atom] = [*others, (-both(lone),)] if lone else others
        else:
            none = both(lone)
            coin(atom, private[-none], private[none], uses[atom] == 1)
    return bodies | {_ROOT: [goal]}, branches


def _cheapest_first(
    bodies: dict[Atom, Sequence[Body]], branches: dict[Atom, Branches]
) -> dict[Atom, Sequence[Body]]:
    """Put last the bodies and literals that decide most for their cost, were all independent."""
    chance = {x: p for ways in branches.values() for p, literals in ways for x in literals if x > 0}
    cost = dict.fromkeys(branches, 1.0)

    def conjunction(members: Iterable[tuple[T, float, float]]) -> tuple[list[T], float, float]:
        """Order members that each have a probability and a cost, and give those of the whole."""
        ordered = sorted(members, key=lambda x: -x[2] / max(1 - x[1], _SMALLEST))
        all_hold, total = 1.0, 0.0
        for _, holds, own in ordered:
            all_hold, total = all_hold * holds, own + holds * total
        return [member for member, _, _ in ordered], all_hold, total

    def priced(literal: Literal) -> tuple[Literal, float, float]:
        holds = chance.get(abs(literal), 0.5)
        return literal, holds if literal > 0 else 1 - holds, cost.get(abs(literal), 1.0)

    result: dict[Atom, Sequence[Body]] = {}
    for atom, own in bodies.items():
        found = (conjunction(map(priced, body)) for body in own)
        result[atom], fails, cost[atom] = conjunction((tuple(x), 1 - p, c) for x, p, c in found)
        chance[atom], cost[atom] = 1 - fails, min(cost[atom] * _PER_LEVEL, 1 / _SMALLEST)
    return result


def _in_order(bodies: dict[Atom, Sequence[Body]]) -> Iterator[Sequence[Atom]]:
    """Yield atoms and cycles after their inputs. A cycle ends where it is read."""

    def inputs(atom: Atom) -> list[Atom]:
        return [abs(x) for x in literals_of(bodies[atom]) if abs(x) in bodies]

    nearest = [_ROOT]
    rank = {_ROOT: 0}
    for atom in nearest:
        for other in inputs(atom):
            if other not in rank:
                rank[other] = len(rank)
                nearest.append(other)
    for atoms in strongly_connected([_ROOT], inputs):
        yield sorted(atoms, key=rank.__getitem__, reverse=True)
