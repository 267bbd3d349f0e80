"""From named columns of cells to a chunk. Every format of scenarios comes this way."""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from enum import Enum, auto
from itertools import count
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from plp.errors import PlpError, TermTypeError
from plp.ir.switches import switch_text
from plp.scenarios import cells as meaning
from plp.scenarios.atoms import Pattern, Predicates, read_pattern
from plp.scenarios.chunk import SEEN_FALSE, SEEN_TRUE, Chunk, Numbers
from plp.scenarios.controls import fill_intervention
from plp.scenarios.vocabulary import Vocabulary
from plp.syntax.terms import Term

T = TypeVar("T")
Cells: TypeAlias = Sequence[Any] | NDArray[Any]


class Kind(Enum):
    EVIDENCE = auto()
    VALUE = auto()
    """Evidence by a name such as `weather(_)`, for which a cell holds the value."""
    PROBABILITY = auto()
    VIRTUAL = auto()
    INTERVENTION = auto()
    PARAMETER = auto()


OBSERVING = Kind.EVIDENCE, Kind.VALUE, Kind.VIRTUAL


class Column(NamedTuple):
    heading: str
    kind: Kind
    pattern: Pattern


def read_heading(heading: str, predicates: Predicates, parameters: Collection[Term] = ()) -> Column:
    """Read a table's `ATOM`, `P(FACT)`, `L(ATOM)`, `do(ATOM)`, `PARAMETER` or `set(PARAMETER)`."""
    setting = re.fullmatch(r"(?i)set\s*\((.*)\)", heading.strip())
    if setting and not predicates.has("set", 1):
        return Column(heading, Kind.PARAMETER, read_pattern(setting[1]))
    for name in (heading, heading.lower()) if parameters else ():
        with suppress(PlpError):
            pattern = read_pattern(name)
            is_predicate = predicates.has(pattern.name, pattern.arity)
            if pattern.term in parameters and not is_predicate:
                return Column(heading, Kind.PARAMETER, pattern)
    wrapped = re.fullmatch(r"([PLpl])\s*\((.*)\)", heading.strip())
    if wrapped and not (wrapped[1].islower() and wrapped[1] in predicates):
        kind = Kind.PROBABILITY if wrapped[1] in "Pp" else Kind.VIRTUAL
        return column_of(wrapped[2], kind, predicates)._replace(heading=heading)
    return column_of(heading, Kind.EVIDENCE, predicates)


def column_of(name: str, kind: Kind, predicates: Predicates) -> Column:
    done = kind is Kind.EVIDENCE and re.fullmatch(r"(?i)do\s*\((.*)\)", str(name).strip())
    if done and not predicates.has("do", 1):
        return Column(name, Kind.INTERVENTION, predicates.read(done[1]))
    pattern = read_pattern(name) if kind is Kind.PARAMETER else predicates.read(name)
    is_value = kind is Kind.EVIDENCE and not pattern.is_ground
    return Column(name, Kind.VALUE if is_value else kind, pattern)


def admit(columns: Collection[Column], vocabulary: Vocabulary, asked: Sequence[str] = ()) -> None:
    """Admit the columns' names. A fact is admitted as a query, so that it is not kept open."""
    observed = [column.pattern.text for column in columns if column.kind in OBSERVING]
    changed = [column.pattern.text for column in columns if column.kind is Kind.PROBABILITY]
    done = [switch_text(x.pattern.term, True) for x in columns if x.kind is Kind.INTERVENTION]
    vocabulary.admit(observed, [*asked, *changed, *done])


def fill(chunk: Chunk, column: Column, cells: Cells, vocabulary: Vocabulary) -> None:
    """Enter a cell for each scenario. A scenario whose cell makes no sense gets an error."""
    if column.kind is Kind.PROBABILITY:
        _fill_probabilities(chunk, column, cells, vocabulary)
    elif column.kind is Kind.VIRTUAL:
        _fill_virtual(chunk, column, cells, vocabulary)
    elif column.kind is Kind.PARAMETER:
        _fill_parameter(chunk, column, cells, vocabulary)
    elif column.kind is Kind.INTERVENTION:
        distinct = _distinct(cells, by_type=_holds_truth_values(cells))
        fill_intervention(chunk, column.pattern, *distinct, vocabulary)
    else:
        _fill_evidence(chunk, column, cells, vocabulary)


def _fill_evidence(chunk: Chunk, column: Column, cells: Cells, vocabulary: Vocabulary) -> None:
    is_value = column.kind is Kind.VALUE
    values, codes = _distinct(cells, by_type=is_value and _holds_truth_values(cells))
    if is_value:
        vocabulary.admit_values(column.pattern, values)
    for code, value in enumerate(values):
        try:
            atoms, holds = _observed_by(column, value, vocabulary)
        except PlpError as error:
            chunk.fail_where(codes == code, error)
            continue
        for atom in atoms:
            seen = (codes == code) * np.uint8(SEEN_TRUE if holds else SEEN_FALSE)
            chunk.evidence[atom] = chunk.evidence[atom] | seen if atom in chunk.evidence else seen


