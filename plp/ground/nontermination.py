"""Recognises a recursion that lacks any test, long before it would pass the bound."""

from collections.abc import Sequence

from plp.errors import LimitError
from plp.ground.goals import last_cut
from plp.ground.tables import Table
from plp.syntax.program import Clause
from plp.syntax.terms import Real, Term, Var, arguments, is_a, open_subterms, signature
from plp.syntax.writer import show

_UNBOUNDED = (("+", 2), ("-", 2), ("*", 2), ("-", 1))  # unlike `mod`, these make no long cycles


def check_recursion(tables: Sequence[Table]) -> None:
    """Refuse a recursion that cannot end, given many nested calls with the newest last."""
    pattern, clause, key = tables[-1].pattern, tables[-1].clause, tables[-1].key
    procedure = pattern.procedure
    if clause is None or any(t.pattern is not pattern or t.clause is not clause for t in tables):
        return
    may_stop_at_a_proof = not pattern.shape.free and len(procedure.entries) > 1
    may_cut = any(last_cut(other.body) >= 0 for other in procedure.clauses())
    may_converge = Real in map(type, key)
    if may_stop_at_a_proof or may_cut or may_converge or procedure.dynamic:
        return
    if _always_recurses(clause):
        reached = ", ".join(map(show, key))
        raise LimitError(
            f"`{procedure}` keeps growing: this clause calls it again for any arguments",
            clause.span,
            f"it has reached `{reached}`; test the arguments before the call, as in `N > 0`",
        )


def _always_recurses(clause: Clause) -> bool:
    """Return whether its head takes any call, and nothing can fail before it calls itself."""
    head = clause.heads[0]
    bound: list[Term] = list(arguments(head))
    for goal in clause.body:
        if signature(goal) == signature(head):
            are_fresh = len(set(bound)) == len(bound) and all(type(v) is Var for v in bound)
            return are_fresh and len(clause.heads) == 1
        if not is_a(goal, "is", 2):
            return False
        result, formula = goal.args
        parts = (part for part in open_subterms([formula]) if type(part) is not Var)
        if any(signature(part) not in _UNBOUNDED for part in parts):
            return False
        bound.append(result)
    return False
