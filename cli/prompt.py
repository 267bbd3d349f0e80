"""Where the shell's input comes from: a terminal with history and completion, or a pipe."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import plp
from plp.cli import messages

Completions = Callable[[str, str], list[str]]
"""Gives the ways to finish a word, from the line before it and its start."""

_LINES_OF_HISTORY = 1000
_QUOTED_OR_COMMENT = r"""(0'.|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|%[^\n]*|/\*.*?\*/"""
_UNFINISHED = (",", ";", ":-", "<-", "->", "(", "[", "|")


def piped() -> Iterator[str]:
    with open(0, encoding="utf-8-sig", errors="replace", closefd=False) as stream:
        yield from _inputs(lambda prompt: next(stream, None))


def typed(completions: Completions) -> Iterator[str]:
    messages.say(f"plp {plp.__version__}. `:help` lists what can be typed, and Ctrl-D leaves.")
    with _editing(completions):
        while True:
            try:
                yield from _inputs(_ask)
                return
            except KeyboardInterrupt:
                print()


def _ask(prompt: str) -> str | None:
    try:
        return input(prompt) + "\n"
    except EOFError:
        print()
        return None


def _inputs(read: Callable[[str], str | None]) -> Iterator[str]:
    """Yield each input without its comments. A line that ends in a comma or the like goes on."""
    text = code = ""
    while (line := read("|  " if text else "?- ")) is not None:
        text += line
        code = re.sub(_QUOTED_OR_COMMENT, r"\1", text, flags=re.DOTALL).strip()
        in_comment = "/*" in re.sub(_QUOTED_OR_COMMENT, "", code)
        if not (in_comment or (code.endswith(_UNFINISHED) and line.strip())):
            text = ""
            yield from filter(None, [code])
    if text:
        yield code


@contextmanager
def _editing(completions: Completions) -> Iterator[None]:
    if sys.platform == "win32":  # it has no readline, and its console keeps a history itself
        yield
        return
    import readline

    found: list[str] = []

    def complete(word: str, index: int) -> str | None:
        if index == 0:
            found[:] = completions(readline.get_line_buffer()[: readline.get_begidx()], word)
        return found[index] if index < len(found) else None

    readline.set_completer(complete)
    readline.set_completer_delims(" \t\n()[],;|\\+=")
    is_libedit = "libedit" in (readline.__doc__ or "")
    readline.parse_and_bind("bind ^I rl_complete" if is_libedit else "tab: complete")
    readline.set_history_length(_LINES_OF_HISTORY)
    path = os.environ.get("PLP_HISTORY") or os.path.expanduser("~/.plp_history")
    with suppress(OSError):
        readline.read_history_file(path)
    try:
        yield
    finally:
        with suppress(OSError):
            readline.write_history_file(path)
