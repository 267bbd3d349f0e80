"""Where chunks are answered: in this process, in local ones, or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeVar

from plp.batch.jobs import Answerer, Job, Pending, Session, Workers
from plp.batch.results import Results
from plp.extras import require
from plp.limits import Monitor
from plp.scenarios.chunk import Chunk

T = TypeVar("T")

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
    """`finish` of each chunk's results, in order, and at least once. It runs on the workers."""
    if jobs < 1:
        raise ValueError(f"jobs must be at least 1, not {jobs}")
    step, is_empty = max(1, _ANSWERS_PER_CHUNK // max(len(common), 1)), True
    with _workers(jobs, scheduler) as workers:
        for answerer, pairs in groupby(planned, itemgetter(0)):
            is_empty = False
            job = Job(answerer, common, finish, replace(monitor.limits, timeout=None))
            chunks = (piece for _, chunk in pairs for _, piece in chunk.blocks(step))
            if workers is None:
                yield from (job(chunk, monitor) for chunk in chunks)
            else:
                with workers(job) as session:
                    yield from _in_order(session, chunks, monitor)
    if is_empty:
        yield finish(Results.empty((), common, may_ask=False))


def _workers(jobs: int, scheduler: str | None) -> AbstractContextManager[Workers | None]:
    if scheduler is not None:
        require("distributed", "dask")
        from plp.batch.cluster import connected

        return connected(scheduler)
    if jobs == 1:
        return nullcontext()
    from plp.batch.processes import local_processes

    return nullcontext(partial(local_processes, jobs))


def _in_order(session: Session, chunks: Iterable[Chunk], monitor: Monitor) -> Iterator[Any]:
    """Reads only as far ahead as keeps the workers busy."""
    waiting: deque[Pending] = deque()
    for chunk in chunks:
        waiting.append(session.submit(chunk))
        if len(waiting) > 2 * session.workers:
            yield _result(waiting.popleft(), monitor)
    while waiting:
        yield _result(waiting.popleft(), monitor)


def _result(pending: Pending, monitor: Monitor) -> Any:
    while True:
        monitor.check()
        with suppress(TimeoutError):
            return pending.result(timeout=_SECONDS_BETWEEN_CHECKS)
