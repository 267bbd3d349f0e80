"""Print a Bayesian or Markov network as a program with the atoms `node(state)`.

It reads BIF, XMLBIF, Hugin .net, XDSL and UAI, also gzipped. So does every command that takes a
program. Evidence may follow in .evid or .inst files.

example:
  plp export bn programs/clinic.pl -o clinic.bif
  plp import clinic.bif -o imported.pl
"""

import plp
from plp.cli import options
from plp.cli.options import Arguments, option

OPTIONS = [
    option(
        "files", "FILE", "a network and any evidence, in the formats of their extensions", nargs="+"
    ),
    options.output(),
]


def run(args: Arguments) -> str:
    return plp.import_network(*args.files)
