"""Print the values of the `?::` decisions that give the highest expected utility.

`utility(Literal, Number)` pays where the literal holds. Evidence conditions the expectation.

example:
  plp decide programs/picnic.pl -e cloudy --format json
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
    best = options.load_model(args).decide(args.evidence, compiler=args.compiler)
    if args.format == "json":
        write(args.output, formats.as_json(best._asdict()))
    else:
        write(
            args.output, f"{formats.table(best.decisions)}% Expected utility: {best.utility:.8g}\n"
        )
