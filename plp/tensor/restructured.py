"""The torch operations, on a circuit as it is or on its shallow form: whichever suits the batch."""

from functools import cached_property

from torch import Tensor

from plp.circuit.circuit import Circuit
from plp.circuit.flat import Flat, flatten
from plp.circuit.shallow import shallow
from plp.costs import COSTS, Costs
from plp.limits import current_monitor
from plp.tensor.torch_backend import Folded


class Restructured:
    """An engine. Balancing a chain saves layers, and adds products for every case."""

    def __init__(self, flat: Flat, costs: Costs = COSTS) -> None:
        self._flat, self._costs, self._as_given = flat, costs, Folded(flat)

    def __call__(
        self, inputs: Tensor, first_log: int, seeds: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        return self.engine(inputs)(inputs, first_log, seeds)

    def engine(self, inputs: Tensor) -> Folded:
        """Return the engine that is predicted to be quicker for this batch."""
        costs, (circuit, _, _) = self._costs, self._flat.origin
        per_layer = costs.layer_on_a_cpu if inputs.is_cpu else costs.layer_elsewhere
        layers, products = len(self._flat.layers.bounds), len(self._flat.layers.left)
        if layers < costs.long_chain or layers * per_layer < products * len(inputs):
            return self._as_given
        if self._balanced is circuit:
            return self._as_given
        saved, growth = self._gain
        pays = saved * layers * per_layer > growth * products * len(inputs)
        return self._shallow if pays else self._as_given

    @cached_property
    def _balanced(self) -> Circuit:
        return shallow(self._flat.origin[0], self._costs)

    @cached_property
    def _gain(self) -> tuple[float, float]:
        """The share of the layers that balancing saves, and that of the products that it adds."""
        before, after = self._flat.origin[0], self._balanced
        return 1 - _depth(after) / _depth(before), _products(after) / _products(before) - 1

    @cached_property
    def _shallow(self) -> Folded:
        return Folded(flatten(self._balanced, *self._flat.origin[1:], current_monitor()))


def _depth(circuit: Circuit) -> int:
    depths = [1] * len(circuit.sizes)
    for table, (operands, wiring) in circuit.joins.items():
        depths[table] = max(depths[x] for x in operands) + len(getattr(wiring, "layers", [wiring]))
    return max(depths)


def _products(circuit: Circuit) -> int:
    return 1 + sum(wiring.pairs for _, wiring in circuit.joins.values())
