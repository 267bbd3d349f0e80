"""Writing a file so that a failure leaves the old one as it was."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, TypeAlias

from plp.errors import FileError

FilePath: TypeAlias = str | os.PathLike[str]

_unfinished: set[str] = set()
_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A stream whose bytes become the file's content when the block ends without an error.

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
    """Whether the name is that of a stored circuit."""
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
