"""Write or draw the ground dependency graph: of the whole program, if it has no query.

Facts are yellow, evidence is grey, queries have a blue border, and negative edges are red.

example:
  plp export graph programs/smokers.pl --marginals -o smokers.svg
"""

from argparse import ArgumentParser, Namespace

from plp.cli import options
from plp.cli.output import write
from plp.graphical.drawing import PICTURES


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_question(parser)
    options.add_output(parser, ["dot", *PICTURES])
    options.add_marginals(parser)


def run(args: Namespace) -> None:
    marginals = options.wants_marginals(args)
    graph = options.load_model(args).export_graph(args.queries, args.evidence, marginals=marginals)
    write(args.output, graph.render(args.format))
