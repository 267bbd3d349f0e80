"""Time `plp query` beside other systems, as whole processes, on each family at growing sizes.

A peer's answers are compared with plp's, and its time counts only where they agree. The results go
to a JSON file, in which the families that were not run stay as they are, and on to `report.py`.

example:
  python benchmarks/families.py --peers /path/to/venv/bin --networks /path/to/bnlearn --out docs
"""

import argparse
import json
import math
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import report
import workloads
from timing import PLP, machine, run_process

SIZES = {
    "smokers": [4, 8, 12, 20, 32],
    "reliability": [3, 4, 5, 7, 9],
    "cascade": [6, 8, 12, 60, 500, 5000],
    "hmm": [5, 10, 50, 200, 2000, 20000],
    "diagnosis": [10, 20, 60, 100, 500],
    "pedigree": [5, 10, 30, 100, 400, 4000],
    "grid": [3, 5, 8, 12, 16, 20],
    "addition": [1, 2, 4, 15, 100, 1000],
    "joins": [200, 2000, 20000, 200000],
    "closure": [50, 200, 600, 2000],
    "grammar": [7, 9, 11, 13, 15],
    "events": [5, 10, 20, 200, 2000],
    "knowledge": [20, 50, 200, 2000],
    "knockout": [3, 4, 5, 7],
    "luggage": [10, 20, 40, 100],
    "queue": [10, 20, 60, 200],
}
# aspmc ignores evidence, and reads neither lists nor queries with variables.
ASPMC_FAMILIES = {"reliability", "cascade", "grid"}
ANSWER = re.compile(r"^(?:\[RESULT\] aspmc:)?\s*(\S+):\s+(\d[\d.e+-]*)\s*$", re.MULTILINE)


def peer_commands(family, args):
    """For each peer that is installed and takes the family, the ways to run it on model.pl."""

    def installed(program):
        return shutil.which(program, path=":".join(map(str, args.peers)) or None)

    commands = {}
    if problog := installed("problog"):
        commands["ProbLog"] = [(problog, "-k", kind, "model.pl") for kind in ("sdd", "ddnnf")]
    if family in ASPMC_FAMILIES and (aspmc := installed("aspmc")):
        commands["aspmc"] = [(aspmc, "-m", "problog", "-c", "model.pl")]
    if family == "network" and (python := installed("python")):
        script = str(Path(__file__).resolve().with_name("agrum_query.py"))
        commands["pyAgrum"] = [(python, script, "network.bif", "model.pl")]
    return commands


def time_plp(args, folder):
    """The figures of the median run, and the answers."""
    command = [args.plp, "query", "--format", "json", "model.pl"]
    runs = [run_process(command, args.plp_seconds, folder)]
    if runs[0].status != 0:
        return failure(runs[0], args.plp_seconds), None
    if runs[0].seconds < 2:
        runs += [run_process(command, args.plp_seconds, folder) for _ in range(2)]
    run = sorted(runs)[len(runs) // 2]
    figures = {"outcome": "right", "seconds": run.seconds, "megabytes": run.megabytes}
    return figures, json.loads(run.output.partition("\n")[0])["answers"]


def time_peer(commands, answers, limit, folder, timed_out):
    """The best outcome among a peer's commands, but for those in `timed_out`, which grows."""
    best = {"outcome": "skipped"}
    for command in commands:
        if command in timed_out:
            continue
        answered = best["outcome"] == "right"
        run = run_process(command, best["seconds"] if answered else limit, folder)
        if run.status == 0 and agrees(run.output, answers):
            best = {"outcome": "right", "seconds": run.seconds}
        elif not answered:
            best = best if best["outcome"] == "timeout" else failure(run, limit)
            if run.status is None:
                timed_out.add(command)
    return best


def failure(run, limit):
    if run.status is None:
        return {"outcome": "timeout", "seconds": limit}
    return {"outcome": "failed" if run.status else "differs"}


def agrees(output, answers):
    given = {atom: float(value) for atom, value in ANSWER.findall(output)}
    return answers is None or all(
        math.isclose(given.get(atom, 0), answers.get(atom, 0), rel_tol=1e-4, abs_tol=1e-7)
        for atom in given | answers
    )


def measure(family, sizes, args, folder):
    timed_out = set()
    for size in sizes:
        # A child's peak memory counts from this process's, which therefore stays small.
        generate = [sys.executable, workloads.__file__, family, str(size), str(args.seed)]
        (folder / "model.pl").write_bytes(subprocess.check_output(generate))
        if family == "network":
            (folder / "network.bif").write_text(workloads.plain_network_text(size))
        if family == "network" or args.keep_trying:
            timed_out.clear()
        figures, answers = time_plp(args, folder)
        row = {"size": size.name.split(".")[0] if family == "network" else size, "plp": figures}
        for peer, commands in peer_commands(family, args).items():
            row[peer] = time_peer(commands, answers, args.peer_seconds, folder, timed_out)
        print(family, report.summary(row), flush=True)
        yield row


def read_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("families", nargs="*", help="FAMILY, or FAMILY=SIZE,SIZE,... (default: all)")
    add("--plp", default=PLP)
    add("--peers", type=Path, action="append", default=[], help="a folder of programs, repeatable")
    add("--networks", type=Path, help="a folder of .bif or .bif.gz files, such as bnlearn's")
    add("--peer-seconds", type=float, default=10, help="a peer's time-out (default: 10)")
    add("--plp-seconds", type=float, default=30)
    add("--keep-trying", action="store_true", help="run a peer at sizes past its first time-out")
    add("--seed", type=int, default=0)
    add("--out", type=Path, default=Path("build"), help="the folder for the results")
    return parser.parse_args()


def main():
    args = read_arguments()
    args.peers = [folder.absolute() for folder in args.peers]
    sizes = dict(SIZES)
    if args.networks:
        sizes["network"] = sorted(args.networks.glob("*.bif*"), key=lambda p: p.stat().st_size)
    path = args.out / "families.json"
    args.out.mkdir(parents=True, exist_ok=True)
    results = json.loads(path.read_text()) if path.exists() else {"families": {}}
    results["machine"] = machine()
    for choice in args.families or sizes:
        family, _, listed = choice.partition("=")
        chosen = [int(size) for size in listed.split(",")] if listed else sizes[family]
        with tempfile.TemporaryDirectory() as folder:
            results["families"][family] = list(measure(family, chosen, args, Path(folder)))
        path.write_text(json.dumps(results) + "\n")
    report.write(results, args.out)


if __name__ == "__main__":
    main()
