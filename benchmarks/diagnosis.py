"""Time `map`, `suggest` and `explain` on a network of `ill/1` and `sign/1` with its evidence.

example:
  python benchmarks/diagnosis.py /path/to/clinic-10.pl
"""

import argparse

from timing import PLP, machine, run_process

TASKS = [
    ["map", "-q", "ill(_)"],
    ["suggest", "-q", "ill(5)", "--among", "sign(_)"],
    ["suggest", "-q", "ill(_)", "--among", "sign(_)"],
    ["explain", "-q", "ill(5)"],
]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("program")
    program = parser.parse_args().program
    print(f"{machine()}\n\n| Command | Seconds | MB |\n|---|--:|--:|")
    for task in TASKS:
        run = run_process([PLP, *task, program], 30)
        seconds = f"{run.seconds:.2f}" if run.status == 0 else "no answer"
        print(f"| `{' '.join(task)}` | {seconds} | {run.megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
