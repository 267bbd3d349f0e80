"""Where a command's result goes: standard output, or a file that a failure leaves intact."""

import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

from plp.cli import progress
from plp.errors import FileError
from plp.files import replacing


def write(path: str | None, content: str | bytes | Iterable[str | bytes]) -> None:
    """Write text, or bytes, or pieces of either as they come. None is standard output."""
    with opened(path) as stream:
        encoding = sys.stderr.encoding if stream.isatty() else "utf-8"
        for piece in [content] if isinstance(content, str | bytes) else content:
            if stream.isatty():
                progress.hide()
            stream.write(
                piece.encode(encoding, "backslashreplace") if isinstance(piece, str) else piece
            )
            stream.flush()


@contextmanager
def opened(path: str | None) -> Iterator[BinaryIO]:
    if path is None or path == "-":
        with _standard_output() as stream:
            yield stream
    else:
        with unwinding_on_interrupt(), replacing(path) as stream:
            yield stream


@contextmanager
def unwinding_on_interrupt() -> Iterator[None]:
    """Ctrl-C or a closed terminal otherwise ends the process on the spot, and leaves a draft."""
    fatal = [
        number
        for number in signal.Signals
        if number.name in ("SIGINT", "SIGTERM", "SIGHUP")
        and signal.getsignal(number) == signal.SIG_DFL
    ]
    for number in fatal:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def _standard_output() -> Iterator[BinaryIO]:
    try:
        sys.stdout.flush()  # what the program itself printed comes first
        with os.fdopen(1, "wb", closefd=False) as stream:
            yield stream
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FileError(f"cannot write the output: {error.strerror or error}") from error
