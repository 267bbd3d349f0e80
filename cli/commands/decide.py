"""Print the `?::` decisions that give the highest expected utility.

`utility(Literal, Number)` pays where the literal holds. Evidence conditions the expectation.

example:
  plp decide programs/picnic.pl -e cloudy --format json
"""

from plp.cli import formats, options
from plp.cli.options import Arguments
from plp.cli.output import Result

OPTIONS = [options.task("text", "json", queries=None)]


def run(args: Arguments) -> Result:
    best = args.model().decide(args.evidence, compiler=args.compiler)
    if args.format == "json":
        return best._asdict()
    return f"{formats.table(best.decisions)}% Expected utility: {best.utility:.8g}\n"
