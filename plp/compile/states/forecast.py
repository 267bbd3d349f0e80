"""What a derivation is yet to cost, judged by its layers so far."""

from math import exp, log

from plp.compile.states.layer import Layer, Progress
from plp.costs import Costs

_COPIES = 8
"""The memory of working on a layer, over that of the layer."""
_FURTHEST = 200
"""Layers that are looked ahead, and the largest logarithm of their growth."""
_STEPS_PER_STATE = 30
_WIDEST_SHARE = 0.15
"""The share of all states that the largest layer holds."""


class Forecast:
    """The logarithms of the layers' sizes are taken to lie on a parabola, like those of binomials.

    That says little at the start. But a first layer of 2^k states leads to 3^k in all.
    """

    def __init__(self, levels: int, costs: Costs) -> None:
        self._levels, self._costs = levels, costs
        self._logs: list[float] = []
        self._seconds = self._ahead = self._growth = 0.0
        self._level = self._rows = 0

    def enter(self, level: int, layer: Layer) -> None:
        logs, self._level, self._rows = self._logs, level, len(layer.weights)
        logs.append(log(self._rows))
        if len(logs) > 4:  # two layers at a time, as every other one may be a mere link
            slope, before = (logs[-1] - logs[-3]) / 2, (logs[-2] - logs[-4]) / 2
            left = max(level + 1 - self._levels * self._costs.widest_level, 1)
            bend = max(slope / left, (before - slope) / 2, 0.02)
            steps = range(min(level, _FURTHEST))
            growth = [exp(min(i * (slope - bend * (i + 2) / 2), _FURTHEST)) for i in steps]
            self._ahead, self._growth = self._seconds * exp(slope) * sum(growth), max(growth)
        self._seconds = 0.0

    def after(self, seconds: float, some: Layer) -> Progress:
        """Report a step that took so long and left these rows."""
        self._seconds += seconds
        rows = max(self._rows, len(some.weights))
        size = _COPIES * sum(x.nbytes for x in some) / len(some.weights)
        earliness = min(max(0, 4 * self._level / self._levels - 2.7), 1)
        states = rows ** (1 + earliness * log(1.5, 2)) if earliness else 0
        ahead = max(self._ahead, states * _STEPS_PER_STATE * self._costs.per_state)
        widest = max(rows, self._rows * self._growth, states * _WIDEST_SHARE)
        return Progress(seconds, ahead, widest * size, rows * size)
