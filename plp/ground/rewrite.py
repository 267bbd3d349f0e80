"""Rewrites procedures into ones that mean the same and are simpler or cheaper to ground."""

from collections.abc import Iterator
from itertools import chain

from plp.errors import Span
from plp.graphs import reachable
from plp.ground.database import LIBRARY, Database
from plp.ground.goals import COLLECTORS, PICKS, called_by, last_cut, unequal_terms
from plp.ground.procedures import Entry, Procedure, entries_of
from plp.syntax.program import Clause
from plp.syntax.terms import (
    Term,
    Terms,
    Var,
    arguments,
    compound,
    is_a,
    is_negation,
    operands,
    signature,
    struct,
    variable,
    variables,
)

_COMMITTING = frozenset(
    (("!", 0), ("once", 1), ("->", 2), ("*->", 2), ("var", 1), ("nonvar", 1), ("memberchk", 2))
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
    """Turn `p(X,Z) :- p(X,Y), p(Y,Z)` into `p(X,Z) :- p(X,Y), step(Y,Z)` over the other rules.

    With `p(X,Y) :- p(Y,X)`, a step goes either way. With `X \\= Z`, only a step gives `p(X,X)`.
    """
    key = procedure.name, 2
    if procedure.arity != 2 or key not in called_by(procedure.goals()):
        return
    laws: dict[str, Clause] = {}
    steps = []
    for entry in alternatives(procedure):
        if law := _law(entry[2]):
            laws[law] = entry[2]
        else:
            steps.append(entry)
    mirror = laws.get("symmetric")
    doubling = [law for law in laws if law != "symmetric"]
    goals = [goal for _, _, clause, _ in steps for goal in clause.body]
    if not doubling or key in called_by(goals) or last_cut(tuple(goals)) >= 0:
        return
    if not mirror and any("euclidean" in law for law in doubling):
        return
    if mirror and _commits(procedure, database):
        return  # the steps would be called from other ends than as written
    is_guarded = all("guarded" in law for law in doubling)
    has_tests = any(unequal_terms(goal) for law in laws.values() for goal in law.body)
    if has_tests and not all(map(_binds_its_head, steps)):
        return  # a test of a free variable means something else
    x, y, z = map(variable, range(3))
    written = laws[doubling[0]]
    # The other rules may need the end from which the written one starts.
    is_backward = not mirror and arguments(written.heads[0])[1] in arguments(written.body[0])

    def rule(head: Terms, *body: Term, source: Clause = written) -> Clause:
        atom = struct(procedure.name, head)
        return source._replace(heads=(atom,), body=body, variables=("X", "Y", "Z"))

    def closure(name: str) -> list[Entry]:
        far, near = ((y, z), (x, y)) if is_backward else ((x, y), (y, z))
        return entries_of([base, rule((x, z), struct(name, far), struct(step, near))])

    procedure.has_endless_proofs = True
    step = split_off(procedure, "step", steps, database)
    base = rule((x, y), struct(step, (x, y)))
    if mirror:
        back = rule((x, y), struct(step, (y, x)), source=mirror)
        step = split_off(procedure, "link", entries_of([base, back]), database)
        base = rule((x, y), struct(step, (x, y)))
    if is_guarded:
        walk = split_off(procedure, "walk", closure(f"$walk {procedure.name}"), database)
        loop = compound(",", struct("==", (x, y)), struct(step, (x, x)))
        allowed = compound(";", struct("\\==", (x, y)), loop)
        procedure.redefine(entries_of([rule((x, y), struct(walk, (x, y)), allowed)]))
    else:
        procedure.redefine(closure(procedure.name))


def _commits(procedure: Procedure, database: Database) -> bool:
    """Tell whether a procedure reaches a goal whose answers depend on which arguments are bound."""
    reached = reachable([procedure], database.callees)
    own = (x for x in reached if not x.is_relation and not x.module.startswith(LIBRARY))
    return any(not _COMMITTING.isdisjoint(called_by(x.goals())) for x in own)


def alternatives(procedure: Procedure) -> Iterator[Entry]:
    """Yield the entries, with one for each branch of a body that is a disjunction."""
    for entry in procedure.entries:
        rank, head, clause, place = entry
        branches = operands(";", clause.body[0]) if len(clause.body) == 1 else ()
        is_conditional = any(is_a(x, "->", 2) or is_a(x, "*->", 2) for x in branches)
        if len(branches) > 1 and not is_conditional and not clause.labels:
            for branch in branches:
                yield rank, head, clause._replace(body=tuple(operands(",", branch))), place
        else:
            yield entry


def _law(clause: Clause) -> str | None:
    """Return which law of equivalence a clause states, if it does."""
    head, pairs, apart = clause.heads[0], list[Terms](), list[set[Term]]()
    for goal in clause.body:
        tested = set(unequal_terms(goal))
        if signature(goal) == signature(head):
            pairs.append(arguments(goal))
        elif len(tested) == 2 and tested <= set(chain(*pairs)):
            apart.append(tested)
        else:
            return None
    ends, terms = arguments(head), set(chain(arguments(head), *pairs))
    if clause.labels or len(set(ends)) != 2 or any(type(term) is not Var for term in terms):
        return None
    if pairs == [ends[::-1]]:
        return "symmetric"
    if len(pairs) != 2 or len(terms) != 3:
        return None
    (x, z), (y,) = ends, terms.difference(ends)
    if set(map(frozenset, pairs)) != {frozenset((x, y)), frozenset((y, z))}:
        return None
    law = "transitive" if set(pairs) == {(x, y), (y, z)} else "euclidean"
    return f"guarded {law}" if {x, z} in apart else law


def _binds_its_head(entry: Entry) -> bool:
    """Return whether a clause is reflexive, or its body has all the variables of its head."""
    _, head, clause, _ = entry
    return len(set(arguments(head))) == 1 or set(variables([head])) <= set(variables(clause.body))
