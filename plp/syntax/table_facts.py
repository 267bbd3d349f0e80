"""The rows of a table as the arguments of facts. A column has one type."""

import math
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import chain
from operator import itemgetter
from unicodedata import normalize

from plp.costs import COSTS
from plp.errors import LimitError, ParseError, Source, Span, warn
from plp.files import LARGEST_FILE, line_of
from plp.syntax.columns import Column, FactTable
from plp.syntax.constants import number
from plp.syntax.spreadsheets import (
    COULD_BE_THOUSANDS,
    NUMBER,
    TOTALS,
    WORKBOOKS,
    Table,
    names_numbers,
    read_lines,
)
from plp.syntax.terms import Real, Term, Terms

_LINES_PER_BLOCK = 4096
_TOTALS_LEFT_OUT = "this row of totals is left out"
_CODE = re.compile(r"[-+]?0\d|.*[eE]\+?[3-9]\d\d")
"""Digits that a number would not keep: `007`, or a part called `12E400`."""

_USUAL_HEADINGS = frozenset(
    "id name from to source target src dst start end node parent child person item type kind"  # noqa: SIM905
    " class label key value category subject object".split()
)
_YEAR = re.compile(r"\s*(19|20)\d\d\s*")


def read_facts(
    path: str, name: str, check: Callable[[], None]
) -> tuple[int, Iterator[Terms] | FactTable]:
    """Return the number of columns, and the rows below the header: in columns, if they are many."""
    size = os.path.getsize(path) if os.path.isfile(path) else 0
    if size > LARGEST_FILE:
        raise LimitError(f"`{path}` is larger than {LARGEST_FILE >> 30} GB")
    table = Table(path, read_lines(path), lambda heading: False)
    is_large = size > COSTS.bytes_of_a_table and not path.lower().endswith(WORKBOOKS)
    if is_large and table.headings and (facts := _in_columns(table, name, check)):
        return len(facts.columns), facts
    rows: list[list[str]] = []
    lines: list[int] = []
    for block in table.blocks(_LINES_PER_BLOCK):
        own, places = table.filled(block)
        rows += own
        lines += places
        check()
    _check_header(table, rows)
    if len(rows) > 2 and _is_total(rows[-1], lambda: rows[:-1]):
        warn(_TOTALS_LEFT_OUT, line_of(path, lines[-1]))
        rows.pop()
    cells = [list(map(itemgetter(index), rows)) for index in range(len(table.headings))]
    terms = _terms(table, cells, lambda index, row: lines[row], set())
    columns = [list(map(own.__getitem__, cells[index])) for index, own in terms.items()]
    return len(columns), zip(*columns, strict=True)


def _in_columns(table: Table, name: str, check: Callable[[], None]) -> FactTable | None:
    from plp.syntax import bulk_csv

    chunks, lines = bulk_csv.read_cells(table, check)
    if len(lines) <= 2:
        return None
    _check_header(table, bulk_csv.rows_of(chunks, slice(_LINES_PER_BLOCK)))
    (last,) = bulk_csv.rows_of(chunks, slice(-1, None))
    if _is_total(last, partial(bulk_csv.rows_of, chunks, slice(-1))):
        warn(_TOTALS_LEFT_OUT, line_of(table.file, int(lines[-1])))
        chunks, lines = list(map(bulk_csv.without_last, chunks)), lines[:-1]
    values, texts = zip(*bulk_csv.encoded(chunks), strict=True)
    marks = {"." for own in values if own.dtype.kind == "f"}
    terms = _terms(table, texts, lambda i, text: int(lines[(values[i] == text).argmax()]), marks)
    columns = [
        Column(own, None if texts[index] is None else list(terms[index].values()))
        for index, own in enumerate(values)
        if index in terms or texts[index] is None
    ]
    return FactTable(name, columns, None, Source(table.file, ""), lines)


def _terms(
    table: Table,
    cells: Sequence[Sequence[str] | None],
    line: Callable[[int, int], int],
    marks: set[str],
) -> dict[int, dict[str, Term]]:
    """Return the term of each cell, in each of the given columns that has a heading or a cell.

    `line` places a column's cell, and `marks` are the decimal marks of the other columns.
    """

    def place(index: int, text: str) -> Span | None:
        position = [cell.strip() for cell in cells[index] or ()].index(text)
        return line_of(table.file, line(index, position))

    given = ((index, own) for index, own in enumerate(cells) if own is not None)
    texts = {index: {cell: cell.strip() for cell in dict.fromkeys(own)} for index, own in given}
    numbers = {i: _numbers(own.values(), partial(place, i)) for i, own in texts.items()}
    marks = marks | {x for own in numbers.values() for x in ".," if _marks_decimals(x, own)}
    terms = {}
    for index, own in texts.items():
        convert = _converter(numbers[index], marks, table.delimiter, partial(place, index))
        if _are_percentages(own.values()):
            convert = _percentages(own.values(), marks, table.delimiter, partial(place, index))
        if table.headings[index].strip() or any(own.values()):
            terms[index] = {cell: convert(text) if text else "" for cell, text in own.items()}
    return terms


