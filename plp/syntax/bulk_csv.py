"""Reads the cells of a large CSV file with Arrow, and a stretch that is not plain row by row."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from plp.syntax import arrow
from plp.syntax.arrow import Arrow
from plp.syntax.columns import Array
from plp.syntax.spreadsheets import Table, lines_of, opened_text

_CHARACTERS_AT_ONCE = 1 << 22
_DECIMAL = r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE]-\d\d?)?"


def read_cells(table: Table, check: Callable[[], None]) -> tuple[list[list[Arrow]], Array]:
    """Return the chunks of each column's texts below the header, and the line of each row."""
    chunks, lines, line = [], [], table.start
    with opened_text(table.file) as stream:
        for _ in islice(lines_of(stream, table.file), line - 1):
            pass
        while text := stream.read(_CHARACTERS_AT_ONCE):
            check()
            text += next(lines_of(stream, table.file, line), "")
            if cells := _plain_cells(text.encode(), table):
                count = len(cells[0])
                lines.append(np.arange(line, line + count, dtype=np.int32))
            else:
                texts = list(lines_of(io.StringIO(text), table.file, line))
                rest = lines_of(stream, table.file, line + len(texts))
                block, count = table.block(texts, rest, line)
                rows, own = table.filled(block)
                lines.append(np.array(own, np.int32))
                cells = [arrow.from_texts(column) for column in zip(*rows, strict=True)]
            chunks += [cells] if cells else []
            line += count
    return list(map(list, zip(*chunks, strict=True))), np.concatenate([np.empty(0, int), *lines])


def _plain_cells(data: bytes, table: Table) -> list[Arrow] | None:
    """Return the columns, if each line is a row that is whole and not blank."""
    if b'"' in data:
        mark = re.escape(table.delimiter).replace("\\\t", "\t")
        cell = rf'(?:[^"\n{mark}]*|"(?:[^"\n]|"")*")'
        if not arrow.matches(data, rf"{cell}(?:[\n{mark}]{cell})*"):
            return None
    names = list(map(str, range(len(table.headings))))
    try:
        cells = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 20),
            pyarrow.csv.ParseOptions(delimiter=table.delimiter, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = [column.combine_chunks() for column in cells.columns]
    blank = np.arange(len(cells))
    for column in columns:
        own, bounds = arrow.uncut(column)
        first = np.frombuffer(own + b" ", np.int8)[bounds[blank]]
        if not len(blank := blank[(first <= ord(" ")) | (bounds[blank] == bounds[blank + 1])]):
            return columns
    suspects = (column.take(arrow.from_numpy(blank)).to_pylist() for column in columns)
    return columns if all(map(str.strip, map("".join, zip(*suspects, strict=True)))) else None


def rows_of(columns: Sequence[Sequence[Arrow]], part: slice) -> list[Sequence[str]]:
    cells = (pa.chunked_array(chunks)[part].to_pylist() for chunks in columns)
    return list(zip(*cells, strict=True))


def without_last(chunks: Sequence[Arrow]) -> list[Arrow]:
    return list(filter(len, [*chunks[:-1], chunks[-1][:-1]]))


def encoded(columns: Sequence[Sequence[Arrow]]) -> Iterator[tuple[Array, list[str] | None]]:
    """Yield each column's numbers if they leave no doubt, or else its positions among its texts."""
    with ThreadPoolExecutor(min(4, pa.cpu_count())) as pool:
        yield from pool.map(_encoded, columns)


def _encoded(chunks: Sequence[Arrow]) -> tuple[Array, list[str] | None]:
    if all(map(_are_integers, chunks)):
        return arrow.numbers(chunks, "int64"), None
    texts, positions = arrow.distinct(chunks)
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
