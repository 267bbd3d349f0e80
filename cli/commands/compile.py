"""Store a circuit that `query` and `batch` take in place of the model.

Later evidence can only be about the observable atoms. Later interventions can be about
probabilistic facts, actions and the intervenable atoms. Any parameter can be set.

example:
  plp compile programs/alarm.pl --observable 'calls(_)' -o alarm.plpc
  plp query alarm.plpc -e 'calls(1)'
"""

from plp.cli import options
from plp.cli.options import Arguments, option, repeated
from plp.cli.output import unwinding_on_interrupt
from plp.files import is_stored

OPTIONS = [
    options.question(),
    repeated("--observable", "PATTERN", "atoms that later evidence may be about"),
    repeated(
        "--adjustable",
        "PATTERN",
        "heads of a disjunction whose probabilities may later leave 0, or a sum of 1",
    ),
    repeated("--intervenable", "PATTERN", "atoms that a later --do may be about"),
    option("-o --output", "OUT.plpc", "the file to write", required=True),
    options.COMPILER,
]


def run(args: Arguments) -> None:
    if not is_stored(args.output):
        args.usage_error("the name after -o must end in .plpc")
    compiled = args.model().compile(
        args.queries,
        args.observable,
        evidence=args.evidence,
        adjustable=args.adjustable,
        intervenable=args.intervenable,
        compiler=args.compiler,
    )
    with unwinding_on_interrupt():
        compiled.save(args.output)
