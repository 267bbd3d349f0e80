"""Advice that names options, spelt for whoever reads it."""

import re
from collections.abc import Container
from typing import Any, Self

_SPELLINGS = {
    "adjustable": ("--adjustable", "adjustable="),
    "allow_python": ("--allow-python", "allow_python=True"),
    "anytime": ("--anytime", "Model.anytime"),
    "approximate": ("--approximate", "Model.approximate"),
    "at": ("--at", "polynomial(x1, x2, ...)"),
    "draws": ("--draws", "Model.uncertainty(draws=...)"),
    "intervenable": ("--intervenable", "intervenable="),
    "iterations": ("--iterations", "iterations="),
    "jobs": ("--jobs", "jobs="),
    "literal": ("--literal", "literal=True"),
    "max_grounding": ("--max-grounding", "plp.limited(max_grounding=...)"),
    "max_memory": ("--max-memory", "plp.limited(max_memory=...)"),
    "observable": ("--observable", "observable="),
    "queries": ("--query", "queries="),
    "samples": ("--samples", "samples="),
    "semantics": ("--semantics credal", "Model.bounds"),
    "set": ("--set", "parameters="),
    "skip_impossible": ("--skip-impossible", "skip_impossible=True"),
    "timeout": ("--timeout", "plp.limited(timeout=...)"),
    "tolerance": ("--tolerance", "tolerance="),
    "what_if": ("--what-if", "what_if="),
}
"""On the command line and in Python, by the name under which a command stores the option."""
_OPTION = rf"\{{({'|'.join(_SPELLINGS)})(?:=(.*))?\}}"


class Hint(str):
    """Alternative ways out of a problem. As a string it is the advice to a user of Python.

    A way names an option as `{timeout}`. One with a value, as in `{observable=rain}`, is for
    compiling the model again, and so holds whichever command is running.
    """

    ways: tuple[str, ...]

    def __new__(cls, *alternatives: str | None) -> Self:
        ways = [way for x in alternatives if x for way in (x.ways if isinstance(x, Hint) else [x])]
        hint = super().__new__(cls, _listed([re.sub(_OPTION, _in_python, way) for way in ways]))
        hint.ways = tuple(ways)
        return hint

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.ways

    def for_command(self, options: Container[str]) -> str | None:
        """With flags, and without the ways that need an option other than these."""
        usable = (
            way
            for way in self.ways
            if all(value or name in options for name, value in re.findall(_OPTION, way))
        )
        return _listed([re.sub(_OPTION, _as_flag, way) for way in usable]) or None


def _in_python(option: re.Match[str]) -> str:
    return f"`{_SPELLINGS[option[1]][1]}{repr(option[2]) if option[2] else ''}`"


def _as_flag(option: re.Match[str]) -> str:
    value = " '{}'".format(option[2].replace("'", r"'\''")) if option[2] else ""
    return _SPELLINGS[option[1]][0] + value


def _listed(ways: list[str]) -> str:
    return ", ".join([*ways[:-1], f"or {ways[-1]}"] if len(ways) > 1 else ways)
