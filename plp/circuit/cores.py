"""Shares work among the cores by threads, which numpy lets run at once."""

import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from contextvars import ContextVar, copy_context
from functools import cached_property
from math import prod
from threading import Lock
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
R = TypeVar("R")

_PRODUCTS_ON_ONE_THREAD = 1 << 18
"""BLAS starts no threads for a smaller product of matrices."""
_MOST_THREADS = 8
"""More would wait for the interpreter and for memory."""
_is_shared = ContextVar("is_shared", default=False)


def free_cores() -> int:
    """Return the number of threads to use, which is 1 inside work that is shared already."""
    if _is_shared.get():
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS)


def on_all_cores(work: Callable[[T], R], pieces: Sequence[T]) -> list[R]:
    """Return `work` of each piece, done under the caller's limits and numpy's error state."""
    if len(pieces) < 2 or (cores := free_cores()) < 2:
        return list(map(work, pieces))
    from concurrent.futures import ThreadPoolExecutor

    context = copy_context()
    context.run(_is_shared.set, True)
    pool = ThreadPoolExecutor(cores)
    try:
        return list(pool.map(lambda piece: context.copy().run(work, piece), pieces))
    finally:
        pool.shutdown(cancel_futures=True)


class _OneBlasThread:
    """Holds BLAS to one thread while any of plp's threads is inside.

    The cores are shared out here already, and the threads of BLAS spin while they wait for each
    other. On a busy machine that made a large join four times as slow.
    """

    def __init__(self) -> None:
        self._lock, self._users = Lock(), 0

    @cached_property
    def _libraries(self) -> Any:
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = self._libraries.limit(limits=1)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


_one_blas_thread = _OneBlasThread()


def matmul(
    left: NDArray[Any], right: NDArray[Any], out: NDArray[Any] | None = None
) -> NDArray[Any]:
    """Multiply matrices, or stacks of them, on the calling thread alone."""
    is_large = prod(left.shape[-2:]) * right.shape[-1] > _PRODUCTS_ON_ONE_THREAD
    with _one_blas_thread if is_large else nullcontext():
        found: NDArray[Any] = np.matmul(left, right, out=out)
    return found


def slices(count: int, longest: int, multiple: int = 1) -> list[slice]:
    """Cut `range(count)` evenly into as few runs as can be, their number a multiple if possible."""
    runs = min(count, -(-count // (max(longest, 1) * multiple)) * multiple)
    return [slice(count * run // runs, count * (run + 1) // runs) for run in range(runs)]