def _observed_by(column: Column, cell: object, vocabulary: Vocabulary) -> tuple[list[str], bool]:
    """Return the atoms that one cell of evidence is about, and whether they hold."""
    pattern = column.pattern
    if cell is None:
        return [], True
    if column.kind is Kind.VALUE:
        if atom := vocabulary.with_value(pattern, cell):
            return [atom], pattern.positive
        if meaning.is_blank(cell):
            return [], True
        # True is about every instance, but not where `Ann` was probably meant as a constant.
        is_constant = re.search(r"[(,]\s*[A-Z][A-Za-z]", column.heading)
        if not isinstance(cell, bool) or is_constant or vocabulary.is_open(pattern):
            raise vocabulary.unknown_value(pattern, cell)
    value = meaning.truth(cell, column.heading)
    if value is None:
        return [], True
    return vocabulary.observed(pattern), value == pattern.positive


def _fill_probabilities(chunk: Chunk, column: Column, cells: Cells, vocabulary: Vocabulary) -> None:
    values = _numbers(chunk, column, cells, meaning.probability, 0, 1)
    given = ~np.isnan(values)
    for fact in _names(chunk, given, vocabulary.changed, column.pattern):
        before = chunk.probabilities.get(fact, values)
        twice = TermTypeError(f"`{fact}` is given two different probabilities")
        chunk.fail_where(np.abs(values - before) > 0, twice)
        chunk.probabilities[fact] = np.where(given, values, before)


def _fill_parameter(chunk: Chunk, column: Column, cells: Cells, vocabulary: Vocabulary) -> None:
    largest = sys.float_info.max
    values = _numbers(
        chunk,
        column._replace(heading=column.pattern.text),
        cells,
        meaning.number,
        -largest,
        largest,
    )
    try:
        vocabulary.check_parameter(column.pattern)
        chunk.parameters[column.pattern.term] = values
    except PlpError as error:
        chunk.fail_where(~np.isnan(values), error)


def _numbers(
    chunk: Chunk,
    column: Column,
    cells: Cells,
    read: Callable[[object, str], float],
    low: float,
    high: float,
) -> Numbers:
    """Convert the cells at once, and `read` one by one those that give no number in the range."""
    values = np.full(len(chunk), np.nan)
    with suppress(ValueError, TypeError, OverflowError):
        if not _holds_truth_values(cells):
            values[:] = np.array(cells, float)
    for row in np.flatnonzero(~((values >= low) & (values <= high))).tolist():
        values[row] = _attempt(chunk, row, read, column, cells[row], np.nan)
    return values


def _holds_truth_values(cells: Cells) -> bool:
    """Tell whether any cell is a `bool`, which Python would take for 0 or 1."""
    if isinstance(cells, np.ndarray) and cells.dtype != object:
        return cells.dtype == bool
    return not {bool, np.bool}.isdisjoint(map(type, cells))


def _fill_virtual(chunk: Chunk, column: Column, cells: Cells, vocabulary: Vocabulary) -> None:
    read = meaning.likelihoods
    pairs = np.array(
        [_attempt(chunk, row, read, column, c, (1.0, 1.0)) for row, c in enumerate(cells)]
    )
    pairs = pairs.reshape(-1, 2).T[:: 1 if column.pattern.positive else -1]
    for atom in _names(chunk, (pairs != 1).any(axis=0), vocabulary.observed, column.pattern):
        chunk.virtual_evidence[atom] = pairs * chunk.virtual_evidence.get(atom, 1)


def _attempt(
    chunk: Chunk, row: int, read: Callable[[object, str], T], column: Column, cell: object, spare: T
) -> T:
    try:
        return spare if cell is None else read(cell, column.heading)
    except PlpError as error:
        chunk.fail(row, error)
        return spare


def _names(
    chunk: Chunk, used: NDArray[np.bool], resolve: Callable[[Pattern], list[str]], pattern: Pattern
) -> list[str]:
    try:
        return resolve(pattern)
    except PlpError as error:
        chunk.fail_where(used, error)
        return []


def _distinct(cells: Cells, by_type: bool) -> tuple[list[object], NDArray[np.integer]]:
    """Return the different values among the cells, and for each cell the position of its own."""
    if isinstance(cells, np.ndarray) and cells.dtype != object:
        values = np.unique(cells)
        return values.tolist(), values.searchsorted(cells)
    keys = zip(cells, map(type, cells), strict=True) if by_type else cells  # True is not 1
    code: defaultdict[Any, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(code.__getitem__, keys), np.intp, len(cells))
    except TypeError:  # a list or a dict, which will be refused in its turn
        return _distinct([c if isinstance(c, int | None) else str(c) for c in cells], by_type)
    return [key[0] for key in code] if by_type else list(code), codes
