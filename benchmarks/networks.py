"""Time all marginals of Bayesian networks, as whole processes, beside pyAgrum's LazyPropagation.

The networks are BIF files, gzipped or not. pgmpy ships those of the bnlearn repository in its
folder utils/example_models.
"""

import gzip
import json
import sys
import tempfile
from argparse import ArgumentParser
from pathlib import Path

from timing import PLP, machine, run_process

AGRUM = """
import json, sys, pyagrum
network = pyagrum.loadBN(sys.argv[1])
inference = pyagrum.LazyPropagation(network)
inference.makeInference()
answers = {}
for node in network.nodes():
    variable = network.variable(node)
    for state, chance in zip(variable.labels(), inference.posterior(node).tolist()):
        answers[f"{variable.name()}({state})"] = chance
print(json.dumps({"answers": answers}))
"""


def best_run(command, repeats, limit):
    runs = [run_process(command, limit)]
    while runs[0].status == 0 and len(runs) < repeats:
        runs.append(run_process(command, limit))
    return min(runs, key=lambda run: run.seconds)


def answers(run):
    found = json.loads(run.output.partition("\n")[0])["answers"]
    return {atom.replace("'", ""): chance for atom, chance in found.items()}


def cell(run, limit):
    if run.status is None:
        return f"over {limit:g} s"
    return "failed" if run.status else f"{run.seconds:.2f} s, {run.megabytes:,.0f} MB"


def compare(path, folder, args):
    content = path.read_bytes()
    unzipped = folder / path.name.removesuffix(".gz")  # pyAgrum reads no gzip
    unzipped.write_bytes(gzip.decompress(content) if path.suffix == ".gz" else content)
    ours = best_run([PLP, "query", unzipped, "--format", "json"], args.repeats, args.limit)
    theirs = best_run([args.python, "-c", AGRUM, unzipped], args.repeats, args.limit)
    ratio = difference = ""
    if ours.status == 0 and not theirs.status:
        ratio = f"{'over ' * (theirs.status is None)}{theirs.seconds / ours.seconds:.1f}x"
    if ours.status == theirs.status == 0:
        found = answers(ours)
        difference = f"{max(abs(found[atom] - p) for atom, p in answers(theirs).items()):.0e}"
    return [unzipped.stem, cell(ours, args.limit), cell(theirs, args.limit), ratio, difference]


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("networks", metavar="NETWORK", nargs="+", type=Path)
    parser.add_argument("--python", default=sys.executable, help="one that has pyAgrum")
    parser.add_argument("--repeats", type=int, default=3, help="the fastest run counts")
    parser.add_argument("--limit", type=float, default=60, help="seconds for one run")
    args = parser.parse_args()
    print(f"{machine()}\n")
    print("| Network | plp | pyAgrum | Speed-up | Largest difference |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for path in args.networks:
            print(f"| {' | '.join(compare(path, Path(folder), args))} |", flush=True)


if __name__ == "__main__":
    main()
