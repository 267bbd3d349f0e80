"""Times every command and public method at three sizes, and writes build/commands.md.

The input is a plant whose machines wear each other out, which nothing in plp was tuned to.
"""

import argparse
import os
import random
import signal
import sys
import tempfile
import warnings
from functools import cached_property
from pathlib import Path
from time import perf_counter

from timing import PLP, machine, run_process

import plp
from plp import algebra

SIZES = 10, 100, 1000
ROWS, SAMPLES, ITERATIONS = 200, 1000, 5
SECONDS = 10
"""For one run. What takes longer is not tried at the next size."""


def plant(size, label=str):
    """Each machine is driven by one just before it, and each fifth by a second one too."""
    rng = random.Random(size)
    yield f"{label(0.1)}::worn(M) :- machine(M)."
    yield f"{label(0.4)}::worn(M) :- drives(D,M), worn(D)."
    yield f"{label(0.8)}::noisy(M) :- worn(M)."
    yield "0.05::noisy(M) :- machine(M)."
    yield "0.7::stops(M) :- worn(M), \\+serviced(M)."
    yield "utility(stops(M),-20) :- machine(M)."
    yield "utility(serviced(M),-2) :- machine(M)."
    for m in range(size):
        yield f"machine({m})."
        for driver in rng.sample(range(max(m - 4, 0), m), min(m, 1 + (m % 5 == 0))):
            yield f"drives({driver},{m})."


def network(size):
    """As BIF: three-valued nodes, each with the two before it as parents."""
    rng, states = random.Random(size), ("low", "mid", "high")

    def row():
        a, b = rng.randint(5, 45), rng.randint(5, 45)
        return f"{a / 100}, {b / 100}, {(100 - a - b) / 100};"

    yield "network plant {}"
    for n in range(size):
        yield f"variable n{n} {{ type discrete [ 3 ] {{ {', '.join(states)} }}; }}"
    for n in range(size):
        rows = " ".join(f"({a}, {b}) {row()}" for a in states for b in states)
        given, table = (f"| n{n - 1}, n{n - 2} ", rows) if n > 1 else ("", f"table {row()}")
        yield f"probability ( n{n} {given}) {{ {table} }}"


def write_inputs(size):
    rng, heard = random.Random(size), range(0, size, 3)
    upkeep = "0.3::serviced(M) :- machine(M)."
    evidence = [
        f"evidence(noisy({m}),{str(rng.random() < 0.3).lower()})." for m in range(1, size, 3)
    ]
    cells = (rng.choices(("true", "false", ""), (2, 5, 3), k=len(heard)) for _ in range(ROWS))
    files = {
        "plant.pl": [*plant(size), upkeep, *evidence, "query(worn(_))."],
        "choose.pl": [*plant(size), "?::serviced(M) :- machine(M).", *evidence],
        "fit.pl": [*plant(size, lambda _: "t(_)"), upkeep],
        "rates.pl": [
            *plant(size),
            "parameter(r,beta(3,7)).",
            upkeep.replace("0.3", "r"),
            *evidence,
        ],
        "heat.pl": [*plant(size), upkeep, *evidence, "normal(20,5)::heat(M) :- worn(M)."],
        "rows.csv": [",".join(f"noisy({m})" for m in heard), *map(",".join, cells)],
        "net.bif": network(size),
    }
    for name, lines in files.items():
        Path(name).write_text("\n".join(lines) + "\n")


COMMANDS = [
    "query plant.pl",
    "query plant.pl --compiler sdd",
    "query plant.pl --semantics credal",
    "query plant.pl --approximate --tolerance 0.02",
    "query plant.pl --anytime",
    "query plant.pl --do serviced(0) -q stops(_)",
    "query plant.pl --what-if \\+worn(0)",
    "query rates.pl --draws 1000 -q stops(_)",
    "query net.bif",
    "batch plant.pl rows.csv",
    "compile plant.pl --observable noisy(_) -o plant.plpc",
    "query plant.plpc -e noisy(0)",
    "batch plant.plpc rows.csv",
    "mpe plant.pl",
    "map plant.pl",
    f"sample plant.pl -n {SAMPLES}",
    "sample heat.pl -n 100 -q heat({last})",
    f"learn fit.pl rows.csv --iterations {ITERATIONS}",
    "decide choose.pl",
    "explain plant.pl -q stops({last})",
    "explain plant.pl -q worn({last}) --cut-sets",
    "count plant.pl stops(_)",
    "suggest plant.pl -q worn({last}) --among noisy(_)",
    "entropy plant.pl",
    "utility plant.pl",
    "polynomial plant.pl stops(_) --at {point}",
    "import net.bif",
    "analyze plant.pl",
    "export ground plant.pl",
    "export cnf plant.pl",
    "export sdd plant.pl -o out.sdd",
    "export circuit plant.pl -o out.npz",
    "export bn plant.pl -o out.bif",
    "export chain-graph plant.pl -o out.dot",
    "export graph plant.pl -o out.dot",
]


class Objects:
    """What methods are called on. Each is made before the clock starts."""

    def __init__(self, size):
        self.size, self.last = size, size - 1
        self.text, self.model = Path("plant.pl").read_text(), plp.load("plant.pl")

    @cached_property
    def compiled(self):
        return self.model.compile(observable="noisy(_)")

    @cached_property
    def polynomial(self):
        return self.model.polynomial("stops(_)")

    @cached_property
    def circuit(self):
        return self.model.circuit("worn(_)")


