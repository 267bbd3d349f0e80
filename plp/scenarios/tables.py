"""Scenarios as the rows of a CSV or TSV file, as spreadsheets save them."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, tee
from typing import TYPE_CHECKING, NamedTuple

from plp.errors import ParseError, PlpError, warn
from plp.scenarios.atoms import Predicates
from plp.scenarios.chunk import Chunk, line_of, rows_per_chunk
from plp.scenarios.columns import read_heading
from plp.scenarios.header import Header, is_id, read_header
from plp.scenarios.vocabulary import Vocabulary

if TYPE_CHECKING:
    import _csv

_DELIMITERS = "\t;,|"
_LINES_SEARCHED_FOR_THE_HEADER = 20
_HEADINGS_TRIED, _LONGEST_HEADING_TRIED = 20, 1000


class _Row(NamedTuple):
    line: int
    cells: list[str]
    error: PlpError | None = None


def read_table(file: str, lines: Iterator[str], vocabulary: Vocabulary) -> Iterator[Chunk]:
    head = list(islice(lines, _LINES_SEARCHED_FOR_THE_HEADER))
    number, delimiter, headings = _find_header(head, vocabulary.predicates)
    try:
        header = read_header(headings, vocabulary)
    except PlpError as error:
        raise type(error)(error.message, line_of(file, number), error.hint) from None
    if header.id is None and headings and not headings[0].strip():
        header = header._replace(id=0)  # as pandas and R write the names of rows
    rows = _rows(chain(head[number:], lines), delimiter, number, header, len(headings))
    if header.id is None:
        rows = _warning_of_empty(file, rows)
    done = 0
    while block := list(islice(rows, rows_per_chunk(len(headings)))):
        starts, cells, errors = zip(*block, strict=True)
        by_column = list(zip(*cells, strict=True))
        ids: Sequence[object] = range(done + 1, done + len(block) + 1)
        if header.id is not None:
            ids = list(map(str.strip, by_column[header.id]))
        chunk = Chunk(ids, file, starts)
        for row, problem in enumerate(errors) if any(errors) else ():
            if problem:
                chunk.fail(row, problem)
        done += len(block)
        yield header.fill(chunk, by_column, vocabulary)


def _find_header(head: Sequence[str], predicates: Predicates) -> tuple[int, str, list[str]]:
    """The number of the line that names most of the model's atoms, its delimiter, and its cells."""
    best: tuple[int, str, list[str]] = (len(head), ",", [])
    best_score = (0, 0)
    for number, line in enumerate(head, 1):
        for delimiter in _DELIMITERS:
            with suppress(csv.Error):
                cells = _rejoined(next(_reader([line], delimiter), []), delimiter)
                named = [cell for cell in cells if cell.strip()]
                known = sum(_is_known(cell, predicates) for cell in named[:_HEADINGS_TRIED])
                if (score := (known, 0 if known else len(named))) > best_score:
                    best, best_score = (number, delimiter, cells), score
        if best_score[0] > 1:
            break
    return best


def _is_known(heading: str, predicates: Predicates) -> bool:
    if len(heading) > _LONGEST_HEADING_TRIED:
        return False
    with suppress(PlpError):
        return is_id(heading) or read_heading(heading, predicates).pattern.name in predicates
    return False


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
    return list(map(",".join, headings))


def _reader(lines: Iterable[str], delimiter: str) -> "_csv.Reader":
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


def _rows(
    lines: Iterable[str], delimiter: str, offset: int, header: Header, width: int
) -> Iterator[_Row]:
    """Rows of just `width` cells. Blank ones are left out, unless they could be scenarios."""
    named = {header.id, *header.columns}
    unnamed = [index for index in range(width) if index not in named]
    for line, cells in _split(lines, delimiter, offset + 1):
        if isinstance(cells, csv.Error):
            error = ParseError(f"cannot read the row: {cells}", hint="look for a stray quote")
            yield _Row(line, [""] * width, error)
            continue
        if len(cells) == width and not unnamed and cells[header.id or 0].strip():
            yield _Row(line, cells)
        elif "".join(cells).strip():
            yield _Row(line, (cells + [""] * width)[:width], _misfit(cells, width, named))
        elif header.id is None and len(cells) == width:
            yield _Row(line, cells)


def _split(
    lines: Iterable[str], delimiter: str, start: int
) -> Iterator[tuple[int, list[str] | csv.Error]]:
    """Each row with its line. The lines that a stray quote took in are read again, one by one."""
    lines, again = tee(lines)
    reader, done = _reader(lines, delimiter), 0
    while True:
        try:
            for cells in reader:
                yield start + done, cells
                while done < reader.line_num:
                    next(again)
                    done += 1
            return
        except csv.Error:
            for number, line in enumerate(islice(again, reader.line_num - done), start + done):
                try:
                    yield number, next(_reader([line], delimiter))
                except csv.Error as error:
                    yield number, error
            done = reader.line_num


def _misfit(cells: Sequence[str], width: int, named: set[int | None]) -> PlpError | None:
    hint = "give a cell for each column, and put a cell that holds the separator in quotes"
    if any(index in named for index in range(len(cells), width)):
        return ParseError(f"the row has {len(cells)} cells, and the header {width}", hint=hint)
    for index, cell in enumerate(cells):
        if index not in named and cell.strip():
            return ParseError(f"cell {index + 1} of the row is under no heading", hint=hint)
    return None


def _warning_of_empty(file: str, rows: Iterator[_Row]) -> Iterator[_Row]:
    for row in rows:
        yield row
        if not row.error and not "".join(row.cells).strip():
            message = "a row of empty cells counts as a scenario that observes nothing"
            hint = "with an `id` column, such rows are skipped as blank"
            warn(message, line_of(file, row.line), hint)
            break
    yield from rows
