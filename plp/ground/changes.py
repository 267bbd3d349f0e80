"""The directives by which a task changes a program: interventions, and values of parameters."""

from collections.abc import Sequence

from plp.errors import Source, Span
from plp.ground.database import Database
from plp.ground.stored import column_samples
from plp.syntax.program import Clause, Program
from plp.syntax.terms import is_a, signature

DO, WHAT_IF, INTERVENABLE = "$intervene", "$what_if", "$intervenable"
"""Each takes a literal."""
STATES = "$states"
"""It takes a list of all the states of a network's node."""
SET = "$set"
"""It takes the name of a parameter, and its value."""
KEEP_OPEN = "$keep_open"
"""It says that the ground program is for a compiled model, which is given its values later."""
ACTION, PARAMETER = "action", ("parameter", 2)

_NO_INTERVENTIONS = "$no_interventions"
_INTERVENTIONS = {(DO, 1), (WHAT_IF, 1), (INTERVENABLE, 1)}
_CHANGES = {*_INTERVENTIONS, (STATES, 1), (SET, 2), (KEEP_OPEN, 0), (_NO_INTERVENTIONS, 0)}


def marker(name: str) -> Clause:
    return Clause(Span(Source("", ""), 0), body=(name,))


def is_change(directive: Clause, database: Database) -> bool:
    key = signature(directive.body[0])
    return key in _CHANGES or (key == (ACTION, 1) and key not in database.user.own)


def has_parameters(changes: Sequence[Clause], database: Database) -> bool:
    return PARAMETER in database.user.own or any(is_a(x.body[0], SET, 2) for x in changes)


def without_interventions(program: Program) -> Program:
    """Return a program in which to list atoms, whatever its parameters are."""
    markers = marker(KEEP_OPEN), marker(_NO_INTERVENTIONS)
    return program._replace(directives=(*program.directives, *markers))


def has_interventions(changes: Sequence[Clause], database: Database) -> bool:
    keys, own = {signature(change.body[0]) for change in changes}, database.user.own
    if (_NO_INTERVENTIONS, 0) in keys:
        return False
    if keys & _INTERVENTIONS or keys >= {(ACTION, 1), (KEEP_OPEN, 0)}:
        return True
    evidence = (own[key] for key in (("evidence", 1), ("evidence", 2)) if key in own)
    observed = (goal for procedure in evidence for goal in column_samples(procedure, 0))
    return ("do", 1) not in own and any(is_a(goal, "do", 1) for goal in observed)
