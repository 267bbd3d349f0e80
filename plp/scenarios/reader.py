"""Reads scenarios in any of their forms."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeAlias, Union, cast

import numpy as np
from numpy.typing import NDArray

from plp.errors import ParseError, TermTypeError
from plp.files import FilePath, line_of
from plp.scenarios.chunk import Chunk
from plp.scenarios.frames import read_array, read_dicts, read_frame
from plp.scenarios.records import KEYS, Record, read_json_lines, read_records, record_of
from plp.scenarios.tables import read_table
from plp.scenarios.vocabulary import Vocabulary
from plp.syntax.operators import Operators
from plp.syntax.spreadsheets import WORKBOOKS, read_lines

if TYPE_CHECKING:
    from pandas import DataFrame

Scenarios: TypeAlias = Union[FilePath, Iterable[Mapping[str, Any]], NDArray[Any], "DataFrame"]
"""The path of a file (`-` is standard input), dicts, an array or a data frame."""

_TABLES = (".csv", ".tsv", *WORKBOOKS)
_JSON, _CLAUSES = (".jsonl", ".ndjson", ".json"), (".pl", ".ev")
_START_OF_CLAUSES = r"%|/\*|---|(query|(virtual_)?evidence)\(|[\d.e-]+\s*::"


Reader: TypeAlias = Callable[[Vocabulary], Iterator[Chunk]]


@dataclass(frozen=True)
class Records:
    """A reader of scenarios that each name their own atoms."""

    records: Iterable[Record]
    file: str | None

    def __call__(self, vocabulary: Vocabulary) -> Iterator[Chunk]:
        return read_records(self.records, self.file, vocabulary)


@dataclass(frozen=True)
class Rows:
    """A reader of dicts whose keys are the headings of a table."""

    rows: Iterable[Mapping[str, Any]]

    def __call__(self, vocabulary: Vocabulary) -> Iterator[Chunk]:
        return read_dicts(self.rows, vocabulary)


def read_scenarios(
    scenarios: Scenarios, vocabulary: Vocabulary, columns: Sequence[str] | None = None
) -> Iterator[Chunk]:
    """Return chunks of bounded size, in order. `columns` names the columns of an array."""
    return open_scenarios(scenarios, vocabulary.predicates.operators, columns)(vocabulary)


def open_scenarios(
    scenarios: Scenarios, operators: Operators, columns: Sequence[str] | None = None
) -> Reader:
    """Find out which form the scenarios have. That needs no ground program yet."""
    if isinstance(scenarios, np.ndarray):
        return lambda own: read_array(
            scenarios, list(own.observable if columns is None else columns), own
        )
    if columns is not None:
        raise TermTypeError("`columns` is only for an array; other scenarios name their own")
    if isinstance(scenarios, str | os.PathLike):
        return _read_file(os.fspath(scenarios), operators)
    if hasattr(scenarios, "iloc"):
        return partial(read_frame, cast("DataFrame", scenarios))
    if not isinstance(scenarios, Iterable):
        raise TermTypeError(f"scenarios are a path, dicts, an array or a frame, not {scenarios!r}")
    return _read_mappings(iter(scenarios))


def _read_mappings(rows: Iterator[Any]) -> Reader:
    """Read dicts as rows of a table or as records, going by the first that says anything."""
    head, keys = [], set()
    for row in rows:
        if not isinstance(row, Mapping):
            raise TermTypeError(
                f"a scenario is a dict, not {row!r}", hint="give a list: [{'alarm': True}, ...]"
            )
        head.append(row)
        if keys := row.keys() - {"id"}:
            break
    if not any(_is_section(key, row[key]) for key in keys):
        return Rows(chain(head, rows))
    records = (record_of(row, number) for number, row in enumerate(chain(head, rows)))
    return Records(records, None)


def _is_section(key: Any, value: Any) -> bool:
    """Tell a record's section from a column. A program may well have an atom `do` or `facts`."""
    if key in ("do", "parameters", "facts"):
        is_clauses = isinstance(value, str) and value.rstrip().endswith(".")
        return is_clauses or isinstance(value, Mapping | list | tuple)
    return key in KEYS


def _read_file(path: str, operators: Operators) -> Reader:
    """Read a file in the format that its extension names, or else that its first line shows."""
    file, stream = "<stdin>" if path == "-" else path, read_lines(path)
    head = []
    for line in stream:
        head.append(line)
        if line.strip():
            break
    first, lines = "".join(head).strip(), chain(head, stream)
    extension = os.path.splitext(file)[1].lower()
    if extension not in (*_TABLES, *_JSON, *_CLAUSES):
        is_clause = re.match(_START_OF_CLAUSES, first)
        extension = ".jsonl" if first.startswith("{") else ".pl" if is_clause else ".csv"
    if extension in _TABLES:
        return partial(read_table, file, lines)
    if extension in _JSON and (first.startswith("[") or first == "{"):
        hint = (
            "write each scenario as one object on a line of its own, with no brackets around them"
        )
        raise ParseError("this is JSON, but not JSON Lines", line_of(file, len(head)), hint)
    if extension in _JSON:
        return Records(read_json_lines(lines), file)
    from plp.scenarios.clauses import read_query_file

    return Records(read_query_file(lines, operators), file)
