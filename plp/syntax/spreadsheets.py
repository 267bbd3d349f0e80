"""Reads a table of terms from CSV text, as spreadsheets save it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from operator import itemgetter
from typing import TYPE_CHECKING

from plp.errors import ParseError, Source, Span, warn
from plp.syntax.constants import number
from plp.syntax.terms import Real, Term, Terms

if TYPE_CHECKING:
    import _csv

_DELIMITERS = "\t;,|"
_ROWS_SAMPLED = 50
_INTEGER = re.compile(r"[-+]?\d+")
_DECIMAL = r"[-+]?(?:\d+[{0}]?\d*|[{0}]\d+)(?:[eE][-+]?\d{{1,3}})?"
_WITH_POINT, _WITH_COMMA = (re.compile(_DECIMAL.format(mark)) for mark in ".,")
_COULD_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def read_rows(source: Source) -> tuple[int, Iterator[Terms]]:
    """The number of columns, and the rows below the header. A column has one type."""
    delimiter = max(_DELIMITERS, key=lambda candidate: _layout(source, candidate)[0])
    least = _layout(source, delimiter)[1]
    rows = _rows(source, delimiter, None)
    above = next((i for i, cells in enumerate(rows) if _length(cells) >= least), None)
    if above is None:
        raise ParseError("this table is empty", Span(source, 0), "its first row names the columns")
    width = _length(rows[above])
    if above and all(_WITH_POINT.fullmatch(cell.strip()) for cell in rows[above][:width]):
        raise _misfit(source, delimiter, above, width, 1)  # the real header was taken for a title
    table = rows[above + 1 :]
    for position, cells in enumerate(table, above + 1) if set(map(len, table)) != {width} else ():
        if len(cells) < width or _length(cells) > width:
            raise _misfit(source, delimiter, position, len(cells), width)
    columns = [_typed(list(map(itemgetter(i), table)), source) for i in range(width)]
    return width, zip(*columns, strict=True)


def _reader(source: Source, delimiter: str) -> "_csv.Reader":
    lines = map(re.Match.group, re.finditer(".*\n|.+", source.text))
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _filled(rows: Iterable[list[str]]) -> Iterator[list[str]]:
    return (cells for cells in rows if cells and (cells[0].strip() or "".join(cells).strip()))


def _rows(source: Source, delimiter: str, most: int | None) -> list[list[str]]:
    reader = _reader(source, delimiter)
    try:
        return list(islice(_filled(reader), most))
    except csv.Error as error:
        span = _line(source, reader.line_num)
        raise ParseError(f"cannot read this row: {error}", span, "look for a stray quote") from None


def _length(cells: Sequence[str]) -> int:
    """Without the empty cells at the end, with which a spreadsheet pads a title."""
    return max(position for position, cell in enumerate(cells, 1) if cell.strip())


def _layout(source: Source, delimiter: str) -> tuple[int, int]:
    """How many of the first rows have the usual number of several cells, and that number."""
    sample = _rows(source, delimiter, _ROWS_SAMPLED)
    widths = Counter(len(cells) for cells in sample)
    agreeing, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
    if width < 2:
        return int(delimiter == ","), 1
    lengths = Counter(_length(cells) for cells in sample)
    return agreeing + 1, max((count, length) for length, count in lengths.items())[1]


def _typed(column: Sequence[str], source: Source) -> list[Term]:
    texts = {cell: cell.strip() for cell in set(column)}
    convert = _converter([text for text in texts.values() if text], source)
    terms = {cell: convert(text) if text else "" for cell, text in texts.items()}
    return list(map(terms.__getitem__, column))


def _converter(texts: Sequence[str], source: Source) -> Callable[[str], Term]:
    if all(map(_INTEGER.fullmatch, texts)):
        return number
    if all(map(_WITH_POINT.fullmatch, texts)):
        return Real
    if not all(map(_WITH_COMMA.fullmatch, texts)):
        words = [text for text in texts if not _WITH_POINT.fullmatch(text)]
        if 2 * len(words) <= len(texts):
            word = min(words)
            message = f"`{word}` is not a number, so the numbers in its column are read as atoms"
            span = Span(source, max(source.text.find(word), 0))
            warn(message, span, "empty the cell if it has no value")
        return str
    with_comma = [text for text in texts if "," in text]
    if all(map(_COULD_BE_THOUSANDS.fullmatch, with_comma)):
        text = min(with_comma)
        raise ParseError(
            f"the comma in `{text}` could mark decimals or thousands",
            Span(source, source.text.find(text)),
            "save the numbers with a decimal point and without separators",
        )
    return lambda text: Real(text.replace(",", "."))


def _line(source: Source, line: int) -> Span:
    return Span(source, sum(map(len, islice(io.StringIO(source.text), max(line - 1, 0)))))


def _misfit(source: Source, delimiter: str, row: int, cells: int, width: int) -> ParseError:
    reader = _reader(source, delimiter)
    next(islice(_filled(reader), row, None))
    message = f"this row has {cells} cells, and the header {width}"
    hint = "give a cell for each column, and put a cell that holds the separator in quotes"
    return ParseError(message, _line(source, reader.line_num), hint)
