"""Rank what to observe next by its mutual information with the query, in nats.

Without -q the query is the program's own. Several queries count as one, with their joint values.

example:
  plp suggest programs/diagnosis.pl -q flu --among fever --among cough -e sneezing
"""

from plp.cli import formats, options
from plp.cli.options import Arguments, repeated
from plp.cli.output import Result

_HEADINGS = "atom", "information", "probability"
OPTIONS = [
    options.task("text", "json", "csv", queries="what to learn about"),
    repeated(
        "--among",
        "PATTERN",
        "an atom that could be observed; with variables, all its instances",
        required=True,
    ),
]


def run(args: Arguments) -> Result:
    model = args.model()
    ranked = model.suggest(args.queries, args.evidence, among=args.among, compiler=args.compiler)
    if args.format == "json":
        return {"suggestions": [row._asdict() for row in ranked]}
    if args.format == "csv":
        return formats.as_csv([_HEADINGS, *ranked])
    rows = [_HEADINGS, *((atom, f"{gain:.8g}", f"{p:.8g}") for atom, gain, p in ranked)]
    width = max(len(row[0]) for row in rows)
    return "".join(f"{atom:>{width}}  {gain:<15} {p}\n" for atom, gain, p in rows)
