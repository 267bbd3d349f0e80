"""Scenarios that each say what they observe, ask and change: JSON Lines, and dicts like them."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, repeat
from typing import Any, NamedTuple, TypeAlias

from plp.errors import ParseError, PlpError, TermTypeError
from plp.scenarios.cells import nearest, shown
from plp.scenarios.chunk import CELLS_PER_CHUNK, Chunk, rows_per_chunk
from plp.scenarios.columns import Column, Kind, admit, column_of, fill
from plp.scenarios.vocabulary import Vocabulary

SECTIONS = {
    "evidence": Kind.EVIDENCE,
    "virtual_evidence": Kind.VIRTUAL,
    "probabilities": Kind.PROBABILITY,
    "do": Kind.INTERVENTION,
    "parameters": Kind.PARAMETER,
}
KEYS = frozenset({"id", "queries", "facts", *SECTIONS})
CLAUSES_HINT = "write `query(a).`, `evidence(a).`, `evidence(a, false).` or `0.3::fact.`"
_NOTHING: dict[str, Any] = {}
_Columns: TypeAlias = dict[tuple[str, str], Column | PlpError]
"""What each name means, by its section and its text."""


class Record(NamedTuple):
    id: object
    line: int = 0
    evidence: dict[str, Any] = _NOTHING
    virtual_evidence: dict[str, Any] = _NOTHING
    probabilities: dict[str, Any] = _NOTHING
    do: dict[str, Any] = _NOTHING
    parameters: dict[str, Any] = _NOTHING
    queries: Sequence[str] = ()
    error: PlpError | None = None
    facts: tuple[str, ...] = ()
    """Program text that holds in this example alone. Only learning takes it."""


def _object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(fields := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ParseError(f"the key `{shown(key)}` stands twice in one object", hint="remove one")
    return fields


_JSON = json.JSONDecoder(object_pairs_hook=_object, parse_constant=str)


def read_json_lines(lines: Iterable[str]) -> Iterator[Record]:
    numbered = ((line, text) for line, text in enumerate(lines, 1) if text.strip())
    for number, (line, text) in enumerate(numbered, 1):
        try:
            yield record_of(_JSON.decode(text), number, line)
        except ParseError as error:
            yield Record(number, line, error=error)
        except (ValueError, RecursionError) as error:
            reason = "a number is too long, or the nesting too deep"
            if isinstance(error, json.JSONDecodeError):
                reason = f"{error.msg} in column {error.pos + 1}"
            hint = 'write one object a line, such as {"id": 1, "evidence": {"alarm": true}}'
            yield Record(number, line, error=ParseError(f"this is not JSON: {reason}", hint=hint))


def record_of(fields: object, number: int, line: int = 0) -> Record:
    """Return the record for one object. `number` is the id of a scenario that has none."""
    if not isinstance(fields, Mapping):
        return Record(number, line, error=TermTypeError("a scenario must be an object"))
    name = fields.get("id", number)
    try:
        for key in fields.keys() - KEYS:
            hint = nearest(str(key), KEYS) or f"the keys are {', '.join(sorted(KEYS))}"
            raise TermTypeError(f"a scenario has no key `{key}`", hint=hint)
        sections: dict[str, Any] = {key: _section(fields, key) for key in SECTIONS}
        queries = _texts(fields.get("queries") or (), "queries")
        facts = tuple(_texts(fields.get("facts") or (), "facts"))
        return Record(name, line, **sections, queries=queries, facts=facts)
    except PlpError as error:
        return Record(name, line, error=error)


def _section(fields: Mapping[str, Any], key: str) -> dict[str, Any]:
    section = fields.get(key)
    if isinstance(section, dict | None):
        return section or _NOTHING
    if isinstance(section, Mapping):
        return dict(section)
    if key in ("evidence", "do"):
        return dict.fromkeys(_texts(section, key), True)
    raise TermTypeError(f"`{key}` must be an object with an entry for each atom")


def _texts(atoms: object, key: str) -> Sequence[str]:
    texts = [atoms] if isinstance(atoms, str) else atoms
    if isinstance(texts, list | tuple | set) and all(isinstance(text, str) for text in texts):
        return tuple(texts)
    raise TermTypeError(f"`{key}` must hold atoms as text", hint='write "calls(1)", in quotes')


def read_records(
    records: Iterable[Record], file: str | None, vocabulary: Vocabulary
) -> Iterator[Chunk]:
    for block in _blocks(records):
        names = {section: _names(block, section) for section in (*SECTIONS, "queries")}
        columns = _read_names(names, vocabulary)
        step = rows_per_chunk(sum(len(names[section]) for section in SECTIONS))
        for start in range(0, len(block), step):
            yield _chunk(block[start : start + step], columns, file, vocabulary)


def _blocks(records: Iterable[Record]) -> Iterator[list[Record]]:
    block, cells, most = [], 0, rows_per_chunk(1)
    for record in records:
        block.append(record)
        cells += len(record.evidence) + len(record.probabilities) + len(record.queries)
        if len(block) == most or cells > CELLS_PER_CHUNK:
            yield block
            block, cells = [], 0
    yield from filter(None, [block])


def _read_names(names: Mapping[str, Iterable[str]], vocabulary: Vocabulary) -> _Columns:
    """Read each name as a column, and have the vocabulary admit them all."""
    columns: _Columns = {}
    wanted: dict[str, list[Column]] = {section: [] for section in names}
    for section, texts in names.items():
        for name in texts:
            try:
                column = column_of(
                    name, SECTIONS.get(section, Kind.EVIDENCE), vocabulary.predicates
                )
            except PlpError as error:
                columns[section, name] = error
            else:
                columns[section, name] = column
                wanted[section].append(column)
    asked = [column.pattern.literal for column in wanted.pop("queries")]
    admit(list(chain(*wanted.values())), vocabulary, asked)
    return columns


def _names(records: Sequence[Record], section: str) -> dict[str, None]:
    return dict.fromkeys(chain.from_iterable(getattr(record, section) for record in records))


def _chunk(
    records: Sequence[Record], columns: _Columns, file: str | None, vocabulary: Vocabulary
) -> Chunk:
    chunk = Chunk([record.id for record in records], file, [record.line for record in records])
    chunk.may_ask = True
    for row, record in enumerate(records):
        if record.error:
            chunk.fail(row, record.error)
        elif record.facts:
            message = f"a scenario cannot hold `{shown(record.facts[0].removesuffix(' .'))}`"
            chunk.fail(row, TermTypeError(message, hint=CLAUSES_HINT))
    for section in SECTIONS:
        given = [getattr(record, section) for record in records]
        for name in _names(records, section):
            if isinstance(column := columns[section, name], Column):
                fill(chunk, column, list(map(dict.get, given, repeat(name))), vocabulary)
            else:
                chunk.fail_where([name in cells for cells in given], column)
    _fill_queries(chunk, records, columns, vocabulary)
    return chunk


def _fill_queries(
    chunk: Chunk, records: Sequence[Record], columns: _Columns, vocabulary: Vocabulary
) -> None:
    rows_of: dict[str, list[str]] = {}
    refused: dict[str, PlpError] = {}
    for name in _names(records, "queries"):
        try:
            if isinstance(column := columns["queries", name], Column):
                rows_of[name] = vocabulary.asked(column.pattern)
            else:
                refused[name] = column
        except PlpError as error:
            refused[name] = error
    for row, record in enumerate(records):
        for name in filter(refused.__contains__, record.queries):
            chunk.fail(row, refused[name])
        if record.queries and row not in chunk.errors:
            chunk.queries[row] = tuple(
                dict.fromkeys(chain(*map(rows_of.__getitem__, record.queries)))
            )
