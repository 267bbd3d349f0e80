"""The statements in braces that BIF and Hugin files are made of."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from plp.graphical.formats.network_builder import Draft, quoted

STRING = r'"(?:[^"\\]++|\\.)*+"'

_STATEMENT = re.compile(rf'\s*+((?:[^;{{}}"]++|{STRING})*+)([;{{}}]?)', re.DOTALL)
_WORD = re.compile(rf'{STRING}|[^\s,"]+', re.DOTALL)


class Statement(NamedTuple):
    text: str
    end: str
    """One of `;`, `{` and `}`."""
    at: int


class Statements:
    """Reads a text one statement at a time."""

    def __init__(self, draft: Draft, text: str) -> None:
        self._draft, self._text, self._at = draft, text, 0

    def outermost(self) -> Iterator[Statement]:
        """Yield statements to the end of the file. The caller reads what is inside each block."""
        while (statement := self._next()).end:
            if statement.text or statement.end != ";":
                yield statement
        if statement.text:
            raise self._draft.truncated(quoted(statement.text.partition("\n")[0]))

    def take(self, opening: Statement) -> Statement:
        if not (statement := self._next()).end:
            raise self._draft.truncated(quoted(opening.text.strip()))
        return statement

    def inside(self, opening: Statement) -> Iterator[Statement]:
        """Yield the statements up to the closing brace, before which a `;` may be left out."""
        while True:
            statement = self.take(opening)
            if statement.text:
                yield statement
            if statement.end == "}":
                return

    def unexpected(self, statement: Statement, expected: str) -> Exception:
        found = quoted(statement.text.partition("\n")[0].strip() or statement.end)
        return self._draft.error(statement.at, f"expected {expected}, not {found}")

    def _next(self) -> Statement:
        match = _STATEMENT.match(self._text, self._at)
        assert match, "the pattern matches the empty text"
        self._at = match.end()
        if not match[2] and self._at < len(self._text):
            raise self._draft.error(self._at, "this quotation is never closed")
        return Statement(match[1], match[2], match.start(1))


def blanked(text: str, noise: str) -> str:
    """Put spaces for what the pattern finds outside quotations, so that offsets stay the same."""
    # An unclosed quotation takes the rest, or each later quote would be scanned to the end again.
    pattern = rf'({STRING}|".*)|{noise}'
    return re.sub(pattern, lambda match: match[1] or " " * len(match[0]), text, flags=re.S | re.M)


def words(text: str) -> list[str]:
    """Return the names between white space or commas. A name may stand in quotes."""
    return [
        re.sub(r'\\(["\\])', r"\1", word[1:-1]) if word[0] == '"' else word
        for word in _WORD.findall(text)
    ]


def family_names(text: str) -> list[str] | None:
    """Return the names in `( child | parent parent )`, with or without the bar and commas."""
    text = text.strip()
    if not (text.startswith("(") and text.endswith(")")):
        return None
    return words(blanked(text[1:-1], r"\|") if '"' in text else text[1:-1].replace("|", " "))
