"""What is sent to a worker, and how workers look from the outside."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, TypeAlias, TypeVar

from plp.batch.results import Results
from plp.limits import Limits, Monitor
from plp.scenarios.chunk import Chunk

T = TypeVar("T")


class Answerer(Protocol):
    """All that it takes to answer a chunk. It can be pickled."""

    def answer(self, chunk: Chunk, common: Sequence[str], monitor: Monitor) -> Results: ...


@dataclass(frozen=True)
class Job(Generic[T]):
    """What a worker is sent once, and then applies to each chunk."""

    answerer: Answerer
    common: Sequence[str]
    finish: Callable[[Results], T]
    limits: Limits

    def __call__(self, chunk: Chunk, monitor: Monitor | None = None) -> T:
        return self.finish(
            self.answerer.answer(chunk, self.common, monitor or Monitor(self.limits))
        )


class Pending(Protocol):
    def result(self, timeout: float | None = None) -> Any: ...


class Session(NamedTuple):
    """Workers that hold a job."""

    submit: Callable[[Chunk], Pending]
    workers: int


Workers: TypeAlias = Callable[[Job[Any]], AbstractContextManager[Session]]
