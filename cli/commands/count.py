"""Print the distribution of how many atoms are true, given the evidence.

examples:
  plp count programs/stations.pl 'failed(_)' --plot failures.svg
  plp count programs/stations.pl 'failed(_)' --given 2
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from plp.cli import formats, options
from plp.cli.options import Arguments, option

if TYPE_CHECKING:
    from plp.tasks.count import Counts

_HEADINGS = "count", "exactly", "at_most", "at_least"
OPTIONS = [
    options.task("text", "json", "csv", model=options.ONE_MODEL),
    option("atoms", "PATTERN", "an atom; with variables, all its instances", nargs="+"),
    option(
        "--given",
        "K",
        "print the probabilities of the atoms and the queries, given that exactly K atoms hold",
        type=options.whole,
    ),
    options.PLOT,
]


def run(args: Arguments) -> str:
    if args.queries and args.given is None:
        args.usage_error("-q is answered only with --given K")
    model, compiler = args.model(), args.compiler
    if args.given is None:
        counts = model.count(args.atoms, args.evidence, compiler=compiler)
        plot, report = counts.plot, _report(counts, args.format)
    else:
        question = args.queries, args.evidence
        answers = model.given_count(args.atoms, args.given, *question, compiler=compiler)
        plot, report = answers.plot, formats.ANSWERS[args.format](answers)
    if args.plot:
        plot(args.plot)
    return report


def _report(counts: "Counts", form: str) -> str:
    if form == "json":
        keys = "counts", "mean", "variance", "at_most", "at_least"
        return formats.as_json({key: getattr(counts, key) for key in keys})
    rows = zip(
        range(len(counts.counts)), counts.counts, counts.at_most, counts.at_least, strict=True
    )
    return formats.as_csv([_HEADINGS, *rows]) if form == "csv" else _text(counts, rows)


def _text(counts: "Counts", rows: Iterator[tuple[int, float, float, float]]) -> str:
    lines = ["{:>7}  {:<15} {:<15} {}".format(*_HEADINGS)]
    lines += ("{:>7}  {:<15.8g} {:<15.8g} {:.8g}".format(*row) for row in rows if row[1])
    summary = f"mean {counts.mean:.8g}, standard deviation {counts.variance**0.5:.8g}"
    return "\n".join([*lines, f"% Of {len(counts.atoms):,} atoms: {summary}\n"])
