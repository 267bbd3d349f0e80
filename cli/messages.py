"""Errors, warnings and statistics, on standard error."""

import os
import sys
from collections.abc import Container
from contextlib import suppress
from typing import NoReturn

from plp.cli import progress
from plp.errors import FileError, LimitError, PlpError, PlpWarning, Span
from plp.hints import Hint
from plp.limits import Monitor

_CONTEXT = 70
"""Characters of a source line that are shown on each side of the caret."""
_OF_EVERY_COMMAND = ("timeout", "max_memory", "max_grounding")


class InternalError(PlpError):
    """A bug in plp."""

    kind = "internal"


def as_plp_error(error: Exception) -> PlpError:
    """Return whatever ended a run as an error that can be shown to its user."""
    match error:
        case PlpError():
            return error
        case MemoryError():
            return LimitError("the machine ran out of memory", hint="ask about less of the program")
        case RecursionError():
            return LimitError("a term is nested too deeply", hint="build it with a recursive rule")
        case OSError(strerror=str(reason)):
            return FileError(f"`{error.filename}`: {reason}" if error.filename else reason)
    return InternalError(
        f"plp failed on its own account: {type(error).__name__}: {error}",
        hint="please report this with the program; PLP_DEBUG=1 shows where it happened",
    )


def advice(
    problem: PlpError | PlpWarning, options: Container[str] = _OF_EVERY_COMMAND
) -> str | None:
    """Return the hint, as far as it is of use in a command with these options."""
    return problem.hint.for_command(options) if isinstance(problem.hint, Hint) else problem.hint


def error_report(error: PlpError, options: Container[str] = _OF_EVERY_COMMAND) -> dict[str, object]:
    """Return the `error` object of JSON output."""
    span = error.span
    return {
        "kind": error.kind,
        "message": error.message,
        "file": span and span.source.name,
        "line": span and span.line,
        "column": span and span.column,
        "hint": advice(error, options),
    }


def show(problem: PlpError | PlpWarning, options: Container[str] = _OF_EVERY_COMMAND) -> None:
    say("\n".join(lines(problem, options)))


def lines(problem: PlpError | PlpWarning, options: Container[str]) -> list[str]:
    """Return where, what, and what to try."""
    level = "warning" if isinstance(problem, PlpWarning) else "error"
    found = [f"{problem.span or 'plp'}: {level}: {problem.message}"]
    found += _excerpt(problem.span) if problem.span else []
    return found + ([f"  hint: {hint}"] if (hint := advice(problem, options)) else [])


def show_warning(
    options: Container[str], shown: set[object], warning: Warning | str, *_: object
) -> None:
    """Stand in for `warnings.showwarning`. Warnings of libraries are for plp's developers."""
    if isinstance(warning, PlpWarning):
        if (warning.message, warning.span) not in shown:  # a batch grounds more than once
            shown.add((warning.message, warning.span))
            show(warning, options)
    elif debugging():
        say(repr(warning))


def wrong_usage(message: str, hint: str) -> NoReturn:
    say(f"plp: error: {message}\n  hint: {hint}")
    sys.exit(2)


def show_stats(monitor: Monitor) -> None:
    width = max(map(len, monitor.stages), default=0)
    for stage in monitor.stages.values():
        figures = ", ".join(f"{name} {_figure(value)}" for name, value in stage.figures.items())
        say(f"{stage.name:<{width}} {stage.seconds:8.3f} s  {figures}".rstrip())


def say(text: str) -> None:
    """Print to standard error. Control characters from an input never reach the terminal."""
    progress.clear()
    with suppress(OSError):
        print("".join(map(_visible, text)), file=sys.stderr, flush=True)


def debugging() -> bool:
    return bool(os.environ.get("PLP_DEBUG"))


def _visible(character: str) -> str:
    return character if character.isprintable() or character in "\n\t" else "?"


def _figure(value: float | str) -> str:
    return value if isinstance(value, str) else format(value, "," if value % 1 == 0 else ".3g")


def _excerpt(span: Span) -> list[str]:
    """Return the source line, or its part near the place, and a caret under the place."""
    text, offset = span.source.text, span.offset
    before = text[text.rfind("\n", 0, offset) + 1 : offset]
    after = text[offset : offset + _CONTEXT + 1].partition("\n")[0].rstrip("\r")
    if not (before + after).strip():
        return []
    before = before if len(before) <= _CONTEXT else "..." + before[-_CONTEXT:]
    after = after if len(after) <= _CONTEXT else after[:_CONTEXT] + "..."
    return [f"  {before}{after}", f"  {''.join(map(_blank, before))}^"]


def _blank(character: str) -> str:
    """Return white space as wide as the character."""
    from unicodedata import combining, east_asian_width

    if character == "\t":
        return character
    return "" if combining(character) else "  " if east_asian_width(character) in "WF" else " "
