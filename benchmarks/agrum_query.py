"""Answer a program of the family `network` with pyAgrum: agrum_query.py NETWORK.bif PROGRAM.pl."""

import re
import sys
from pathlib import Path

import pyagrum

network, program = sys.argv[1], Path(sys.argv[2]).read_text()
inference = pyagrum.LazyPropagation(pyagrum.loadBN(network))
observed = re.findall(r"^evidence\(v(\d+)\((\d+)\)", program, re.MULTILINE)
inference.setEvidence({int(node): int(state) for node, state in observed})
inference.makeInference()
for node, state in re.findall(r"^query\(v(\d+)\((\d+)\)", program, re.MULTILINE):
    print(f"v{node}({state}): {inference.posterior(int(node))[int(state)]}")
