"""The torch operations, on a circuit as it is or on its shallow form: whichever suits the batch."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from torch import Tensor

from plp.circuit.circuit import Circuit
from plp.circuit.flat import Flat, flatten
from plp.circuit.shallow import shallow
from plp.circuit.wiring import Block
from plp.costs import COSTS, Costs
from plp.limits import current_monitor
from plp.tensor.torch_backend import Folded


class _Balanced(NamedTuple):
    circuit: Circuit
    saved: float
    """The share of the layers that it saves."""
    growth: float
    """The share of the products that it adds."""


class Restructured:
    """An engine. Balancing a chain saves layers, and adds products for every case."""

    def __init__(self, flat: Flat, folded: Callable[[Flat], Folded], costs: Costs = COSTS) -> None:
        self._flat, self._folded, self._costs, self._as_given = flat, folded, costs, folded(flat)

    def __call__(
        self, inputs: Tensor, first_log: int, seeds: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        return self.engine(inputs)(inputs, first_log, seeds)

    def engine(self, inputs: Tensor) -> Folded:
        """Return the engine that is predicted to be quicker for this batch."""
        costs = self._costs
        per_layer = costs.layer_on_a_cpu if inputs.is_cpu else costs.layer_elsewhere
        layers, products = len(self._flat.layers.bounds), len(self._flat.layers.left) * len(inputs)
        if layers < costs.long_chain or layers * per_layer < products or not self._balanced:
            return self._as_given
        pays = self._balanced.saved * layers * per_layer > self._balanced.growth * products
        return self._shallow if pays else self._as_given

    @cached_property
    def _balanced(self) -> _Balanced | None:
        if not self._flat.origin:
            return None
        before = self._flat.origin[0]
        if (after := shallow(before, self._costs)) is before:
            return None
        saved, growth = 1 - _depth(after) / _depth(before), _products(after) / _products(before) - 1
        return _Balanced(after, saved, growth)

    @cached_property
    def _shallow(self) -> Folded:
        assert self._balanced and self._flat.origin
        _, sources, literals = self._flat.origin
        return self._folded(flatten(self._balanced.circuit, sources, literals, current_monitor()))


def _depth(circuit: Circuit) -> int:
    depths = [1] * len(circuit.sizes)
    for table, (operands, wiring) in circuit.joins.items():
        own = len(wiring.layers) if isinstance(wiring, Block) else 1
        depths[table] = own + max((depths[x] for x in operands), default=0)
    return max(depths)


def _products(circuit: Circuit) -> int:
    return 1 + sum(wiring.pairs for _, wiring in circuit.joins.values())
