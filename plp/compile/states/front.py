"""Take the links of linear rules one by one, and keep what those seen so far do to the rest."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from math import log2
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plp.circuit.cores import on_all_cores, slices
from plp.circuit.wiring import Indices, Values
from plp.compile.states.front_order import Link, Order
from plp.compile.states.layer import Progress, Search, classes
from plp.compile.states.ledger import Ledger
from plp.compile.states.network import Guard, Rule, Variables, with_single_guards
from plp.costs import Costs
from plp.graphs import reachable
from plp.ir.program import Atom

States = NDArray[Any]
"""Rows of unsigned integers, with a column for each state."""

STATES_AT_ONCE = 1 << 16
FOUNDED = 0
"""It stands for the premise of a rule that has none."""
_MOSTLY = 0.8
"""The share of two-way links that counts as all, since those into a goal work one way."""
_COPIES = 10
"""The memory of working on a layer, over that of the layer."""


class Cut(NamedTuple):
    """Some rules, as linear links below and the rest above. The rest reads only `goals` of them."""

    links: Sequence[Link]
    goals: Sequence[Atom]
    above: Sequence[Rule]

    def with_goals_drawn(self, variable: int) -> list[Rule]:
        """Return the rest, given a variable whose value has a bit for each goal."""
        values = range(1 << len(self.goals))
        masks = (sum(1 << x for x in values if x >> bit & 1) for bit in range(len(self.goals)))
        drawn = (Rule(x, (), (Guard(variable, y),)) for x, y in zip(self.goals, masks, strict=True))
        return [*drawn, *self.above]


def cut(rules: Sequence[Rule], targets: Sequence[Atom], variables: Variables) -> Cut:
    readers = defaultdict(list)
    for rule in rules:
        for premise in rule.premises:
            readers[abs(premise)].append(rule.head)
    hard = {x.head for x in rules if x.premises[1:] or min(x.premises, default=1) < 0}
    upper = reachable(hard, readers.__getitem__)
    below = [rule for rule in rules if rule.head not in upper]
    shared = {guard.variable for rule in below for guard in rule.guards}
    copies: defaultdict[Guard, Atom] = defaultdict(lambda: next(variables.new_atoms))
    above = [
        Rule(
            head,
            (*premises, *(copies[guard] for guard in guards if guard.variable in shared)),
            tuple(guard for guard in guards if guard.variable not in shared),
        )
        for head, premises, guards in rules
        if head in upper
    ]
    below += (Rule(copy, (), (guard,)) for guard, copy in copies.items())
    read = dict.fromkeys([*targets, *(abs(x) for rule in above for x in rule.premises)])
    links = defaultdict(list)
    for place, rule in enumerate(with_single_guards(below, variables)):
        links[rule.guards[0].variable if rule.guards else ~place].append(rule)
    return Cut(list(links.values()), [atom for atom in read if atom not in upper], above)


def two_way_share(links: Sequence[Link]) -> float:
    ends = [{(premise_of(rule), rule.head) for rule in link} for link in links]
    inner = [pairs for pairs in ends if any(premise != FOUNDED for premise, _ in pairs)]
    two_way = sum(all(pair[::-1] in pairs for pair in pairs) for pairs in inner)
    return min(1, two_way / max(len(inner), 1) / _MOSTLY)


def sizes(order: Order, goals: Sequence[Atom], costs: Costs) -> NDArray[np.float64]:
    """Return the predicted states after each link. One link at most doubles them.

    One-way states grow with the entries that some path can set, and with the links seen.
    """
    share, (last_into, last_from) = two_way_share(order.links), _lasts(order, goals)
    rows: dict[Atom, set[Atom]] = {}
    found, (least, per_width, per_entry, per_link) = [0.0], costs.one_way_bits
    for step, (link, width) in enumerate(zip(order.links, order.widths, strict=True)):
        for rule in link:
            gained = {rule.head, *rows.get(rule.head, ())}
            rows.setdefault(premise := premise_of(rule), set()).update(gained)
            for row in rows.values():
                row.update(gained if premise in row else ())
        rows = {
            atom: {x for x in row if last_from.get(x, -1) > step and x != atom}
            for atom, row in rows.items()
            if atom == FOUNDED or last_into.get(atom, -1) > step
        }
        entries = sum(len(row) for atom, row in rows.items() if atom != FOUNDED)
        one_way = least + per_width * width + per_entry * entries + per_link * log2(step + 1)
        bits = share * width * log2(costs.two_way_growth) + (1 - share) * one_way
        found.append(min(found[-1] + 1, max(bits, 0), 300))
    return np.exp2(found[1:])


def _lasts(order: Order, goals: Sequence[Atom]) -> tuple[dict[Atom, int], dict[Atom, int]]:
    """Return the place of the last link into each atom, and of the last from it."""
    rules = [(step, rule) for step, link in enumerate(order.links) for rule in link]
    last_from = {premise_of(rule): step for step, rule in rules}
    last_from |= dict.fromkeys(goals, len(order.links))
    return {rule.head: step for step, rule in rules}, last_from


class Branches(NamedTuple):
    """Where a link takes some states. Each has a first branch, and the drawn ones have more."""

    is_drawn: NDArray[np.bool_]
    chances: Values
    """The weight of each branch."""

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return for each branch the value of the state that it comes from."""
        drawn = values.compress(self.is_drawn, 0)
        return np.concatenate([values, *[drawn] * (len(self.chances) - 1)])

    def factors(self, ledger: Ledger) -> Values:
        first = np.concatenate([ledger.one, self.chances[:1]]).take(self.is_drawn.view(np.uint8), 0)
        return np.concatenate([first, self.chances[1:].repeat(np.count_nonzero(self.is_drawn), 0)])


