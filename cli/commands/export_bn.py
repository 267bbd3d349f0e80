"""Write or draw the Bayesian network of an acyclic program.

It covers the whole program, if that has no query.
Evidence is kept in comments, which plp reads back and other tools skip. pyAgrum orders the tables
of XDSL and UAI in its own way: give it another format, or xdsl-agrum or uai-agrum.

examples:
  plp export bn programs/alarm.pl -o alarm.bif
  plp export bn programs/alarm.pl -e 'calls(1)' --marginals -o alarm.svg
"""

from plp.cli import options
from plp.cli.options import Arguments, flag
from plp.graphical.bayesian.export import NetworkExport

OPTIONS = [
    options.export(*NetworkExport.formats),
    flag(
        "--literal",
        "a root for each choice, and each other atom's completion as a deterministic table",
    ),
    options.MARGINALS,
]


def run(args: Arguments) -> bytes:
    if (args.output or "").lower().endswith(".gz"):
        args.usage_error("plp writes no gzip: leave out -o, and pipe the output through gzip")
    model, marginals = args.model(), args.marginals
    export = model.export_bn(args.queries, args.evidence, literal=args.literal, marginals=marginals)
    return export.render(args.format)
