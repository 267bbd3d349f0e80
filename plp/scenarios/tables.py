"""Scenarios as the rows of a CSV or TSV file, as spreadsheets save them."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from operator import itemgetter

from plp.errors import ParseError, PlpError, warn
from plp.scenarios.atoms import Predicates
from plp.scenarios.chunk import Chunk, line_of, rows_per_chunk
from plp.scenarios.columns import read_heading
from plp.scenarios.header import Header, is_id, read_header
from plp.scenarios.rows import Block, cells_of, read_blocks
from plp.scenarios.vocabulary import Vocabulary

_DELIMITERS = "\t;,|"
_LINES_SEARCHED_FOR_THE_HEADER = 20
_HEADINGS_TRIED, _LONGEST_HEADING_TRIED = 20, 1000


def read_table(file: str, lines: Iterator[str], vocabulary: Vocabulary) -> Iterator[Chunk]:
    head = list(islice(lines, _LINES_SEARCHED_FOR_THE_HEADER))
    number, delimiter, headings = _find_header(head, vocabulary.predicates)
    try:
        header = read_header(headings, vocabulary)
    except PlpError as error:
        raise type(error)(error.message, line_of(file, number), error.hint) from None
    if not headings:
        if any(map(str.strip, chain(head, lines))):
            message = f"none of the first {_LINES_SEARCHED_FOR_THE_HEADER} lines is a header"
            raise ParseError(message, line_of(file, 1), "start with a row such as `id,fever`")
        return
    if header.id is None and not headings[0].strip():
        header = header._replace(id=0)  # as pandas and R write the names of rows
    done, width, has_warned = 0, len(headings), False
    rest, size = chain(head[number:], lines), rows_per_chunk(width)
    for block in read_blocks(rest, delimiter, number + 1, size):
        rows, starts, errors = _fitted(block, header, width)
        if not rows:
            continue
        by_column = list(zip(*rows, strict=True))
        ids: Sequence[object] = range(done + 1, done + len(rows) + 1)
        if header.id is not None:
            ids = list(map(str.strip, by_column[header.id]))
        elif not has_warned:
            has_warned = _warn_of_empty(file, Block(rows, starts, errors))
        chunk = Chunk(ids, file, starts)
        for row, line in enumerate(starts) if errors else ():
            if line in errors:
                chunk.fail(row, errors[line])
        done += len(rows)
        yield header.fill(chunk, by_column, vocabulary)


def _find_header(head: Sequence[str], predicates: Predicates) -> tuple[int, str, list[str]]:
    """The number of the line that names most of the model's atoms, its delimiter, and its cells."""
    best: tuple[int, str, list[str]] = (len(head), ",", [])
    best_score = (0, 0)
    for number, line in enumerate(head, 1):
        for delimiter in _DELIMITERS:
            with suppress(csv.Error):
                cells = _rejoined(cells_of(line, delimiter), delimiter)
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


def _fitted(block: Block, header: Header, width: int) -> Block:
    """Rows of just `width` cells. Blank ones are left out, unless they could be scenarios."""
    named = {header.id, *header.columns}
    if (
        set(map(len, block.rows)) == {width}
        and not any(any(map(itemgetter(i), block.rows)) for i in range(width) if i not in named)
        and (header.id is None or all(map(str.strip, map(itemgetter(header.id), block.rows))))
    ):
        return block
    rows, lines, errors = [], [], dict(block.errors)
    for cells, line in zip(block.rows, block.lines, strict=True):
        is_filled = bool("".join(cells).strip())
        if is_filled and (error := _misfit(cells, width, named)):
            errors[line] = error
        if is_filled or line in errors or (header.id is None and len(cells) == width):
            rows.append((cells + [""] * width)[:width])
            lines.append(line)
    return Block(rows, lines, errors)


def _misfit(cells: Sequence[str], width: int, named: set[int | None]) -> ParseError | None:
    hint = "give a cell for each column, and put a cell that holds the separator in quotes"
    if any(index in named for index in range(len(cells), width)):
        return ParseError(f"the row has {len(cells)} cells, and the header {width}", hint=hint)
    for index, cell in enumerate(cells):
        if index not in named and cell.strip():
            return ParseError(f"cell {index + 1} of the row is under no heading", hint=hint)
    return None


def _warn_of_empty(file: str, block: Block) -> bool:
    for cells, line in zip(block.rows, block.lines, strict=True):
        if not any(cells) and line not in block.errors:
            message = "a row of empty cells counts as a scenario that observes nothing"
            warn(
                message, line_of(file, line), "with an `id` column, such rows are skipped as blank"
            )
            return True
    return False
