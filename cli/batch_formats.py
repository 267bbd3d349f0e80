"""The results of a batch as CSV, JSON Lines and text. A chunk is written where it is answered."""

import json
import pickle
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import orjson  # writes a float ten times faster than `repr`, which would be most of a batch's time

from plp.batch.results import Results
from plp.cli import formats
from plp.cli.messages import advice, error_report
from plp.errors import PlpError

_NOT_PLAIN = re.compile(r"""[,;"\t\r\n]|^\s*[-+=@]""")


class Written(NamedTuple):
    scenarios: int
    errors: Sequence[PlpError]
    asks_nothing: bool
    text: bytes
    header: bytes = b""
    waiting: Results | None = None
    """The results stand in for the text while the columns are unknown: any scenario may add one."""
    results: Results | None = None
    """The results themselves, if they are to be plotted as well."""


def keeping_results(writer: Callable[[Results], Written], results: Results) -> Written:
    return writer(results)._replace(results=results)


def joined(pieces: Iterator[Written]) -> Iterator[bytes]:
    """Yield the whole output."""
    first = next(pieces)
    if first.waiting is not None:
        pieces = _with_all_columns(chain([first], pieces))
        first = next(pieces)
    yield first.header + first.text
    yield from (piece.text for piece in pieces)


def _with_all_columns(pieces: Iterable[Written]) -> Iterator[Written]:
    from tempfile import TemporaryFile

    atoms: dict[str, None] = {}
    with TemporaryFile() as spool:
        for waiting in (piece.waiting for piece in pieces if piece.waiting is not None):
            atoms |= dict.fromkeys(waiting.own_atoms())
            pickle.dump(waiting, spool)
        end = spool.tell()
        spool.seek(0)
        while spool.tell() < end:
            yield _as_csv(pickle.load(spool).widened(atoms))


def _written(results: Results, text: bytes = b"") -> Written:
    errors = [results.errors[row] for row in sorted(results.errors)]
    return Written(len(results), errors, not (results.atoms or results.own_answers), text)


def _as_csv(results: Results) -> Written:
    if results.own_answers is not None:
        return _written(results)._replace(waiting=results)
    numbers = np.column_stack([results.probabilities, results.log_evidence])
    listed = orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)
    rows = (listed.replace(b"null", b"") if np.isnan(numbers).any() else listed)[2:-2].split(b"],[")
    notes = [b""] * len(results)
    for row, error in results.errors.items():
        notes[row] = _cell(_one_line(error))
    lines = map(b"%b,%b,%b\n".__mod__, zip(map(_cell, results.ids), rows, notes, strict=False))
    header = b",".join(map(_cell, ["id", *results.atoms, "log_evidence", "error"])) + b"\n"
    return _written(results, b"".join(lines))._replace(header=header)


def _cell(value: object) -> bytes:
    """Return a CSV cell. It is also quoted for `;` and tab, at which some spreadsheets split."""
    text = str(value) if isinstance(value, str | int) else json.dumps(value, ensure_ascii=False)
    if _NOT_PLAIN.search(text):
        text = '"{}"'.format(str(formats.inert(text)).replace('"', '""'))
    return text.encode(errors="backslashreplace")


def _one_line(error: PlpError) -> str:
    place = f"line {error.span.line}: " if error.span else ""
    return f"{place}{error.message}{f' ({hint})' if (hint := advice(error)) else ''}"


def _as_json_lines(results: Results) -> Written:
    lines = []
    for row, name in enumerate(results.ids):
        if row in results.errors:
            report = {"id": name, "error": error_report(results.errors[row])}
            lines.append(json.dumps(report).encode() + b"\n")
        else:
            answers = results[row]
            fields = json.dumps(name).encode(), orjson.dumps(answers), answers.log_evidence
            lines.append(b'{"id": %b, "answers": %b, "log_evidence": %r}\n' % fields)
    return _written(results, b"".join(lines))


def _as_text(results: Results) -> Written:
    sections = []
    for row, name in enumerate(results.ids):
        error = results.errors.get(row)
        body = f"error: {_one_line(error)}\n" if error else formats.table(results[row])
        sections.append(f"--- {name}\n{body}")
    return _written(results, "".join(sections).encode(errors="backslashreplace"))


WRITERS: dict[str, Callable[[Results], Written]] = {
    "csv": _as_csv,
    "jsonl": _as_json_lines,
    "text": _as_text,
}
