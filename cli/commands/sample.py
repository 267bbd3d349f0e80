r"""Draw exact samples given the evidence: of the queries, or else of all atoms.

An endless program, or one with continuous values, is run one world at a time.
`learn` and `batch` read the formats csv, jsonl and examples.

examples:
  plp sample programs/alarm.pl -n 1000 --seed 1 -o samples.csv
  plp sample programs/alarm.pl -n 5 -e 'calls(1)' --full --format examples
"""

import json
from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from plp.cli import formats, options
from plp.cli.options import Arguments, option
from plp.cli.output import Result
from plp.inference.world_samples import Numbers
from plp.tasks.sample import Samples

_BYTES_AT_ONCE = 1 << 23


class _Layout(NamedTuple):
    """A sample is its cells, with commas or whatever is `between` them, in `brackets`."""

    cell: Callable[[str, str], str]
    number: Callable[[Numbers, str], str]
    """The cell of a random number, from its value as JSON."""
    between: str
    brackets: tuple[str, str]
    separator: str = ""
    """The text between two samples."""
    around: tuple[str, str] = "", ""


def _member(atom: str, value: str) -> str:
    return f"{formats.as_json(atom).rstrip()}: {value}"


def _number_member(column: Numbers, value: str) -> str:
    return _member(column.name, value)


def _number_field(_: Numbers, value: str) -> str:
    return "" if value == "null" else f'"{value}"' if "," in value else value


def _number_evidence(column: Numbers, value: str) -> str:
    return "" if value == "null" else f"evidence({value.join(column.around)},true).\n"


def _evidence(atom: str, value: str) -> str:
    return f"evidence({formats.argument(atom)},{value}).\n"


_LAYOUTS = {
    "csv": _Layout(lambda _, value: value, _number_field, ",", ("", "\n")),
    "jsonl": _Layout(_member, _number_member, ", ", ('{"evidence": {', "}}\n")),
    "json": _Layout(_member, _number_member, ", ", ("{", "}"), ", ", ('{"samples": [', "]}\n")),
    "examples": _Layout(_evidence, _number_evidence, "", ("", ""), "---\n"),
}

OPTIONS = [
    options.task(*_LAYOUTS),
    option("-n --samples", "N", "how many; by default 1", type=options.count, default=1, dest="n"),
    option("--seed", "S", "makes the samples the same each time", type=options.whole),
    options.FULL,
]


def run(args: Arguments) -> Result:
    pieces = args.model().stream_samples(
        args.queries,
        args.evidence,
        n=args.n,
        seed=args.seed,
        full=args.full,
        compiler=args.compiler,
    )
    first = next(pieces)
    layout = _LAYOUTS[args.format]
    names = [*first.atoms, *first.numbers]
    start = formats.as_csv([names]) if args.format == "csv" else layout.around[0]
    write = _rows_with_numbers if first.numbers else _rows
    rows = chain.from_iterable(write(piece, layout) for piece in chain([first], pieces))
    opening = next(rows)[len(layout.separator) :]
    return chain([start, opening], rows, [layout.around[1]])


def _rows_with_numbers(samples: Samples, layout: _Layout) -> Iterator[bytes]:
    truths = [(layout.cell(atom, "false"), layout.cell(atom, "true")) for atom in samples.atoms]
    opening, closing = layout.separator + layout.brackets[0], layout.brackets[1]
    rows = []
    for place, row in enumerate(samples.values.tolist()):
        cells = [pair[value] for pair, value in zip(truths, row, strict=True)]
        cells += (layout.number(x, json.dumps(x.values[place])) for x in samples.columns_of_numbers)
        rows.append(opening + layout.between.join(cells) + closing)
    yield "".join(rows).encode(errors="replace")


def _rows(samples: Samples, layout: _Layout) -> Iterator[bytes]:
    """Yield each row after a separator. Cells are padded with NUL, which no atom's text holds."""
    texts = [
        (layout.between * bool(column) + layout.cell(atom, value)).encode(errors="replace")
        for column, atom in enumerate(samples.atoms)
        for value in ("false", "true")
    ]
    cells = np.array(texts, "S")
    opening, closing = (layout.separator + layout.brackets[0]).encode(), layout.brackets[1].encode()
    step = max(_BYTES_AT_ONCE // (cells.nbytes + 1), 1)
    for start in range(0, len(samples.values), step):
        values = samples.values[start : start + step]
        picked = cells.take(values + np.arange(0, len(cells), 2)).view(np.uint8)
        before, after = (
            np.tile(np.frombuffer(x, np.uint8), (len(values), 1)) for x in (opening, closing)
        )
        yield np.hstack([before, picked, after]).tobytes().translate(None, b"\0")
