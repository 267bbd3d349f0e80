r"""Print the most probable world given the evidence, and its probability given the evidence.

The world settles every choice that the queries and evidence depend on, and is shown by the
queries. Without any query it settles the whole program, and is shown by all its uncertain atoms.

examples:
  plp mpe programs/diagnosis.pl -e fever -k 3
  plp mpe programs/garden.pl --full --format json
"""

from argparse import ArgumentParser, Namespace

from plp.cli import options, worlds
from plp.cli.output import write


def configure(parser: ArgumentParser) -> None:
    worlds.configure(parser)
    parser.add_argument("--full", action="store_true", help="show all atoms, not only the queries")


def run(args: Namespace) -> None:
    found = options.load_model(args).mpe(
        args.queries, args.evidence, k=args.k or 1, full=args.full, compiler=args.compiler
    )
    write(args.output, worlds.written(found, args.format, several=bool(args.k)))
