"""Print the ground program, which reads back to the same answers.

example:
  plp export ground programs/smokers.pl -o ground.pl
"""

from plp.cli import options
from plp.cli.options import Arguments

OPTIONS = [options.export()]


def run(args: Arguments) -> str:
    return args.model().export_ground(args.queries, args.evidence)
