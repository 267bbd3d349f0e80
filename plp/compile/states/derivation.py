"""Run the derivation in all worlds at once, and draw just the choices that it reads.

Each step takes the first waiting literal of a state, which lowers the number of its open atoms and
waiting literals. That number gives the layers. A cycle of n atoms has at most 3^n states if its
rules are linear and have coins of their own, however dense it is.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from plp.circuit.wiring import Indices, Values
from plp.compile.states.agenda import Agenda, Draw, States
from plp.compile.states.forecast import Forecast
from plp.compile.states.layer import Layer, Search, classes, next_layer, stacked
from plp.compile.states.ledger import Ledger
from plp.costs import Costs
from plp.ir.program import Literal

_ROWS_AT_ONCE = 1 << 17
"""Rows that are settled together: enough to outweigh Python, and few enough for the cache."""
_GROWTH = 1.8
"""The factor by which rows grow before they are merged, unless each is a node to be stored."""


class Derivation:
    """`noted` tells for each literal that the ledger notes which literal of the agenda it is."""

    def __init__(
        self, agenda: Agenda, ledger: Ledger, noted: Mapping[Literal, Literal], costs: Costs
    ) -> None:
        self._agenda, self._ledger, self._costs = agenda, ledger, costs
        self._noted = {new: old for old, new in noted.items()}
        self._layers: defaultdict[int, list[Layer]] = defaultdict(list)
        self._pending = agenda.mask(range(agenda.pending_bits))
        self._chances: dict[tuple[int, ...], Values] = {}
        self._steps = self._rows = self._distinct = 0

    def run(self) -> Search:
        """Return the weight of the worlds that agree with the evidence, by their recorded atoms."""
        agenda, events = self._agenda, list(self._agenda.waiting)
        starts = map(agenda.waiting.__getitem__, agenda.starts)
        start = agenda.mask([*agenda.open.values(), *agenda.owed.values(), *starts])
        self._file(Layer(start, self._ledger.one.copy()))
        forecast = Forecast(max(self._layers, default=0), self._costs)
        while level := max(self._layers, default=0):
            layer = self._merged(stacked(self._layers.pop(level)))
            forecast.enter(level, layer)
            made: list[Layer] = []
            for first, rows in _grouped(_lowest_bits(layer.states)):
                some = self._taken(events[first], layer.take(rows))
                self._distinct = len(rows)
                for draw in agenda.draws[events[first]]:
                    some = self._draw(draw, some)
                    if len(some.weights) > _ROWS_AT_ONCE:
                        yield forecast.after(self._seconds(), some)
                made.append(some)
                if sum(len(x.weights) for x in made) > _ROWS_AT_ONCE:
                    self._file(stacked(made))
                    made = []
                    yield forecast.after(self._seconds(), some)
            if made:
                self._file(stacked(made))
            yield forecast.after(self._seconds(), layer)
        if agenda.recorded and self._layers[0]:
            states, weights = self._merged(stacked(self._layers[0]))
            for atom, bit in agenda.recorded.items():
                self._ledger.last[self._noted[atom]] = _has(states, bit)
            return weights
        total = self._ledger.total([layer.weights for layer in self._layers[0]])
        for choice in sorted(self._ledger.viewed - self._ledger.variables.below(agenda.owed)):
            total = self._ledger.summed_over(choice, total)
        return total

    def _seconds(self) -> float:
        """Return the work since the last call."""
        costs, words = self._costs, (len(self._pending) + self._ledger.one.size) / 2
        seconds = self._steps * costs.per_state_step + self._rows * words * costs.per_state
        self._steps = self._rows = 0
        return seconds

    def _merged(self, rows: Layer, factors: Values | None = None) -> Layer:
        self._steps += 1
        self._rows += len(rows.weights)
        return next_layer(self._ledger, rows, list(rows.states), self._agenda.bits, factors)

    def _taken(self, event: Literal, layer: Layer) -> Layer:
        """Return these states, in all of which the literal waits, once it no longer does."""
        agenda = self._agenda
        if event > 0 and event in self._noted:
            self._note(event, layer, np.arange(len(layer.weights)))
        _flip(layer.states, agenda.waiting[event], True)
        if event in agenda.known:
            _flip(layer.states, agenda.known[event], True)
        return layer

    def _note(self, literal: Literal, layer: Layer, rows: Indices) -> None:
        if (bit := self._agenda.recorded.get(literal)) is None:
            self._ledger.note(self._noted[literal], layer.weights, rows)
        else:
            layer.states[bit // 64, rows] |= np.uint64(1 << bit % 64)

    def _draw(self, draw: Draw, layer: Layer) -> Layer:
        agenda, (states, weights) = self._agenda, layer
        if draw.variable < 0:
            self._fire(draw, states, -1)
            return layer
        drawn = agenda.drawn.get(draw.variable, {})
        unknown = np.logical_or.reduce(
            [self._ready(draw, i, states) for i in range(len(draw.rules))]
        )
        for values, bit in drawn.items():
            self._fire(draw, states, values, is_set := _has(states, bit))
            unknown &= ~is_set
        if not len(rows := unknown.nonzero()[0]):
            return layer
        masks = [rule.guards[0].mask for rule in draw.rules]
        size = self._ledger.variables.sizes[draw.variable]
        sets = list(drawn) if draw.is_remembered else classes(size, masks)
        if (key := (draw.variable, *sets)) not in self._chances:
            chances = self._ledger.chances(draw.variable, sets)
            self._chances[key] = np.concatenate([self._ledger.one, chances])
        if draw.variable in agenda.owed:
            _flip(states, agenda.owed[draw.variable], unknown)
        # The first set of values takes the place of the rows, and the others get copies.
        branches = [layer, *(layer.take(rows) for _ in sets[1:])]
        for values, branch in zip(sets, branches, strict=True):
            where = unknown if branch is layer else True
            self._fire(draw, branch.states, values, where)
            if draw.is_remembered:
                _flip(branch.states, drawn[values], where)
        chances = self._chances[key]
        factors = [chances.take(unknown.view(np.uint8), 0), chances[2:].repeat(len(rows), 0)]
        layer = stacked(branches)
        if not self._ledger.products and len(layer.weights) < _GROWTH * self._distinct:
            self._steps += 1
            weights = self._ledger.semiring.times(layer.weights, np.concatenate(factors))
            return Layer(layer.states, weights)
        layer = self._merged(layer, np.concatenate(factors))
        self._distinct = len(layer.weights)
        return layer

    def _ready(self, draw: Draw, index: int, states: States) -> NDArray[np.bool_]:
        """Tell where a rule has an open head and all its premises."""
        head, premises, _ = draw.rules[index]
        ready = _has(states, self._agenda.open[head])
        for premise in premises if len(premises) > 1 else ():
            ready &= _has(states, self._agenda.known[premise])
        return ready

    def _fire(
        self, draw: Draw, states: States, values: int, where: NDArray[np.bool_] | bool = True
    ) -> None:
        for index, rule in enumerate(draw.rules):
            if not rule.guards or rule.guards[0].mask & values:
                fires = self._ready(draw, index, states)
                if where is not True:
                    fires &= where
                _flip(states, self._agenda.open[rule.head], fires)
                _flip(states, self._agenda.waiting[rule.head], fires)

    def _file(self, rows: Layer) -> None:
        """Settle some states, and put each with the layer that it belongs to."""
        agenda = self._agenda
        for start in range(0, len(rows.weights), 2 * _ROWS_AT_ONCE):
            some = slice(start, start + 2 * _ROWS_AT_ONCE)
            weights = rows.weights[some]
            settled = agenda.settle(np.ascontiguousarray(rows.states[:, some]))
            states, decided, unread, failed = settled
            for variable, own in unread.items():
                weights[own] = self._ledger.summed_over(variable, weights[own])
            self._steps += (len(agenda.rules) + 3 * agenda.bits) // 20
            self._rows += 2 * len(weights)
            for literal in filter(decided.__contains__, self._noted):
                self._note(literal, Layer(states, weights), decided[literal])
            levels = np.bitwise_count(states & self._pending).sum(axis=0, dtype=np.int32)
            levels[failed] = -1
            for level, own in _grouped(levels):
                if level >= 0:
                    self._layers[level].append(Layer(states, weights).take(own))


def _has(states: States, bit: int) -> NDArray[np.bool_]:
    found: NDArray[np.bool_] = states[bit // 64] & np.uint64(1 << bit % 64) != 0
    return found


def _flip(states: States, bit: int, where: NDArray[np.bool_] | bool) -> None:
    states[bit // 64] ^= where * np.uint64(1 << bit % 64)


def _lowest_bits(states: States) -> Indices:
    found = np.zeros(states.shape[1], np.int32)
    for word, zeros in enumerate(np.bitwise_count(~states & states - np.uint64(1))):
        found += zeros * (found == 64 * word)
    return found


def _grouped(keys: Indices) -> Iterator[tuple[int, Indices]]:
    """Yield each key with its rows."""
    least = int(keys.min())
    keys = keys - least
    counts = np.bincount(keys)
    order = np.argsort(keys.astype(np.min_scalar_type(len(counts))), kind="stable")
    ends = counts.cumsum()
    for key in counts.nonzero()[0].tolist():
        yield key + least, order[ends[key] - counts[key] : ends[key]]
