"""Results as text, CSV, JSON and Prolog."""

import io
import re
from collections.abc import Callable, Iterable, Mapping

from plp.inference.answers import Answers

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_QUOTED_OR_PUNCTUATION = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|->|[][(){},;]"""


def table(rows: Mapping[str, object], style: str = "<10.8g") -> str:
    """Return ProbLog's layout: the atoms sorted and aligned to the right, then their values."""
    width = max(map(len, rows), default=0)
    return "".join(f"{atom:>{width}}:\t{rows[atom]:{style}}\n" for atom in sorted(rows))


def as_json(report: object) -> str:
    """Return one line, with numbers at full precision."""
    import json

    return json.dumps(report, ensure_ascii=False) + "\n"


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    import csv

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(inert, row) for row in rows)
    return text.getvalue()


def inert(cell: object) -> object:
    """Return the cell, marked as text where a spreadsheet would run it as a formula."""
    if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS):
        return cell if re.fullmatch(r"-[0-9.]+", cell) else f"'{cell}"
    return cell


def _as_prolog(answers: Mapping[str, object]) -> str:
    return "".join(f"problog_result({argument(atom)}, {p!r}).\n" for atom, p in answers.items())


def argument(goal: str) -> str:
    """Return the goal, in brackets where its own comma or semicolon would end the argument."""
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


def bounds(found: Mapping[str, tuple[float, float]], form: str) -> str:
    if form == "json":
        return as_json({"answers": found})
    if form == "csv":
        return as_csv([("atom", "lower", "upper"), *((a, *found[a]) for a in sorted(found))])
    if form == "prolog":
        return _as_prolog({atom: list(pair) for atom, pair in found.items()})
    return table({atom: f"[{low:.8g}, {high:.8g}]" for atom, (low, high) in found.items()}, "")


def sure_bounds(found: Mapping[str, tuple[float, float]], form: str) -> str:
    """Return bounds on answers. Text rounds them outwards, so that they still hold."""
    from decimal import ROUND_CEILING, ROUND_FLOOR, Context

    if form == "json":
        return as_json({"bounds": found})
    if form == "text":
        down, up = (Context(8, way).create_decimal for way in (ROUND_FLOOR, ROUND_CEILING))
        found = {atom: (float(down(low)), float(up(high))) for atom, (low, high) in found.items()}
    return bounds(found, form)
