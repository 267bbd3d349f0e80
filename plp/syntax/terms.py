"""Terms: atoms are `str`, integers are `int`, and the other kinds are the classes here.

Equal compound terms are one object. So hashing and comparing take constant time and no stack,
however large the term, and any term can key a dictionary.
"""

import math
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import SupportsFloat, TypeAlias, TypeGuard

_LARGEST_REAL = 1.79769313486231e308


class Var:
    """A variable. In a clause it has an `index`; one made while solving may get a `value`."""

    index: int = sys.maxsize
    value: "Term | None" = None

    def __repr__(self) -> str:
        return f"variable({self.index})"


def rounded(value: float) -> float:
    """Return the value to 15 significant digits, so that `3/5` and `1/5*3` are one number."""
    if _LARGEST_REAL < abs(value) < math.inf:  # rounding up would overflow
        return math.copysign(_LARGEST_REAL, value)
    return float(f"{value:.15g}")


class Real(float):
    """A float of 15 significant digits, which differs from the integer of the same value."""

    __slots__ = ()
    __hash__ = float.__hash__

    def __new__(cls, value: SupportsFloat | str) -> "Real":
        return float.__new__(cls, rounded(float(value)))

    def __eq__(self, other: object) -> bool:
        return self is other or (type(other) is Real and float.__eq__(self, other))

    def __ne__(self, other: object) -> bool:
        return not self == other


class String:
    """Text in double quotes, which equals no atom."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text

    def __eq__(self, other: object) -> bool:
        return type(other) is String and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        return f"String({self.text!r})"


class Struct:
    """A compound term. Only `struct` makes one, and nothing changes it afterwards."""

    __slots__ = ("__weakref__", "args", "ground", "name")

    name: str
    args: "Terms"
    ground: bool

    def __reduce__(self) -> tuple[object, ...]:
        return struct, (self.name, self.args)


Term: TypeAlias = str | int | Real | String | Struct | Var
Terms: TypeAlias = tuple[Term, ...]
Signature: TypeAlias = tuple[str, int]
"""A name and an arity."""

NIL = "[]"
CONS = "."


class _Interned(weakref.ref[Struct]):
    __slots__ = ("key",)
    key: tuple[str, Terms]


_structs: dict[tuple[str, Terms], _Interned] = {}
_variables: dict[int, Var] = {}


def _forget(entry: _Interned, structs: dict[tuple[str, Terms], _Interned] = _structs) -> None:
    if structs.get(entry.key) is entry:
        del structs[entry.key]


def struct(name: str, args: Terms) -> Struct:
    """Return the compound term with this name and these arguments, which are at least one."""
    key = name, args
    entry = _structs.get(key)
    if entry is not None and (known := entry()) is not None:
        return known
    term = Struct()
    term.name, term.args, term.ground = name, args, True
    for arg in args:
        if (type(arg) is Struct and not arg.ground) or type(arg) is Var:
            term.ground = False
            break
    entry = _Interned(term, _forget)
    entry.key = key
    first = _structs.setdefault(key, entry)
    if first is not entry:  # another thread was quicker, or an equal term is just being freed
        if (known := first()) is not None:
            return known
        _structs[key] = entry
    return term


def compound(name: str, *args: Term) -> Term:
    """Return the compound term, or the atom if there are no arguments."""
    return struct(name, args) if args else name


def variable(index: int) -> Var:
    """Return the variable of a clause that has this number."""
    known = _variables.get(index)
    if known is None:
        fresh = Var()
        fresh.index = index
        known = _variables.setdefault(index, fresh)
    return known


def is_ground(term: Term) -> bool:
    return term.ground if type(term) is Struct else type(term) is not Var


def is_a(term: Term | None, name: str, arity: int) -> TypeGuard[Struct]:
    return type(term) is Struct and term.name == name and len(term.args) == arity


def is_negation(term: Term) -> TypeGuard[Struct]:
    return type(term) is Struct and term.name in ("\\+", "not") and len(term.args) == 1


def signed(literal: Term, value: bool = True) -> tuple[Term, bool]:
    """Return the atom of a literal, and the value that it has where the literal has `value`."""
    while is_negation(literal):
        literal, value = literal.args[0], not value
    return literal, value


def signature(term: Term) -> Signature | None:
    """Return the name and arity of an atom or a compound term."""
    if type(term) is Struct:
        return term.name, len(term.args)
    return (term, 0) if type(term) is str else None


def arguments(term: Term) -> Terms:
    return term.args if type(term) is Struct else ()


def make_list(items: Sequence[Term], tail: Term = NIL) -> Term:
    for item in reversed(items):
        tail = struct(CONS, (item, tail))
    return tail


def split_list(term: Term) -> tuple[list[Term], Term]:
    """Return the items of a list, and what it ends in: `NIL` if it is a proper list."""
    items = []
    while type(term) is Struct and term.name == CONS and len(term.args) == 2:
        item, term = term.args
        items.append(item)
    return items, term


def join(name: str, items: Sequence[Term]) -> Term:
    """Return the items with a right-associative operator between them."""
    term = items[-1]
    for item in reversed(items[:-1]):
        term = struct(name, (item, term))
    return term


def operands(name: str, term: Term) -> list[Term]:
    """Return what a binary operator joins, however it is bracketed."""
    found, pending = [], [term]
    while pending:
        term = pending.pop()
        if is_a(term, name, 2):
            pending += reversed(term.args)
        else:
            found.append(term)
    return found


def variables(terms: Iterable[Term]) -> list[Var]:
    """Return the distinct variables, from left to right."""
    return [term for term in open_subterms(terms) if type(term) is Var]


def subterms(terms: Iterable[Term]) -> set[Term]:
    found: set[Term] = set()
    pending = list(terms)
    for term in pending:
        if term not in found:
            found.add(term)
            pending += arguments(term)
    return found


def open_subterms(terms: Iterable[Term]) -> Iterator[Term]:
    """Yield the distinct subterms that are not ground."""
    seen = set()
    pending = list(terms)[::-1]
    while pending:
        term = pending.pop()
        if not is_ground(term) and term not in seen:
            seen.add(term)
            yield term
            pending += reversed(arguments(term))


def substitute(term: Term, replace: Callable[[Var], Term]) -> Term:
    """Return the term with its bound variables followed, and each other variable replaced."""
    return substitute_all((term,), replace)[0]


def substitute_all(terms: Iterable[Term], replace: Callable[[Var], Term]) -> Terms:
    done: dict[Term, Term] = {}
    stack: list[tuple[Struct, Iterator[Term], list[Term]]] = []
    rest = iter(terms)
    built: list[Term] = []
    while True:
        for term in rest:
            while type(term) is Var and term.value is not None:
                term = term.value
            if type(term) is Var:
                built.append(replace(term))
            elif type(term) is not Struct or term.ground:
                built.append(term)
            elif term in done:
                built.append(done[term])
            else:
                stack.append((term, rest, built))
                rest, built = iter(term.args), []
                break
        else:
            args = tuple(built)
            if not stack:
                return args
            old, rest, built = stack.pop()
            done[old] = new = old if args == old.args else struct(old.name, args)
            built.append(new)
