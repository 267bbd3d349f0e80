"""Print the mean and the variance of the total utility, given the evidence.

`utility(Literal, Number)` pays where the literal holds.

example:
  plp utility programs/stations.pl -e storm
"""

from plp.cli import formats, options
from plp.cli.options import Arguments
from plp.cli.output import Result

OPTIONS = [options.task("text", "json", queries=None)]


def run(args: Arguments) -> Result:
    moments = args.model().utility(args.evidence, compiler=args.compiler)
    figures = {**moments._asdict(), "deviation": moments.deviation}
    return figures if args.format == "json" else formats.table(figures)
