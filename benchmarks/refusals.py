"""Time how soon plp refuses programs that are too wide: random clauses, graphs and networks.

example:
  python benchmarks/refusals.py /path/to/trees/nus9601.pl
"""

import argparse
import tempfile
from pathlib import Path
from random import Random

from timing import PLP, machine, run_process


def goals(atoms, signs):
    return ", ".join(
        ("" if signs >> place & 1 else "\\+") + f"x({atom})" for place, atom in enumerate(atoms)
    )


def clauses(size, rng):
    yield from (f"0.5::x({i})." for i in range(size))
    for _ in range(size * 5 // 2):
        yield f"broken :- {goals(rng.sample(range(size), 3), rng.getrandbits(3))}."
    yield "sound :- \\+broken. query(sound)."


def graph(size, rng):
    links = {tuple(rng.sample(range(size), 2)) for _ in range(5 * size)}
    yield from (f"0.5::link({a},{b})." for a, b in sorted(links))
    yield f"reached(0). reached(Y) :- reached(X), link(X,Y). query(reached({max(links)[1]}))."


def network(size, rng):
    yield from (f"0.5::x({i})." for i in range(3))
    for i in range(3, size):
        parents = rng.sample(range(max(0, i - 80), i), 3)
        yield from (
            f"{rng.uniform(0.1, 0.9):.2f}::x({i}) :- {goals(parents, x)}." for x in range(8)
        )
    yield from (f"evidence(x({i}))." for i in range(size - 80, size - 1, 2))
    yield f"query(x({size - 1}))."


PROGRAMS = {clauses: (100, 1000), graph: (100, 1000), network: (300, 3000)}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("files", nargs="*", type=Path, help="further programs")
    parser.add_argument("--limit", type=float, default=15, help="seconds for each run")
    args = parser.parse_args()
    print(f"{machine()}\n\n| Program | plp, s | Outcome |\n|---|--:|---|")
    with tempfile.TemporaryDirectory() as folder:
        for family, sizes in PROGRAMS.items():
            for size in sizes:
                args.files.append(path := Path(folder, f"{family.__name__}-{size}.pl"))
                path.write_text("\n".join(family(size, Random(0))))
        for path in args.files:
            run = run_process([PLP, "query", path], args.limit)
            outcome = {0: "answered", None: "stopped"}.get(run.status, "refused")
            print(f"| {path.stem} | {run.seconds:.1f} | {outcome} |", flush=True)


if __name__ == "__main__":
    main()
