"""The limits in force, which hold for every call inside a `with` block."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from plp.limits import Limits, Monitor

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


def current_monitor() -> Monitor:
    """That of the enclosing `limited` block, or else a new one with the default limits."""
    return _monitor.get() or Monitor()
