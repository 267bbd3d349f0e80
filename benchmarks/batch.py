"""Time `Model.batch`, compiling included, on rows of Bayesian networks, beside a pyAgrum loop.

Each row observes a random half of a network's leaves in a sampled world, and gets every marginal.
The peers must be installed beside plp.

example:
  python benchmarks/batch.py /path/to/alarm.bif.gz /path/to/hailfinder.bif.gz --csv-rows 1000000
"""

import argparse
import multiprocessing
import re
import tempfile
from itertools import cycle, islice
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas
import pyagrum
import workloads
from timing import PLP, machine, run_process, time_call

import plp

PEER_PATIENCE = 30


def load(path, folder):
    """The network for pyAgrum, and its program without queries or evidence."""
    (folder / "network.bif").write_text(workloads.plain_network_text(path))
    program = workloads.program("network", path)
    program = re.sub(r"^(query|evidence)\(.*\n", "", program, flags=re.MULTILINE)
    return pyagrum.loadBN(str(folder / "network.bif")), program


def draw_worlds(network, count, rng):
    """For each node, its state in each of so many sampled worlds."""
    states = {}
    for node in network.topologicalOrder():
        table = network.cpt(node)
        parents = [states[network.idFromName(name)] for name in reversed(table.names[1:])]
        bounds = table.toarray()[tuple(parents)].cumsum(axis=-1)
        states[node] = (rng.random((count, 1)) * bounds[..., -1:] >= bounds).sum(axis=1)
    return states


def draw_rows(network, leaves, count):
    """Rows, each a dict from nodes to states. They differ, if the network has so many."""
    rng, rows = np.random.default_rng(0), {}
    for _ in range(20):
        worlds = draw_worlds(network, count, rng)
        seen = np.where(rng.random((len(leaves), count)) < 0.5, [worlds[n] for n in leaves], -1)
        rows |= dict.fromkeys(map(tuple, seen.T.tolist()))
        if len(rows) >= count:
            break
    return [
        {node: state for node, state in zip(leaves, row, strict=True) if state >= 0}
        for row in islice(cycle(rows), count)
    ]


def time_agrum(folder, rows, seconds):
    """Answer rows for about so long. Return their number, the time of each and the last answer."""
    network = pyagrum.loadBN(str(folder / "network.bif"))
    inference, nodes = pyagrum.LazyPropagation(network), sorted(network.nodes())
    start, count = perf_counter(), 0
    while count < len(rows) and (not count or perf_counter() - start < seconds):
        inference.setEvidence(rows[count])
        inference.makeInference()
        posteriors = [inference.posterior(node) for node in nodes]
        count += 1
    return count, (perf_counter() - start) / count, [x.tolist() for x in posteriors]


