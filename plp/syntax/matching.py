"""One-way unification of a pattern with an instance of it."""

from plp.syntax.terms import Term, Var, arguments, is_ground, signature, substitute


def match(pattern: Term, instance: Term) -> dict[Var, Term] | None:
    """Return what the pattern's variables stand for, or None if the term is no instance of it."""
    values: dict[Var, Term] = {}
    pending = [(pattern, instance)]
    for general, special in pending:
        if type(general) is Var:
            general = values.setdefault(general, special)
        elif not is_ground(general) and signature(general) == signature(special):
            pending += zip(arguments(general), arguments(special), strict=True)
            continue
        if general != special:
            return None
    return values


def instantiated(term: Term, pattern: Term, instance: Term) -> Term:
    """Return the term with the values that the instance gives to the pattern's variables."""
    values = match(pattern, instance) or {}
    return substitute(term, lambda var: values.get(var, var))
