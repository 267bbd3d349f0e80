"""Many ground facts of one predicate, kept as a column for each argument."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from plp.errors import Source, Span
from plp.files import Line
from plp.limits import current_monitor
from plp.syntax.clause import USER, Clause
from plp.syntax.terms import Real, Term, Terms, struct

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array: TypeAlias = NDArray[Any]
else:  # a program without tables does not load numpy
    Array = Any

_ROWS_BETWEEN_CHECKS = 1 << 14
_new = tuple.__new__


class Column(NamedTuple):
    """Integers or floats as they are, or else each row's position among some `terms`."""

    values: Array
    terms: Sequence[Term] | None = None

    def at(self, rows: Array | slice) -> list[Term]:
        values: list[Any] = self.values[rows].tolist()
        if self.terms is not None:
            return list(map(self.terms.__getitem__, values))
        if self.values.dtype.kind != "f":
            return values
        return list(map({value: Real(value) for value in set(values)}.__getitem__, values))


@dataclass(frozen=True, eq=False)
class FactTable:
    """It stands for a fact for each row, and has at least one row and one column."""

    name: str
    columns: Sequence[Column]
    labels: Column | None
    source: Source
    places: Array | None = None
    """Each row's offset in the source, or its line if the source's text is not kept."""
    module: str = USER
    is_certain: Array | None = None
    """Marks the rows whose label is to be ignored, where only some facts have one."""

    def __len__(self) -> int:
        return len(self.columns[0].values)

    def spans(self, rows: Array | slice) -> Iterator[Span]:
        if self.places is None:
            return repeat(Span(self.source, 0))
        kind = Span if self.source.text else Line
        return (_new(kind, (self.source, place)) for place in self.places[rows].tolist())

    def facts(self, rows: Array | slice) -> list[Clause]:
        name, module = self.name, self.module
        cells = zip(*[column.at(rows) for column in self.columns], strict=True)
        labels: Iterator[Terms] = (
            zip(self.labels.at(rows), strict=True) if self.labels else repeat(())
        )
        if self.is_certain is not None:
            marks = self.is_certain[rows].tolist()
            labels = (() if mark else x for mark, x in zip(marks, labels, strict=True))
        return [
            _new(Clause, (span, (struct(name, args),), label, (), (), module))
            for args, label, span in zip(cells, labels, self.spans(rows), strict=False)
        ]

    def __iter__(self) -> Iterator[Clause]:
        for start in range(0, len(self), _ROWS_BETWEEN_CHECKS):
            current_monitor().check()
            yield from self.facts(slice(start, start + _ROWS_BETWEEN_CHECKS))
