"""Memory that each thread keeps between calls, since fresh pages cost more than a pass."""

import math
import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

VECTOR_BYTES = 64
_own = threading.local()


def scratch(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """An aligned array that is good until this thread asks for the next."""
    size = math.prod(shape) * dtype.itemsize
    if len(getattr(_own, "memory", ())) < size:
        memory = np.empty(size + VECTOR_BYTES, np.uint8)
        _own.memory = memory[-memory.ctypes.data % VECTOR_BYTES :]
    array: NDArray[Any] = _own.memory[:size].view(dtype).reshape(shape)
    return array
