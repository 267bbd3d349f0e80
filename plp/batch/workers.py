"""Where chunks are answered: in this process, in local ones, or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeAlias, TypeVar

from plp.batch.planning import Answerer
from plp.batch.results import Results
from plp.extras import require
from plp.limits import Limits, Monitor
from plp.scenarios.chunk import Chunk

T = TypeVar("T")
_Workers: TypeAlias = Callable[[Any], AbstractContextManager[tuple[Callable[[Chunk], Any], int]]]
"""Sends a job to workers once. Gives a function from a chunk to a future, and their number."""

_ANSWERS_PER_CHUNK = 1 << 19
_SECONDS_BETWEEN_CHECKS = 0.1


def answer_all(
    planned: Iterable[tuple[Answerer, Chunk]],
    common: Sequence[str],
    finish: Callable[[Results], T],
    monitor: Monitor,
    jobs: int = 1,
    scheduler: str | None = None,
) -> Iterator[T]:
    """Yield `finish` of each chunk's results, in order and at least once. Workers run it."""
    if jobs < 1:
        raise ValueError(f"jobs must be at least 1, not {jobs}")
    step, is_empty = max(1, _ANSWERS_PER_CHUNK // max(len(common), 1)), True
    with _workers(jobs, scheduler) as workers:
        for answerer, pairs in groupby(planned, itemgetter(0)):
            is_empty = False
            chunks = (piece for _, chunk in pairs for _, piece in chunk.blocks(step))
            if workers is None:
                yield from (finish(_answered(answerer, chunk, common, monitor)) for chunk in chunks)
                continue
            limits = monitor.limits._replace(timeout=None)
            with workers(partial(_job, answerer, common, finish, limits)) as (submit, count):
                waiting: deque[Any] = deque()
                for chunk in chunks:
                    waiting.append(submit(chunk))
                    if len(waiting) > 2 * count:  # reading further ahead keeps no worker busier
                        yield _result(waiting.popleft(), monitor)
                while waiting:
                    yield _result(waiting.popleft(), monitor)
    if is_empty:
        yield finish(Results.empty((), common, may_ask=False))


def _workers(jobs: int, scheduler: str | None) -> AbstractContextManager[_Workers | None]:
    if scheduler is not None:
        require("distributed", "dask")
        from plp.batch.cluster import connected

        return connected(scheduler)
    if jobs == 1:
        return nullcontext()
    from plp.batch.processes import local_processes

    return nullcontext(partial(local_processes, jobs))


def _job(
    answerer: Answerer,
    common: Sequence[str],
    finish: Callable[..., T],
    limits: Limits,
    chunk: Chunk,
) -> T:
    return finish(_answered(answerer, chunk, common, Monitor(limits)))


def _answered(answerer: Answerer, chunk: Chunk, common: Sequence[str], monitor: Monitor) -> Results:
    results = answerer.answer(chunk, common, monitor)
    results.settings = chunk.settings()
    return results


def _result(future: Any, monitor: Monitor) -> Any:
    while True:
        monitor.check()
        with suppress(TimeoutError):
            return future.result(timeout=_SECONDS_BETWEEN_CHECKS)
