"""What the engines that run a flat circuit share: their signature, precision and memory.

Every node is a probability, and so is the derivative of an output with respect to a node. Underflow
therefore changes an output by at most the smallest normal number for each product. An output far
above that is right; for any other, the case is done again with an exponent beside each number.
"""

import math
import threading
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

SMALLEST_TRUSTED = {torch.float32: 1e-26, torch.float64: 1e-280}
EXPONENT_OF_ZERO = -1e30
LEAST_LOGARITHM = -1e14
"""An input's logarithm below this stands for zero, as a double must hold its exponent exactly."""
VECTOR_BYTES = 64
_own = threading.local()


class Engine(Protocol):
    def __call__(
        self, inputs: Tensor, first_log: int, seeds: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        """Return the outputs, and the gradient of their sum weighed by `seeds`. Each case is a row.

        Outputs from `first_log` on are logarithms. The logarithm of zero has no gradient.
        An engine is made with the number of leading inputs that are logarithms too.
        """


def scratch(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Return an aligned array that is good until this thread asks for the next.

    Each thread keeps its memory between calls, since fresh pages cost more than a pass.
    """
    size = math.prod(shape) * dtype.itemsize
    if len(getattr(_own, "memory", ())) < size:
        memory = np.empty(size + VECTOR_BYTES, np.uint8)
        _own.memory = memory[-memory.ctypes.data % VECTOR_BYTES :]
    array: NDArray[Any] = _own.memory[:size].view(dtype).reshape(shape)
    return array
