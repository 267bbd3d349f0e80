"""Holds reading and grounding to the time limit inside a single step that never asks about it.

Such a step is a built-in on a list of millions, say, or a Python predicate of the user's.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from plp.errors import LimitError
from plp.limits import Monitor, Stage

_SECONDS_BETWEEN_LOOKS = 0.1


@contextmanager
def watched_stage(monitor: Monitor, name: str) -> Iterator[Stage]:
    """Run a stage in which another thread raises the monitor's error, much as Ctrl-C would."""
    with monitor.stage(name) as stage:
        if monitor.limits.timeout is None:
            yield stage
            return
        from ctypes import c_ulong, py_object, pythonapi
        from threading import Event, Lock, Thread, get_ident

        worker, finished, lock = c_ulong(get_ident()), Event(), Lock()
        errors: list[LimitError] = []

        class Overrun(LimitError):
            """Python raises a class in another thread, and makes its instance without arguments."""

            def __init__(self, *args: Any) -> None:
                super().__init__(*(args or errors[0].args))

        def watch() -> None:
            # The stage has until the next look to notice by itself.
            while not finished.wait(_SECONDS_BETWEEN_LOOKS):
                with lock:
                    if errors and monitor.current is stage and not finished.is_set():
                        pythonapi.PyThreadState_SetAsyncExc(worker, py_object(Overrun))
                        return
                try:
                    monitor.check()
                except LimitError as error:
                    errors.append(error)

        Thread(target=watch, daemon=True).start()
        try:
            try:
                yield stage
            finally:
                with lock:
                    finished.set()
        except Overrun as overrun:
            raise LimitError(*overrun.args) from None
