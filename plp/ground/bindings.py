"""Unification. A clause's variables live in an environment; all others hold their own value."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeAlias

from plp.errors import TermTypeError
from plp.syntax.terms import Struct, Term, Terms, Var, struct, substitute, substitute_all, variable
from plp.syntax.writer import show

Env: TypeAlias = list[Term | None]
"""The value of each variable of a clause, by its index; None until it is first used."""
Trail: TypeAlias = list[Var]
"""The variables that have been bound, so that backtracking can free them."""

_DEEPEST_RECURSION = 5


def deref(term: Term) -> Term:
    while type(term) is Var and term.value is not None:
        term = term.value
    return term


def resolve(term: Term) -> Term:
    """Return the term without bound variables in it."""
    while type(term) is Var and term.value is not None:
        term = term.value
    if type(term) is Struct and not term.ground:
        return substitute(term, lambda var: var)
    return term


def instantiate(term: Term, env: Env, depth: int = 0) -> Term:
    """Return a term of a clause with the values of its variables."""
    if type(term) is Var:
        return _value(term, env)
    if type(term) is not Struct or term.ground:
        return term
    if depth > _DEEPEST_RECURSION:  # recursion is quicker for the small terms of most clauses
        return substitute(term, lambda var: _value(var, env))
    return struct(term.name, instantiate_all(term.args, env, depth + 1))


def instantiate_all(terms: Sequence[Term], env: Env, depth: int = 0) -> Terms:
    values = []
    for term in terms:
        if type(term) is Var:
            term = env[term.index] or _value(term, env)
            while type(term) is Var and term.value is not None:
                term = term.value
        elif type(term) is Struct and not term.ground:
            term = instantiate(term, env, depth)
        values.append(term)
    return tuple(values)


def _value(var: Var, env: Env) -> Term:
    value = env[var.index]
    if value is None:
        value = env[var.index] = Var()
    while type(value) is Var and value.value is not None:
        value = value.value
    return value


def value_of(term: Term, env: Env | None) -> Term:
    """Return a goal or one of its arguments, without bound variables."""
    return resolve(term if env is None else instantiate(term, env))


def freeze(terms: Sequence[Term]) -> tuple[Terms, list[Var]]:
    """Return a copy with numbered variables, equal for all variants, and the free variables."""
    numbers: dict[Var, Var] = {}

    def number(var: Var) -> Var:
        return numbers.get(var) or numbers.setdefault(var, variable(len(numbers)))

    return substitute_all(terms, number), list(numbers)


def thaw(terms: Sequence[Term]) -> Terms:
    """Return a copy with fresh variables."""
    fresh: defaultdict[Var, Var] = defaultdict(Var)
    return substitute_all(terms, fresh.__getitem__)


def undo(trail: Trail, mark: int) -> None:
    while len(trail) > mark:
        trail.pop().value = None


def unify(left: Term, right: Term, trail: Trail) -> bool:
    """Unify two terms. Bindings made before a failure stay on the trail."""
    pending: list[tuple[Term, Term]] = []
    seen = set()
    while True:
        while type(left) is Var and left.value is not None:
            left = left.value
        while type(right) is Var and right.value is not None:
            right = right.value
        if left is right:
            pass
        elif type(left) is Var:
            _bind(left, right, trail)
        elif type(right) is Var:
            _bind(right, left, trail)
        elif type(left) is Struct and type(right) is Struct:
            if left.ground and right.ground:
                return False
            if left.name != right.name or len(left.args) != len(right.args):
                return False
            if (left, right) not in seen:
                seen.add((left, right))
                pending += zip(left.args, right.args, strict=True)
        elif left != right:
            return False
        if not pending:
            return True
        left, right = pending.pop()


def unify_all(left: Sequence[Term], right: Sequence[Term], trail: Trail) -> bool:
    """Unify two sequences of terms, as far as the shorter goes."""
    for one, other in zip(left, right, strict=False):
        if one is other:
            continue
        if type(one) is Var and one.value is None and type(other) in (str, int):
            one.value = other
            trail.append(one)
        elif not unify(one, other, trail):
            return False
    return True


def match(patterns: Sequence[Term], values: Sequence[Term], env: Env, trail: Trail) -> bool:
    """Unify terms of a clause with values, building only what a free variable must be bound to."""
    pending = list(zip(patterns, values, strict=False))
    for pattern, value in pending:
        if type(pattern) is Var:
            known = env[pattern.index]
            if known is None:
                env[pattern.index] = value
            elif known is not value and not unify(known, value, trail):
                return False
            continue
        while type(value) is Var and value.value is not None:
            value = value.value
        if type(value) is Var:
            _bind(value, instantiate(pattern, env), trail)
        elif type(pattern) is not Struct or type(value) is not Struct:
            if pattern != value:
                return False
        elif pattern.ground:
            if not unify(pattern, value, trail):
                return False
        elif pattern.name == value.name and len(pattern.args) == len(value.args):
            pending += zip(pattern.args, value.args, strict=True)
        else:
            return False
    return True


def _bind(var: Var, value: Term, trail: Trail) -> None:
    if type(value) is Struct and not value.ground and _occurs(var, value):
        raise TermTypeError(
            f"a variable is unified with `{show(resolve(value))}`, which contains it",
            hint="terms cannot be infinite; should one of the two be another variable?",
        )
    var.value = value
    trail.append(var)


def _occurs(var: Var, term: Struct) -> bool:
    pending, seen = list(term.args), set()
    for part in pending:
        while type(part) is Var and part.value is not None:
            part = part.value
        if part is var:
            return True
        if type(part) is Struct and not part.ground and part not in seen:
            seen.add(part)
            pending += part.args
    return False
