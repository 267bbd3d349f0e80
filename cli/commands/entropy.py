"""Print the entropy of the worlds in nats, or their divergence from others.

The worlds are those that `plp mpe` ranks, given the evidence. The other setting is the same
program with other probabilities or evidence; -e is not part of it.

examples:
  plp entropy programs/diagnosis.pl -e fever --against programs/diagnosis.pl
  plp entropy programs/garden.pl --format json
"""

from plp.cli import formats, options
from plp.cli.options import Arguments, repeated
from plp.cli.output import Result

OPTIONS = [
    options.task("text", "json"),
    repeated(
        "--against",
        "FILE",
        "a file of the other setting: also print the KL divergence and the cross-entropy",
    ),
    repeated("--against-evidence", "ATOM", "evidence of the other setting", dest="other"),
]


def run(args: Arguments) -> Result:
    model, question = args.model(), (args.queries, args.evidence)
    if args.against or args.other:
        other = args.model(args.against) if args.against else model
        found = model.divergence(
            other, *question, against_evidence=args.other, compiler=args.compiler
        )
        figures = found._asdict()
    else:
        figures = {"entropy": model.entropy(*question, compiler=args.compiler)}
    if args.format == "json":  # which has no infinity
        return {name: value if value < float("inf") else None for name, value in figures.items()}
    return formats.table(figures)
