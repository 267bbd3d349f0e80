r"""Print the most probable joint value of the queries, with all else summed out.

example:
  plp map programs/diagnosis.pl -q flu -q cold -e fever
"""

from plp.cli import worlds
from plp.cli.options import Arguments

OPTIONS = worlds.OPTIONS


def run(args: Arguments) -> str:
    found = args.model().map(args.queries, args.evidence, k=args.k or 1, compiler=args.compiler)
    return worlds.written(found, args.format, several=bool(args.k))
