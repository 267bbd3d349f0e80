"""A program as it was written."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple, overload

from plp.limits import collector_paused
from plp.syntax.clause import USER, Clause
from plp.syntax.columns import FactTable

__all__ = ["USER", "Clause", "Clauses", "Program", "clauses_of", "parts_of"]


class Program(NamedTuple):
    """The clauses and directives of some sources and of the files that they load, in order.

    `use_module` directives name a loaded file by its module: `use_module(module(Name), Imports)`.
    """

    clauses: Sequence[Clause] = ()
    directives: tuple[Clause, ...] = ()
    operators: tuple[tuple[int, str, str], ...] = ()
    """The priority, type and name of each operator that the program declares."""
    files: tuple[tuple[str, str], ...] = ()
    """The real path and the module of each file that has been read."""

    def extended(self, clauses: Iterable[Clause | FactTable]) -> "Program":
        return self._replace(clauses=clauses_of([*parts_of(self.clauses), *clauses]))


class Clauses(Sequence[Clause]):
    """The clauses of a program with tables, whose rows become clauses only if they are read."""

    def __init__(self, parts: Sequence[Clause | FactTable]) -> None:
        self.parts = parts

    def __len__(self) -> int:
        return sum(len(part) if type(part) is FactTable else 1 for part in self.parts)

    @overload
    def __getitem__(self, index: int) -> Clause: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Clause]: ...
    def __getitem__(self, index: int | slice) -> Clause | Sequence[Clause]:
        return self._all[index]

    def __iter__(self) -> Iterator[Clause]:
        return iter(self._all)

    @cached_property
    @collector_paused()
    def _all(self) -> list[Clause]:
        clauses: list[Clause] = []
        for source, group in groupby(self.parts, _source_of_table):
            run: list[Any] = list(group)
            if source is not None:  # the tables of one stretch of text may be interleaved
                run = [fact for table in run for fact in table]
                run.sort(key=lambda fact: fact.span.offset)
            clauses += run
        return clauses


def _source_of_table(part: Clause | FactTable) -> int | None:
    return id(part.source) if isinstance(part, FactTable) else None


def parts_of(clauses: Sequence[Clause]) -> Sequence[Clause | FactTable]:
    return clauses.parts if isinstance(clauses, Clauses) else clauses


def clauses_of(parts: Sequence[Any]) -> Sequence[Clause]:
    return Clauses(tuple(parts)) if FactTable in map(type, parts) else tuple(parts)
