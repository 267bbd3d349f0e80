"""Print weighted DIMACS whose model count is the probability of the evidence.

example:
  plp export cnf programs/smokers.pl -o smokers.cnf
"""

from plp.cli import options
from plp.cli.options import Arguments

OPTIONS = [options.export()]


def run(args: Arguments) -> str:
    return args.model().export_cnf(args.queries, args.evidence)
