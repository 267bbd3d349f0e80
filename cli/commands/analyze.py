"""Say what kind of program this is, how hard its class is, and what answering it will cost.

Nothing is compiled. A program with no query is looked at whole.

example:
  plp analyze programs/smokers.pl --formulas
"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from plp.cli import formats, options
from plp.cli.output import write


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_question(parser)
    options.add_output(parser, ["text", "json"])
    about = "also print the completion and the loop formulas"
    parser.add_argument("--formulas", action="store_true", help=about)


def run(args: Namespace) -> None:
    analysis = options.load_model(args).analyze(args.queries, args.evidence, formulas=args.formulas)
    report = formats.as_json(asdict(analysis)) if args.format == "json" else f"{analysis}\n"
    write(args.output, report)
