"""The built-in predicates. Each module registers its own, and is imported when first needed."""

from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any, NamedTuple, TypeAlias, TypeVar

from plp.syntax.terms import Signature, Terms

Solutions: TypeAlias = bool | Terms | Iterable[Terms]
"""Success or failure; the arguments as one solution has them; or those of every solution."""

_Function = TypeVar("_Function", bound=Callable[..., Any])
_MODULES = (
    "control",
    "core",
    "collecting",
    "lists",
    "counting",
    "database",
    "output",
    "text",
    "notation",
    "files",
    "subquery",
    "values",
    "items",
    "lazy",
)


class Builtin(NamedTuple):
    """A predicate written in Python. By default a function from its arguments to `Solutions`."""

    function: Callable[..., Any]
    inputs: tuple[int, ...] | None = None
    """Where these arguments are ground, so is every solution."""
    logical: bool = False
    """Whether binding an argument before the call only selects among the same solutions."""
    shallow: bool = False
    """Whether the arguments may have bound variables inside, which saves walking them."""
    contextual: bool = False
    """Whether the machine and the scope come before the arguments."""
    control: bool = False
    """Whether it takes the machine and the frame of its goal, and gives the next frame."""
    effect: bool = False
    chance: bool = False
    """Whether it makes choices."""


_registered: dict[Signature, Builtin] = {}


def builtin(names: str, *arities: int, **traits: Any) -> Callable[[_Function], _Function]:
    """Register a function under each of the names, with each of the arities."""

    def register(function: _Function) -> _Function:
        for name in names.split():
            for arity in arities:
                _registered[name, arity] = Builtin(function, **traits)
        return function

    return register


def find_builtin(key: Signature) -> Builtin | None:
    for module in _MODULES:
        import_module(f"{__name__}.{module}")
        if key in _registered:
            return _registered[key]
    return None


def builtin_signatures() -> list[Signature]:
    find_builtin(("", 0))
    return list(_registered)
