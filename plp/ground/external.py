"""Predicates written in Python by the user."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

from plp.errors import FileError, PlpError, TermTypeError
from plp.ground.builtins import Builtin
from plp.ground.builtins.checks import expected, items
from plp.ground.database import Namespace, refuse_reserved
from plp.syntax.reader import read_source
from plp.syntax.terms import Real, Signature, String, Term, Terms, Var, is_ground
from plp.syntax.values import from_term, to_term

_Function = TypeVar("_Function", bound=Callable[..., Any])
_MARK = "plp_predicates"
_loading: ContextVar[list["External"]] = ContextVar("loading")


class External(NamedTuple):
    """One way to call a Python predicate: it needs its `inputs`, and gives all its arguments."""

    key: Signature
    inputs: Sequence[int]
    solve: Callable[[Terms], Iterable[Terms]]


def register(function: _Function, external: External) -> _Function:
    vars(function).setdefault(_MARK, []).append(external)
    _loading.get([]).append(external)
    return function


def predicate(function: _Function) -> _Function:
    """Make a function a certain predicate of the same name, to pass as `predicates=[...]`.

    Its parameters come first, then its results. The return annotation says what those are:
    `bool` for none, a `tuple` for several, an `Iterator` for many solutions. None is failure.
    """
    from inspect import signature

    hints = get_type_hints(function)
    if "return" not in hints:
        hint = "write `-> bool` for a test, or the type of its result"
        raise TermTypeError(f"`{function.__name__}` has no return annotation", hint=hint)
    types = [hints.get(name, object) for name in signature(function).parameters]
    result = hints["return"]
    is_many = get_origin(result) in (Iterator, Iterable, Generator)
    result = get_args(result)[0] if is_many else result
    if type(None) in get_args(result):
        result = next(option for option in get_args(result) if option is not type(None))
    is_several = get_origin(result) is tuple and Ellipsis not in get_args(result)
    outputs = len(get_args(result)) if is_several else int(is_many or result is not bool)

    def solve(args: Terms) -> Iterator[Terms]:
        returned = function(*map(convert, args, types))
        for value in returned if is_many else [returned]:
            if value is not None and (outputs or value):
                values = value if is_several else [value][:outputs]
                yield (*args[: len(types)], *map(to_term, values))

    key = function.__name__, len(types) + outputs
    return register(function, External(key, range(len(types)), solve))


def convert(term: Term, wanted: Any) -> Any:
    """Return a ground term as a Python value of a type."""
    if wanted is int and type(term) is not int:
        raise expected("an integer", term)
    if wanted is float:
        if not isinstance(term, int | Real):
            raise expected("a number", term)
        return float(term)
    if wanted is str and type(term) not in (str, String):
        raise expected("an atom or a string", term)
    if wanted is bool:
        if term not in ("true", "false"):
            raise expected("`true` or `false`", term)
        return term == "true"
    if wanted is list or get_origin(wanted) in (list, Sequence):
        return [convert(item, (*get_args(wanted), object)[0]) for item in items(term)]
    return term if wanted is str and type(term) is str else from_term(term)


def run_file(path: str) -> list[External]:
    """Run a Python file, and give the predicates that it declares."""
    import runpy

    read_source(path)
    found: list[External] = []
    token = _loading.set(found)
    try:
        runpy.run_path(os.path.abspath(path))
    except Exception as error:
        is_import = isinstance(error, ImportError) and (error.name or "").startswith("problog")
        hint = "import the decorators from `plp.extern`" if is_import else None
        raise FileError(f"`{path}` stopped with {_described(error)}", hint=hint) from error
    finally:
        _loading.reset(token)
    if not found:
        raise FileError(
            f"`{path}` declares no predicate", hint="use the decorators of `plp.extern`"
        )
    return found


def install(predicates: Iterable[Any], namespace: Namespace) -> None:
    """Add decorated functions, or what `run_file` returns, to a module as predicates."""
    modes: dict[Signature, list[External]] = {}
    for given in predicates:
        externals = [given] if isinstance(given, External) else getattr(given, _MARK, None)
        if externals is None:
            hint = "decorate the function with `@plp.predicate`"
            raise TermTypeError(f"{given!r} is not a predicate", hint=hint)
        for external in externals:
            modes.setdefault(external.key, []).append(external)
    for key, externals in modes.items():
        refuse_reserved(key)
        namespace.external[key] = Builtin(partial(_call, externals))
        namespace.database.forget(key)


def _call(modes: Sequence[External], *args: Term) -> Iterator[Terms]:
    name, arity = modes[0].key
    mode = next((m for m in modes if all(is_ground(args[i]) for i in m.inputs)), None)
    if mode is None:
        raise expected(f"a value for each input of `{name}/{arity}`", Var())
    try:
        for solution in mode.solve(args):
            if len(solution) != arity:
                raise TermTypeError(f"`{name}` returned the wrong number of results")
            yield solution
    except PlpError:
        raise
    except Exception as error:
        raise TermTypeError(f"the function `{name}` raised {_described(error)}") from error


def _described(error: Exception) -> str:
    from traceback import extract_tb

    frame = extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({os.path.basename(frame.filename)}:{frame.lineno})"
