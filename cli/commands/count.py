"""Print the exact distribution of how many matching atoms are true, given the evidence.

examples:
  plp count programs/stations.pl 'failed(_)' --plot failures.svg
  plp count programs/stations.pl 'failed(_)' --given 2
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from plp.cli import formats, options
from plp.cli.output import write
from plp.plots import picture_format

if TYPE_CHECKING:
    from plp.tasks.count import Counts

_HEADINGS = "count", "exactly", "at_most", "at_least"


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser, several=False)
    about = "an atom; with variables, all its instances"
    parser.add_argument("atoms", metavar="PATTERN", nargs="+", help=about)
    about = "print the probabilities of the atoms and the queries, given that exactly K atoms hold"
    parser.add_argument("--given", metavar="K", type=options.whole, help=about)
    options.add_question(parser)
    options.add_output(parser, ("text", "json", "csv"))
    parser.add_argument("--plot", metavar="PICTURE", help="also draw the result: .png, .svg, .pdf")
    options.add_compiler(parser)


def run(args: Namespace) -> None:
    if args.queries and args.given is None:
        args.usage_error("-q is answered only with --given K")
    if args.plot:
        picture_format(args.plot)
    model, compiler = options.load_model(args), args.compiler
    if args.given is None:
        counts = model.count(args.atoms, args.evidence, compiler=compiler)
        plot, report = counts.plot, _report(counts, args.format)
    else:
        question = args.queries, args.evidence
        answers = model.given_count(args.atoms, args.given, *question, compiler=compiler)
        plot, report = answers.plot, formats.ANSWERS[args.format](answers)
    if args.plot:
        plot(args.plot)
    write(args.output, report)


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
