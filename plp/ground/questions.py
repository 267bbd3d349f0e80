"""Lists a program's queries and evidence, without grounding what they ask about."""

from collections.abc import Sequence
from typing import NamedTuple

from plp.errors import Source
from plp.ground.analysis import EFFECT, META
from plp.ground.grounder import Grounder
from plp.ir.program import TRUE
from plp.syntax.clause import OBSERVATIONS, QUERY
from plp.syntax.program import USER, Clause
from plp.syntax.reader import read_goal
from plp.syntax.terms import Term, arguments, signed


class Question(NamedTuple):
    atom: Term
    value: bool | None
    """What has been observed, or None for a query."""
    clause: Clause


def plain_questions(
    grounder: Grounder,
    queries: Sequence[Source],
    evidence: Sequence[tuple[Source, bool]],
    own_queries: bool,
    is_idle: bool,
) -> list[Question] | None:
    """Return the program's questions and then these, or None if they are not so plain.

    Only a grounder that `is_idle` can run the body of a question.
    """
    engine, found = grounder.engine, []
    for key in (*OBSERVATIONS, QUERY) if own_queries else OBSERVATIONS:
        if any(key in x.own for x in engine.database.namespaces.values() if x.name != USER):
            return None
        procedure = engine.database.user.own.get(key)
        clauses = list(procedure.clauses()) if procedure else []
        if any(clause.labels for clause in clauses):
            return None
        if not procedure or not any(clause.body for clause in clauses):
            stated = [(arguments(clause.heads[0]), TRUE, clause) for clause in clauses]
        elif is_idle and not engine.traits(procedure) & (EFFECT | META):
            stated = grounder.facts(*key)
        else:
            return None
        for (atom, *rest), literal, clause in stated:
            if rest not in ([], ["true"], ["false"]) or (key != QUERY and literal != TRUE):
                return None
            found.append(_question(atom, None if key == QUERY else rest != ["false"], clause))
    for goal, value in [*((query, None) for query in queries), *evidence]:
        clause = read_goal(goal, engine.operators)
        found.append(_question(clause.body[0], value, clause))
    return found


def _question(goal: Term, value: bool | None, clause: Clause) -> Question:
    return Question(goal, None, clause) if value is None else Question(*signed(goal, value), clause)
