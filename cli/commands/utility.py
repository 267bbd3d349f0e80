"""Print the mean, the variance and the standard deviation of the total utility, given the evidence.

`utility(Literal, Number)` pays where the literal holds.

example:
  plp utility programs/stations.pl -e storm
"""

from argparse import ArgumentParser, Namespace

from plp.cli import formats, options
from plp.cli.output import write


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_evidence(parser)
    options.add_output(parser, ("text", "json"))
    options.add_compiler(parser)


def run(args: Namespace) -> None:
    moments = options.load_model(args).utility(args.evidence, compiler=args.compiler)
    figures = {**moments._asdict(), "deviation": moments.deviation}
    write(args.output, (formats.as_json if args.format == "json" else formats.table)(figures))
