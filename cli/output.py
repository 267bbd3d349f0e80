"""Where a command's result goes: standard output, or a file that a failure leaves intact."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, BinaryIO

from plp.cli import formats, progress
from plp.errors import FileError
from plp.files import replacing

Result = str | bytes | dict[str, Any] | Iterator[str | bytes]
"""Text, bytes, a report to be written as JSON, or pieces to be written as they come."""


def write(path: str | None, result: Result) -> None:
    """Write the result to a file, or to standard output if the path is None."""
    pieces = _pieces(result)
    first = next(pieces)  # may compile, which Ctrl-C can end best while no file is open
    with opened(path) as stream:
        write_to(stream, chain([first], pieces))


def write_to(stream: BinaryIO, result: Result) -> None:
    encoding = sys.stderr.encoding if stream.isatty() else "utf-8"
    for piece in _pieces(result):
        if stream.isatty():
            progress.hide()
        stream.write(
            piece.encode(encoding, "backslashreplace") if isinstance(piece, str) else piece
        )
        stream.flush()


def _pieces(result: Result) -> Iterator[str | bytes]:
    if isinstance(result, dict):
        result = formats.as_json(result)
    return iter([result]) if isinstance(result, str | bytes) else result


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
    """Make Ctrl-C or a closed terminal raise, where ending on the spot would leave a draft."""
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
