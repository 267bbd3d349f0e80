"""Timing a whole process or a call, and naming the machine."""

import os
import platform
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import NamedTuple

PLP = str(Path(sys.executable).with_name("plp"))


class Run(NamedTuple):
    seconds: float
    megabytes: float
    status: int | None
    """None where it ran out of time."""
    output: str


def run_process(command, limit=600, folder=None):
    """Run a command until it ends or `limit` seconds pass. Its errors come after its output."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = perf_counter()
        child = subprocess.Popen(
            command, stdout=output, stderr=errors, cwd=folder, start_new_session=True
        )
        timer = threading.Timer(limit, _kill_group, [child.pid])
        timer.start()
        try:
            _, status, usage = os.wait4(child.pid, 0)
            seconds = perf_counter() - start
        finally:
            timer.cancel()
            _kill_group(child.pid)
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        status = child.returncode if seconds < limit else None
        return Run(seconds, usage.ru_maxrss / 1024, status, output.read() + errors.read())


def _kill_group(leader):
    with suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)


def time_call(function, repeats=3):
    """The median seconds of a call, and its last result."""
    seconds = []
    for _ in range(repeats):
        start = perf_counter()
        result = function()
        seconds.append(perf_counter() - start)
    return median(seconds), result


def machine():
    processor = platform.processor() or platform.machine()
    with suppress(OSError, StopIteration), open("/proc/cpuinfo") as lines:
        processor = next(line for line in lines if "model name" in line).split(":")[1].strip()
    return f"{processor}, {os.cpu_count()} cores, Python {platform.python_version()}"