class Front(ABC):
    """What each link does to states. A state of zeros has nothing founded, and no path."""

    def __init__(
        self, order: Order, goals: Sequence[Atom], ledger: Ledger, costs: Costs, per_state: float
    ) -> None:
        self._goals, self._ledger, self._costs, self._per_state = goals, ledger, costs, per_state
        self._last_into, self._last_from = _lasts(order, goals)
        self._predicted, self._step, self._for_good = sizes(order, goals, costs), -1, 0.0

    def enter(self, link: Link, others: Sequence[Rule] = ()) -> None:
        """Go on to the next link. The rules of `others` may be applied before it."""
        self._step, self._link = self._step + 1, link
        self._make_room([*link, *others])
        guards = [guard for rule in link for guard in rule.guards]
        self._sets, self._chances, ledger = [-1], self._ledger.one, self._ledger
        if guards:
            variable = guards[0].variable
            self._sets = classes(ledger.variables.sizes[variable], [x.mask for x in guards])
            self._chances = ledger.chances(variable, self._sets)
        self.viewed = [x.variable for x in guards[:1] if ledger.is_viewed(x.variable)]

    @abstractmethod
    def _make_room(self, rules: Sequence[Rule]) -> None:
        """Give the atoms of this step their places in a state."""

    @abstractmethod
    def widened(self, states: States) -> States:
        """Return states of the last step in the form of this one."""

    @abstractmethod
    def linked(self, states: States, rules: Sequence[Rule]) -> States:
        """Return the canonical states once these rules apply."""

    @abstractmethod
    def _narrowed(self, states: States) -> States:
        """Drop all that no later link needs."""

    @abstractmethod
    def is_barren(self, states: States) -> NDArray[np.bool_]:
        """Tell where nothing is founded, or ever will be."""

    @abstractmethod
    def decided(self, states: States) -> tuple[Indices, Indices]:
        """Return the states whose goals are settled, and the bits of those goals."""

    @abstractmethod
    def _distinct(self, states: States) -> tuple[States, Indices]:
        """Return the distinct states, and the number of each state."""

    def branched(self, states: States) -> tuple[States, Branches]:
        """Apply the link."""
        pieces = on_all_cores(
            lambda some: self._branched(self.widened(states[:, some])),
            slices(states.shape[1], STATES_AT_ONCE) or [slice(0)],
        )
        is_drawn, *branches = zip(*pieces, strict=True)
        found = np.concatenate([piece for branch in branches for piece in branch], axis=1)
        return found, Branches(np.concatenate(is_drawn), self._chances)

    def _branched(self, states: States) -> list[NDArray[Any]]:
        branches = []
        for values in self._sets:
            rules = [x for x in self._link if not x.guards or x.guards[0].mask & values]
            branches.append(self._narrowed(self.linked(states, rules) if rules else states))
        first, *others = branches
        # Where the value of the variable makes no difference, it is not drawn.
        is_drawn = np.full(states.shape[1], bool(self.viewed))
        for other in others:
            is_drawn |= (other != first).any(axis=0)
        return [is_drawn, first, *(other.compress(is_drawn, 1) for other in others)]

    def merged(self, states: States, gone: Indices) -> tuple[States, Indices]:
        """Return the distinct states but for those that are gone, and the number of each state."""
        if len(gone) == states.shape[1]:
            return states[:, :0], np.zeros(len(gone), np.intp)
        # As copies of the first state that stays they vanish, and none has to move.
        states[:, gone] = states[:, [np.count_nonzero(gone == np.arange(len(gone)))]]
        return self._distinct(states)

    def progress(self, states: int, held: float, kept: float = 0) -> Progress:
        """Report a step that has left so many states, each of which keeps some bytes for good."""
        # Fronts of all shapes stray from the prediction, but each in a steady way.
        ahead = self._predicted[self._step :] / self._predicted[self._step]
        work, self._for_good = states * self._per_state, self._for_good + states * kept
        peak = _COPIES * held * ahead.max() + states * kept * ahead[1:].sum()
        seconds, held = self._costs.per_front_step + work, _COPIES * held + self._for_good
        return Progress(seconds, work * ahead[1:].sum(), peak + self._for_good, held)


def joint_weights(order: Order, goals: int, front: Front, ledger: Ledger) -> Search:
    """Return the weight of each combination of so many goals."""
    size = 1 << goals
    states, weights = np.zeros((1, 1), np.uint8), ledger.one
    decided = ledger.semiring.zeros((size, *ledger.one.shape[1:]))
    for link in order.links:
        front.enter(link)
        for variable in front.viewed:
            decided = ledger.summed_over(variable, decided)
        if not len(weights):
            continue
        states, branches = front.branched(states)
        weights, factors = branches.spread(weights), branches.factors(ledger)
        gone, values = front.decided(states)
        if len(gone):
            both = [decided, ledger.merged(size, values, weights[gone], factors[gone])]
            decided = ledger.merged(size, np.tile(np.arange(size), 2), np.concatenate(both))
            factors[gone] = ledger.semiring.zero
        states, numbers = front.merged(states, gone)
        left = states.shape[1]
        weights = ledger.merged(left, numbers, weights, factors) if left else weights[:0]
        yield front.progress(left, states.nbytes + weights.nbytes)
    return decided


def premise_of(rule: Rule) -> Atom:
    return rule.premises[0] if rule.premises else FOUNDED
