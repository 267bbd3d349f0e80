"""Time plp beside SCRAM on fault trees that are written as programs.

Each tree is written back as Open-PSA for SCRAM. A program has a clause on each line: labelled facts
for its events, one query, and rules over events, gates, their negations and `atleast(K, [...])`.

example:
  python benchmarks/trees.py /path/to/trees --only edfpa14p edfpa14r --limit 20
"""

import argparse
import json
import re
import tempfile
from collections import defaultdict
from math import log
from pathlib import Path
from statistics import NormalDist
from xml.etree.ElementTree import Element, ElementTree, SubElement

from timing import PLP, machine, run_process

DRAWS, ERROR_FACTOR, LEVEL = 10_000, 3, 0.95
SIGMA = log(ERROR_FACTOR) / NormalDist().inv_cdf(LEVEL)
EVENT = re.compile(r"^([\d.e-]+)::(.*)\.$", re.MULTILINE)
RULE = re.compile(r"^(\w+) :- (.*)\.$", re.MULTILINE)
GOAL = re.compile(r"at_?least\((\d+), *\[(.*?)\]\)|(\\\+)? *(\w+(?:\(\w+\))?)")

# For each task, the arguments of plp and of SCRAM, and where SCRAM's report has the figure. SCRAM
# always lists products, so they are limited to one event where they are not wanted.
TASKS = {
    "probability": (["query"], ["-l", "1"], r'<sum-of-products[^>]* probability="(.*?)"'),
    "cut-sets": (
        ["explain", "--cut-sets"],
        ["--importance", "true", "-l", "1000"],
        r'<sum-of-products[^>]* products="(.*?)"',
    ),
    "draws": (
        ["query", "--draws", str(DRAWS)],
        ["-l", "1", "--uncertainty", "true", "--num-trials", str(DRAWS)],
        r'<mean value="(.*?)"',
    ),
}


def open_psa(text, uncertain):
    """The tree in the Open-PSA format. If `uncertain`, each label is the mean of a lognormal."""
    events = {atom: label for label, atom in EVENT.findall(text)}
    gates = defaultdict(list)
    for head, body in RULE.findall(text):
        gates[head].append(body)
    root = Element("opsa-mef")
    tree = SubElement(root, "define-fault-tree", name="tree")

    def name(atom):
        return re.sub(r"\W", "_", atom)

    def gate(atom, kind, inputs, **attributes):
        parent = SubElement(tree, "define-gate", name=name(atom))
        if len(inputs := list(dict.fromkeys(inputs))) > 1 or kind == "not":
            parent = SubElement(parent, kind, attributes)
        for x in inputs:
            SubElement(parent, "basic-event" if x in events else "gate", name=name(x))
        return atom

    def part(kind, inputs, **attributes):
        if len(inputs) == 1 and kind != "not":
            return inputs[0]
        return gate(f"part{len(tree)}", kind, inputs, **attributes)

    def goals(body):
        return [
            part("atleast", goals(among), min=k) if k else part("not", [atom]) if negated else atom
            for k, among, negated, atom in GOAL.findall(body)
        ]

    for head, bodies in gates.items():
        if len(bodies) > 1:
            gate(head, "or", [part("and", goals(body)) for body in bodies])
        else:
            gate(head, "and", goals(bodies[0]))
    for atom, label in events.items():
        parent = SubElement(tree, "define-basic-event", name=name(atom))
        if uncertain:
            parent = SubElement(parent, "lognormal-deviate")
        for value in (label, ERROR_FACTOR, LEVEL) if uncertain else (label,):
            SubElement(parent, "float", value=str(value))
    return ElementTree(root)


def with_parameters(text):
    """The program with the same lognormals, each given by its logarithm's mean and deviation."""

    def uncertain(match):
        name, mu = f"p{match.start()}", log(float(match[1])) - SIGMA**2 / 2
        return f"parameter({name}, lognormal({mu}, {SIGMA})).\n{name}::{match[2]}."

    return EVENT.sub(uncertain, text)


def figure(report):
    if "explanations" in report:
        return next(iter(report["explanations"].values()))["cut_sets"]["count"]
    return f"{next(iter(report['answers'].values())):.6g}"


def cells(run, answer):
    if run.status == 0:
        return f"{run.seconds:.2f} | {answer()}"
    return f"over {run.seconds:.0f} | " if run.status is None else "failed | "


def compare(text, task, limit, folder):
    ours, theirs, pattern = TASKS[task]
    program, tree, report = folder / "tree.pl", folder / "tree.xml", folder / "report.xml"
    program.write_text(with_parameters(text) if task == "draws" else text)
    open_psa(text, task == "draws").write(tree)
    plp = run_process([PLP, *ours, program, "--format", "json"], limit)
    scram = run_process(
        ["scram", "--bdd", "--probability", "true", *theirs, tree, "-o", report], limit
    )

    def reported():
        with report.open() as file:
            return re.search(pattern, file.read(1 << 22))[1]

    both = plp.status == scram.status == 0
    return (
        cells(plp, lambda: figure(json.loads(plp.output.splitlines()[0]))),
        cells(scram, reported),
        f"{scram.seconds / plp.seconds:.1f}" if both else "",
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", metavar="TREE", help="by default, all in the folder")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--limit", type=float, default=30, help="seconds for each run")
    args = parser.parse_args()
    print(f"{machine()}\n\n| Tree | Task | plp, s | Answer | SCRAM, s | Answer | Ratio |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for path in sorted(args.folder.glob("*.pl")):
        for task in args.tasks if not args.only or path.stem in args.only else ():
            with tempfile.TemporaryDirectory() as folder:
                row = compare(path.read_text(), task, args.limit, Path(folder))
            print(f"| {path.stem} | {task} | {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
