"""The torch operations, on a circuit as it is or on its shallow form: whichever suits the batch."""

from functools import cached_property

from torch import Tensor

from plp.circuit.flat import Flat, flatten
from plp.circuit.shallow import shallow
from plp.costs import COSTS
from plp.limits import current_monitor
from plp.tensor.torch_backend import Folded


class Restructured:
    """An engine. Balancing a chain saves layers, and adds products for every case."""

    def __init__(self, flat: Flat, log_inputs: int) -> None:
        self._as_given = Folded(flat, log_inputs)

    def __call__(
        self, inputs: Tensor, first_log: int, seeds: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        return self.engine(inputs)(inputs, first_log, seeds)

    def engine(self, inputs: Tensor) -> Folded:
        """Return the engine that is predicted to be quicker for this batch."""
        per_layer = COSTS.layer_on_a_cpu if inputs.is_cpu else COSTS.layer_elsewhere

        def costs(engine: Folded) -> tuple[float, int]:
            layers = engine.flat.layers
            return len(layers.bounds) * per_layer, len(layers.left) * len(inputs)

        of_layers, of_products = costs(self._as_given)
        if of_layers < max(COSTS.long_chain * per_layer, of_products):
            return self._as_given
        return min(self._as_given, self._shallow, key=lambda engine: sum(costs(engine)))

    @cached_property
    def _shallow(self) -> Folded:
        origin = self._as_given.flat.origin
        if not origin or (balanced := shallow(origin[0], COSTS)) is origin[0]:
            return self._as_given
        return Folded(flatten(balanced, *origin[1:], current_monitor()), self._as_given.log_inputs)
