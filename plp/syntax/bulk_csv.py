"""Reads the cells of a large CSV file with Arrow, and a stretch that is not plain row by row."""

import io
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from plp.syntax import arrow
from plp.syntax.arrow import Arrow
from plp.syntax.columns import Array
from plp.syntax.spreadsheets import Block, Table, lines_of, opened_text

_CHARACTERS_AT_ONCE = 1 << 20
_DECIMAL = r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE]-\d\d?)?"


class _Stretch(NamedTuple):
    """Whole rows of a file, and their block if they have had to be read row by row."""

    line: int
    text: str
    block: Block | None = None


def read_cells(table: Table, check: Callable[[], None]) -> tuple[list[list[Arrow]], Array]:
    """Return the chunks of each column below the header, and the line of each row.

    A chunk holds texts, or integers where those have just the same digits.
    """
    chunks, lines = [], [np.empty(0, np.int32)]
    for cells, own in arrow.ahead(partial(_cells, table), _stretches(table)):
        check()
        chunks += [cells] if cells else []
        lines.append(own)
    return list(map(list, zip(*chunks, strict=True))), np.concatenate(lines)


def _stretches(table: Table) -> Iterator[_Stretch]:
    mark, line = re.escape(table.delimiter).replace("\\\t", "\t"), table.start
    cell = rf'(?:[^"\n{mark}]*|"(?:[^"\n]|"")*")'
    with opened_text(table.file) as stream:
        for _ in islice(lines_of(stream, table.file), line - 1):
            pass
        while text := stream.read(_CHARACTERS_AT_ONCE):
            count = text.count("\n")
            text += next(lines_of(stream, table.file, line + count), "")
            if '"' not in text or arrow.matches(text.encode(), rf"{cell}(?:[\n{mark}]{cell})*"):
                yield _Stretch(line, text)
                line += count + 1
            else:  # a cell in quotes may go on in the next lines
                rest = lines_of(stream, table.file, line + count + 1)
                block, count = table.block(io.StringIO(text).readlines(), rest, line)
                yield _Stretch(line, text, block)
                line += count


def _cells(table: Table, stretch: _Stretch) -> tuple[list[Arrow], Array]:
    line, text, block = stretch
    if block is None and (cells := _plain_cells(text.encode(), table)):
        lines = np.arange(line, line + len(cells[0]), dtype=np.int32)
    else:
        block = block or table.block(io.StringIO(text).readlines(), iter(()), line)[0]
        rows, own = table.filled(block)
        lines = np.array(own, np.int32)
        cells = [arrow.from_texts(column) for column in zip(*rows, strict=True)]
    return [arrow.narrowed(x.cast("int64")) if _are_integers(x) else x for x in cells], lines


def _plain_cells(data: bytes, table: Table) -> list[Arrow] | None:
    """Return the columns, if each line is a row that is whole and not blank."""
    if data.startswith(BOM_UTF8):  # Arrow would drop it from the first cell
        return None
    names = list(map(str, range(len(table.headings))))
    try:
        cells = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(
                column_names=names, block_size=len(data) + 1, use_threads=False
            ),
            pyarrow.csv.ParseOptions(delimiter=table.delimiter, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = [
        column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        for column in cells.columns
    ]
    blank = np.arange(len(cells))
    for column in columns:
        own, bounds = arrow.uncut(column)
        first = np.frombuffer(own + b" ", np.int8)[bounds[blank]]
        if not len(blank := blank[(first <= ord(" ")) | (bounds[blank] == bounds[blank + 1])]):
            return columns
    suspects = (column.take(arrow.from_numpy(blank)).to_pylist() for column in columns)
    return columns if all(map(str.strip, map("".join, zip(*suspects, strict=True)))) else None


def rows_of(columns: Sequence[Sequence[Arrow]], part: slice) -> list[Sequence[str]]:
    """Return some rows as texts."""
    sizes, rows = list(map(len, columns[0])), list[Sequence[str]]()
    start, end, _ = part.indices(sum(sizes))
    for size, *chunks in zip(sizes, *columns, strict=True):
        if start < size and end > 0:
            cells = (chunk[max(start, 0) : end].cast("string").to_pylist() for chunk in chunks)
            rows += zip(*cells, strict=True)
        start, end = start - size, end - size
    return rows


def without_last(chunks: Sequence[Arrow]) -> list[Arrow]:
    return list(filter(len, [*chunks[:-1], chunks[-1][:-1]]))


def encoded(columns: Sequence[Sequence[Arrow]]) -> Iterator[tuple[Array, list[str] | None]]:
    """Yield each column's numbers if they leave no doubt, or else its positions among its texts."""
    return arrow.ahead(_encoded, columns)


def _encoded(chunks: Sequence[Arrow]) -> tuple[Array, list[str] | None]:
    if all(pa.types.is_integer(chunk.type) for chunk in chunks):
        return np.concatenate(list(map(arrow.to_numpy, chunks))), None
    texts, positions = arrow.distinct([chunk.cast("string") for chunk in chunks])
    if arrow.all_match(texts, _DECIMAL) and not arrow.all_match(
        texts, r"[^.]*|-?[1-9]\d{0,2}\.\d{3}"
    ):
        values = arrow.numbers([texts], "float64")
        if np.diff(np.sort(values)).all():
            return values[positions], None
    return positions, texts.to_pylist()


def _are_integers(texts: Arrow) -> bool:
    data, bounds = arrow.uncut(texts)
    lengths, signs = np.diff(bounds), data.translate(None, b"0123456789")
    if signs.strip(b"-") or not 0 < lengths.min() <= lengths.max() <= arrow.LONGEST_INTEGER:
        return False
    if signs:
        return arrow.all_match(texts, r"0|-?[1-9]\d*")
    return not ((np.frombuffer(data, np.uint8)[bounds[:-1]] == ord("0")) & (lengths > 1)).any()
