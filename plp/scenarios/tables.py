"""Scenarios as the rows of a table in a file."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from operator import itemgetter

from plp.errors import ParseError, PlpError, warn
from plp.files import line_of
from plp.scenarios.chunk import Chunk, rows_per_chunk
from plp.scenarios.columns import Kind, read_heading
from plp.scenarios.header import Header, is_id, read_header
from plp.scenarios.vocabulary import Vocabulary
from plp.syntax.spreadsheets import MISFIT_HINT, NUMBER, TOTALS, Block, Table

_LONGEST_HEADING_TRIED = 1000


def read_table(file: str, lines: Iterator[str], vocabulary: Vocabulary) -> Iterator[Chunk]:
    table = Table(file, lines, partial(_is_known, vocabulary))
    try:
        header = read_header(table.headings, vocabulary)
    except PlpError as error:
        raise type(error)(error.message, line_of(file, table.line), error.hint) from None
    if table.headings and header.id is None and not table.headings[0].strip():
        header = header._replace(id=0)  # as pandas and R write the names of rows
    done, has_warned = 0, False
    for block in table.blocks(rows_per_chunk(len(table.headings))):
        rows, starts, errors = block = _scenarios(block, header, table)
        if not rows:
            continue
        by_column = list(zip(*rows, strict=True))
        ids: Sequence[object] = range(done + 1, done + len(rows) + 1)
        if header.id is not None:
            ids = list(map(str.strip, by_column[header.id]))
        elif not has_warned:
            has_warned = _warn_of_empty(file, block)
        chunk = Chunk(ids, file, starts)
        for row, line in enumerate(starts) if errors else ():
            if line in errors:
                chunk.fail(row, errors[line])
        done += len(rows)
        yield header.fill(chunk, by_column, vocabulary)


def _is_known(vocabulary: Vocabulary, heading: str) -> bool:
    if len(heading) > _LONGEST_HEADING_TRIED:
        return False
    with suppress(PlpError):
        if is_id(heading):
            return True
        column = read_heading(heading, vocabulary.predicates, vocabulary.parameters.definitions)
        return column.kind is Kind.PARAMETER or column.pattern.name in vocabulary.predicates
    return False


def _scenarios(block: Block, header: Header, table: Table) -> Block:
    """Drop blank rows, dashes and totals. Only row numbers may stand under no heading."""
    unnamed = [i for i, text in enumerate(table.headings) if not text.strip() and i != header.id]
    if unnamed[:1] == [0] and all(map(str.isdigit, map(itemgetter(0), block.rows))):
        del unnamed[0]
    labels = set() if header.id is None else set(map(itemgetter(header.id), block.rows))
    is_plain = TOTALS.isdisjoint(labels) and all(map(str.strip, labels))
    if is_plain and not any(any(map(itemgetter(index), block.rows)) for index in unnamed):
        return block
    rows, lines = [], []
    for cells, line in zip(block.rows, block.lines, strict=True):
        filled = [index for index, cell in enumerate(cells) if cell.strip()]
        if header.id is not None and line not in block.errors:
            if header.id not in filled and all(set(cell) <= set("- ") for cell in cells):
                continue
            others = (cells[index].rstrip("%") for index in filled if index != header.id)
            if cells[header.id] in TOTALS and all(map(NUMBER.fullmatch, others)):
                hint = "if it is a scenario, give it another id"
                warn("this row of totals is left out", line_of(table.file, line), hint)
                continue
        for index in filled:
            if index in unnamed and (index or not cells[index].isdigit()):
                message = f"cell {index + 1} of the row is under no heading"
                block.errors.setdefault(line, ParseError(message, hint=MISFIT_HINT))
        rows.append(cells)
        lines.append(line)
    return Block(rows, lines, block.errors)


def _warn_of_empty(file: str, block: Block) -> bool:
    for cells, line in zip(block.rows, block.lines, strict=True):
        if not any(cells) and line not in block.errors:
            message = "a row of empty cells counts as a scenario that observes nothing"
            warn(
                message, line_of(file, line), "with an `id` column, such rows are skipped as blank"
            )
            return True
    return False
