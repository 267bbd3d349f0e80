r"""Print the most probable joint value of the queries given the evidence, with all else summed out.

example:
  plp map programs/diagnosis.pl -q flu -q cold -e fever
"""

from argparse import ArgumentParser, Namespace

from plp.cli import options, worlds
from plp.cli.output import write


def configure(parser: ArgumentParser) -> None:
    worlds.configure(parser)


def run(args: Namespace) -> None:
    model = options.load_model(args)
    found = model.map(args.queries, args.evidence, k=args.k or 1, compiler=args.compiler)
    write(args.output, worlds.written(found, args.format, several=bool(args.k)))
