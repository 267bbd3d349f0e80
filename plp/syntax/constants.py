"""The values of number and quotation tokens."""

import math
import re

from plp.errors import ParseError
from plp.syntax.terms import Real, Term

MOST_BITS = 1 << 22
"""An integer may have this many bits, which is over a million digits."""

_ESCAPE = r"\\(?:x([\da-fA-F]+)\\|([0-7]+)\\|u([\da-fA-F]{4})|U([\da-fA-F]{8})|([\s\S]))"
_ESCAPED = dict(zip("abefnrtvs\\'\"`", "\a\b\x1b\f\n\r\t\v \\'\"`", strict=True)) | {"\n": ""}
_DIGITS_THAT_INT_TAKES = 600  # the lowest limit that Python can be set to is 640
_BITS_THAT_STR_TAKES = 2000


def constant(text: str) -> Term:
    """Read a plain name or a decimal number."""
    return text if text[0].isalpha() else number(text)


def number(text: str) -> int | Real:
    if text.startswith("0'"):
        character = unquote(text[1:] + "'")
        if len(character) != 1:
            raise ParseError(f"`{text}` is not a character code")
        return ord(character)
    if text.startswith(("0x", "0o", "0b")):
        try:
            return _bounded(int(text, 0))
        except ValueError:
            raise ParseError(f"`{text}` has a digit that its base lacks") from None
    if "." in text or "e" in text or "E" in text:
        if math.isinf(value := Real(text)):
            raise ParseError("this number is too large for a float")
        return value
    if len(text) <= _DIGITS_THAT_INT_TAKES:
        return int(text)
    digits = text.replace("_", "").lstrip("-0") or "0"
    if len(digits) > MOST_BITS * math.log10(2) + 1:
        raise _too_large()
    return _bounded(-_from_digits(digits) if text[0] == "-" else _from_digits(digits))


def _too_large() -> ParseError:
    return ParseError(f"this integer has more than {MOST_BITS:,} bits")


def _bounded(value: int) -> int:
    if value.bit_length() > MOST_BITS:
        raise _too_large()
    return value


def _from_digits(digits: str) -> int:
    """Convert by halves: Python's own conversion takes quadratic time, and refuses long numbers."""
    if len(digits) <= _DIGITS_THAT_INT_TAKES:
        return int(digits)
    half = len(digits) // 2
    scale: int = 10**half
    return _from_digits(digits[:-half]) * scale + _from_digits(digits[-half:])


def integer_text(value: int) -> str:
    if value.bit_length() < _BITS_THAT_STR_TAKES:
        return repr(value)
    from decimal import MAX_EMAX, MAX_PREC, Context, Decimal

    exact = Context(prec=MAX_PREC, Emax=MAX_EMAX)

    def by_halves(part: int) -> Decimal:
        if part.bit_length() < _BITS_THAT_STR_TAKES:
            return Decimal(part)
        half = part.bit_length() // 2
        high, low = by_halves(part >> half), by_halves(part & ((1 << half) - 1))
        return exact.fma(high, exact.power(2, half), low)

    return str(by_halves(value))


def unquote(text: str) -> str:
    """Return the text between the quotes. A backslash that starts no escape stays as it is."""
    quote, inside = text[0], text[1:-1]
    if "\\" not in inside:
        return inside.replace(quote * 2, quote)
    return re.sub(f"{_ESCAPE}|{quote * 2}", _character, inside)


def _character(escape: re.Match[str]) -> str:
    if escape.lastindex is None:
        return escape[0][0]
    if escape[5]:
        return _ESCAPED.get(escape[5], escape[0])
    code = int(escape[escape.lastindex], 8 if escape[2] else 16)
    if not is_character_code(code):
        raise ParseError(f"`{escape[0]}` is not a character")
    return chr(code)


def is_character_code(code: int) -> bool:
    return 0 <= code < 0xD800 or 0xE000 <= code <= 0x10FFFF
