"""Write or draw the chain graph of the completion and the loop formulas.

It covers the whole program, if that has no query. UAI holds the graph's factors, over the nodes in
the order in which JSON lists them.

examples:
  plp export chain-graph programs/smokers.pl -o smokers.svg
  plp export chain-graph programs/smokers.pl --format json
"""

from plp.cli import options
from plp.cli.options import Arguments
from plp.cli.output import Result
from plp.graphical.formats import PICTURES

OPTIONS = [options.export("dot", "json", "uai", *PICTURES), options.MARGINALS]


def run(args: Arguments) -> Result:
    graph = args.model().export_chain_graph(args.queries, args.evidence, marginals=args.marginals)
    if args.format == "json":
        return graph.as_dict()
    return graph.uai() if args.format == "uai" else graph.drawing().render(args.format)
