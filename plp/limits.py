"""The limits of a run, and the monitor that holds every stage to them."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, cached_property
from time import perf_counter
from typing import NamedTuple

from plp.errors import LimitError, Span
from plp.hints import Hint

_SHARE_OF_MACHINE = 0.8
_BYTES_OF_A_LARGE_MACHINE = 1 << 40
_SECONDS_BETWEEN_MEMORY_CHECKS = 0.25
_SECONDS_TO_FILL_A_MACHINE = 0.75
"""A shorter run is spared loading psutil. Large arrays ask `fits` in any case."""
_BYTES_WORTH_A_CHECK = 1 << 26


class Limits(NamedTuple):
    """Past any of these a run stops with a `LimitError`."""

    timeout: float | None = None
    """Seconds."""
    max_memory: int | None = None
    """Bytes for the whole process; by default, most of what the machine or container has."""
    max_grounding: int = 10_000_000
    """Calls, answers and ground rules together."""


class TooWideError(LimitError):
    """One way to compile a part would take too much; another may not."""

    def __init__(
        self, message: str, span: Span | None = None, hint: str | None = None, *, needs: float = 0
    ) -> None:
        """`needs` is the bytes that would do, where memory is what it lacks."""
        memory = _more_memory(needs) if needs else None
        inexact = "estimate with {approximate}", "bound with {anytime}"
        advice = Hint("ask fewer queries at once", memory, *inexact)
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
        if not self.limits.max_memory:
            self._memory_checked += _SECONDS_TO_FILL_A_MACHINE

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
        return self.limits.max_memory or int(machine_memory() * _SHARE_OF_MACHINE)

    def memory_left(self) -> int:
        import psutil

        return self.max_memory - psutil.Process().memory_info().rss

    def allows(self, size: float) -> bool:
        """Tell whether so many bytes are in the limit. Unlike `fits`, this repeats in any run."""
        return size < _BYTES_WORTH_A_CHECK or size < self.max_memory

    def fits(self, size: float) -> bool:
        """Tell whether `size` more bytes stay within the limit."""
        return size < _BYTES_WORTH_A_CHECK or size < self.memory_left()

    def check(self) -> None:
        """Raise if time or memory has run out. Cheap enough to call every millisecond."""
        now = perf_counter()
        timeout = self.limits.timeout
        if timeout is not None and now - self._start > timeout:
            raise LimitError(
                f"no answer within {timeout:g} s; stopped in the stage `{self.current.name}`",
                hint=Hint("raise {timeout}"),
            )
        if now - self._memory_checked > _SECONDS_BETWEEN_MEMORY_CHECKS:
            self._memory_checked = now
            if self.memory_left() < 0:
                raise self.out_of_memory()

    def out_of_memory(self) -> LimitError:
        return LimitError(
            f"the stage `{self.current.name}` needs more than {format_bytes(self.max_memory)}",
            hint=Hint(_more_memory(self.max_memory), "ask about less"),
        )


_monitor: ContextVar[Monitor | None] = ContextVar("monitor", default=None)


@contextmanager
def limited(
    timeout: float | None = None, max_memory: int | None = None, max_grounding: int | None = None
) -> Iterator[Monitor]:
    """Hold what this thread does in the block to so many seconds, bytes and grounding steps.

    Past one of them a `LimitError` is raised. The monitor's `stages` tell what each stage took.
    """
    for value, what in (
        (timeout, "timeout is a number of seconds"),
        (max_memory, "max_memory is a number of bytes"),
        (max_grounding, "max_grounding is a number of steps"),
    ):
        if value is not None and (not hasattr(value, "__float__") or not value >= 0):
            raise ValueError(f"{what}, not {value!r}")
    monitor = Monitor(Limits(timeout, max_memory, max_grounding or Limits().max_grounding))
    token = _monitor.set(monitor)
    try:
        yield monitor
    finally:
        _monitor.reset(token)


@contextmanager
def grounding_held_to(steps: int) -> Iterator[None]:
    """Give the groundings that start in the block another bound, and keep the other limits."""
    monitor = current_monitor()
    limits, token = monitor.limits, _monitor.set(monitor)
    monitor.limits = limits._replace(max_grounding=steps)
    try:
        yield
    finally:
        monitor.limits = limits
        _monitor.reset(token)


def current_monitor() -> Monitor:
    """Return the monitor of the enclosing `limited` block, or one with the default limits."""
    return _monitor.get() or Monitor()


@cache
def machine_memory(root: str = "/") -> int:
    """The machine's bytes, or the limit of a Linux control group around this process if lower."""
    import psutil

    sizes = [psutil.virtual_memory().total]
    with suppress(OSError), open(os.path.join(root, "proc/self/cgroup"), "rb") as groups:
        for line in groups:
            _, controllers, group = os.fsdecode(line).strip().split(":", 2)
            if controllers not in ("", "memory"):  # the first is version 2
                continue
            name, path = "memory.limit_in_bytes" if controllers else "memory.max", group.split("/")
            for depth in range(len(path)):  # a container sees its own group as the outermost
                folder = os.path.join(root, "sys/fs/cgroup", controllers, *path[: depth + 1])
                with suppress(OSError, ValueError), open(os.path.join(folder, name)) as limit:
                    sizes.append(int(limit.read()))
    return min(sizes)


def _more_memory(needs: float) -> str | None:
    """How to get more than so many bytes, if there is a way."""
    if needs < machine_memory():
        return "raise {max_memory}"
    return "use a machine with more memory" if needs < _BYTES_OF_A_LARGE_MACHINE else None


@contextmanager
def collector_paused() -> Iterator[None]:
    """Python's cycle collector would otherwise rescan a growing heap that holds no garbage."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    except LimitError:
        if not gc.get_freeze_count():  # ages the heap, or the collector would scan it all at once
            gc.freeze()
            gc.unfreeze()
        raise
    finally:
        if was_enabled:
            gc.enable()


def format_bytes(size: float) -> str:
    for unit in ("bytes", "KB", "MB", "GB", "TB"):
        if size < 1000:
            return f"{size:.3g} {unit}"
        size /= 1024
    return f"{size:.3g} PB"
