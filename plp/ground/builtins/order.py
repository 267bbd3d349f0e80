"""The standard order of terms: variables, numbers, strings, atoms, then compound terms."""

from collections.abc import Callable, Sequence
from functools import cmp_to_key
from itertools import count
from typing import Any

from plp.syntax.terms import Real, String, Struct, Term, Var

_ages = count()


def _rank(term: Term) -> tuple[Any, ...]:
    if type(term) is str:
        return 4, term
    if isinstance(term, int):
        return 2, term, 1
    if isinstance(term, Real):
        return (2, float(term), 0) if float(term) == float(term) else (1,)
    if type(term) is Struct:
        return 5, len(term.args), term.name
    if type(term) is String:
        return 3, term.text
    assert type(term) is Var
    return 0, vars(term).setdefault("age", next(_ages))


def compare(left: Term, right: Term) -> int:
    """Return -1, 0 or 1 by the standard order of two terms without bound variables."""
    while left != right:
        one, other = _rank(left), _rank(right)
        if one != other:
            return -1 if one < other else 1
        if type(left) is not Struct or type(right) is not Struct:
            break
        left, right = next(
            pair for pair in zip(left.args, right.args, strict=True) if pair[0] != pair[1]
        )
    return 0


def order_key(terms: Sequence[Term]) -> Callable[[Term], Any]:
    """Return a key that sorts these terms."""
    return cmp_to_key(compare) if any(type(term) is Struct for term in terms) else _rank
