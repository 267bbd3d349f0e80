"""Time `plp query` on programs about interchangeable individuals, as whole processes."""

import sys
import tempfile
from pathlib import Path

from timing import PLP, machine, run_process

PROGRAMS = {
    "covers": """{p}::writes(X,Y) :- person(X), person(Y).
        sender(X) :- writes(X,_). reader(Y) :- writes(_,Y).
        evidence(sender(X)) :- between(1,{known},X). evidence(reader(X)) :- between(1,{known},X).
        query(writes(1,1)).""",
    "contacts": """0.2::carries(X) :- person(X). 0.3::frail(X) :- person(X).
        {p}::meets(X,Y) :- person(X), person(Y). outbreak :- carries(X), meets(X,Y), frail(Y).
        evidence(outbreak, false). query(carries(1)).""",
}


def main():
    print(machine(), "\n\n| Program | Individuals | Time |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for name, text in PROGRAMS.items():
            for size in (100, 1000, 10_000):
                path = Path(folder) / f"{name}.pl"
                rules = text.format(p=2 / size, known=size // 10)
                path.write_text(f"person(X) :- between(1,{size},X).\n{rules}\n")
                if (run := run_process([PLP, "query", str(path)])).status != 0:
                    sys.exit(run.output)
                print(f"| {name} | {size:,} | {run.seconds:.2f} s |")


if __name__ == "__main__":
    main()
