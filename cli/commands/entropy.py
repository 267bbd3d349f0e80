"""Print the entropy of the worlds given the evidence, in nats, or their divergence from others.

The worlds are those that `plp mpe` ranks. The other setting is the same program with other
probabilities or evidence; -e is not part of it.

examples:
  plp entropy programs/diagnosis.pl -e fever --against programs/diagnosis.pl
  plp entropy programs/garden.pl --format json
"""

from argparse import ArgumentParser, Namespace

from plp.cli import formats, options
from plp.cli.output import write


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_question(parser)
    about = "a file of the other setting: also print the KL divergence and the cross-entropy"
    options.add_repeated(parser, "--against", dest="against", metavar="FILE", help=about)
    about = "evidence of the other setting"
    options.add_repeated(parser, "--against-evidence", dest="other", metavar="ATOM", help=about)
    options.add_output(parser, ("text", "json"))
    options.add_compiler(parser)


def run(args: Namespace) -> None:
    model, question = options.load_model(args), (args.queries, args.evidence)
    if args.against or args.other:
        files = Namespace(**vars(args) | {"files": args.against})
        other = options.load_model(files) if args.against else model
        found = model.divergence(
            other, *question, against_evidence=args.other, compiler=args.compiler
        )
        figures = found._asdict()
    else:
        figures = {"entropy": model.entropy(*question, compiler=args.compiler)}
    if args.format == "json":  # which has no infinity
        finite = {name: value if value < float("inf") else None for name, value in figures.items()}
        write(args.output, formats.as_json(finite))
    else:
        write(args.output, formats.table(figures))
