"""Scenarios as a table in memory: a pandas frame, a numpy array, or a dict for each row."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, repeat
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from plp.errors import TermTypeError
from plp.scenarios.chunk import Chunk, rows_per_chunk
from plp.scenarios.columns import Kind
from plp.scenarios.header import Header, read_header
from plp.scenarios.vocabulary import Vocabulary

if TYPE_CHECKING:
    from pandas import DataFrame, Series


def read_frame(frame: "DataFrame", vocabulary: Vocabulary) -> Iterator[Chunk]:
    """Read a data frame. Without an `id` column, its index names the rows."""
    header = _header(list(frame.columns), vocabulary)
    columns = [_cells(series) for _, series in frame.items()]
    return _read_columns(header, columns, frame.index.tolist(), vocabulary)


def _cells(series: "Series[Any]") -> NDArray[Any]:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        return series.to_numpy()
    return series.to_numpy(object, na_value="")


def read_array(
    array: NDArray[Any], headings: Sequence[str], vocabulary: Vocabulary
) -> Iterator[Chunk]:
    """Read an array, in which a truth value is 1 or 0, and NaN and -1 observe nothing."""
    if array.ndim != 2 or array.shape[1] != len(headings):
        raise TermTypeError(
            f"the array has the shape {array.shape}, and not (rows, {len(headings)})",
            hint="name its columns with `columns=`; by default they are the observable atoms",
        )
    header = _header(headings, vocabulary)
    columns = list(
        np.ma.filled(array.astype(float), np.nan).T if np.ma.is_masked(array) else array.T
    )
    for index, column in header.columns.items():
        if column.kind is Kind.EVIDENCE and array.dtype.kind in "if":
            columns[index] = np.where(columns[index] == -1, np.nan, columns[index])
    return _read_columns(header, columns, range(len(array)), vocabulary)


def read_dicts(rows: Iterable[Mapping[str, object]], vocabulary: Vocabulary) -> Iterator[Chunk]:
    """Read rows whose keys are the headings of a table. A row may leave out any of them."""
    rows, done = iter(rows), 0
    while block := [
        row if type(row) is dict else dict(row) for row in islice(rows, rows_per_chunk(1))
    ]:
        headings = list(dict.fromkeys(chain.from_iterable(block)))
        header = _header(headings, vocabulary)
        ids: Sequence[object] = range(done, done + len(block))
        if header.id is not None:
            ids = list(map(dict.get, block, repeat(headings[header.id]), ids))
        step = rows_per_chunk(len(headings))
        for start in range(0, len(block), step):
            part, chunk = block[start : start + step], Chunk(ids[start : start + step])
            cells = (list(map(dict.get, part, repeat(heading))) for heading in headings)
            yield header.fill(chunk, cells, vocabulary)
        done += len(block)


def _header(headings: Sequence[object], vocabulary: Vocabulary) -> Header:
    for heading in headings:
        if not isinstance(heading, str) or not heading.strip():
            raise TermTypeError(
                f"a column is named {heading!r}", hint="name it by an atom, as text"
            )
    return read_header(list(map(str, headings)), vocabulary)


def _read_columns(
    header: Header, columns: Sequence[NDArray[Any]], ids: Sequence[object], vocabulary: Vocabulary
) -> Iterator[Chunk]:
    ids = ids if header.id is None else columns[header.id].tolist()
    step = rows_per_chunk(len(columns))
    for start in range(0, len(ids), step):
        rows = slice(start, start + step)
        yield header.fill(Chunk(ids[rows]), (cells[rows] for cells in columns), vocabulary)
