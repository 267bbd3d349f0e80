"""Write or draw the Bayesian network of an acyclic program: all of it, if it has no query.

Evidence is kept in comments, which plp reads back and other tools skip. pyAgrum orders the tables
of XDSL and UAI in its own way: give it another format, or xdsl-agrum or uai-agrum.

examples:
  plp export bn programs/alarm.pl -o alarm.bif
  plp export bn programs/alarm.pl -e 'calls(1)' --marginals -o alarm.svg
"""

from argparse import ArgumentParser, Namespace

from plp.cli import options
from plp.cli.output import write
from plp.graphical.bayesian.export import FORMATS


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_question(parser)
    options.add_output(parser, FORMATS)
    about = "a root for each choice, and each other atom's completion as a deterministic table"
    parser.add_argument("--literal", action="store_true", help=about)
    options.add_marginals(parser)


def run(args: Namespace) -> None:
    if (args.output or "").lower().endswith(".gz"):
        args.usage_error("plp writes no gzip: leave out -o, and pipe the output through gzip")
    marginals = options.wants_marginals(args)
    model = options.load_model(args)
    export = model.export_bn(args.queries, args.evidence, literal=args.literal, marginals=marginals)
    write(args.output, export.render(args.format))