def in_child(function, *arguments):
    """On a wide network the peer may run out of time or memory."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        task = pool.apply_async(function, arguments)
        task.wait(PEER_PATIENCE)
        return task.get() if task.ready() and task.successful() else (0, None, None)


def problog_seconds(program, atoms, observable, rows):
    """For one row, after compiling once, with the faster of its compilers. None if both fail."""
    seconds = []
    for compiler in ("sdd", "ddnnf"):
        with multiprocessing.get_context("fork").Pool(1) as pool:
            task = pool.apply_async(problog_rows, (compiler, program, atoms, observable, rows))
            task.wait(20)
            seconds += [task.get()] if task.ready() and task.successful() else []
    return min(seconds, default=None)


def problog_rows(compiler, program, atoms, observable, rows):
    from problog import get_evaluatable
    from problog.logic import Term
    from problog.program import PrologString

    program += "".join(f"query({atom})." + "\n" for atom in atoms)
    program += "".join(f"evidence({atom},none)." + "\n" for atom in observable)
    compiled = get_evaluatable(compiler).create_from(PrologString(program))
    rows = [{Term.from_string(atom): True for atom in row} for row in rows]
    start = perf_counter()
    for row in rows:
        compiled.evaluate(evidence=row)
    return (perf_counter() - start) / len(rows)


def time_command(program, queries, frame, count, folder):
    (folder / "model.pl").write_text(program + "".join(f"query({q}).\n" for q in queries))
    header, *lines = frame.astype("Int64").to_csv(index=False).splitlines(keepends=True)
    with (folder / "rows.csv").open("w") as rows:
        rows.write(f"id,{header}")
        rows.writelines(f"{n},{line}" for n, line in enumerate(islice(cycle(lines), count)))
    for jobs in ("1", "2"):
        command = [PLP, "batch", "model.pl", "rows.csv", "-o", "/dev/null", "--jobs", jobs]
        run = run_process(command, folder=folder)
        assert run.status == 0, run.output
        figures = f"{count:,} rows, {run.seconds:.1f} s, {run.megabytes:.0f} MB"
        print(f"  plp batch --jobs {jobs}: {figures}")


def measure(path, args, folder):
    network, program = load(path, folder)
    nodes = sorted(network.nodes())
    leaves = [node for node in nodes if not network.children(node)]
    rows = draw_rows(network, leaves, args.rows)
    queries = [f"v{node}(_)" for node in nodes]
    dicts = [{f"v{node}({state})": True for node, state in row.items()} for row in rows]
    repeats = 3 if len(nodes) < 100 else 1
    seconds, results = time_call(lambda: plp.parse(program).batch(dicts, queries), repeats)
    ours = seconds / len(rows)
    count, agrum, posteriors = in_child(time_agrum, folder, rows, args.peer_seconds)
    figures = f"{path.name:20}{len(rows):,} rows, Model.batch {ours * 1e6:,.1f} us a row, "
    if not count:
        print(f"{figures}pyAgrum no answer in {PEER_PATIENCE} s", flush=True)
        return
    for node, posterior in zip(nodes, posteriors, strict=True):
        found = [results[count - 1].get(f"v{node}({state})", 0) for state in range(len(posterior))]
        assert np.allclose(found, posterior, atol=1e-5)
    print(f"{figures}pyAgrum {agrum * 1e6:,.1f}: {agrum / ours:,.1f}x", flush=True)
    if not (args.compiled or args.problog or args.csv_rows):
        return

    seconds, compiled = time_call(
        lambda: plp.parse(program).compile(queries, [f"v{node}(_)" for node in leaves]), 1
    )
    print(f"  {len(compiled.queries)} marginals, compiled in {seconds:.2f} s")
    few = rows[:count]
    peers = {"pyAgrum": agrum}
    if args.problog:
        peers["ProbLog"] = problog_seconds(
            program, compiled.queries, compiled.observable, dicts[:3]
        )
    for peer, seconds in peers.items():
        print(
            f"  {peer:24}" + (f"{seconds * 1e6:10.1f} us a row" if seconds else "no answer in 20 s")
        )

    array = np.array([[row.get(atom, -1) for atom in compiled.observable] for row in dicts])
    frame = pandas.DataFrame(rows, columns=leaves).rename(columns="v{}(_)".format)
    ways = {
        "compiled.query": (
            len(few),
            lambda: [compiled.query((), row) for row in dicts[: len(few)]],
        ),
        "compiled.batch, dicts": (len(rows), lambda: compiled.batch(dicts)),
        "compiled.batch, array": (len(rows), lambda: compiled.batch(array)),
        "compiled.batch, frame": (len(rows), lambda: compiled.batch(frame)),
    }
    for way, (count, call) in ways.items():
        each = time_call(call, 5)[0] / count
        ratios = ", ".join(f"{other / each:,.1f}x {peer}" for peer, other in peers.items() if other)
        print(f"  {way:24}{each * 1e6:10.1f} us a row  {ratios}")
    if args.csv_rows:
        time_command(program, queries, frame, args.csv_rows, folder)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("networks", nargs="+", type=Path, help=".bif or .bif.gz files")
    parser.add_argument("--rows", type=int, default=5_000)
    parser.add_argument("--peer-seconds", type=float, default=1, help="for pyAgrum's loop")
    parser.add_argument("--compiled", action="store_true", help="also time a compiled model")
    parser.add_argument("--problog", action="store_true", help="time ProbLog too")
    parser.add_argument("--csv-rows", type=int, help="also run `plp batch` on so many rows")
    args = parser.parse_args()
    print(machine())
    plp.parse("0.5::a(1). c :- a(X).").batch([{"c": False}], ["a(_)"])  # imports are not timed
    for path in args.networks:
        with tempfile.TemporaryDirectory() as folder:
            measure(path, args, Path(folder))


if __name__ == "__main__":
    main()