def _check_header(table: Table, rows: Sequence[Sequence[str]]) -> None:
    """Check that the first row, which is no fact, does not look like one."""
    headings, span = table.headings, line_of(table.file, table.line)
    hint = "start the table with a row that has a word for each column"
    if not headings:
        raise ParseError("this table is empty", span, hint)
    if not headings[0].strip() or names_numbers(headings, rows):
        return
    numbers = list(filter(NUMBER.fullmatch, headings))
    if len(numbers) == 1 or not all(map(_YEAR.fullmatch, numbers)):
        raise ParseError(f"this table has no header: `{numbers[0]}` is a number", span, hint)
    recurs = not set(filter(None, headings)).isdisjoint(chain.from_iterable(rows))
    is_below_title = table.line == 2  # what was taken for a title may be the header
    if numbers or recurs or is_below_title or not _stands_out(headings, rows[:_LINES_PER_BLOCK]):
        hint = "if it is data, add a header; if not, write the headings in another letter case"
        warn("this row is taken for the header, though it could be data", span, hint)


def _stands_out(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """Tell whether a row of words has a usual heading, or one that is written unlike its cells."""

    def style(cell: str) -> tuple[bool, ...]:
        return cell[:1].isupper(), cell.isupper(), any(map(str.isdigit, cell))

    if not _USUAL_HEADINGS.isdisjoint(re.findall("[a-z]+", " ".join(headings).lower())):
        return True
    styles = ({style(row[i].strip()) for row in rows} for i in range(len(headings)))
    pairs = zip(headings, styles, strict=True)
    return not rows or any(len(own) == 1 and style(x.strip()) not in own for x, own in pairs)


def _is_total(last: Sequence[str], above: Callable[[], Sequence[Sequence[str]]]) -> bool:
    filled = [index for index, cell in enumerate(last) if cell.strip()]
    if last[filled[0]].strip() not in TOTALS:
        return False
    rows = above()
    try:
        sums = [(_value(last[i]), sum(_value(row[i]) for row in rows)) for i in filled[1:]]
    except ValueError:
        return False
    return bool(sums) and all(math.isclose(*pair, rel_tol=0.01) for pair in sums)


def _value(text: str) -> float:
    return float(text.strip().removesuffix("%").replace(",", ".") or 0)


def _numbers(texts: Collection[str], place: Callable[[str], Span | None]) -> list[str]:
    """Return a column's distinct cells, if each is a number and none is lost by becoming one."""
    texts = list(dict.fromkeys(filter(None, texts)))
    numbers = list(filter(NUMBER.fullmatch, texts))
    if len(numbers) < len(texts):
        if 2 * len(numbers) >= len(texts):
            word = next(text for text in texts if not NUMBER.fullmatch(text))
            message = f"`{word}` is not a number, so the numbers in its column are read as atoms"
            warn(message, place(word), "empty the cell if it has no value")
        return []
    if any(map(_CODE.match, numbers)):
        return []
    if all(map(str.isdigit, numbers)):
        return numbers
    values = list(map(_value, numbers))
    first = dict(zip(reversed(values), reversed(numbers), strict=True))
    for text, value in zip(numbers, values, strict=True) if len(first) < len(numbers) else ():
        # `2.0` is just `2`, whereas `1.10` may be a version or a section.
        if re.sub(r"^\+|[.,]0*$", "", text) != re.sub(r"^\+|[.,]0*$", "", first[value]):
            are_probabilities = min(values) >= 0 and max(values) <= 1
            outcome = "are read as one" if are_probabilities else "make their column one of atoms"
            message = f"`{first[value]}` and `{text}`, which are equal as numbers, {outcome}"
            warn(message, place(text), "write a number in one way")
            return numbers if are_probabilities else []
    return numbers


def _are_percentages(texts: Collection[str]) -> bool:
    return all(text[-1] == "%" and NUMBER.fullmatch(text[:-1].strip()) for text in texts if text)


def _percentages(
    texts: Collection[str], marks: set[str], delimiter: str, place: Callable[[str], Span | None]
) -> Callable[[str], Term]:
    """Read `80%` as 0.8, which is what the spreadsheet that showed it so holds."""
    cells = {text[:-1].strip(): text for text in texts if text}
    _converter(list(cells), marks, delimiter, lambda text: place(cells[text]))  # checks the marks
    return lambda text: Real(_value(text) / 100)


def _marks_decimals(mark: str, numbers: Sequence[str]) -> bool:
    return any(mark in text and not COULD_BE_THOUSANDS.fullmatch(text) for text in numbers)


def _converter(
    numbers: Sequence[str], marks: set[str], delimiter: str, place: Callable[[str], Span | None]
) -> Callable[[str], Term]:
    """Choose a column's conversion. `marks` are the table's certain decimal marks."""
    if not numbers:
        return partial(normalize, "NFC")
    if not re.search("[.,eE]", "".join(numbers)):
        return number
    for mark, other in (".,", ",."):
        marked = [text for text in numbers if mark in text]
        if not marked or _marks_decimals(mark, numbers) or marks == {mark}:
            continue
        # Semicolons are the custom where a point groups thousands, as in `463` and `1.070`.
        if mark == "," or other in marks or (delimiter == ";" and len(marked) < len(numbers)):
            name = "comma" if mark == "," else "point"
            message = f"the {name} in `{marked[0]}` could mark decimals or thousands"
            hint = "save the numbers with a decimal point and without separators"
            raise ParseError(message, place(marked[0]), hint)
    return lambda text: Real(text.replace(",", "."))
