"""Write the circuit as layers of NumPy index arrays, for other frameworks.

example:
  plp export circuit programs/alarm.pl --observable 'calls(_)' -o alarm.npz
"""

import numpy as np

from plp.cli import options
from plp.cli.options import Arguments, option, repeated
from plp.cli.output import opened

OPTIONS = [
    options.question(),
    repeated("--observable", "PATTERN", "atoms that get inputs for evidence"),
    option("-o --output", "OUT.npz", "the file to write", required=True),
    options.COMPILER,
]


def run(args: Arguments) -> None:
    compiled = args.stored()
    if compiled is None:
        compiled = args.model().compile(
            args.queries, args.observable, evidence=args.evidence, compiler=args.compiler
        )
    elif args.queries or args.evidence or args.observable:
        args.usage_error("a stored circuit is exported as it is: give those options to `compile`")
    arrays = compiled.export_circuit()
    with opened(args.output) as stream:
        np.savez_compressed(stream, **arrays)
