"""Print the ground program that the queries and evidence reach. It reads back to the same answers.

example:
  plp export ground programs/smokers.pl -o ground.pl
"""

from argparse import ArgumentParser, Namespace

from plp.cli import options
from plp.cli.output import write


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_question(parser)
    options.add_output(parser)


def run(args: Namespace) -> None:
    write(args.output, options.load_model(args).export_ground(args.queries, args.evidence))
