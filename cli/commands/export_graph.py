"""Write or draw the ground dependency graph.

It covers the whole program, if that has no query.
Facts are yellow, evidence is grey, queries have a blue border, and negative edges are red.

example:
  plp export graph programs/smokers.pl --marginals -o smokers.svg
"""

from plp.cli import options
from plp.cli.options import Arguments
from plp.graphical.formats import PICTURES

OPTIONS = [options.export("dot", *PICTURES), options.MARGINALS]


def run(args: Arguments) -> bytes:
    graph = args.model().export_graph(args.queries, args.evidence, marginals=args.marginals)
    return graph.render(args.format)
