"""Print or evaluate a polynomial of some atoms' distribution given the evidence.

x1 stands for the first atom, and ~x1 is x1-bar.

examples:
  plp polynomial programs/alarm.pl burglary alarm --kind likelihood
  plp polynomial programs/alarm.pl burglary alarm --kind network --at 1,1,0,1
"""

import math
import re
from argparse import ArgumentParser, ArgumentTypeError
from contextlib import suppress

from plp.algebra.kinds import KINDS, Terms
from plp.cli import formats, options
from plp.cli.options import Arguments, option


def _point(text: str) -> list[float]:
    with suppress(ValueError):
        if all(map(math.isfinite, point := [float(number) for number in text.split(",")])):
            return point
    raise ArgumentTypeError(f"`{text[:40]}` is not a list of numbers, such as 0.5,1,-2")


def _add_point(parser: ArgumentParser) -> None:
    about = "a number for each atom; for the network polynomial every x, then every x-bar"
    parser.add_argument("--at", metavar="X1,X2,...", type=_point, help=about)
    parser._negative_number_matcher = re.compile(r"-\.?\d")  # or `--at -1,1` reads as two options


OPTIONS = [
    options.task("text", "json", queries=None, model=options.ONE_MODEL),
    option("atoms", "ATOM", "an atom; with variables, all its instances in order", nargs="+"),
    option("--kind", None, "by default generating", choices=KINDS, default="generating"),
    _add_point,
]


def run(args: Arguments) -> str:
    model = args.model()
    polynomial = model.polynomial(args.atoms, args.evidence, kind=args.kind, compiler=args.compiler)
    if args.at is None:
        return _report(polynomial.terms(), args.format)
    value = repr(polynomial(*args.at))  # with all its digits, also beyond a double's range
    return f'{{"value": {value}}}\n' if args.format == "json" else f"{value}\n"


def _report(terms: Terms, form: str) -> str:
    variables = {f"x{number}": atom for number, atom in enumerate(terms.atoms, 1)}
    if form == "text":
        return "".join([f"{terms}\n", *(f"% {x}: {atom}\n" for x, atom in variables.items())])
    listed = [{"coefficient": value, "variables": names} for value, names in terms.listed()]
    return formats.as_json({"polynomial": str(terms), "atoms": terms.atoms, "terms": listed})
