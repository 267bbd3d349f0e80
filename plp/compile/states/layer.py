"""A layer of weighted states, and the one place where its rows are merged and selected."""

from collections.abc import Generator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from plp.circuit.wiring import Indices, Values
from plp.compile.states.ledger import Ledger
from plp.compile.tables.packing import Words, identify


class Layer(NamedTuple):
    states: NDArray[Any]
    """Unsigned masks of bits, with a column for each state."""
    weights: Values

    def take(self, rows: Indices) -> "Layer":
        return Layer(self.states.take(rows, 1), self.weights.take(rows, 0))


class Progress(NamedTuple):
    """What a search reports after each step. Seconds are nominal."""

    seconds: float
    ahead: float = 0.0
    """A forecast of the seconds that are still to come."""
    peak: float = 0.0
    """A forecast of the bytes of its largest layer, with all that working on it takes."""
    held: float = 0.0
    """The same for the present layer."""


Search: TypeAlias = Generator[Progress, None, Values]


def stacked(layers: Sequence[Layer]) -> Layer:
    states, weights = zip(*layers, strict=True)
    return Layer(np.concatenate(states, axis=1), np.concatenate(weights))


def next_layer(
    ledger: Ledger, rows: Layer, keys: Words, bits: int, factors: Values | None = None
) -> Layer:
    """Weigh the rows by `factors`, and merge those with equal keys of so many bits."""
    numbers, examples = identify(keys, 1 << bits)
    weights = ledger.merged(len(examples), numbers, rows.weights, factors)
    return Layer(rows.states.take(examples, 1), weights)


def classes(size: int, masks: Sequence[int]) -> list[int]:
    """Split the values of a variable into the sets that no mask tells apart."""
    found = [(1 << size) - 1]
    for mask in dict.fromkeys(masks):
        found = [piece for whole in found for piece in (whole & ~mask, whole & mask) if piece]
    return found
