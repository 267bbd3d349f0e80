"""ProbLog's decorators for Python predicates, and the terms that such functions take and give."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from plp.errors import TermTypeError
from plp.ground.builtins.checks import items
from plp.ground.builtins.text import text_of
from plp.ground.external import External, convert, register
from plp.syntax import terms
from plp.syntax.values import to_term
from plp.syntax.writer import write_term

_Function = TypeVar("_Function", bound=Callable[..., Any])
_TYPES = ("int", "float", "str", "list", "term")


class Term:
    """`Term("f", Term("a"), Constant(1))` is `f(a,1)`."""

    def __init__(self, functor: Any, *args: Any) -> None:
        name: Any = _plain(functor)
        self._term: terms.Term = terms.compound(name, *map(_plain, args))

    @property
    def functor(self) -> Any:
        term = self._term
        if isinstance(term, terms.Struct):
            return term.name
        return (
            str(self) if isinstance(term, terms.String | terms.Var) else convert(term, type(term))
        )

    @property
    def value(self) -> Any:
        return float(self._term) if isinstance(self._term, terms.Real) else self.functor

    @property
    def args(self) -> tuple["Term", ...]:
        return tuple(map(_wrapped, terms.arguments(self._term)))

    @property
    def arity(self) -> int:
        return len(terms.arguments(self._term))

    def is_ground(self) -> bool:
        return terms.is_ground(self._term)

    def is_var(self) -> bool:
        return isinstance(self._term, terms.Var)

    def is_constant(self) -> bool:
        return isinstance(self, Constant)

    def __call__(self, *args: Any) -> "Term":
        return Term(self.functor, *args)

    def __int__(self) -> int:
        return int(self.value)

    def __float__(self) -> float:
        return float(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Term) and self._term == other._term

    def __hash__(self) -> int:
        return hash(self._term)

    def __repr__(self) -> str:
        return write_term(self._term)


class Constant(Term):
    """A number or a string."""


def _wrapped(term: terms.Term) -> Term:
    return (Constant if isinstance(term, int | float | terms.String) else Term)(term)


def _plain(value: Any) -> terms.Term:
    if isinstance(value, list | tuple):
        return terms.make_list([_plain(item) for item in value])
    if value is None:
        return terms.Var()
    if isinstance(value, str) and len(value) > 1 and value[0] == value[-1] in "'\"":
        # In ProbLog the quotes are part of the Python text.
        return value[1:-1] if value[0] == "'" else terms.String(value[1:-1])
    return value._term if isinstance(value, Term) else to_term(value)


def term2list(term: Term, deep: bool = True) -> list[Any]:
    """Return the items of a list. With `deep`, numbers become Python's own."""
    found = map(_wrapped, items(term._term))
    return [item.value if deep and item.is_constant() else item for item in found]


def list2term(values: Sequence[Any]) -> Term:
    return Term(_plain(values))


def _input(term: terms.Term, kind: str) -> Any:
    if kind == "term" or isinstance(term, terms.Var):
        return _wrapped(term)
    if kind == "str":
        return write_term(term) if isinstance(term, terms.Struct) else text_of(term)
    if kind == "list":
        return term2list(Term(term))
    return convert(term, int if kind == "int" else float)


def _output(value: Any, kind: str) -> terms.Term:
    cast = {"int": int, "float": float, "str": str}.get(kind)
    is_open = value is None or (isinstance(value, Term) and value.is_var())
    return _plain(cast(value) if cast and not is_open else value)


def _decorator(
    modes: Sequence[str], functor: str | None, rows: Callable[[Any], Any], raw: bool = False
) -> Callable[[_Function], _Function]:
    """Return a decorator. `rows` makes a list of solutions of what the function returns."""
    for mode in modes:
        if mode[:1] not in ("+", "-") or mode[1:] not in _TYPES:
            hint = f"write `+` or `-`, then one of {', '.join(_TYPES)}"
            raise TermTypeError(f"`{mode}` is not the mode of an argument", hint=hint)
    everything = range(len(modes))
    inputs = [i for i in everything if raw or modes[i][0] == "+"]
    outputs = [i for i in everything if raw or modes[i][0] == "-"]

    def decorate(function: _Function) -> _Function:
        def solve(args: terms.Terms) -> Iterator[terms.Terms]:
            for row in rows(function(*(_input(args[i], modes[i][1:]) for i in inputs))):
                values = (row,) if len(outputs) == 1 and not raw else row or ()
                solution = list(args)
                for i, value in zip(outputs, values if outputs else (), strict=True):
                    solution[i] = _output(value, modes[i][1:])
                yield tuple(solution)

        key = functor or function.__name__, len(modes)
        return register(function, External(key, () if raw else inputs, solve))

    return decorate


def problog_export(*modes: str, functor: str | None = None) -> Callable[[_Function], _Function]:
    """Export a function that returns its one result, or a tuple for several outputs."""
    return _decorator(modes, functor, lambda result: [result])


def problog_export_nondet(
    *modes: str, functor: str | None = None
) -> Callable[[_Function], _Function]:
    """Export a function that returns a list of results: `[]` fails and `[()]` just succeeds."""
    return _decorator(modes, functor, iter)


def problog_export_raw(*modes: str, functor: str | None = None) -> Callable[[_Function], _Function]:
    """Export a function that takes every argument, bound or not, and returns full tuples."""
    return _decorator(modes, functor, iter, raw=True)
