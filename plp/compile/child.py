"""Keep the libraries of decision diagrams at arm's length.

They recurse deeply, cannot be interrupted, and may end the process when memory runs out. So all but
small jobs run in a child process, which is watched and can be killed. It runs this file.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from math import inf
from typing import IO, NamedTuple, TypeAlias

from plp.errors import FileError
from plp.limits import Monitor

Task: TypeAlias = Callable[[Callable[[bytes], object]], None]
"""It can be pickled, and hands its result to the function that it is given."""

_LEAST_STACK_BYTES = 1 << 24
_MOST_STACK_BYTES = 255 << 20 if sys.platform == "win32" else 1 << 32
"""On Windows, Python refuses a thread 256 MB or more."""
_SECONDS_BETWEEN_CHECKS = 0.02


class Allowance(NamedTuple):
    """What one job may use, within the limits of the run."""

    seconds: float = inf
    """They are processor time, so that a busy machine gives much the same result."""
    memory: float = inf
    memory_per_byte: float = 12
    """Reading the result and making tables of it takes so much."""


def run(task: Task, monitor: Monitor, allowance: Allowance | None, stack: int = 0) -> bytes | None:
    """Return the task's result, or None if memory or the allowance ran out.

    A task without an allowance is small, and runs in this process.
    """
    from tempfile import TemporaryFile

    with temporary_files(), TemporaryFile() as output:
        if allowance is None:
            task(output.write)
        elif not _run_child(task, output, monitor, allowance, stack):
            return None
        growth = (allowance or Allowance()).memory_per_byte
        if not monitor.fits(growth * output.seek(0, os.SEEK_END)):
            return None
        output.seek(0)
        return output.read()


@contextmanager
def temporary_files() -> Iterator[None]:
    """Tell the user what to do if they cannot be written."""
    try:
        yield
    except OSError as error:
        raise FileError(
            f"the compiler cannot run: {error.strerror}",
            hint="it needs temporary files: set TMPDIR to a folder that has room",
        ) from error


def _run_child(
    task: Task, output: IO[bytes], monitor: Monitor, allowance: Allowance, stack: int
) -> bool:
    import pickle
    import subprocess

    import psutil

    stack = min(_LEAST_STACK_BYTES + stack, _MOST_STACK_BYTES)
    with subprocess.Popen(
        [sys.executable, "-P", __file__, str(stack)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=subprocess.DEVNULL,
    ) as child:
        # In a virtual environment on Windows the child is a launcher, whose own child works.
        family = [launcher := psutil.Process(child.pid)]
        try:
            assert child.stdin
            pickle.dump(task, child.stdin)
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


def _serve(stack_bytes: int) -> None:
    """Run the task on standard input in a thread with a large stack."""
    import pickle
    import signal
    import threading

    task: Task = pickle.load(sys.stdin.buffer)

    def deliver(result: bytes) -> None:
        sys.stdout.buffer.write(result)
        sys.stdout.flush()
        os._exit(0)  # far quicker than letting the library free its nodes

    def work() -> None:
        try:
            task(deliver)
        finally:
            os._exit(1)

    # The parent holds standard input open. Reading sees it die only between two library calls, so
    # where possible the kernel sends a signal that kills at once.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.platform == "linux":
        import fcntl

        fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)
    threading.stack_size(stack_bytes)
    threading.Thread(target=work).start()
    sys.stdin.buffer.read()
    os._exit(1)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
