"""Time `plp count` beside `plp query` for all the same atoms' marginals, as whole processes.

The mean of the counts must equal the sum of the marginals.
"""

import json
import math
import sys
import tempfile
from pathlib import Path
from random import Random

import workloads
from timing import PLP, machine, run_process

REPEATS = 3


def facts(size):
    rng = Random(size)
    return "".join(f"{rng.randint(1, 999) / 1000}::f({i}).\n" for i in range(size))


def best(*words):
    runs = [run_process([PLP, *map(str, words), "--format", "json"]) for _ in range(REPEATS)]
    if runs[0].status != 0:
        sys.exit(runs[0].output)
    return min(run.seconds for run in runs), json.loads(runs[0].output)


def row(name, text, pattern, folder):
    path = folder / f"{name}.pl"
    path.write_text("".join(x for x in text.splitlines(True) if not x.startswith("query(")))
    marginals, answers = best("query", path, "-q", pattern)
    counting, counts = best("count", path, pattern)
    conditioning, _ = best("count", path, pattern, "--given", round(counts["mean"]))
    if not math.isclose(counts["mean"], math.fsum(answers["answers"].values())):
        sys.exit(f"{name}: the counts and the marginals disagree")
    times = f"{marginals:.2f} s | {counting:.2f} s | {counting / marginals:.1f}x"
    return f"| {name} | {len(answers['answers']):,} | {times} | {conditioning:.2f} s |"


def main():
    cases = [
        ("cascade-500", workloads.program("cascade", 500), "failed(_)"),
        ("facts-2000", facts(2000), "f(_)"),
        ("facts-20000", facts(20_000), "f(_)"),
    ]
    print(machine())
    print("| Program | Atoms | All marginals | Counts | Ratio | `--given` |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for case in cases:
            print(row(*case, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
