"""Workers in local processes.

Each has a pipe of its own, which breaks when it dies. The workers of a `ProcessPoolExecutor` share
one, so that the pool waits for ever for the rest of a dead worker's message.
"""

import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing import get_context, parent_process, resource_tracker
from queue import SimpleQueue
from threading import Thread
from typing import Any

from plp.errors import LimitError
from plp.hints import Hint
from plp.scenarios.chunk import Chunk


@contextmanager
def local_processes(count: int, job: object) -> Iterator[tuple[Callable[[Chunk], Any], int]]:
    """Start processes as chunks come, and kill them at the end, whatever they are doing."""
    pickled, threads = pickle.dumps(job), ThreadPoolExecutor(count)
    workers: list[_Worker] = []
    idle: SimpleQueue[_Worker] = SimpleQueue()

    def answer(chunk: Chunk) -> Any:
        worker = idle.get()
        try:
            return worker.answer(chunk)
        finally:
            idle.put(worker)

    def submit(chunk: Chunk) -> Future[Any]:
        if len(workers) < count:
            with _interrupts_deferred():
                workers.append(_Worker(pickled))
                idle.put(workers[-1])
        return threads.submit(answer, chunk)

    try:
        yield submit, count
    finally:
        for worker in workers:
            worker.process.kill()
        threads.shutdown(cancel_futures=True)
        for worker in workers:
            worker.process.join()
            worker.pipe.close()


class _Worker:
    def __init__(self, job: bytes) -> None:
        context = get_context("spawn")
        self._unsent = [job]
        self.pipe, far_end = context.Pipe()
        with far_end:
            self.process = context.Process(target=_serve, args=(far_end,), daemon=True)
            self.process.start()

    def answer(self, chunk: Chunk) -> Any:
        try:
            if self._unsent:
                self.pipe.send_bytes(self._unsent.pop())
            self.pipe.send(chunk)
            result, failure = self.pipe.recv()
        except (EOFError, OSError) as error:
            hint = Hint("it may have run out of memory: lower {jobs}")
            raise LimitError(
                "a worker process ended before its work was done", hint=hint
            ) from error
        if failure:
            raise failure
        return result


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    """Keep Ctrl-C from a process that starts in the block, even while it imports."""
    if sys.platform == "win32":
        yield
    else:
        resource_tracker.ensure_running()  # its start would unblock the signal
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _serve(pipe: Any) -> None:
    def end_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C ends
    Thread(target=end_with_parent, daemon=True).start()
    with suppress(EOFError, OSError):
        job = pipe.recv()
        while True:
            chunk = pipe.recv()
            try:
                pipe.send((job(chunk), None))
            except Exception as error:
                pipe.send((None, error))
