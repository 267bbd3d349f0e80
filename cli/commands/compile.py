"""Compile a model once, and store the circuit for `plp query` and `plp batch`.

Later evidence can only be about the observable atoms.

example:
  plp compile programs/alarm.pl --observable 'calls(_)' -o alarm.plpc
  plp query alarm.plpc -e 'calls(1)'
"""

from argparse import ArgumentParser, Namespace

from plp.cli import options
from plp.cli.output import unwinding_on_interrupt
from plp.files import is_stored


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_question(parser)
    about = "atoms that later evidence may be about"
    options.add_repeated(parser, "--observable", dest="observable", metavar="PATTERN", help=about)
    about = "heads of a disjunction whose probabilities may later leave 0, or a sum of 1"
    options.add_repeated(parser, "--adjustable", dest="adjustable", metavar="PATTERN", help=about)
    parser.add_argument(
        "-o", "--output", metavar="OUT.plpc", required=True, help="the file to write"
    )
    options.add_compiler(parser)


def run(args: Namespace) -> None:
    if not is_stored(args.output):
        args.usage_error("the name after -o must end in .plpc")
    compiled = options.load_model(args).compile(
        args.queries,
        args.observable,
        evidence=args.evidence,
        adjustable=args.adjustable,
        compiler=args.compiler,
    )
    with unwinding_on_interrupt():
        compiled.save(args.output)
