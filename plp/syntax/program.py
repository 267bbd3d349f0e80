"""A program as it was written."""

from collections.abc import Iterable
from typing import NamedTuple

from plp.errors import Span
from plp.syntax.terms import Terms

USER = "user"
"""The module of every clause outside a file that starts with `:- module(...)`."""


class Clause(NamedTuple):
    """`labels::heads :- body`. A directive has no head, and a certain clause has no label."""

    span: Span
    heads: Terms = ()
    labels: Terms = ()
    body: Terms = ()
    """The goals of the outermost conjunction."""
    variables: tuple[str, ...] = ()
    """The name of each variable, by its index."""
    module: str = USER


class Program(NamedTuple):
    """The clauses and directives of some sources and of the files that they load, in order.

    `use_module` directives name a loaded file by its module: `use_module(module(Name), Imports)`.
    """

    clauses: tuple[Clause, ...] = ()
    directives: tuple[Clause, ...] = ()
    operators: tuple[tuple[int, str, str], ...] = ()
    """The priority, type and name of each operator that the program declares."""

    def extended(self, clauses: Iterable[Clause]) -> "Program":
        return self._replace(clauses=(*self.clauses, *clauses))
