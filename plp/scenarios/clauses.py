"""Scenarios as a query file: `query/1` and `evidence/1,2` facts between lines of `---`."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, TypeAlias

from plp.errors import InconsistentEvidenceError, PlpError, Source, TermTypeError
from plp.limits import Monitor
from plp.scenarios.atoms import FLAT_ATOM
from plp.scenarios.records import CLAUSES_HINT, Record
from plp.syntax.clause import QUESTION_NAMES
from plp.syntax.operators import Operators
from plp.syntax.program import Clause
from plp.syntax.reader import read_clause
from plp.syntax.terms import Term, arguments, signature
from plp.syntax.writer import show, write_term

_Entry: TypeAlias = tuple[str, str, object]
"""A section of a record, an atom, and its value."""

_TRUTH: dict[Term, bool | None] = {"true": True, "false": False, "none": None}
_FLAT_EVIDENCE = re.compile(rf"evidence\((?P<atom>{FLAT_ATOM})(?:, ?(?P<is>true|false))?\)\.\s*")
_LINES_REMEMBERED = 1 << 14


def read_query_file(lines: Iterable[str], operators: Operators) -> Iterator[Record]:
    """Yield each scenario. The text before the first or after the last `---` is none if empty."""
    number = 0
    for start, text, is_outer in _sections(lines):
        record = _record(number + 1, start, text, operators)
        if not is_outer or record != Record(record.id, record.line):
            number += 1
            yield record


def _sections(lines: Iterable[str]) -> Iterator[tuple[int, list[str], bool]]:
    start, section = 1, list[str]()
    for number, line in enumerate(lines, 1):
        if line.lstrip().startswith("---"):
            yield start, section, start == 1
            start, section = number + 1, []
        else:
            section.append(line)
    yield start, section, True


def _record(number: int, start: int, lines: list[str], operators: Operators) -> Record:
    try:
        try:  # lines repeat from scenario to scenario, and most hold whole clauses
            entries = [entry for line in lines for entry in _entries(line, operators)]
        except PlpError:
            entries = _entries.__wrapped__("".join(lines), operators)
    except PlpError as error:
        return Record(number, start + (error.span.line - 1 if error.span else 0), error=error)
    start += next((offset for offset, line in enumerate(lines) if line.strip()), 0)
    sections: dict[str, Any] = {}
    for section, atom, value in entries:
        given = sections.setdefault(section, {})
        if given.setdefault(atom, value) != value:
            kind = InconsistentEvidenceError if section == "evidence" else TermTypeError
            return Record(number, start, error=kind(f"`{atom}` is given two different values"))
    facts = tuple(sections.pop("facts", ()))
    return Record(number, start, facts=facts, **sections)


@lru_cache(maxsize=_LINES_REMEMBERED)
def _entries(text: str, operators: Operators) -> list[_Entry]:
    if flat := _FLAT_EVIDENCE.fullmatch(text):
        return [("evidence", flat["atom"], flat["is"] != "false")]
    return [entry for clause in read_clauses(text, operators) for entry in _entries_of(clause)]


def read_clauses(text: str, operators: Operators) -> list[Clause]:
    """Read clauses without obeying any directive, and so without opening another file."""
    source, offset, check = Source("<scenario>", text), 0, Monitor().check
    clauses = []
    while parsed := read_clause(source, offset, operators, check):
        clause, offset = parsed
        clauses.append(clause)
    return clauses


def _entries_of(clause: Clause) -> list[_Entry]:
    head = clause.heads[0] if clause.heads else ""
    if clause.labels and not clause.body:
        pairs = zip(clause.heads, clause.labels, strict=True)
        return [("probabilities", write_term(fact), _value(label)) for fact, label in pairs]
    match None if clause.body else signature(head), arguments(head):
        case ("query", 1), (atom,):
            return [("queries", write_term(atom), None)]
        case ("parameter", 2), (name, value):
            return [("parameters", write_term(name), _value(value))]
        case ("evidence", 1), (atom,):
            return [("evidence", write_term(atom), True)]
        case ("evidence", 2), (atom, value) if value in _TRUTH:
            return [("evidence", write_term(atom), _TRUTH[value])] * (value != "none")
        case ("virtual_evidence", 3), (atom, *pair):
            return [("virtual_evidence", write_term(atom), tuple(map(_value, pair)))]
        case (name, _), _ if name not in QUESTION_NAMES:
            return [("facts", f"{write_term(head)} .", None)]
    what = "a rule or a directive" if clause.body else f"`{show(head, clause.variables)}`"
    raise TermTypeError(
        f"a scenario cannot hold {what}",
        clause.span,
        CLAUSES_HINT,
    )


def _value(term: Term) -> object:
    return term if isinstance(term, int | float) else write_term(term)
