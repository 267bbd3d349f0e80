"""What the text or the value in one cell means."""

import re
from bisect import bisect
from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Real

from plp.errors import InvalidProbabilityError, TermTypeError

_NAMES_COMPARED = 300
_TRUE = "true t yes y 1 1.0 1,0 on wahr vrai verdadero vero waar verdadeiro ja oui"
_FALSE = "false f no n 0 0.0 0,0 off falsch faux falso onwaar nein nee non"
_TRUTH = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False)
_BLANK = {"", "?", "-", "na", "n/a", "#n/a", "<na>", "nan", "none", "null", "unknown"}


def is_blank(cell: object) -> bool:
    return str(cell).strip().lower() in _BLANK


def truth_word(cell: object) -> bool | None:
    """Return the truth value that the cell spells, or None if it spells none."""
    return _TRUTH.get(str(cell).strip().lower())


def truth(cell: object, heading: str) -> bool | None:
    """Return the truth value in the cell, or None where nothing was observed."""
    if is_blank(cell):
        return None
    if (value := truth_word(cell)) is None:
        raise TermTypeError(
            f"`{shown(cell)}` is no truth value for `{heading}`",
            hint="write true or false (or yes and no, or 1 and 0), or nothing if it is unobserved",
        )
    return value


def probability(cell: object, heading: str) -> float:
    """Return the probability in the cell, or NaN where none is given."""
    value = _number(cell)
    if 0 <= value <= 1 or is_blank(cell):
        return value
    raise InvalidProbabilityError(
        f"`{shown(cell)}` is no probability for `{heading}`", hint="give a number from 0 to 1"
    )


def number(cell: object, heading: str) -> float:
    """Return the finite number in the cell, or NaN where none is given."""
    if abs(value := _number(cell)) < float("inf") or is_blank(cell):
        if isinstance(cell, str) and re.fullmatch(r"\s*-?[1-9]\d{0,2},\d{3}\s*", cell):
            message = f"the comma of `{cell}` may mark decimals or thousands"
            raise TermTypeError(message, hint="write a decimal point, or nothing")
        return value
    raise TermTypeError(f"`{shown(cell)}` is no number for the parameter `{heading}`")


def likelihoods(cell: object, heading: str) -> tuple[float, float]:
    """Read the likelihoods if true and if false, and return those if false and if true."""
    if is_blank(cell):
        return 1.0, 1.0
    parts = re.split(r"\s*[/:|]\s*|\s+", cell.strip()) if isinstance(cell, str) else cell
    values = [_number(part) for part in parts] if isinstance(parts, Iterable) else []
    if len(values) == 2 and all(0 <= value < float("inf") for value in values):
        return values[1], values[0]
    raise InvalidProbabilityError(
        f"`{shown(cell)}` is no virtual evidence for `{heading}`",
        hint="give the likelihood if it is true and the likelihood if it is false, such as 0.9 0.2",
    )


def _number(cell: object) -> float:
    """Return the number in the cell, or NaN. It may have a decimal comma or be a percentage."""
    try:
        if isinstance(cell, Real) and not isinstance(cell, bool):
            return float(cell)
        text = str(cell).strip().replace(",", ".")
        return float(f"{text[:-1].strip()}e-2" if text.endswith("%") else text)
    except (ValueError, OverflowError):
        return float("nan")


def nearest(text: str, known: Iterable[str]) -> str | None:
    """Suggest one of the names that sort next to the text, so that many mistakes stay cheap."""
    names = sorted(known)
    start = max(0, min(bisect(names, text) - _NAMES_COMPARED // 2, len(names) - _NAMES_COMPARED))
    near = get_close_matches(text[:200], names[start : start + _NAMES_COMPARED], 1, cutoff=0.5)
    return f"did you mean `{near[0]}`?" if near else None


def shown(cell: object) -> str:
    text = str(cell)
    return text if len(text) <= 60 else f"{text[:57]}..."
