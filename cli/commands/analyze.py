"""Say what kind of program this is, and what answering it will cost.

Nothing is compiled. A program with no query is looked at whole.

example:
  plp analyze programs/smokers.pl --formulas
"""

from dataclasses import asdict

from plp.cli import options
from plp.cli.options import Arguments, flag
from plp.cli.output import Result

OPTIONS = [
    options.export("text", "json"),
    flag("--formulas", "also print the completion and the loop formulas"),
]


def run(args: Arguments) -> Result:
    analysis = args.model().analyze(args.queries, args.evidence, formulas=args.formulas)
    return asdict(analysis) if args.format == "json" else f"{analysis}\n"
