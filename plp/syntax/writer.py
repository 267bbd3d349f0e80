"""Writes terms as text that reads back to the same term."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from plp.errors import LimitError
from plp.syntax.constants import integer_text
from plp.syntax.operators import STANDARD, Operators
from plp.syntax.terms import CONS, NIL, Real, String, Struct, Term, Var, split_list

_SYMBOLS = frozenset("+-*/\\^<>=~:.?@#&$")
_WORD = re.compile(r"[^\W\d_]\w*")
_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\t": "\\t", "\r": "\\r"}
_ARGUMENT = 999
_LONGEST_SHOWN = 120
_MOST_PIECES = 20_000_000  # shared subterms can make a small term exponentially long

_Part: TypeAlias = str | tuple[Term, int]
"""Finished text, or a term and the highest priority that it may have without brackets."""


class Style(NamedTuple):
    """The default style is ProbLog's, `f(x,[1, 2],(a, b))`. Without `spaced` it is Prolog's."""

    quoted: bool = True
    spaced: bool = True
    operators: Operators = STANDARD
    names: Sequence[str] = ()
    """A variable is written as the name at its index."""


_PROBLOG = Style()


def write_term(term: Term, style: Style = _PROBLOG) -> str:
    if type(term) is Struct and style is _PROBLOG and (text := _flat(term)):
        return text
    pieces = []
    for piece in _pieces(term, style):
        pieces.append(piece)
        if len(pieces) > _MOST_PIECES:
            raise LimitError(f"the term `{show(term)}` is too long to write")
    return "".join(pieces)


def show(term: Term, names: Sequence[str] = ()) -> str:
    """Return the term for a message: cut short if it is long."""
    text = ""
    for piece in _pieces(term, Style(names=names)):
        text += piece
        if len(text) > _LONGEST_SHOWN:
            return text[:_LONGEST_SHOWN] + "..."
    return text


@lru_cache(maxsize=1 << 16)
def write_atom(name: str) -> str:
    if _WORD.fullmatch(name) and not name[0].isupper():
        return name
    if name in (NIL, "{}", "!", ";") or (name in STANDARD and _SYMBOLS.issuperset(name)):
        return name
    return _quote(name, "'")


def _flat(term: Struct) -> str | None:
    """Write the common case quickly: a plain name applied to atoms and integers."""
    if term.name in STANDARD or term.name in (CONS, "{}", NIL):
        return None
    args = []
    for arg in term.args:
        if type(arg) is str:
            args.append(write_atom(arg))
        elif type(arg) is int:
            args.append(integer_text(arg))
        else:
            return None
    return f"{write_atom(term.name)}({','.join(args)})"


def _quote(text: str, quote: str) -> str:
    escapes = _ESCAPES | {quote: "\\" + quote}
    inside = (escapes.get(c) or (c if c.isprintable() else f"\\x{ord(c):x}\\") for c in text)
    return f"{quote}{''.join(inside)}{quote}"


def _pieces(term: Term, style: Style) -> Iterator[str]:
    pending: list[_Part] = [(term, 1200)]
    unnamed: dict[Var, str] = {}
    previous = " "
    while pending:
        part = pending.pop()
        if isinstance(part, tuple):
            term, priority = part
            if type(term) is Struct:
                pending += reversed(_compound(term, priority, style))
                continue
            if type(term) is Var:
                part = _variable(term, style, unnamed)
            else:
                part = _constant(term, style)
                is_operand = priority not in (_ARGUMENT, 1200)
                if is_operand and type(term) is str and term in style.operators:
                    part = f"({part})"
        if part:
            if _would_fuse(previous, part, style.spaced):
                yield " "
            yield part
            previous = part


def _would_fuse(left: str, right: str, spaced: bool) -> bool:
    if spaced and left in ("+", "-", "*", "/") and right[0] == "-" and right[1:2].isdigit():
        return False  # `1--1`, as ProbLog writes it
    return left[-1] in _SYMBOLS and right[0] in _SYMBOLS


def _variable(var: Var, style: Style, unnamed: dict[Var, str]) -> str:
    if 0 <= var.index < len(style.names):
        return style.names[var.index]
    return unnamed.setdefault(var, f"{'X' if style.spaced else '_G'}{len(unnamed) + 1}")


def _constant(term: Term, style: Style) -> str:
    if type(term) is str:
        return write_atom(term) if style.quoted else term
    if type(term) is String:
        return _quote(term.text, '"') if style.quoted else term.text
    return integer_text(term) if type(term) is int else repr(term)


def _compound(term: Struct, priority: int, style: Style) -> list[_Part]:
    name, args, operators = term.name, term.args, style.operators
    if name == CONS and len(args) == 2:
        items, tail = split_list(term)
        parts = _separated(items, ", " if style.spaced else ",")
        if tail != NIL:
            parts += " | " if style.spaced else "|", (tail, _ARGUMENT)
        return ["[", *parts, "]"]
    if name == "{}" and len(args) == 1:
        return ["{", (args[0], 1200), "}"]
    if len(args) == 2 and name not in ("|", "&") and (operator := operators.infix.get(name)):
        left = operator.left
        if name in ("^", "**") and isinstance(args[0], int | Real) and args[0] < 0:
            parts = ["(", (args[0], left), ")"]
        else:
            parts = [(args[0], left)]
        parts += _infix(name, style), (args[1], operator.right)
    elif len(args) == 1 and (operator := operators.prefix.get(name)) and _suits_prefix(term, style):
        parts = [name if name[0] in _SYMBOLS else name + " ", (args[0], operator.right)]
    elif len(args) == 1 and (operator := operators.postfix.get(name)):
        parts = [(args[0], operator.left), " " + name]
    else:
        functor = f"'{name}'" if name in (NIL, "{}", ";") else _constant(name, style)
        return [functor + "(", *_separated(args, ","), ")"]
    return ["(", *parts, ")"] if operator.priority > priority else parts


def _suits_prefix(term: Struct, style: Style) -> bool:
    """Tell whether the operand cannot be taken for a negative number or for an argument list."""
    operand = term.args[0]
    if type(operand) is Struct and operand.name == term.name and len(operand.args) == 1:
        operand = operand.args[0]
    if type(operand) is Struct:
        return operand.name not in style.operators
    if type(operand) is str:
        return operand not in style.operators
    return not isinstance(operand, int | Real)


def _infix(name: str, style: Style) -> str:
    if name in (",", ";"):
        return name + " " * style.spaced
    return name if name[0] in _SYMBOLS else f" {name} "


def _separated(terms: Sequence[Term], separator: str) -> list[_Part]:
    parts: list[_Part] = []
    for term in terms:
        parts += (term, _ARGUMENT), separator
    return parts[:-1]


Struct.__repr__ = show  # type: ignore[assignment, method-assign]
