"""A thread that shows progress, and ends a run that passed a limit without noticing.

Stages check their limits themselves, and say best what went wrong. This is for the time that they
spend inside one long call to a library.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread
from time import perf_counter

from plp.cli import progress
from plp.errors import LimitError
from plp.limits import Monitor

_SECONDS_PER_TICK = 0.2
_SECONDS_BEFORE_PROGRESS = 1.0
_SECONDS_OF_GRACE = 0.5


@contextmanager
def watching(monitor: Monitor, abort: Callable[[LimitError], None]) -> Iterator[None]:
    done = Event()
    thread = Thread(target=_watch, args=(monitor, done, abort), daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        progress.clear()


def _watch(monitor: Monitor, done: Event, abort: Callable[[LimitError], None]) -> None:
    start = within_limits = perf_counter()
    on_terminal = sys.stderr.isatty()
    while not done.wait(_SECONDS_PER_TICK):
        now = perf_counter()
        if now - start < min(_SECONDS_BEFORE_PROGRESS, monitor.limits.timeout or float("inf")):
            within_limits = now
        elif (error := _overrun(monitor, now - start)) is None:
            within_limits = now
            if on_terminal and monitor.stages:  # no stage yet: the user may be typing the program
                progress.draw(monitor.current, now - start)
        elif now - within_limits > _SECONDS_OF_GRACE:
            abort(error)


def _overrun(monitor: Monitor, seconds: float) -> LimitError | None:
    if monitor.limits.timeout is not None and seconds > monitor.limits.timeout:
        try:
            monitor.check()
        except LimitError as error:
            return error
    return monitor.out_of_memory() if monitor.memory_left() < 0 else None
