"""The limits of a run, and the monitor that holds every stage to them."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from time import perf_counter

from plp.errors import LimitError, Span

_SHARE_OF_MACHINE = 0.8
_SECONDS_BETWEEN_MEMORY_CHECKS = 0.25
_BYTES_WORTH_A_CHECK = 1 << 25


@dataclass(frozen=True, slots=True)
class Limits:
    """Past any of these a run stops with a `LimitError`."""

    timeout: float | None = None
    """Seconds."""
    max_memory: int | None = None
    """Bytes for the whole process; by default, most of what the machine has."""
    max_grounding: int = 10_000_000
    """Calls, answers and ground rules together."""


class TooWideError(LimitError):
    """One way to compile a part would take too much; another may not."""

    def __init__(self, message: str, span: Span | None = None, hint: str | None = None) -> None:
        advice = "ask fewer queries at once, raise --max-memory, or estimate with --approximate"
        super().__init__(message, span, hint or advice)


@dataclass(slots=True)
class Stage:
    """What a stage took and made. `done` counts up to `total` where that is known."""

    name: str
    seconds: float = 0.0
    figures: dict[str, int | float | str] = field(default_factory=dict)
    done: float = 0.0
    total: float | None = None


class Monitor:
    """Watches one run. Stages call `check` often; a display may read `current` from a thread."""

    def __init__(self, limits: Limits | None = None) -> None:
        self.limits = limits or Limits()
        self.stages: dict[str, Stage] = {}
        self.current = Stage("start")
        self._start = self._memory_checked = perf_counter()

    @contextmanager
    def stage(self, name: str) -> Iterator[Stage]:
        """Charge the time inside, less that of nested stages, to the stage of this name."""
        outer = self.current
        self.current = stage = self.stages.setdefault(name, Stage(name))
        start = perf_counter()
        try:
            yield stage
        finally:
            seconds = perf_counter() - start
            stage.seconds += seconds
            outer.seconds -= seconds
            self.current = outer

    @cached_property
    def max_memory(self) -> int:
        import psutil

        return self.limits.max_memory or int(psutil.virtual_memory().total * _SHARE_OF_MACHINE)

    def memory_left(self) -> int:
        import psutil

        return self.max_memory - psutil.Process().memory_info().rss

    def fits(self, size: float) -> bool:
        """Whether `size` more bytes stay within the limit."""
        return size < _BYTES_WORTH_A_CHECK or size < self.memory_left()

    def check(self) -> None:
        """Raise if time or memory has run out. Cheap enough to call every millisecond."""
        now = perf_counter()
        timeout = self.limits.timeout
        if timeout is not None and now - self._start > timeout:
            raise LimitError(
                f"no answer within {timeout:g} s; stopped in the stage `{self.current.name}`",
                hint="raise --timeout",
            )
        if now - self._memory_checked > _SECONDS_BETWEEN_MEMORY_CHECKS:
            self._memory_checked = now
            if self.memory_left() < 0:
                raise self.out_of_memory()

    def out_of_memory(self) -> LimitError:
        return LimitError(
            f"the stage `{self.current.name}` needs more than {format_bytes(self.max_memory)}",
            hint="raise --max-memory",
        )


@contextmanager
def collector_paused() -> Iterator[None]:
    """Python's cycle collector would otherwise rescan a growing heap that holds no garbage."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def format_bytes(size: float) -> str:
    for unit in ("bytes", "KB", "MB", "GB", "TB"):
        if size < 1000:
            return f"{size:.3g} {unit}"
        size /= 1024
    return f"{size:.3g} PB"
