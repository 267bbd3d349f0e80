"""Carries the values that an instance gives to a pattern's variables over to another term."""

from plp.syntax.terms import Term, Var, arguments, is_ground, substitute


def instantiated(term: Term, pattern: Term, instance: Term) -> Term:
    values: dict[Var, Term] = {}
    pending = [(pattern, instance)]
    while pending:
        general, special = pending.pop()
        if type(general) is Var:
            values[general] = special
        elif not is_ground(general):
            pending += zip(arguments(general), arguments(special), strict=True)
    return substitute(term, lambda var: values.get(var, var))
