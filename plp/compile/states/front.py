"""Take the links of linear rules one by one, and keep what those seen so far do to the rest.

A state is a matrix of bits. Its columns are the goals, and the atoms that later links lead from.
Its first row holds those that are founded, and each other row those that follow from one atom which
later links lead into. Paths into a founded atom are forgotten, and so are those out of an atom that
leads to the only goal. Where links work both ways, a state is a partition.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plp.circuit.wiring import Values
from plp.compile.states.front_order import Link, Order
from plp.compile.states.layer import Layer, Progress, Search, classes, next_layer, stacked
from plp.compile.states.ledger import Ledger
from plp.compile.states.network import Guard, Rule, Variables, with_single_guards
from plp.compile.tables.packing import Words
from plp.costs import Costs
from plp.graphs import reachable
from plp.ir.program import Atom

MOST_COLUMNS = 56
_FOUNDED = 0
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


def growth(links: Sequence[Link], costs: Costs) -> float:
    """Return the factor by which one more row or column multiplies the states."""
    ends = [{(_premise(rule), rule.head) for rule in link} for link in links]
    inner = [pairs for pairs in ends if any(premise != _FOUNDED for premise, _ in pairs)]
    two_way = sum(all(pair[::-1] in pairs for pair in pairs) for pairs in inner)
    share = min(1, two_way / max(len(inner), 1) / _MOSTLY)
    return share * costs.two_way_growth + (1 - share) * costs.one_way_growth


def sizes(order: Order) -> NDArray[np.float64]:
    """Return the predicted states after each link. One link at most doubles them."""
    found = [1.0]
    for width in order.widths:
        found.append(min(2 * found[-1], order.growth ** min(width, 200)))
    return np.array(found[1:])


class Front:
    def __init__(self, order: Order, goals: Sequence[Atom], ledger: Ledger, costs: Costs) -> None:
        self._order, self._goals, self._ledger, self._costs = order, goals, ledger, costs
        self._last_into, self._last_from = dict[Atom, int](), dict[Atom, int]()
        for step, link in enumerate(order.links):
            for rule in link:
                self._last_into[rule.head] = self._last_from[_premise(rule)] = step
        self._last_from |= dict.fromkeys(goals, len(order.links))
        self._rows = [_FOUNDED]
        self._columns = {goal: 1 << bit for bit, goal in enumerate(goals)}
        self._all_goals = (1 << len(goals)) - 1
        self._decided = ledger.semiring.zeros((self._all_goals + 1, *ledger.one.shape[1:]))

    def run(self) -> Search:
        """Return the weight of each combination of the goals."""
        ledger, costs = self._ledger, self._costs
        layer = Layer(np.zeros((1, 1), np.uint8), ledger.one)
        predicted = sizes(self._order)
        for step, link in enumerate(self._order.links):
            for variable, _ in filter(lambda x: ledger.is_viewed(x.variable), link[0].guards):
                self._decided = ledger.summed_over(variable, self._decided)
            if not len(layer.weights):
                continue
            layer = self._step(step, link, layer)
            work = len(layer.weights) * costs.per_front_state
            # Fronts of all shapes stray from the prediction, but each in a steady way.
            ahead = predicted[step:] / predicted[step]
            held = _COPIES * sum(x.nbytes for x in layer)
            seconds = costs.per_front_step + work
            yield Progress(seconds, work * ahead[1:].sum(), held * ahead.max(), held)
        self._decide(layer)
        return self._decided

    def _decide(self, layer: Layer, factors: Values | None = None) -> None:
        size, values = len(self._decided), layer.states[0].astype(np.intp) & self._all_goals
        both = [self._decided, self._ledger.merged(size, values, layer.weights, factors)]
        self._decided = self._ledger.merged(size, np.tile(np.arange(size), 2), np.concatenate(both))

    def _step(self, step: int, link: Link, layer: Layer) -> Layer:
        ledger, states = self._ledger, self._widened(link, layer.states)
        guards = [guard for rule in link for guard in rule.guards]
        sets, chances = [-1], ledger.one
        if guards:
            sets = classes(ledger.variables.sizes[guards[0].variable], [x.mask for x in guards])
            chances = ledger.chances(guards[0].variable, sets)
        branches = []
        for values in sets:
            rules = [x for x in link if not x.guards or x.guards[0].mask & values]
            branches.append(self._linked(states, rules) if rules else states)
        kept = self._narrow(step)
        first, *others = (branch[kept] & sum(self._columns.values()) for branch in branches)
        # Where the value of the variable makes no difference, it is not drawn.
        matters = np.full(len(layer.weights), any(ledger.is_viewed(x.variable) for x in guards[:1]))
        for other in others:
            matters |= (other != first).any(axis=0)
        drawn = matters.nonzero()[0]
        copies = (Layer(other, layer.weights).take(drawn) for other in others)
        states, _ = rows = stacked([Layer(first, layer.weights), *copies])
        own = np.concatenate([ledger.one, chances[:1]]).take(matters.view(np.uint8), 0)
        factors = np.concatenate([own, chances[1:].repeat(len(drawn), 0)])
        if len(gone := (is_decided := self._is_decided(step, states)).nonzero()[0]):
            self._decide(Layer(states[:1], rows.weights).take(gone), factors.take(gone, 0))
            if len(gone) == len(is_decided):
                return rows.take(gone[:0])
            # As weightless copies of another state they vanish, and no row has to move.
            states[:, gone], factors[gone] = states[:, [is_decided.argmin()]], ledger.semiring.zero
        width = max(self._columns.values()).bit_length()
        return next_layer(ledger, rows, _packed(rows.states, width), width * len(kept), factors)

    def _widened(self, link: Link, states: NDArray[Any]) -> NDArray[Any]:
        """Give a row to each premise of the link and a column to each head."""
        for rule in link:
            if _premise(rule) not in self._rows:
                self._rows.append(_premise(rule))
            if rule.head not in self._columns:
                used = sum(self._columns.values())
                self._columns[rule.head] = next(1 << i for i in count() if not used >> i & 1)
        kind = np.min_scalar_type(max(self._columns.values()))
        wider = np.zeros((len(self._rows), states.shape[1]), kind)
        wider[: len(states)] = states
        return wider

    def _linked(self, states: NDArray[Any], rules: Sequence[Rule]) -> NDArray[Any]:
        """Return the canonical states once these rules apply."""
        rows, columns, states = self._rows, self._columns, states.copy()
        bit = states.dtype.type
        for rule in rules:
            premise, head = _premise(rule), rule.head
            gained = bit(columns[head]) | (states[rows.index(head)] if head in rows else bit(0))
            if premise in columns:
                states |= (states & columns[premise] != 0) * gained
            states[rows.index(premise)] |= gained
        states[1:] &= ~states[0]
        states &= ~np.array([columns.get(atom, 0) for atom in rows], bit)[:, None]
        if len(self._goals) == 1:
            states &= (states & 1) - bit(1) | bit(1)
        return states

    def _narrow(self, step: int) -> list[int]:
        """Drop the rows and columns that no later link needs, and return the rows that stay."""
        last = self._last_into
        kept = [i for i, atom in enumerate(self._rows) if not i or last.get(atom, -1) > step]
        self._rows = [self._rows[i] for i in kept]
        last = self._last_from
        self._columns = {x: bit for x, bit in self._columns.items() if last.get(x, -1) > step}
        return kept

    def _is_decided(self, step: int, states: NDArray[Any]) -> NDArray[np.bool_]:
        founded, goals = states[0], self._all_goals
        found: NDArray[np.bool_] = founded & goals == goals
        if self._last_from.get(_FOUNDED, -1) <= step:
            found |= founded == 0
        if all(self._last_into.get(goal, -1) <= step for goal in self._goals):
            found |= np.bitwise_or.reduce(states[1:], axis=0) & goals == 0
        return found


def _premise(rule: Rule) -> Atom:
    return rule.premises[0] if rule.premises else _FOUNDED


def _packed(states: NDArray[Any], width: int) -> Words:
    words, per_word = [], 64 // width
    for start in range(0, len(states), per_word):
        words.append(word := states[start].astype(np.uint64))
        for row in states[start + 1 : start + per_word]:
            word <<= np.uint64(width)
            word |= row
    return words
