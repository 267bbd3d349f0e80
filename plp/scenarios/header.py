"""The headings of a table of scenarios, in a file or in memory."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from plp.errors import PlpError, TermTypeError, UnknownPredicateError
from plp.hints import Hint
from plp.scenarios.cells import nearest, shown
from plp.scenarios.chunk import Chunk
from plp.scenarios.columns import Cells, Column, Kind, admit, fill, read_heading
from plp.scenarios.controls import targets
from plp.scenarios.vocabulary import Vocabulary
from plp.syntax.writer import write_term


class Header(NamedTuple):
    """Which cell of a row is its id, and what the other named cells are."""

    id: int | None
    columns: dict[int, Column]

    def fill(self, chunk: Chunk, cells: Iterable[Cells], vocabulary: Vocabulary) -> Chunk:
        """Enter the cells of each column, in the order of the headings."""
        admit(self.columns.values(), vocabulary)
        for index, own in enumerate(cells):
            if index in self.columns:
                fill(chunk, self.columns[index], own, vocabulary)
        return chunk


def is_id(heading: str) -> bool:
    return heading.strip().lower() == "id"


def read_header(headings: Sequence[str], vocabulary: Vocabulary) -> Header:
    """Read the headings, and raise where one is not about the model."""
    place = next((index for index, heading in enumerate(headings) if is_id(heading)), None)
    columns = {}
    for index, heading in enumerate(headings):
        if heading.strip() and index != place:
            with _in_column(heading, place is None and index == 0, vocabulary):
                columns[index] = read_heading(
                    heading, vocabulary.predicates, vocabulary.parameters.definitions
                )
    admit(columns.values(), vocabulary)
    seen: dict[object, Column] = {}
    for index, column in columns.items():
        with _in_column(column.heading, place is None and index == 0, vocabulary):
            if column.kind is Kind.PROBABILITY:
                vocabulary.changed(column.pattern)
            elif column.kind is Kind.PARAMETER:
                vocabulary.check_parameter(column.pattern)
            elif column.kind is Kind.INTERVENTION:
                targets(column.pattern, vocabulary)
            elif not vocabulary.is_open(column.pattern):
                vocabulary.instances(column.pattern)
        if seen.setdefault((column.kind, column.pattern.literal), column) is not column:
            raise TermTypeError(f"two columns are named `{column.heading}`", hint="remove one")
    return Header(place, columns)


@contextmanager
def _in_column(heading: str, could_be_id: bool, vocabulary: Vocabulary) -> Iterator[None]:
    try:
        yield
    except PlpError as error:
        hint = error.hint
        names = map(write_term, vocabulary.parameters.definitions)
        if isinstance(error, UnknownPredicateError) and (near := nearest(heading, names)):
            hint = hint if "did you mean" in str(hint) else near
        elif could_be_id and "(" not in heading and isinstance(error, UnknownPredicateError):
            hint = Hint(hint, "if the column names the cases, call it `id`")
        raise type(error)(
            f"in the column `{shown(heading)}`: {error.message}", None, hint
        ) from None
