"""Reads off a program's questions without grounding, where they are plain facts."""

from collections.abc import Sequence
from typing import NamedTuple

from plp.errors import Source
from plp.ground.engine import Engine
from plp.syntax.program import USER, Clause
from plp.syntax.reader import read_goal
from plp.syntax.terms import Term, arguments, is_negation

_QUERY = "query", 1
_KEYS = (("evidence", 1), ("evidence", 2), ("virtual_evidence", 3), _QUERY)


class Question(NamedTuple):
    atom: Term
    value: bool | None
    """What has been observed, or None for a query."""
    clause: Clause


def plain_questions(
    engine: Engine,
    queries: Sequence[Source],
    evidence: Sequence[tuple[Source, bool]],
    own_queries: bool,
) -> list[Question] | None:
    """Return the program's questions and then these, or None if it takes grounding to tell."""
    found = []
    for namespace in engine.database.namespaces.values():
        for key in filter(namespace.own.__contains__, _KEYS if own_queries else _KEYS[:-1]):
            for _, head, clause, _ in namespace.own[key].entries:
                atom, *rest = arguments(head)
                is_plain = not clause.body and not clause.labels and clause.module == USER
                if not is_plain or rest not in ([], ["true"], ["false"]):
                    return None
                found.append(_question(atom, None if key == _QUERY else rest != ["false"], clause))
    for goal, value in [*((query, None) for query in queries), *evidence]:
        clause = read_goal(goal, engine.operators)
        found.append(_question(clause.body[0], value, clause))
    return found


def _question(goal: Term, value: bool | None, clause: Clause) -> Question:
    while value is not None and is_negation(goal):
        goal, value = goal.args[0], not value
    return Question(goal, value, clause)
