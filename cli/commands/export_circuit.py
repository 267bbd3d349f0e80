"""Write the circuit as layers of index arrays, in a NumPy archive for other frameworks.

example:
  plp export circuit programs/alarm.pl --observable 'calls(_)' -o alarm.npz
"""

from argparse import ArgumentParser, Namespace

import numpy as np

from plp.cli import options
from plp.cli.output import opened


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_question(parser)
    about = "atoms that get inputs for evidence"
    options.add_repeated(parser, "--observable", dest="observable", metavar="PATTERN", help=about)
    parser.add_argument(
        "-o", "--output", metavar="OUT.npz", required=True, help="the file to write"
    )
    options.add_compiler(parser)


def run(args: Namespace) -> None:
    compiled = options.load_stored(args)
    if compiled is None:
        compiled = options.load_model(args).compile(
            args.queries, args.observable, evidence=args.evidence, compiler=args.compiler
        )
    elif args.queries or args.evidence or args.observable:
        args.usage_error("a stored circuit is exported as it is: give those options to `compile`")
    arrays = compiled.export_circuit()
    with opened(args.output) as stream:
        np.savez_compressed(stream, **arrays)
