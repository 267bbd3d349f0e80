"""Print the SDD or its vtree in the SDD library's formats, or the SDD as DOT.

With `-o NAME.sdd`, the vtree that is needed to read it back is written to NAME.vtree.

examples:
  plp export sdd programs/smokers.pl -o smokers.sdd
  plp export sdd programs/smokers.pl -o smokers.dot
"""

from plp.cli import options
from plp.cli.options import Arguments
from plp.cli.output import write

OPTIONS = [options.export("sdd", "vtree", "dot")]


def run(args: Arguments) -> str:
    export = args.model().export_sdd(args.queries, args.evidence)
    if args.format == "sdd" and args.output and args.output.endswith(".sdd"):
        write(args.output.removesuffix(".sdd") + ".vtree", export.vtree)
    return str(getattr(export, args.format))
