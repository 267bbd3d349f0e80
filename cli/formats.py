"""Results as text, CSV, JSON and Prolog."""

import io
import re
from collections.abc import Callable, Iterable, Mapping

from plp.inference.answers import Answers

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_QUOTED_OR_PUNCTUATION = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|->|[][(){},;]"""


def table(rows: Mapping[str, float]) -> str:
    """ProbLog's layout: the atoms sorted and aligned to the right, then eight digits."""
    width = max(map(len, rows), default=0)
    return "".join(f"{atom:>{width}}:\t{rows[atom]:<10.8g}\n" for atom in sorted(rows))


def as_json(report: object) -> str:
    """One line, with numbers at full precision."""
    import json

    return json.dumps(report, ensure_ascii=False) + "\n"


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    import csv

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(inert, row) for row in rows)
    return text.getvalue()


def inert(cell: object) -> object:
    """The cell, marked as text where a spreadsheet would run it as a formula."""
    if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS):
        return cell if re.fullmatch(r"-[0-9.]+", cell) else f"'{cell}"
    return cell


def _as_prolog(answers: Answers) -> str:
    return "".join(f"problog_result({argument(atom)}, {p!r}).\n" for atom, p in answers.items())


def argument(goal: str) -> str:
    """The goal, in brackets where a comma or a semicolon of its own would end the argument."""
    depth = 0
    for token in re.findall(_QUOTED_OR_PUNCTUATION, goal):
        depth += (token in "([{") - (token in ")]}")
        if depth == 0 and token in (",", ";", "->"):
            return f"({goal})"
    return goal


ANSWERS: dict[str, Callable[[Answers], str]] = {
    "text": table,
    "json": lambda answers: as_json({"answers": answers, "log_evidence": answers.log_evidence}),
    "csv": lambda answers: as_csv([("atom", "probability"), *sorted(answers.items())]),
    "prolog": _as_prolog,
}


def _bounds_table(bounds: Mapping[str, tuple[float, float]]) -> str:
    width = max(map(len, bounds), default=0)
    rows = sorted(bounds.items())
    return "".join(f"{atom:>{width}}:\t[{low:.8g}, {high:.8g}]\n" for atom, (low, high) in rows)


BOUNDS: dict[str, Callable[[Mapping[str, tuple[float, float]]], str]] = {
    "text": _bounds_table,
    "json": lambda bounds: as_json({"answers": bounds}),
    "csv": lambda bounds: as_csv(
        [("atom", "lower", "upper"), *((atom, *bounds[atom]) for atom in sorted(bounds))]
    ),
    "prolog": lambda bounds: "".join(
        f"problog_result({argument(atom)}, {list(pair)}).\n" for atom, pair in bounds.items()
    ),
}
