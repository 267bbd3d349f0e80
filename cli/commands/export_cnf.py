"""Print weighted DIMACS whose weighted model count is the probability of the evidence.

example:
  plp export cnf programs/smokers.pl -o smokers.cnf
"""

from argparse import ArgumentParser, Namespace

from plp.cli import options
from plp.cli.output import write


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_question(parser)
    options.add_output(parser)


def run(args: Namespace) -> None:
    write(args.output, options.load_model(args).export_cnf(args.queries, args.evidence))
