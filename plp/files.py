"""Reading files, and writing one so that neither an input nor, on failure, the old one is lost."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from io import BufferedReader
from typing import BinaryIO, TypeAlias

from plp.errors import FileError, Source, Span

FilePath: TypeAlias = str | os.PathLike[str]

LARGEST_FILE = 4 << 30
"""Bytes of a program or a table."""

_output: ContextVar[str | None] = ContextVar("output", default=None)
_unfinished: set[str] = set()
_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")


class Line(Span):
    """A line of a file that is read as a stream, and whose text is gone. `offset` is its number."""

    __slots__ = ()

    @property
    def line(self) -> int:
        return self.offset

    @property
    def column(self) -> int:
        return 1


def line_of(file: str | None, number: int) -> Span | None:
    return None if file is None else Line(Source(file, ""), number)


@contextmanager
def destined(output: str) -> Iterator[None]:
    """Within the block, `check_input` refuses the file that the result is going to replace."""
    token = _output.set(output if os.path.isfile(output) else None)
    try:
        yield
    finally:
        _output.reset(token)


def check_input(path: str) -> None:
    """Refuse an input that the output would replace. Every reader calls this; `-` is stdin."""
    with suppress(OSError, ValueError):  # the reader reports a file that cannot be read
        if (output := _output.get()) and os.path.samefile(0 if path == "-" else path, output):
            raise FileError(f"-o would replace the input `{output}`", hint="choose another name")


@contextmanager
def reading(path: str) -> Iterator[BufferedReader]:
    """Open the bytes of a file, or for `-` those of standard input."""
    check_input(path)
    name = "<stdin>" if path == "-" else path
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as stream:
            yield stream
    except OSError as error:
        raise FileError(f"cannot read `{name}`: {error.strerror}") from error
    except UnicodeError as error:
        hint = "save it as UTF-8; in Excel, as `CSV UTF-8`"
        raise FileError(f"cannot read `{name}` as text", hint=hint) from error
    except ValueError as error:
        raise FileError(f"{name!r} is not a possible file name") from error


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Open a stream whose bytes become the file's content if the block ends without an error.

    A symbolic link is followed. A device or a pipe cannot be replaced, and is written directly.
    """
    try:
        with open(path, "ab") if _is_stream(path) else _draft(os.path.realpath(path)) as stream:
            yield stream
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FileError(f"cannot write `{path}`: {error.strerror or error}") from error


def is_stored(path: FilePath) -> bool:
    """Tell whether the name is that of a stored circuit."""
    return os.fspath(path).lower().endswith(".plpc")


def remove_unfinished() -> None:
    """Delete the drafts being written, for a process that has to exit without unwinding."""
    for draft in list(_unfinished):
        _discard(draft)


def _is_stream(path: FilePath) -> bool:
    special = os.path.exists(path) and not os.path.isfile(path)
    return special or os.path.abspath(path).startswith(_DESCRIPTORS)


@contextmanager
def _draft(path: str) -> Iterator[BinaryIO]:
    draft = os.path.join(os.path.dirname(path), f".plp-{os.urandom(6).hex()}.tmp")
    _unfinished.add(draft)
    try:
        with open(draft, "xb") as stream:
            if os.path.exists(path):
                open(path, "ab").close()  # a rename would get past a read-only file's protection
                os.chmod(draft, stat.S_IMODE(os.stat(path).st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, path)
    finally:
        _discard(draft)


def _discard(draft: str) -> None:
    with suppress(OSError):
        os.unlink(draft)
    _unfinished.discard(draft)
