"""Write or draw the chain graph of the completion and the loop formulas.

It covers the whole program, if that has no query. UAI holds the graph's factors, over the nodes in
the order in which JSON lists them.

examples:
  plp export chain-graph programs/smokers.pl -o smokers.svg
  plp export chain-graph programs/smokers.pl --format json
"""

from argparse import ArgumentParser, Namespace

from plp.cli import formats, options
from plp.cli.output import write
from plp.graphical.drawing import PICTURES


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_question(parser)
    options.add_output(parser, ["dot", "json", "uai", *PICTURES])
    options.add_marginals(parser)


def run(args: Namespace) -> None:
    marginals, model = options.wants_marginals(args), options.load_model(args)
    graph = model.export_chain_graph(args.queries, args.evidence, marginals=marginals)
    if args.format == "json":
        write(args.output, formats.as_json(graph.as_dict()))
    elif args.format == "uai":
        write(args.output, graph.uai())
    else:
        write(args.output, graph.drawing().render(args.format))
