"""Atoms and strings as text."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from plp.errors import ParseError, Source
from plp.ground.bindings import thaw
from plp.ground.builtins import Solutions, builtin
from plp.ground.builtins.checks import expected, integer, items
from plp.ground.machine import Machine, Scope
from plp.syntax.constants import is_character_code
from plp.syntax.reader import read_term
from plp.syntax.terms import (
    CONS,
    NIL,
    Real,
    String,
    Struct,
    Term,
    Terms,
    Var,
    is_a,
    is_ground,
    make_list,
    struct,
)
from plp.syntax.writer import Style, write_term

_CHARACTERS_PER_UNIT = 16
_Maker = Callable[[str], Term]


def character(term: Term) -> str:
    """Return the character that a code or an atom of one character stands for."""
    if type(term) is int and is_character_code(term):
        return chr(term)
    if type(term) is str and len(term) == 1:
        return term
    raise expected("a character", term)


def text_of(term: Term, *, lists_first: bool = False) -> str:
    """Return the text of an atom, a string, a number, or a list of characters or codes."""
    if is_a(term, CONS, 2) or (lists_first and term == NIL):
        return "".join(map(character, items(term)))
    if type(term) in (Var, Struct):
        raise expected("an atom, a string or a number", term)
    return term if type(term) is str else write_term(term, Style(quoted=False))


def _codes(text: str) -> Term:
    return make_list([ord(letter) for letter in text])


def number_in(text: str) -> int | Real | None:
    if not re.fullmatch(r"\s*[-+]?\d[\w.'+-]*", text) or text.endswith("."):
        return None
    try:
        term = read_term(Source("", text.lstrip().removeprefix("+")))
    except ParseError:
        return None
    return term if isinstance(term, int | Real) else None


def _number(text: str) -> Term:
    number = number_in(text)
    if number is None:
        raise expected("the text of a number", text)
    return number


def _number_or_atom(text: str) -> Term:
    number = number_in(text)
    return text if number is None else number


def _convert(left: _Maker, right: _Maker, first: Term, second: Term) -> Solutions:
    """Relate two forms of the same text."""
    if is_ground(first):
        return first, right(text_of(first))
    return left(text_of(second, lists_first=right in (make_list, _codes))), second


_CONVERSIONS: dict[str, tuple[_Maker, _Maker]] = {
    "atom_chars": (str, make_list),
    "atom_codes": (str, _codes),
    "atom_string": (str, String),
    "number_chars": (_number, make_list),
    "number_codes": (_number, _codes),
    "string_chars": (String, make_list),
    "string_codes": (String, _codes),
    "string_to_atom": (String, str),
    "name": (_number_or_atom, _codes),
}
_FUNCTIONS: dict[str, _Maker] = {
    "atom_length string_length": len,
    "upcase_atom": str.upper,
    "downcase_atom": str.lower,
    "string_upper": lambda text: String(text.upper()),
    "string_lower": lambda text: String(text.lower()),
    "text_to_string": String,
}


for _name, _makers in _CONVERSIONS.items():
    builtin(_name, 2, inputs=(0,))(partial(_convert, *_makers))
for _name, _make in _FUNCTIONS.items():
    builtin(_name, 2, inputs=(), logical=True)(lambda t, _, make=_make: (t, make(text_of(t))))


@builtin("char_code", 2, inputs=(), logical=True)
def _char_code(letter: Term, code: Term) -> Solutions:
    found = character(integer(code) if type(letter) is Var else letter)
    return found, ord(found)


@builtin("atom_number", 2, inputs=(0,))
def _atom_number(text: Term, number: Term) -> Solutions:
    if type(text) is Var:
        return text_of(number), number
    found = number_in(text_of(text))
    return found is not None and (text, found)


@builtin("number_string", 2, inputs=(1,))
def _number_string(number: Term, text: Term) -> Solutions:
    if type(text) is Var:
        return number, String(text_of(number))
    found = number_in(text_of(text).strip())
    return found is not None and (found, text)


def _term_text(make: _Maker, machine: Machine, scope: Scope, term: Term, text: Term) -> Solutions:
    operators = machine.engine.operators
    if type(text) is Var:
        return term, _charged(machine, make, write_term(term, Style(True, False, operators)))
    try:
        return *thaw([read_term(Source("", text_of(text)), operators)]), text
    except ParseError as error:
        raise ParseError(f"cannot read `{text_of(text)[:60]}`: {error.message}") from None


def _charged(machine: Machine, make: _Maker, text: str) -> Term:
    machine.engine.budget.spend(len(text) // _CHARACTERS_PER_UNIT)
    return make(text)


def _concat(
    make: _Maker, machine: Machine, scope: Scope, front: Term, back: Term, whole: Term
) -> Solutions:
    if type(front) is not Var and type(back) is not Var:
        joined = text_of(front) + text_of(back)
        if type(whole) is not Var:
            return joined == text_of(whole)
        return front, back, _charged(machine, make, joined)
    text = text_of(whole)
    if type(front) is not Var:
        start = text_of(front)
        return text.startswith(start) and (front, make(text[len(start) :]), whole)
    if type(back) is not Var:
        end = text_of(back)
        return text.endswith(end) and (make(text[: len(text) - len(end)]), back, whole)
    return ((make(text[:i]), make(text[i:]), whole) for i in range(len(text) + 1))


def _substrings(
    make: _Maker, whole: Term, before: Term, length: Term, after: Term, part: Term
) -> Iterator[Terms]:
    text, wanted = text_of(whole), None if type(part) is Var else text_of(part)
    size = len(wanted) if wanted is not None else _if_given(length)
    left, first = _if_given(after), _if_given(before)
    if first is None and size is not None and left is not None:
        first = len(text) - size - left
    for start in range(len(text) + 1) if first is None else [first]:
        room = len(text) - start
        for n in [size] if size is not None else range(room + 1) if left is None else [room - left]:
            if start >= 0 and 0 <= n <= room and text.startswith(wanted or "", start):
                found = make(text[start : start + n]) if wanted is None else part
                yield whole, start, n, room - n, found


def _if_given(term: Term) -> int | None:
    return None if type(term) is Var else integer(term)


for _kind, _name, _make in (("atom", "term_to_atom", str), ("string", "term_string", String)):
    builtin(_name, 2, contextual=True)(partial(_term_text, _make))
    builtin(f"{_kind}_concat", 3, inputs=(0, 1), contextual=True)(partial(_concat, _make))
    builtin(f"sub_{_kind}", 5, inputs=(0,))(partial(_substrings, _make))


@builtin("atomic_list_concat", 2, 3, inputs=(0,), contextual=True)
def _atomic_list_concat(machine: Machine, scope: Scope, parts: Term, *others: Term) -> Solutions:
    separator = text_of(others[0]) if len(others) == 2 else ""
    if is_ground(parts) or not separator or type(others[-1]) is Var:
        joined = separator.join(map(text_of, items(parts)))
        return parts, *others[:-1], _charged(machine, str, joined)
    return make_list(text_of(others[-1]).split(separator)), *others


@builtin("split_string", 4, inputs=(), logical=True)
def _split_string(whole: Term, separators: Term, padding: Term, parts: Term) -> Solutions:
    text, cuts, pad = text_of(whole), text_of(separators), text_of(padding)
    text = text.strip(pad)
    pieces = re.split(f"[{re.escape(cuts)}]", text) if cuts else [text]
    return whole, separators, padding, make_list([String(piece.strip(pad)) for piece in pieces])


_CHARACTER_TYPES: dict[str, Callable[[str], bool]] = {
    "alpha": lambda c: c.isalpha() or c == "_",
    "alnum": str.isalnum,
    "digit": str.isdigit,
    "space": str.isspace,
    "white": " \t".__contains__,
    "upper": str.isupper,
    "lower": str.islower,
    "punct": lambda c: c.isascii() and c.isprintable() and not c.isalnum() and c != " ",
}


@builtin("char_type code_type", 2)
def _char_type(letter: Term, kind: Term) -> Solutions:
    found = character(letter)
    if is_a(kind, "digit", 1):
        return found in "0123456789" and (letter, struct("digit", (int(found),)))
    if type(kind) is not str or kind not in _CHARACTER_TYPES:
        raise expected(f"one of {', '.join(_CHARACTER_TYPES)} and digit(W)", kind)
    return _CHARACTER_TYPES[kind](found)
