"""Time two-terminal reliability of networks, as whole processes, beside Graphillion.

Graphillion's reliability takes only links that work both ways, so it sits out the one-way networks.
"""

import json
import sys
import tempfile
from argparse import ArgumentParser
from itertools import combinations, permutations
from pathlib import Path
from random import Random

from networks import cell
from timing import PLP, machine, run_process

GRAPHILLION = """
import json, sys
from graphillion import GraphSet, Universe
links, source, targets = json.load(open(sys.argv[1]))
chances = {(a, b): chance for a, b, chance in links}
Universe.set_universe(list(chances))
print(json.dumps([GraphSet.reliability(chances, [source, target]) for target in targets]))
"""


def grid(size, rng):
    last = size * size - 1
    across = [(node, node + 1) for node in range(last) if (node + 1) % size]
    return across + [(node, node + size) for node in range(last + 1 - size)], [last]


def mesh(size, rng):
    return list(combinations(range(size), 2)), [size - 1]


def scalefree(size, rng):
    """Each new node links to two others, and prefers those with many links."""
    links, ends = [(0, 1)], [0, 1]
    for new in range(2, size):
        for old in sorted({rng.choice(ends), rng.choice(ends)}):
            links.append((old, new))
            ends += [old, new]
    return links, range(size - 4, size)


def dense(size, rng):
    return list(permutations(range(size), 2)), range(1, size)


def digraph(size, rng):
    ring = {(node, (node + 1) % size) for node in range(size)}
    return sorted(ring.union(rng.sample(dense(size, rng)[0], 2 * size))), range(1, size)


TWO_WAY = {family.__name__: family for family in (grid, mesh, scalefree)}
FAMILIES = TWO_WAY | {family.__name__: family for family in (dense, digraph)}
NETWORKS = ["grid-8", "mesh-11", "scalefree-70", "dense-12", "digraph-20"]


def compare(name, folder, args):
    (family, size), rng = name.split("-"), Random(args.seed)
    pairs, targets = FAMILIES[family](int(size), rng)
    links = [(a, b, round(rng.uniform(0.1, 0.9), 2)) for a, b in pairs]
    lines = [f"{chance}::link({a},{b})." for a, b, chance in links]
    lines += ["reach(0).", "reach(Y) :- reach(X), link(X,Y)."]
    lines += ["reach(Y) :- reach(X), link(Y,X)."] * (family in TWO_WAY)
    program, graph = folder / "network.pl", folder / "network.json"
    program.write_text("\n".join([*lines, *(f"query(reach({node}))." for node in targets)]))
    graph.write_text(json.dumps([links, 0, list(targets)]))
    ours = run_process([PLP, "query", program, "--format", "json"], args.limit)
    row = [name, str(len(links)), cell(ours, args.limit), "", ""]
    if family in TWO_WAY:
        theirs = run_process([args.python, "-c", GRAPHILLION, graph], args.limit)
        row[3] = cell(theirs, args.limit)
        if ours.status == theirs.status == 0:
            found, expected = (json.loads(run.output.partition("\n")[0]) for run in (ours, theirs))
            chances = zip(targets, expected, strict=True)
            row[4] = f"{max(abs(found['answers'][f'reach({x})'] - p) for x, p in chances):.0e}"
    return row


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=NETWORKS, help="each as FAMILY-SIZE")
    parser.add_argument("--python", default=sys.executable, help="one that has Graphillion")
    parser.add_argument("--limit", type=float, default=7, help="seconds for each run")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print(f"{machine()}\n\n| Network | Links | plp | Graphillion | Largest difference |")
    print("|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for name in args.networks:
            print("| " + " | ".join(compare(name, Path(folder), args)) + " |", flush=True)


if __name__ == "__main__":
    main()
