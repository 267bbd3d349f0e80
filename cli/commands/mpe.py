r"""Print the most probable world and its probability, both given the evidence.

The world settles every choice that the queries and evidence depend on, and is shown by the
queries. Without any query it settles the whole program, and is shown by all its uncertain atoms.

examples:
  plp mpe programs/diagnosis.pl -e fever -k 3
  plp mpe programs/garden.pl --full --format json
"""

from plp.cli import options, worlds
from plp.cli.options import Arguments

OPTIONS = [*worlds.OPTIONS, options.FULL]


def run(args: Arguments) -> str:
    found = args.model().mpe(
        args.queries, args.evidence, k=args.k or 1, full=args.full, compiler=args.compiler
    )
    return worlds.written(found, args.format, several=bool(args.k))
