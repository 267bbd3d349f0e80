"""Rank what could be observed next by its mutual information with the query, in nats.

Without -q the query is the program's own. Several queries count as one, with their joint values.

example:
  plp suggest programs/diagnosis.pl -q flu --among fever --among cough -e sneezing
"""

from argparse import ArgumentParser, Namespace

from plp.cli import formats, options
from plp.cli.output import write

_HEADINGS = "atom", "information", "probability"


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_repeated(
        parser, "-q", "--query", dest="queries", metavar="ATOM", help="what to learn about"
    )
    about = "an atom that could be observed; with variables, all its instances"
    parser.add_argument("--among", metavar="PATTERN", action="append", required=True, help=about)
    options.add_evidence(parser)
    options.add_output(parser, ("text", "json", "csv"))
    options.add_compiler(parser)


def run(args: Namespace) -> None:
    model = options.load_model(args)
    ranked = model.suggest(args.queries, args.evidence, among=args.among, compiler=args.compiler)
    if args.format == "json":
        report = formats.as_json({"suggestions": [row._asdict() for row in ranked]})
    elif args.format == "csv":
        report = formats.as_csv([_HEADINGS, *ranked])
    else:
        rows = [_HEADINGS, *((atom, f"{gain:.8g}", f"{p:.8g}") for atom, gain, p in ranked)]
        width = max(len(row[0]) for row in rows)
        report = "".join(f"{atom:>{width}}  {gain:<15} {p}\n" for atom, gain, p in rows)
    write(args.output, report)
