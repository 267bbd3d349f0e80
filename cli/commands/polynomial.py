"""Print a polynomial of some atoms' joint distribution given the evidence, or its value at a point.

x1 stands for the first atom, and ~x1 is x1-bar.

examples:
  plp polynomial programs/alarm.pl burglary alarm --kind likelihood
  plp polynomial programs/alarm.pl burglary alarm --kind network --at 1,1,0,1
"""

import math
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress
from typing import TYPE_CHECKING

from plp.cli import formats, options
from plp.cli.output import write

if TYPE_CHECKING:
    from plp.algebra.kinds import Terms


def configure(parser: ArgumentParser) -> None:
    from plp.algebra.kinds import KINDS

    options.add_model(parser, several=False)
    about = "an atom; with variables, all its instances in order"
    parser.add_argument("atoms", metavar="ATOM", nargs="+", help=about)
    parser.add_argument("--kind", choices=KINDS, default="generating", help="by default generating")
    about = "a number for each atom; for the network polynomial every x, then every x-bar"
    parser.add_argument("--at", metavar="X1,X2,...", type=_point, help=about)
    parser._negative_number_matcher = re.compile(r"-\.?\d")  # or `--at -1,1` reads as two options
    options.add_evidence(parser)
    options.add_output(parser, ("text", "json"))
    options.add_compiler(parser)


def run(args: Namespace) -> None:
    model = options.load_model(args)
    polynomial = model.polynomial(args.atoms, args.evidence, kind=args.kind, compiler=args.compiler)
    if args.at is None:
        write(args.output, _report(polynomial.terms(), args.format))
    else:
        value = repr(polynomial(*args.at))  # with all its digits, also beyond a double's range
        write(args.output, f'{{"value": {value}}}\n' if args.format == "json" else f"{value}\n")


def _report(terms: "Terms", form: str) -> str:
    variables = {f"x{number}": atom for number, atom in enumerate(terms.atoms, 1)}
    if form == "text":
        return "".join([f"{terms}\n", *(f"% {x}: {atom}\n" for x, atom in variables.items())])
    listed = [{"coefficient": value, "variables": names} for value, names in terms.listed()]
    return formats.as_json({"polynomial": str(terms), "atoms": terms.atoms, "terms": listed})


def _point(text: str) -> list[float]:
    with suppress(ValueError):
        if all(map(math.isfinite, point := [float(number) for number in text.split(",")])):
            return point
    raise ArgumentTypeError(f"`{text[:40]}` is not a list of numbers, such as 0.5,1,-2")
