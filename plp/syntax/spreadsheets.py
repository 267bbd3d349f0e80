"""Reads a table as people save it: CSV in any usual encoding and dialect, or a workbook.

Cells stay text. What they mean is for the caller to say.
"""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from io import BufferedReader, TextIOWrapper
from itertools import chain, compress, filterfalse, islice, tee
from typing import TYPE_CHECKING, NamedTuple, TextIO

from plp.errors import FileError, LimitError, ParseError, warn
from plp.files import line_of, reading

if TYPE_CHECKING:
    import _csv

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
NUMBER = re.compile(r"\s*[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d{1,3})?\s*", re.ASCII)
COULD_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
TOTALS = frozenset(
    spell(word) + colon
    for word in ("total", "totals", "subtotal", "grand total", "sum", "summe", "gesamt", "totale")
    for spell in (str.lower, str.upper, str.title, str.capitalize)
    for colon in ("", ":")
)
MISFIT_HINT = "give a cell for each column, and put a cell that holds the separator in quotes"

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
_DELIMITERS = ",\t;|"
_BYTES_SAMPLED, _LINES_SAMPLED, _LONGEST_LINE = 1 << 16, 50, 10_000_000
_SPACE_AFTER_QUOTES = re.compile(r'("(?:[^"]|"")*+") +(?=[,\t;|]|$)')


class Block(NamedTuple):
    """Consecutive rows, each as wide as the header."""

    rows: list[list[str]]
    lines: Sequence[int]
    """Where each row starts."""
    errors: dict[int, ParseError]
    """What is wrong with the broken rows, by line."""


def read_lines(path: str) -> Iterator[str]:
    """Yield the lines of a text file, or the rows of a workbook as lines of CSV."""
    if path.lower().endswith(WORKBOOKS):
        with reading(path) as stream:
            yield from _workbook(path, stream)
    else:
        with opened_text(path) as text:
            yield from lines_of(text, path)


@contextmanager
def opened_text(path: str) -> Iterator[TextIO]:
    with reading(path) as stream, TextIOWrapper(stream, _encoding(stream)) as text:
        yield text


def lines_of(text: TextIO, path: str, first: int = 1) -> Iterator[str]:
    for number, line in enumerate(iter(partial(text.readline, _LONGEST_LINE + 1), ""), first):
        if len(line) > _LONGEST_LINE:
            message = f"this line has more than {_LONGEST_LINE:,} characters"
            raise LimitError(message, line_of(path, number))
        yield line


def _encoding(stream: BufferedReader) -> str:
    """Detect the encoding from the first bytes beyond ASCII, which may come late in a file."""
    sample = stream.peek()
    if stream.seekable():
        start = stream.tell()
        blocks = iter(lambda: stream.read(_BYTES_SAMPLED) + stream.readline(_BYTES_SAMPLED), b"")
        sample = next(filterfalse(bytes.isascii, blocks), b"")
        stream.seek(start)
    if sample.isascii():
        return "utf-8"
    import chardet

    return chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"] or "utf-8"


def _workbook(path: str, stream: BufferedReader) -> Iterator[str]:
    from python_calamine import CalamineError, CellError, load_workbook

    try:
        book = load_workbook(stream)
        sheets = [sheet for sheet in map(book.get_sheet_by_name, book.sheet_names) if sheet.height]
    except CalamineError as error:
        raise FileError(f"cannot read the workbook `{path}`: {error}") from None
    if len(sheets) > 1:
        warn(f"only the sheet `{sheets[0].name}` of `{path}` is read, and not `{sheets[1].name}`")
    for row in sheets[0].to_python(False, preserve_errors=True) if sheets else ():
        texts = (_text(cell.value if isinstance(cell, CellError) else cell) for cell in row)
        yield ",".join('"' + text.replace('"', '""') + '"' for text in texts) + "\n"


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return str(cell).lower() if isinstance(cell, bool) else str(cell)


