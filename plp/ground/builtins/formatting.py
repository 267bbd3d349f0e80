"""The directives of `format/2`."""

import re
from collections.abc import Callable, Iterator, Sequence

from plp.errors import LimitError, TermTypeError
from plp.ground.arithmetic import evaluate
from plp.ground.builtins.checks import integer, natural
from plp.ground.builtins.text import character, text_of
from plp.syntax.terms import Term

_DIRECTIVE = re.compile(r"~(\d+|\*|`.)?(.?)|[^~]+", re.DOTALL)
_LARGEST_COUNT = 100_000
_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz"


def format_text(template: Term, args: Sequence[Term], write: Callable[[Term, bool], str]) -> str:
    page, remaining = _Page(), iter(args)
    for match in _DIRECTIVE.finditer(text_of(template)):
        given, letter = match.groups()
        count = _count(given, remaining)
        if letter is None:
            page.add(match[0])
        elif letter in ("n", "~"):
            page.add("~" if letter == "~" else "\n" * (1 if count is None else count))
        elif letter == "t":
            page.fills.append((len(page.cell), " " if count is None else character(count)))
        elif letter in ("|", "+"):
            page.stop(count, relative=letter == "+")
        else:
            page.add(_converted(letter, count, _next(remaining), write))
    if next(remaining, None) is not None:
        raise TermTypeError("the format has too few directives for its arguments")
    return "".join(page.done) + page.cell


def _next(remaining: Iterator[Term]) -> Term:
    term = next(remaining, None)
    if term is None:
        raise TermTypeError("the format has more directives than arguments")
    return term


def _count(given: str | None, remaining: Iterator[Term]) -> int | None:
    if given is None or given[0] == "`":
        return None if given is None else ord(given[1])
    count = natural(_next(remaining)) if given == "*" else int(given[:12])
    if count > _LARGEST_COUNT:
        raise LimitError(f"a count in a format can be {_LARGEST_COUNT:,} at most")
    return count


def _converted(
    letter: str, count: int | None, term: Term, write: Callable[[Term, bool], str]
) -> str:
    if letter in ("w", "a", "p", "q"):
        return write(term, letter in "pq")
    if letter in ("e", "f", "g"):
        return f"%.*{letter}" % (6 if count is None else count, evaluate(term))
    if letter in ("d", "D"):
        whole, part = divmod(abs(integer(term)), 10 ** (count or 0))
        digits = f"{whole:,}" if letter == "D" else write(whole, False)
        return "-" * (integer(term) < 0) + digits + (f".{part:0{count}}" if count else "")
    if letter in ("r", "R") and count and 2 <= count <= len(_DIGITS):
        digits = _in_base(integer(term), count)
        return digits if letter == "r" else digits.upper()
    if letter == "c":
        return character(term) * (1 if count is None else count)
    if letter in ("s", "i"):
        return text_of(term, lists_first=True) if letter == "s" else ""
    raise TermTypeError(f"`~{letter}` is not a directive of `format`")


def _in_base(number: int, base: int) -> str:
    digits, rest = [], abs(number)
    while rest:
        rest, digit = divmod(rest, base)
        digits.append(_DIGITS[digit])
    return "-" * (number < 0) + ("".join(reversed(digits)) or "0")


class _Page:
    """Text in columns. `cell` is what has been written since the last column stop."""

    def __init__(self) -> None:
        self.done: list[str] = []
        self.cell, self.column = "", 0
        self.fills: list[tuple[int, str]] = []

    def add(self, text: str) -> None:
        before, newline, self.cell = (self.cell + text).rpartition("\n")
        if newline:
            self.done.append(before + newline)
            self.column, self.fills = 0, []

    def stop(self, count: int | None, relative: bool) -> None:
        end = self.column + len(self.cell)
        target = self.column + (8 if count is None else count) if relative else count or end
        fills = self.fills or [(len(self.cell), " ")]
        share, extra = divmod(max(target - end, 0), len(fills))
        for position, filler in reversed(fills):
            self.cell = self.cell[:position] + filler * (share + extra) + self.cell[position:]
            extra = 0
        self.done.append(self.cell)
        self.cell, self.column, self.fills = "", max(target, end), []
