"""A clause as it was written."""

from typing import NamedTuple

from plp.errors import Span
from plp.syntax.terms import Terms

USER = "user"
"""The module of every clause outside a file that starts with `:- module(...)`."""
QUERY = "query", 1
OBSERVATIONS = ("evidence", 1), ("evidence", 2), ("virtual_evidence", 3)
QUESTIONS = QUERY, *OBSERVATIONS
"""The predicates whose clauses say what is asked and seen, and are no part of the model."""
QUESTION_NAMES = frozenset(name for name, _ in QUESTIONS)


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