class Table:
    """Finds the separator and the header, below any title. An empty table has no `headings`.

    Where the caller can recognise headings, the row with most of them is the header.
    """

    def __init__(self, file: str, lines: Iterator[str], is_known: Callable[[str], bool]) -> None:
        head = list(islice(lines, _LINES_SAMPLED))
        self.file = file
        found = {
            d: _layout(head, d, is_known) for d in _DELIMITERS if d == "," or d in "".join(head)
        }
        self.delimiter = max(found, key=lambda delimiter: found[delimiter][0])
        self.line = found[self.delimiter][1]
        self._lines = chain(head[self.line - 1 :], lines)
        header, taken = _row_by_row(self._lines, self.delimiter, self.line, int(bool(head)))
        self.start = self.line + taken
        """The first line below the header."""
        self.headings = _rejoined(header.rows[0], self.delimiter) if head else []
        if error := header.errors.get(self.line):
            raise ParseError(error.message, line_of(file, self.line), error.hint)
        if not _length(self.headings):
            self.headings = []
            if any(map(str.strip, self._lines)):
                message = f"none of the first {_LINES_SAMPLED} lines is a header"
                raise ParseError(message, line_of(file, 1), "start with the names of the columns")

    def blocks(self, size: int) -> Iterator[Block]:
        """Yield blocks of `size` lines, or a few more. A row that is broken spoils no other."""
        start = self.start
        while texts := list(islice(self._lines, size)):
            block, count = self.block(texts, self._lines, start)
            start += count
            yield block

    def block(self, texts: list[str], rest: Iterator[str], start: int) -> tuple[Block, int]:
        """Read some lines, and of the `rest` what ends their last row. Also count the lines."""
        rows = []
        with suppress(csv.Error):
            rows = list(_reader(texts, self.delimiter))
        block, count = Block(rows, range(start, start + len(rows)), {}), len(texts)
        if len(rows) != count:
            block, count = _row_by_row(chain(texts, rest), self.delimiter, start, count)
        is_even = set(map(len, block.rows)) == {len(self.headings)}
        return block if is_even else self._fitted(block), count

    def filled(self, block: Block) -> tuple[list[list[str]], list[int]]:
        """Return the rows that are not blank with their lines, or raise for a broken one."""
        for line, error in sorted(block.errors.items()):
            raise ParseError(error.message, line_of(self.file, line), error.hint)
        is_filled = list(map(str.strip, map("".join, block.rows)))
        return list(compress(block.rows, is_filled)), list(compress(block.lines, is_filled))

    def _fitted(self, block: Block) -> Block:
        """Leave out blank lines, but not rows that have an empty cell for each column."""
        width, named, rows, lines = len(self.headings), _length(self.headings), [], []
        for cells, line in zip(block.rows, block.lines, strict=True):
            if len(cells) != width and (length := _length(cells)):
                if len(cells) < named or length > width:
                    message = f"the row has {len(cells)} cells, and the header {width}"
                    block.errors[line] = ParseError(message, hint=MISFIT_HINT)
            elif len(cells) != width and line not in block.errors:
                continue
            rows.append((cells + [""] * width)[:width])
            lines.append(line)
        return Block(rows, lines, block.errors)


def names_numbers(cells: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Tell whether a row shows that it is a header: it has a word above a column of numbers."""
    for index, cell in enumerate(cells):
        column = [row[index] for row in below[:_LINES_SAMPLED] if _length(row[index : index + 1])]
        is_word = cell.strip() and not NUMBER.fullmatch(cell)
        if is_word and 2 * sum(bool(NUMBER.fullmatch(text)) for text in column) > len(column):
            return True
    return False


def _layout(
    head: Sequence[str], delimiter: str, is_known: Callable[[str], bool]
) -> tuple[tuple[int, int, bool], int]:
    """Return how well a separator suits the first lines, and the line of the header under it."""
    block, _ = _row_by_row(iter(head), delimiter, 1, len(head))
    rows = [_rejoined(cells, delimiter) for cells in block.rows if _length(cells)]
    lines = [line for cells, line in zip(block.rows, block.lines, strict=True) if _length(cells)]
    if not rows:
        return (0, 0, False), min(block.errors, default=1)
    known: list[int] = []
    for cells in rows:
        known.append(sum(map(is_known, islice(filter(str.strip, cells), 20))))
        if known[-1] > 1:
            break
    agreeing, width = max((count, width) for width, count in Counter(map(len, rows)).items())
    # A comma between digits alone may be a decimal one, so that another separator wins a tie.
    score = max(known), agreeing * (width > 1), (width > 1) != (delimiter == ",")
    if max(known):
        return score, lines[known.index(max(known))]
    full = max(_length(cells) for cells in rows if len(cells) == width)
    place = next(index for index, cells in enumerate(rows) if _length(cells) >= full)
    # A shorter row above is a title, unless it is a header that leaves some columns unnamed.
    while place and not names_numbers(rows[place], rows[place + 1 :]):
        is_close = lines[place - 1] == lines[place] - 1
        is_several = is_close and sum(bool(cell.strip()) for cell in rows[place - 1]) > 1
        if not (is_several or any(map(NUMBER.fullmatch, rows[place]))):
            break
        place -= 1
    return score, min([lines[place], *block.errors])  # a broken row above may be the header


def _length(cells: Sequence[str]) -> int:
    """Count the cells but for the empty ones at the end, with which a spreadsheet pads a title."""
    return max((position for position, cell in enumerate(cells, 1) if cell.strip()), default=0)


def _rejoined(cells: Sequence[str], delimiter: str) -> list[str]:
    """Mend a heading such as `edge(a,b)` that was typed without the quotes that CSV needs."""
    headings: list[list[str]] = []
    depth = 0
    for cell in cells:
        if delimiter != "," or depth <= 0:
            headings.append([])
            depth = 0
        headings[-1].append(cell)
        depth += cell.count("(") - cell.count(")")
    return list(cells if depth > 0 else map(",".join, headings))


def _row_by_row(lines: Iterator[str], delimiter: str, start: int, least: int) -> tuple[Block, int]:
    """Read rows, and count the lines taken. Those within a stray quote are read one by one."""
    lines, again = tee(lines)
    reader = _reader(lines, delimiter)
    rows: dict[int, list[str]] = {}
    errors = {}
    while (done := reader.line_num) < least:
        with suppress(csv.Error):
            rows[start + done] = next(reader)
        taken = list(islice(again, reader.line_num - done))
        for line, text in enumerate(taken, start + done) if start + done not in rows else ():
            try:
                rows[line] = next(_reader([_SPACE_AFTER_QUOTES.sub(r"\1", text)], delimiter))
            except csv.Error as error:
                rows[line] = []
                hint = "look for a stray quote"
                errors[line] = ParseError(f"cannot read the row: {error}", hint=hint)
    return Block(list(rows.values()), list(rows), errors), reader.line_num


def _reader(lines: Iterable[str], delimiter: str) -> "_csv.Reader":
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
