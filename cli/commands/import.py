"""Print a Bayesian network as a program, in which a node's state is the atom `node(state)`.

It reads BIF, XMLBIF, Hugin .net, XDSL and UAI, also gzipped. So does every command that takes a
program.

example:
  plp export bn programs/clinic.pl -o clinic.bif
  plp import clinic.bif -o imported.pl
"""

from argparse import ArgumentParser, Namespace

import plp
from plp.cli import options
from plp.cli.output import write


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("files", metavar="NETWORK", nargs=1, help="its extension says its format")
    options.add_output(parser)


def run(args: Namespace) -> None:
    write(args.output, plp.import_network(args.files[0]))
