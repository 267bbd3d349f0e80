"""Keeps the SDD library at arm's length.

It recurses along the vtree, cannot be interrupted, and ends the process when memory runs out. So
all but tiny jobs run in a child process, which is watched and can be killed.
"""

import os
import sys
from contextlib import suppress
from itertools import count
from math import inf
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from plp.compile.sdd import worker
from plp.errors import FileError
from plp.limits import Monitor

_STACK_BYTES_PER_LEVEL = 1 << 16
"""The library keeps 48 KB of arrays in each frame of `apply`."""
_LEAST_STACK_BYTES = 1 << 24
_MOST_STACK_BYTES = 255 << 20 if sys.platform == "win32" else 1 << 32
"""On Windows, Python refuses a thread 256 MB or more."""
_SECONDS_BETWEEN_CHECKS = 0.02
_MEMORY_PER_BYTE_OF_SDD = 12
"""Reading the library's file and making tables of it takes so much."""


class Allowance(NamedTuple):
    """What one job may use, within the limits of the run."""

    seconds: float = inf
    """They are processor time, so that a busy machine gives much the same result."""
    memory: float = inf


def run_schedule(
    schedule: worker.Schedule, monitor: Monitor, allowance: Allowance, *, tiny: bool
) -> str | None:
    """Return the SDD in the library's format, or None if memory or the allowance ran out."""
    try:
        with TemporaryFile() as output:
            if tiny:
                worker.run(schedule, output.write)
            elif not _run_child(schedule, output, monitor, allowance):
                return None
            if not monitor.fits(_MEMORY_PER_BYTE_OF_SDD * output.seek(0, os.SEEK_END)):
                return None
            output.seek(0)
            return output.read().decode()
    except OSError as error:
        raise FileError(
            f"the SDD compiler cannot run: {error.strerror}",
            hint="it needs temporary files: set TMPDIR to a folder that has room",
        ) from error


def _run_child(
    schedule: worker.Schedule, output: IO[bytes], monitor: Monitor, allowance: Allowance
) -> bool:
    import pickle
    import subprocess

    import psutil

    stack = min(
        _LEAST_STACK_BYTES + _STACK_BYTES_PER_LEVEL * schedule.vtree.depth, _MOST_STACK_BYTES
    )
    with subprocess.Popen(
        [sys.executable, "-P", worker.__file__, str(stack)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=subprocess.DEVNULL,
    ) as child:
        # In a virtual environment on Windows the child is a launcher, whose own child works.
        family = [launcher := psutil.Process(child.pid)]
        try:
            assert child.stdin
            pickle.dump(schedule, child.stdin)
            child.stdin.flush()
            for checks in count(1):
                with suppress(subprocess.TimeoutExpired):
                    return child.wait(_SECONDS_BETWEEN_CHECKS) == 0
                with suppress(psutil.NoSuchProcess):
                    if checks.bit_count() == 1:  # ever more rarely: it reads all processes
                        family = [launcher, *launcher.children(recursive=True)]
                    monitor.check()
                    memory = sum(process.memory_info().rss for process in family)
                    seconds = sum(sum(process.cpu_times()[:2]) for process in family)
                    spent = seconds > allowance.seconds or memory > allowance.memory
                    if spent or not monitor.fits(memory):
                        break
            return False
        finally:
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
