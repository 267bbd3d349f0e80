"""Between Arrow's arrays and columns, by their buffers: Arrow's own conversions import pandas."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plp.syntax.columns import Array, Column
from plp.syntax.terms import Term

S = TypeVar("S")
T = TypeVar("T")
Arrow: TypeAlias = Any
"""An array of Arrow's. It has no nulls, unless that is said."""

_MOST_THREADS = 4
LONGEST_INTEGER = 18
"""An integer of this many characters always fits 64 bits."""


def ahead(function: Callable[[S], T], items: Iterable[S]) -> Iterator[T]:
    """Map on a few threads, a few items ahead. Arrow and numpy let go of the interpreter."""
    threads = min(_MOST_THREADS, pa.cpu_count())
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[T]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def narrowed(integers: Arrow) -> Arrow:
    values = to_numpy(integers)
    return (
        integers.cast("int32")
        if values.min() >= -(1 << 31) and values.max() < 1 << 31
        else integers
    )


def to_numpy(array: Arrow) -> Array:
    return np.from_dlpack(array)


def from_numpy(values: Array) -> Arrow:
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def cut(data: bytes, offsets: Array) -> Arrow:
    """Return the texts between consecutive offsets."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def from_texts(texts: Sequence[str]) -> Arrow:
    encoded = list(map(str.encode, texts))
    return cut(b"".join(encoded), np.cumsum([0, *map(len, encoded)]))


def uncut(texts: Arrow) -> tuple[bytes, Array]:
    """Return the bytes of some texts, and the offsets between them."""
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)
    return bytes(memoryview(data)[bounds[0] : bounds[-1]]), bounds - bounds[0]


def all_match(texts: Arrow, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(texts, f"^(?:{pattern})$")).as_py())


def matches(data: bytes, pattern: str) -> bool:
    """Match a long text in one pass, several times as fast as `re` does."""
    return all_match(cut(data, np.array([0, len(data)])), pattern)


def distinct(chunks: Sequence[Arrow]) -> tuple[Arrow, Array]:
    """Return the distinct values, a null among them, and each row's position there."""
    encoded = pc.dictionary_encode(pa.chunked_array(chunks), null_encoding="encode").chunks
    return encoded[-1].dictionary, np.concatenate([to_numpy(chunk.indices) for chunk in encoded])


def numbers(chunks: Sequence[Arrow], kind: str) -> Array:
    values, start = np.empty(sum(map(len, chunks)), kind), 0
    for chunk in chunks:
        values[start : start + len(chunk)] = to_numpy(chunk.cast(kind))
        start += len(chunk)
    return values


def typed_column(array: Arrow, convert: Callable[[Any], Term]) -> Column:
    """Make a column of a chunked array of any type, which may have nulls."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        return typed_column(array.cast(kind.value_type), convert)
    if not array.null_count and pa.types.is_integer(kind) and kind != pa.uint64():
        return Column(numbers(array.chunks, "int64"))
    if not array.null_count and pa.types.is_floating(kind):
        values = numbers(array.chunks, "float64")
        if not np.isnan(values).any():
            return Column(values)
    if pa.types.is_nested(kind) or pa.types.is_null(kind) or isinstance(kind, pa.BaseExtensionType):
        return Column(np.arange(len(array)), list(map(convert, array.to_pylist())))
    cells, positions = distinct(array.chunks)
    return Column(positions, list(map(convert, cells.to_pylist())))
