"""Rewrites procedures into ones that mean the same and are simpler or cheaper to ground."""

from plp.errors import Span
from plp.ground.bindings import freeze
from plp.ground.database import LIBRARY, Database
from plp.ground.goals import COLLECTORS, PICKS, called_by, last_cut
from plp.ground.procedures import Entry, Procedure, entries_of
from plp.syntax.program import Clause
from plp.syntax.terms import (
    arguments,
    compound,
    is_negation,
    signature,
    struct,
    variable,
)


def rewrite(database: Database) -> None:
    marked: dict[int, Clause] = {}  # a clause with several heads must stay one clause
    for procedure in list(database.procedures()):
        if procedure.is_relation or procedure.module.startswith(LIBRARY):
            continue
        if any(is_negation(clause.heads[position]) for _, _, clause, position in procedure.entries):
            _mark_summaries(procedure, database, marked)
            _separate_inhibitors(procedure, database)
        elif not procedure.dynamic:
            _mark_summaries(procedure, database, marked)
            _linearise_closure(procedure, database)


def _mark_summaries(procedure: Procedure, database: Database, marked: dict[int, Clause]) -> None:
    goals = [goal for clause in procedure.clauses() if clause.variables for goal in clause.body]
    if (COLLECTORS | PICKS).isdisjoint(called_by(goals)):
        return
    from plp.ground.summaries import mark_summaries

    for clause in procedure.clauses():
        if id(clause) not in marked:
            marked[id(clause)] = mark_summaries(clause, database.namespaces[clause.module])
    procedure.entries = [(rank, head, marked[id(c)], at) for rank, head, c, at in procedure.entries]


def split_off(procedure: Procedure, role: str, entries: list[Entry], database: Database) -> str:
    """Make a hidden procedure of some entries, and give the name to call it by."""
    name = f"${role} {procedure.name}"
    part = database.define(procedure.module, (name, procedure.arity), shown_as=procedure.name)
    part.key = name
    part.redefine(entries, as_written=True)
    return name


def unless(procedure: Procedure, cause: str, exception: str, span: Span) -> Clause:
    """Return the rule that an atom holds where one part that was split off does and another not."""
    args = tuple(map(variable, range(procedure.arity)))
    body = compound(cause, *args), struct("\\+", (compound(exception, *args),))
    names = tuple(f"X{i + 1}" for i in range(procedure.arity))
    return Clause(span, (compound(procedure.name, *args),), (), body, names, procedure.module)


def _separate_inhibitors(procedure: Procedure, database: Database) -> None:
    """Make an atom hold where one of its causes does and no clause with a negated head does."""
    causes: list[Entry] = []
    inhibitors: list[Entry] = []
    for entry in procedure.entries:
        (inhibitors if is_negation(entry[2].heads[entry[3]]) else causes).append(entry)
    cause = split_off(procedure, "cause", causes, database)
    inhibitor = split_off(procedure, "inhibitor", inhibitors, database)
    procedure.redefine(entries_of([unless(procedure, cause, inhibitor, inhibitors[0][2].span)]))


def _linearise_closure(procedure: Procedure, database: Database) -> None:
    """Turn `p(X,Z) :- p(X,Y), p(Y,Z)` into `p(X,Z) :- p(X,Y), step(Y,Z)` over the other rules."""
    doubling = next((c for c in procedure.clauses() if _is_transitivity(c)), None)
    if doubling is None:
        return
    steps = [entry for entry in procedure.entries if not _is_transitivity(entry[2])]
    goals = [goal for _, _, clause, _ in steps for goal in clause.body]
    if (procedure.name, 2) in called_by(goals) or last_cut(tuple(goals)) >= 0:
        return
    step = split_off(procedure, "step", steps, database)
    first, second = doubling.body
    base = doubling._replace(body=(struct(step, arguments(doubling.heads[0])),))
    further = doubling._replace(body=(first, struct(step, arguments(second))))
    procedure.redefine(entries_of([base, further]))


def _is_transitivity(clause: Clause) -> bool:
    key = signature(clause.heads[0])
    if key is None or len(clause.variables) != 3 or len(clause.body) != 2 or clause.labels:
        return False
    x, z, y = map(variable, range(3))
    head, first, second = (struct(key[0], args) for args in ((x, z), (x, y), (y, z)))
    variants = (head, first, second), (head, second, first)
    return freeze([*clause.heads, *clause.body])[0] in variants
