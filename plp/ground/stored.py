"""A procedure's facts may stay in columns. A row becomes a clause when a call first reaches it."""

from collections import UserList
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from math import inf
from operator import itemgetter
from typing import Any, Self

from plp.ground.procedures import Entry, Index, Procedure
from plp.ground.shapes import Shape
from plp.syntax.columns import Array, FactTable
from plp.syntax.terms import Term, Terms

_ROWS_PER_SEARCH, _MOST_ROWS_AS_CLAUSES = 8, 1_000_000


class Stored(UserList[Entry]):
    """The entries of a procedure with tables. Reading them as a list makes clauses of all rows."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self.parts: list[Entry | FactTable] = list(entries)
        """The parts are in the program's order, and are kept up unless the procedure is dynamic."""
        self._size = len(self.parts)
        self._made: dict[int, Entry] = {}

    @property
    def is_in_columns(self) -> bool:
        return "data" not in vars(self)

    @cached_property
    def data(self) -> list[Entry]:  # type: ignore[override]
        entries: list[Entry] = []
        for first, part in self.ranked():
            if isinstance(part, FactTable):
                made, facts = self._made, enumerate(part, first)
                entries += [made.get(rank) or (rank, x.heads[0], x, 0) for rank, x in facts]
            else:
                entries.append((first, *part[1:]))
        return entries

    def __len__(self) -> int:
        return self._size if self.is_in_columns else len(self.data)

    def __getitem__(self, index: Any) -> Any:
        """One entry is had without making the others."""
        if type(index) is not int or not self.is_in_columns:
            return self.data[index]
        rank = range(self._size)[index]
        first, part = max((x for x in self.ranked() if x[0] <= rank), key=itemgetter(0))
        if not isinstance(part, FactTable):
            return rank, *part[1:]
        (fact,) = part.facts(slice(rank - first, rank - first + 1))
        return self._made.setdefault(rank, (rank, fact.heads[0], fact, 0))

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.data)

    def __iadd__(self, entries: Iterable[Entry]) -> Self:
        for entry in entries:
            self.append(entry)
        return self

    def append(self, item: Entry | FactTable) -> None:
        self.parts.append(item)
        self._size += len(item) if isinstance(item, FactTable) else 1
        if not self.is_in_columns:
            first = self.data[-1][0] + 1 if self.data else 0
            if isinstance(item, FactTable):
                self.data += [(rank, x.heads[0], x, 0) for rank, x in enumerate(item, first)]
            else:
                self.data.append(item)

    def clear(self) -> None:
        self.parts, self.data = [], []

    def ranked(self) -> Iterator[tuple[int, Entry | FactTable]]:
        rank = 0
        for part in self.parts:
            yield rank, part
            rank += len(part) if isinstance(part, FactTable) else 1

    def rows(self, table: FactTable, first: int, rows: Array) -> list[Entry]:
        """Return the entries of some rows of the table that starts at the rank `first`."""
        ranks = (rows + first).tolist()
        if not self.is_in_columns:  # a second clause for a row would be a second choice
            return list(map(self.data.__getitem__, ranks))
        facts = zip(ranks, table.facts(rows), strict=True)
        return [self._made.setdefault(rank, (rank, x.heads[0], x, 0)) for rank, x in facts]


def store(procedure: Procedure, table: FactTable) -> None:
    entries: Any = procedure.entries
    if not isinstance(entries, Stored):
        procedure.entries = procedure.written = entries = Stored(entries)  # type: ignore[assignment]
    entries.append(table)
    procedure.drop_indexes()


def parts_of(procedure: Procedure) -> Sequence[Entry | FactTable]:
    """Return the entries, and the tables among them as they are."""
    entries: Any = procedure.entries
    return entries.parts if isinstance(entries, Stored) and not procedure.dynamic else entries


def has_labels(procedure: Procedure) -> bool:
    parts = parts_of(procedure)
    return any((x if isinstance(x, FactTable) else x[2]).labels for x in parts)


def column_samples(procedure: Procedure, position: int) -> list[Term]:
    """Return values of an argument of the heads, among which is one of each type that it has."""
    parts: Sequence[Any] = parts_of(procedure)
    columns = (part.columns[position] for part in parts if type(part) is FactTable)
    values = [part[1].args[position] for part in parts if type(part) is tuple]
    return values + [term for column in columns for term in column.terms or column.at(slice(1))]


def index_of(procedure: Procedure, shape: Shape) -> Index:
    entries: Any = procedure.entries
    is_in_columns = isinstance(entries, Stored) and entries.is_in_columns
    if not (is_in_columns and procedure.is_relation and shape.flat):
        return procedure.index(shape)
    index = Index(shape, ())
    index.buckets = _Buckets(entries, shape)
    return index


class _Buckets(dict[Terms, list[Entry]]):
    """The entries that have each key, found by a binary search when first asked for."""

    def __init__(self, stored: Stored, shape: Shape) -> None:
        from plp.ground.relational.codes import Codes

        self._stored, self._shape, self._codes = stored, shape, Codes()
        others = [(rank, *x[1:]) for rank, x in stored.ranked() if not isinstance(x, FactTable)]
        self._others = Index(shape, others).buckets
        size = len(stored)
        self._allowance = size // 4 if size < _MOST_ROWS_AS_CLAUSES else inf
        """The work of searches, in rows, after which it is quicker to make clauses of all."""

    def __contains__(self, key: Any) -> bool:
        return bool(self[key])

    def get(self, key: Terms, default: Any = None) -> Any:
        return self[key] or default

    def __missing__(self, key: Terms) -> list[Entry]:
        if self._allowance < 0:
            return self._all.get(key, [])
        found = list(self._others.get(key, ()))
        for table, first, order, columns in self._sorted:
            start, end = 0, len(order)
            for column, term in zip(columns, key, strict=True):
                code = self._codes[term]
                start, end = start + column[start:end].searchsorted((code, code + 1))
            if start < end:
                found += self._stored.rows(table, first, order[start:end])
        found.sort(key=itemgetter(0))
        self[key] = found
        self._allowance -= len(found) + _ROWS_PER_SEARCH
        return found

    @cached_property
    def _all(self) -> dict[Terms, list[Entry]]:
        return Index(self._shape, self._stored.data).buckets

    @cached_property
    def _sorted(self) -> list[tuple[FactTable, int, Array, list[Array]]]:
        import numpy as np

        tables = []
        for first, table in self._stored.ranked():
            if isinstance(table, FactTable):
                keyed: Any = self._shape.key_of(tuple(table.columns))  # type: ignore[arg-type]
                columns = list(map(self._codes.of_column, keyed))
                order = np.lexsort(columns[::-1]) if columns else np.arange(len(table))
                tables.append((table, first, order, [column[order] for column in columns]))
        return tables
