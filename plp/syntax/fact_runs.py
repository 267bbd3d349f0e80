"""Recognises a run of facts whose arguments are names and numbers."""

import re

_NUMBER = r"\d{1,99}(?:\.\d+)?(?:e-\d\d?)?"
_ARGUMENT = rf"(?:[a-z]\w*|-?{_NUMBER}|'[^'\\\n]*')"
FACTS = rf"(?:(?:{_NUMBER} ?:: ?)?[a-z]\w*\({_ARGUMENT}(?:, ?{_ARGUMENT})*\)\.[ \t\n]+)*"
"""It means the same to `re` in ASCII mode and to Arrow."""


def end_of_run(text: str, start: int, most: int) -> int:
    """Return where the facts from `start` on end, within so many characters."""
    return re.compile(FACTS + "+", re.ASCII).match(text, start, start + most).end()  # type: ignore[union-attr]
