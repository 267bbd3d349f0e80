"""Recognises a long recursion that only grows, with nothing ahead that could stop it.

Any test but the plainest counts as something that could, and then only the bound stops it.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from plp.errors import PlpError
from plp.ground.arithmetic import FAILURES, evaluate
from plp.ground.database import Database
from plp.ground.procedures import Procedure
from plp.ground.stored import Stored
from plp.ground.tables import Scheduler, Table
from plp.syntax.program import Clause
from plp.syntax.terms import (
    CONS,
    Real,
    Signature,
    Struct,
    Term,
    Terms,
    Var,
    arguments,
    is_a,
    is_ground,
    open_subterms,
    signature,
    variables,
)

_LEAST_DEPTH = 1000
_COMPARISONS = {(name, 2) for name in ("<", ">", "=<", ">=", "=:=", "=\\=", "\\=", "\\==")}
_RING = {("+", 2), ("-", 2), ("*", 2), ("-", 1)}


def only_grows(scheduler: Scheduler, database: Database) -> bool:
    """Tell whether the calls under way, or the answers of their cycle, show no sign of an end."""
    tables = [table for table, _ in scheduler.stack]
    if leader := max(tables, key=lambda table: table.rounds, default=None):
        if leader.rounds and _answers_grow(scheduler.incomplete[leader.position :], leader.rounds):
            return True
        pattern = tables[max(0, len(tables) - _LEAST_DEPTH // 10)].pattern
        calls = [table.key for table in tables if table.pattern is pattern]
        if len(calls) > _LEAST_DEPTH and (clauses := _plain_clauses(pattern.procedure, database)):
            return _calls_grow(calls, clauses)
    return False


def _answers_grow(cycle: Sequence[Table], rounds: int) -> bool:
    """Tell whether a proof has come round to the same answer but for values that nothing tests.

    It has once there have been more rounds than such answers, and it can then go round for ever.
    """
    procedures = {table.pattern.procedure for table in cycle}
    computed = {
        (x.name, x.arity): {place for clause in x.clauses() for place in _computed(clause)}
        for x in procedures
    }
    if not all(_is_unchecked(clause, computed) for x in procedures for clause in x.clauses()):
        return False
    goals = (goal for x in procedures for clause in x.clauses() for goal in clause.body)
    has_products = any(is_a(part, "*", 2) for part in open_subterms(goals))  # floats may settle
    for table in cycle:
        procedure, fill = table.pattern.procedure, table.pattern.shape.fill
        places = set(range(procedure.arity)) - computed[procedure.name, procedure.arity]
        latest = next(reversed(table.answers), ())
        if table.open or table.pattern.ordered or (has_products and Real in map(type, latest)):
            return False
        rows = (fill(table.key, answer) for answer in table.answers)
        rounds -= len({tuple([row[place] for place in places]) for row in rows})
    return rounds > 0


def _computed(clause: Clause) -> Iterator[int]:
    results = {goal.args[0] for goal in clause.body if is_a(goal, "is", 2)}
    for head in clause.heads:
        for place, arg in enumerate(arguments(head)):
            if arg in results or (type(arg) is Struct and not arg.ground):
                yield place


def _is_unchecked(clause: Clause, computed: Mapping[Signature, set[int]]) -> bool:
    """Tell whether the computed values pass through a clause without a test."""
    carried: list[Term] = []
    read: list[Term] = []
    for goal in clause.body:
        key = signature(goal)
        if is_a(goal, "is", 2) and _is_polynomial(goal.args[1]):
            carried.append(goal.args[0])
        elif key and key in computed:
            for place, arg in enumerate(arguments(goal)):
                (carried if place in computed[key] else read).append(arg)
        elif key == ("!", 0):
            return False
        else:
            read.append(goal)
    are_fresh = all(type(x) is Var for x in carried) and len(set(carried)) == len(carried)
    return are_fresh and set(carried).isdisjoint(variables(read))


def _is_polynomial(formula: Term) -> bool:
    return all(type(x) is Var or signature(x) in _RING for x in open_subterms([formula]))


def _plain_clauses(root: Procedure, database: Database) -> list[Clause] | None:
    """Return the clauses that a procedure reaches, unless one has a goal that is not plain."""
    found, clauses = [root], list[Clause]()
    for procedure in found:
        if procedure.dynamic or isinstance(procedure.entries, Stored):
            return None
        for clause in procedure.clauses():
            clauses.append(clause)
            for goal in clause.body:
                key = signature(goal)
                callee = key and database.namespace(procedure.module)[key]
                if isinstance(callee, Procedure):
                    found += [] if callee in found else [callee]
                elif not (_is_plain(goal, clause) and (procedure is root or key == ("is", 2))):
                    return None
    return clauses


def _is_plain(goal: Term, clause: Clause) -> bool:
    """Tell a sum, a product, a unification, or a comparison of the recursion's own arguments."""
    if is_a(goal, "is", 2):
        return _is_polynomial(goal.args[1])
    own = (x for x in (*clause.heads, *clause.body) if signature(x) == signature(clause.heads[0]))
    passed = {arg for atom in own for arg in arguments(atom)}
    is_direct = all(is_ground(side) or side in passed for side in arguments(goal))
    return is_a(goal, "=", 2) or (signature(goal) in _COMPARISONS and is_direct)


def _calls_grow(calls: Sequence[Terms], clauses: Sequence[Clause]) -> bool:
    """Tell whether each argument that is new in the latest calls is past all that could stop it."""
    terms = [term for clause in clauses for term in (*clause.heads, *clause.body)]
    bounds, grows = list(_numbers(terms)), False
    early, late = calls[: len(calls) // 2], calls[-len(calls) // 16 :]
    for place in range(len(calls[0])):
        old: set[Any] = {call[place] for call in early}
        new: set[Any] = {call[place] for call in late} - old
        if not new:
            continue
        if set(map(type, old | new)) == {int}:
            ahead = [*old, *bounds, *_approached(early[-1], late[-1], place)]
            if min(new) <= max(ahead) and max(new) >= min(ahead):
                return False
        elif _depth([late[-1][place]]) <= _depth([early[-1][place], *terms, *calls[0]]):
            return False
        grows = True
    return grows


def _approached(first: Terms, last: Terms, place: int) -> Iterator[float]:
    """Yield the numbers in a call that one of its integers may be heading for."""
    for before, now in zip(first, last, strict=True):
        ends: Any = first[place], before, last[place], now
        if type(before) is not int or type(now) is not int:
            yield from _numbers([now])
        elif abs(ends[2] - ends[3]) < abs(ends[0] - ends[1]):
            yield now


def _levels(terms: Iterable[Term]) -> Iterator[set[Term]]:
    level = set(terms)
    while level:
        yield level
        level = {arg for term in level for arg in arguments(term)}


def _depth(terms: Iterable[Term]) -> int:
    return sum(1 for _ in _levels(terms))


def _numbers(terms: Iterable[Term]) -> Iterator[float]:
    """Yield the numbers in some terms, and the values of their ground formulas."""
    for level in _levels(terms):
        for term in level:
            is_formula = type(term) is Struct and term.ground and not term.name[:1].isalpha()
            if isinstance(term, int | Real) or (is_formula and not is_a(term, CONS, 2)):
                with suppress(PlpError, *FAILURES):
                    yield evaluate(term)
