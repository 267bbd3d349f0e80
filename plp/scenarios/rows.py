"""Cuts a stream of CSV lines into blocks of rows, so that a row that is broken spoils no other."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, tee
from typing import TYPE_CHECKING, NamedTuple

from plp.errors import ParseError

if TYPE_CHECKING:
    import _csv


class Block(NamedTuple):
    rows: list[list[str]]
    lines: Sequence[int]
    """Where each row starts."""
    errors: dict[int, ParseError]
    """By line."""


def cells_of(line: str, delimiter: str) -> list[str]:
    """Raises `csv.Error`."""
    return next(_reader([line], delimiter))


def read_blocks(lines: Iterator[str], delimiter: str, start: int, size: int) -> Iterator[Block]:
    """`start` is the number of the first line. A block has `size` lines, or a few more."""
    while texts := list(islice(lines, size)):
        rows = []
        with suppress(csv.Error):
            rows = list(_reader(texts, delimiter))
        block, count = Block(rows, range(start, start + len(rows)), {}), len(texts)
        if len(rows) != count:
            block, count = _row_by_row(chain(texts, lines), delimiter, start, count)
        start += count
        yield block


def _row_by_row(lines: Iterator[str], delimiter: str, start: int, least: int) -> tuple[Block, int]:
    """Also says how many lines it took. Those that a stray quote took in are read one by one."""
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
                rows[line] = cells_of(text, delimiter)
            except csv.Error as error:
                rows[line] = []
                errors[line] = ParseError(
                    f"cannot read the row: {error}", hint="look for a stray quote"
                )
    return Block(list(rows.values()), list(rows), errors), reader.line_num


def _reader(lines: Iterable[str], delimiter: str) -> "_csv.Reader":
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
