"""Print the compiled SDD or its vtree in the SDD library's formats, or the SDD for Graphviz.

With `-o NAME.sdd`, the vtree that is needed to read it back is written to NAME.vtree.

examples:
  plp export sdd programs/smokers.pl -o smokers.sdd
  plp export sdd programs/smokers.pl -o smokers.dot
"""

from argparse import ArgumentParser, Namespace

from plp.cli import options
from plp.cli.output import write


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_question(parser)
    options.add_output(parser, ["sdd", "vtree", "dot"])


def run(args: Namespace) -> None:
    export = options.load_model(args).export_sdd(args.queries, args.evidence)
    if args.format == "sdd" and args.output and args.output.endswith(".sdd"):
        write(args.output.removesuffix(".sdd") + ".vtree", export.vtree)
    write(args.output, getattr(export, args.format))
