"""Scenarios that each say what they observe, ask and change: JSON Lines, and dicts like them."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, repeat
from typing import Any, NamedTuple

from plp.errors import ParseError, PlpError, TermTypeError
from plp.scenarios.atoms import Pattern
from plp.scenarios.cells import nearest
from plp.scenarios.chunk import Chunk, rows_per_chunk
from plp.scenarios.columns import Column, Kind, column_of, fill, wanted_by
from plp.scenarios.vocabulary import Vocabulary

SECTIONS = {
    "evidence": Kind.EVIDENCE,
    "virtual_evidence": Kind.VIRTUAL,
    "probabilities": Kind.PROBABILITY,
}
KEYS = frozenset({"id", "queries", *SECTIONS})
_NOTHING: dict[str, Any] = {}


class Record(NamedTuple):
    id: object
    line: int = 0
    evidence: dict[str, Any] = _NOTHING
    virtual_evidence: dict[str, Any] = _NOTHING
    probabilities: dict[str, Any] = _NOTHING
    queries: Sequence[str] = ()
    error: PlpError | None = None


def read_json_lines(lines: Iterable[str]) -> Iterator[Record]:
    numbered = ((line, text) for line, text in enumerate(lines, 1) if text.strip())
    for number, (line, text) in enumerate(numbered, 1):
        try:
            yield record_of(json.loads(text), number, line)
        except (ValueError, RecursionError) as error:
            reason = "a number is too long, or the nesting too deep"
            if isinstance(error, json.JSONDecodeError):
                reason = f"{error.msg} in column {error.pos + 1}"
            hint = 'write one object a line, such as {"id": 1, "evidence": {"alarm": true}}'
            yield Record(number, line, error=ParseError(f"this is not JSON: {reason}", hint=hint))


def record_of(fields: object, number: int, line: int = 0) -> Record:
    """`number` is the id of a scenario that has none."""
    if not isinstance(fields, Mapping):
        return Record(number, line, error=TermTypeError("a scenario must be an object"))
    name = fields.get("id", number)
    try:
        for key in fields.keys() - KEYS:
            hint = nearest(str(key), KEYS) or f"the keys are {', '.join(sorted(KEYS))}"
            raise TermTypeError(f"a scenario has no key `{key}`", hint=hint)
        evidence, virtual, probabilities = (_section(fields, key) for key in SECTIONS)
        queries = _texts(fields.get("queries") or (), "queries")
        return Record(name, line, evidence, virtual, probabilities, queries)
    except PlpError as error:
        return Record(name, line, error=error)


def _section(fields: Mapping[str, Any], key: str) -> dict[str, Any]:
    section = fields.get(key)
    if isinstance(section, dict | None):
        return section or _NOTHING
    if isinstance(section, Mapping):
        return dict(section)
    if key == "evidence":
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
    records = iter(records)
    while block := list(islice(records, rows_per_chunk(1))):
        step = rows_per_chunk(sum(len(_names(block, section)) for section in SECTIONS))
        for start in range(0, len(block), step):
            yield _chunk(block[start : start + step], file, vocabulary)


def _names(records: Sequence[Record], section: str) -> dict[str, None]:
    return dict.fromkeys(chain.from_iterable(getattr(record, section) for record in records))


def _chunk(records: Sequence[Record], file: str | None, vocabulary: Vocabulary) -> Chunk:
    chunk = Chunk([record.id for record in records], file, [record.line for record in records])
    chunk.may_ask = True
    for row, record in enumerate(records):
        if record.error:
            chunk.fail(row, record.error)
    columns: dict[tuple[str, str], Column] = {}
    for section, kind in SECTIONS.items():
        for name in _names(records, section):
            try:
                columns[section, name] = column_of(name, kind, vocabulary.predicates)
            except PlpError as error:
                _fail_all(chunk, records, section, name, error)
    asked: dict[str, Pattern] = {}
    for name in _names(records, "queries"):
        try:
            asked[name] = vocabulary.predicates.read(name)
        except PlpError as error:
            _fail_all(chunk, records, "queries", name, error)
    vocabulary.admit(wanted_by(list(columns.values()), [p.literal for p in asked.values()]))
    sections = {section: [getattr(record, section) for record in records] for section in SECTIONS}
    for (section, name), column in columns.items():
        fill(chunk, column, list(map(dict.get, sections[section], repeat(name))), vocabulary)
    _fill_queries(chunk, records, asked, vocabulary)
    return chunk


def _fill_queries(
    chunk: Chunk, records: Sequence[Record], asked: Mapping[str, Pattern], vocabulary: Vocabulary
) -> None:
    rows_of = {}
    for name, pattern in asked.items():
        try:
            rows_of[name] = vocabulary.asked(pattern)
        except PlpError as error:
            _fail_all(chunk, records, "queries", name, error)
    for row, record in enumerate(records):
        if record.queries and row not in chunk.errors:
            atoms = chain.from_iterable(map(rows_of.__getitem__, record.queries))
            chunk.queries[row] = tuple(dict.fromkeys(atoms))


def _fail_all(
    chunk: Chunk, records: Sequence[Record], section: str, name: str, error: PlpError
) -> None:
    for row, record in enumerate(records):
        if name in getattr(record, section):
            chunk.fail(row, error)
