"""BIF, the Bayesian Interchange Format, as JavaBayes, bnlearn, pyAgrum and pgmpy write it."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from plp.graphical.formats.blocks import STRING, Statement, Statements, blanked, family_names, words
from plp.graphical.formats.evidence import evidence_comments
from plp.graphical.formats.names import atom_note, legalized
from plp.graphical.formats.network_builder import Draft, Family, normalized, quoted
from plp.graphical.network import Network, Table

_NOISE = (
    r"//[^\n]*|/\*.*?(?:\*/|\Z)"
    rf'|(?:^|(?<=[{{;]))[ \t]*+property\s++(?![,|{{}})])(?:[^;"]++|{STRING})*+;?'
)
_KEYWORD = re.compile(r"([a-zA-Z]*)(.*)", re.DOTALL)
_TYPE = re.compile(r"type\s+discrete\s*\[\s*(\d{1,9})\s*\]\s*", re.IGNORECASE)
_KEYWORDS = {
    "default",
    "discrete",
    "network",
    "probability",
    "property",
    "table",
    "type",
    "variable",
}
_LOOSE_NAME = re.compile(r"(?!.*//)[\w.+\-/<>=%&]+")
"""The bnlearn repository has states such as `<5` and `Asy/Patch`."""


class _Reading(NamedTuple):
    family: Family
    places: list[int]
    table: Table
    own_state_fastest: Table
    """After `table`, the format has the node's own state change slowest. Some tools do not."""


def read_bif(draft: Draft) -> None:
    text = draft.source.text
    if "//" in text or "/*" in text or "property" in text:
        text = blanked(text, _NOISE)
    statements = Statements(draft, text)
    tables = []
    for opening in statements.outermost():
        keyword, rest = _split(opening)
        if opening.end != "{" or keyword not in ("network", "variable", "probability"):
            raise statements.unexpected(opening, "a `network`, `variable` or `probability` block")
        if keyword == "variable":
            draft.declare(" ".join(words(rest)), _states(draft, statements, opening), opening.at)
            continue
        entries = list(statements.inside(opening))
        if keyword == "probability":
            if not (names := family_names(rest)):
                raise statements.unexpected(opening, "`probability ( node | parents )`")
            tables.append((names, opening.at, entries))
        elif entries:
            raise statements.unexpected(entries[0], "`property` or `}`")
    read = [
        _read_table(draft, statements, draft.family(child, parents, at), entries)
        for (child, *parents), at, entries in tables
    ]
    fitting = normalized([r.table for r in read], [r.own_state_fastest for r in read])
    for reading, table in zip(read, fitting, strict=True):
        draft.define(reading.family, table, reading.places)


def _split(statement: Statement) -> tuple[str, str]:
    match = _KEYWORD.match(statement.text)
    assert match, "the pattern matches any text"
    return match[1].lower(), match[2]


def _states(draft: Draft, statements: Statements, opening: Statement) -> list[str]:
    states: list[str] = []
    for statement in statements.inside(opening):
        if states or statement.end != "{" or not (size := _TYPE.fullmatch(statement.text)):
            raise statements.unexpected(statement, "one `type discrete [ n ] { states }`")
        listed = statements.take(opening)
        states = _listed(listed.text, int(size[1]))
        if listed.end != "}" or len(states) != int(size[1]):
            raise draft.error(listed.at, f"expected {size[1]} states and then `}}`")
    return states


def _listed(text: str, count: int) -> list[str]:
    """Return the listed names. Between commas, a name may hold spaces."""
    if '"' not in text and text.count(",") == count - 1:
        return list(map(str.strip, text.split(",")))
    return words(text)


def _read_table(
    draft: Draft, statements: Statements, family: Family, entries: Sequence[Statement]
) -> _Reading:
    positions = [{s: i for i, s in enumerate(draft.states[parent])} for parent in family.parents]
    table = np.zeros((family.rows, family.columns))
    places = [-1] * family.rows
    rest = None
    for entry in entries:
        if entry.text[0] == "(" and ")" in entry.text:
            given, _, numbers = entry.text[1:].rpartition(")")
            row = _row(draft, family, positions, given, entry.at)
            if places[row] >= 0:
                raise draft.error(entry.at, f"{draft.describe_row(family, row)} has a second row")
            table[row] = draft.numbers(numbers.replace(",", " ").split(), family.columns, entry.at)
            places[row] = entry.at
            continue
        keyword, numbers = _split(entry)
        if keyword not in ("table", "default") or rest is not None:
            raise statements.unexpected(entry, "a row, or one `table` or `default`")
        shape = family if keyword == "table" else family._replace(sizes=())
        rest = draft.table(shape, numbers.replace(",", " "), entry.at), entry.at
    if min(places) >= 0:
        return _Reading(family, places, table, table)
    if rest is None:
        raise draft.error(family.at, f"{draft.describe_row(family, places.index(-1))} has no row")
    (listed, at), missing = rest, np.array(places)[:, None] < 0
    return _Reading(
        family,
        [at if place < 0 else place for place in places],
        np.where(missing, listed.reshape(family.columns, -1).T, table),
        np.where(missing, listed, table),
    )


def _row(
    draft: Draft, family: Family, positions: Sequence[dict[str, int]], given: str, at: int
) -> int:
    states = _listed(given, len(positions))
    if len(states) != len(positions):
        raise draft.error(at, f"expected a state for each of {len(positions)} parents")
    row = 0
    for parent, position, state in zip(family.parents, positions, states, strict=True):
        if state not in position:
            raise draft.error(at, f"{quoted(parent)} has no state {quoted(state)}")
        row = row * len(position) + position[state]
    return row


def write_bif(network: Network) -> Iterator[str]:
    network = legalized(network, _KEYWORDS, _LOOSE_NAME, _LOOSE_NAME)
    yield "network program {\n}"
    for node in network.nodes:
        yield f"variable {node.name} {{"
        yield f"  type discrete [ {len(node.states)} ] {{ {', '.join(node.states)} }};"
        if note := atom_note(node):
            yield f'  property atoms = "{note}" ;'
        yield "}"
    for node in network.nodes:
        given = f" | {', '.join(network.parent_names(node))}" if node.parents else ""
        yield f"probability ( {node.name}{given} ) {{"
        combinations = product(*network.parent_states(node))
        for states, row in zip(combinations, node.table.tolist(), strict=True):
            start = f"({', '.join(states)})" if states else "table"
            yield f"  {start} {', '.join(map(repr, row))};"
        yield "}"
    yield from evidence_comments(network.nodes, "//")
