"""Checks on the arguments of built-in predicates. The machine adds the goal and its place."""

from plp.errors import NonGroundError, PlpError, TermTypeError
from plp.syntax.terms import NIL, Term, Var, split_list
from plp.syntax.writer import show


def expected(what: str, term: Term) -> PlpError:
    if type(term) is Var:
        hint = "goals run from left to right: bind the variable in an earlier one"
        return NonGroundError(f"expected {what}, but this variable has no value yet", hint=hint)
    return TermTypeError(f"expected {what}, but got `{show(term)}`")


def integer(term: Term) -> int:
    if type(term) is not int:
        raise expected("an integer", term)
    return term


def natural(term: Term) -> int:
    if type(term) is not int or term < 0:
        raise expected("an integer that is not negative", term)
    return term


def atom(term: Term) -> str:
    if type(term) is not str:
        raise expected("an atom", term)
    return term


def items(term: Term) -> list[Term]:
    """Return the items of a proper list."""
    found, tail = split_list(term)
    if tail != NIL:
        raise expected("a list", tail if type(tail) is Var else term)
    return found


def partial_items(term: Term) -> tuple[list[Term], Term]:
    """Return the items and the tail of a list that may end in a variable."""
    found, tail = split_list(term)
    if tail != NIL and type(tail) is not Var:
        raise expected("a list", term)
    return found, tail