METHODS = {
    "parse": ("text", lambda text, o: plp.parse(text)),
    "Model.ground": ("model", lambda m, o: m.ground()),
    "Model.query": ("model", lambda m, o: m.query()),
    "Model.with_facts": ("model", lambda m, o: m.with_facts("spare", zip(range(o.size)))),
    "Model.with_virtual_evidence, query": (
        "model",
        lambda m, o: m.with_virtual_evidence(
            {f"stops({i})": (2, 1) for i in range(o.size)}
        ).query(),
    ),
    "Model.solve": ("model", lambda m, o: list(m.solve("stops(M)"))),
    "Model.batch": ("model", lambda m, o: m.batch("rows.csv")),
    "Model.mpe(k=100)": ("model", lambda m, o: m.mpe(k=100)),
    "Model.given_count": ("model", lambda m, o: m.given_count("stops(_)", o.size // 5)),
    "Model.divergence": ("model", lambda m, o: m.divergence(evidence="noisy(0)")),
    "Model.circuit": ("model", lambda m, o: m.circuit("worn(_)")),
    "CompiledModel.query": ("compiled", lambda c, o: c.query(evidence="noisy(0)")),
    "CompiledModel.batch": ("compiled", lambda c, o: c.batch("rows.csv")),
    "CompiledModel.save, load": ("compiled", lambda c, o: (c.save("c.plpc"), plp.load("c.plpc"))),
    "CompiledModel.export_circuit": ("compiled", lambda c, o: c.export_circuit()),
    "Polynomial at a point": ("polynomial", lambda p, o: p(*[0.5] * o.size)),
    "circuit.marginals": ("circuit", lambda c, o: c.marginals()),
    "circuit.properties": ("circuit", lambda c, o: c.properties()),
    "algebra.multiply": ("circuit", lambda c, o: algebra.multiply(c, c)),
    "algebra.cauchy_schwarz": ("circuit", lambda c, o: algebra.cauchy_schwarz(c, c)),
}


def time_command(command, objects):
    words = command.format(last=objects.last, point=",".join(["0.5"] * objects.size)).split()
    run = run_process([PLP, *words], SECONDS)
    if run.status:
        print(command, objects.size, run.output[-400:], file=sys.stderr)
    return f"over {SECONDS}" if run.status is None else "refused" if run.status else run.seconds


def time_method(name, objects):
    def give_up(*_):
        raise TimeoutError

    subject, call = METHODS[name]
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(SECONDS)
    try:
        made = getattr(objects, subject)
        if objects.size == SIZES[0]:
            call(made, objects)  # imports what it needs
        start = perf_counter()
        call(made, objects)
        return perf_counter() - start
    except TimeoutError:
        return f"over {SECONDS}"
    except plp.PlpError as error:
        print(name, objects.size, error, file=sys.stderr)
        return "refused"
    finally:
        signal.alarm(0)


def measure(only):
    """For each row, its seconds or the reason for none, at each size."""
    jobs = [(f"plp {command}", time_command, command) for command in COMMANDS]
    jobs += [(name, time_method, name) for name in METHODS]
    rows = {title: [] for title, _, _ in jobs if not only or any(x in title for x in only)}
    for size in SIZES:
        write_inputs(size)
        objects = Objects(size)
        for title, timer, job in jobs:
            if (cells := rows.get(title)) is not None:
                is_too_slow = cells and str(cells[-1]).startswith("over")
                cells.append(cells[-1] if is_too_slow else timer(job, objects))
    return rows


def table(rows):
    yield f"| | {' | '.join(f'{size:,} machines' for size in SIZES)} | Last step |"
    yield "|---|" + "--:|" * (len(SIZES) + 1)
    for title, cells in rows.items():
        shown = [cell if isinstance(cell, str) else f"{cell:#.3g}".rstrip(".") for cell in cells]
        is_timed = not any(isinstance(cell, str) for cell in cells[-2:])
        growth = f"{cells[-1] / cells[-2]:.1f}x" if is_timed else ""
        yield f"| `{title.format(last='LAST', point='0.5,...')}` | {' | '.join(shown)} | {growth} |"


def report(rows):
    return f"""# Every command and method, at three sizes

`python benchmarks/commands.py` wrote this on {machine()}.

The figures are seconds of one run: of the whole process for a command, of the call for a method.
The program has about five choices and one query for each machine, and evidence on every third.
`rows.csv` has {ROWS} rows, and a column for every third machine. The network has a node for each.
The last step makes the input ten times as large, so well above 10x there is more than linear.

A method that a command just calls and prints is timed through that command. `tensors.py` times
the torch layers.

{chr(10).join(table(rows))}
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="print just the rows that contain these words")
    only, target = parser.parse_args().only, Path("build/commands.md").resolve()
    target.parent.mkdir(exist_ok=True)
    warnings.simplefilter("ignore", plp.PlpWarning)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        rows = measure(only)
    print(*table(rows), sep="\n")
    if not only:
        target.write_text(report(rows))


if __name__ == "__main__":
    main()
