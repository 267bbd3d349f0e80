"""Time learning, sampling, MPE and decisions beside ProbLog, in one run.

An iteration of learning is timed inside each system, after compiling. A sample of plp's is a whole
process that writes a million, divided by that; ProbLog's leave out its start. MPE and decisions are
whole processes.

example:
  python benchmarks/tasks.py --peers /path/to/venv/bin
"""

import argparse
import json
import re
import tempfile
from pathlib import Path
from random import Random

import workloads
from timing import PLP, machine, run_process

import plp

PROBLOG_ITERATION = """
import sys, time
from problog.learning.lfi import LFIProblem, read_examples
from problog.program import PrologFile
problem = LFIProblem(PrologFile(sys.argv[1]), list(read_examples(sys.argv[2])), normalize=True)
problem.prepare()
start = time.perf_counter()
for _ in range(2):
    problem.step()
print((time.perf_counter() - start) / 2)
"""
PROBLOG_SAMPLE = """
import sys, time
from problog.program import PrologFile
from problog.tasks.sample import sample
samples, count = sample(PrologFile(sys.argv[1]), n=0), 0
next(samples)
start = time.perf_counter()
while time.perf_counter() - start < 3:
    next(samples)
    count += 1
print((time.perf_counter() - start) / count)
"""


def network_to_learn(rng):
    """Eight atoms with 20 probabilities: two roots, and three each with one and two parents."""
    parents = [(), (), (0,), (1,), (0, 1), (2, 3), (4,), (5, 6)]
    for node, own in enumerate(parents):
        for row in range(2 ** len(own)):
            body = ", ".join("\\+" * (row >> i & 1) + f"x{parent}" for i, parent in enumerate(own))
            yield f"{rng.uniform(0.1, 0.9):.2f}::x{node}{' :- ' * bool(own)}{body}.\n"


def guards_on_a_tree(nodes):
    """Each link pays if a guard at either end is awake. Links at one node share that chance."""
    rng = Random(nodes)
    lines = ["safe(X,Y) :- link(X,Y), (on(X) ; on(Y)).", "on(X) :- guard(X), awake(X)."]
    for node in range(nodes):
        lines.append(f"?::guard({node}). {rng.uniform(0.5, 0.95):.2f}::awake({node}).")
        lines.append(f"utility(guard({node}), {-rng.randint(2, 6)}).")
        if node:
            link = f"{rng.randrange(node)},{node}"
            lines.append(f"link({link}). utility(safe({link}), {rng.randint(2, 9)}).")
    return "\n".join(lines) + "\n"


class Race:
    def __init__(self, folder, peers, seconds):
        self.folder, self.peers, self.seconds = Path(folder), Path(peers), seconds

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return str(self.folder / name)

    def ours(self, *words):
        """The fastest of three runs."""
        runs = [run_process([PLP, *words]) for _ in range(3)]
        assert runs[0].status == 0, runs[0].output
        return min(runs)

    def theirs(self, program, *words):
        run = run_process([self.peers / program, *words], self.seconds, self.folder)
        assert run.status in (0, None), run.output
        return run

    def inside_problog(self, script, *files):
        run = self.theirs("python", "-c", script, *files)
        return float(run.output.split()[0]) if run.status == 0 else None

    def report(self, job, ours, theirs, is_bound=False):
        over = "over " * is_bound
        peer = f"{over}{theirs:.3g} s | {over}{theirs / ours:,.0f}x" if theirs else "no answer | "
        print(f"| {job} | {ours:.3g} s | {peer} |", flush=True)

    def learn(self):
        rng = Random(0)
        truth = "".join(network_to_learn(rng))
        examples = [
            "".join(
                f"evidence({a},{str(v).lower()}).\n" for a, v in row.items() if rng.random() < 0.7
            )
            for row in plp.parse(truth).sample(n=1000, seed=0).dicts()
        ]
        model = self.write("learn.pl", re.sub(r"0\.\d+", "t(_)", truth))
        data = self.write("learn.ev", "---\n".join(examples))
        with plp.limited() as monitor:
            fit = plp.load(model).learn(data)
        ours = monitor.stages["learn"].seconds / fit.iterations
        job = "learn 20 parameters from 1,000 examples, 30% missing: an iteration"
        self.report(job, ours, self.inside_problog(PROBLOG_ITERATION, model, data))

    def individuals(self):
        rng, people = Random(0), range(300)
        rules = "t(_)::ill(X) :- person(X).\nt(_)::sign(X) :- ill(X).\n0.1::sign(X) :- person(X).\n"
        model = self.write("people.pl", rules + "".join(f"person({x}).\n" for x in people))
        seen = (f"evidence(sign({x}),{str(rng.random() < 0.4).lower()}).\n" for x in people)
        data = self.write("people.ev", "---\n".join(seen))
        ours, theirs = self.ours("learn", model, data), self.theirs("problog", "lfi", model, data)
        job = "learn from 300 examples about different individuals"
        self.report(job, ours.seconds, theirs.seconds, theirs.status is None)

    def sample(self):
        for family, size in (("smokers", 8), ("grid", 8)):
            model = self.write("sample.pl", workloads.program(family, size))
            ours = self.ours("sample", model, "-n", "1e6", "-o", str(self.folder / "samples.csv"))
            theirs = self.inside_problog(PROBLOG_SAMPLE, model)
            self.report(f"sample {family}-{size}: a sample", ours.seconds / 1e6, theirs)

    def mpe(self):
        for family, size in (("hmm", 5), ("hmm", 50)):
            model = self.write("mpe.pl", workloads.program(family, size))
            ours, theirs = self.ours("mpe", model), self.theirs("problog", "mpe", model)
            self.report(f"mpe {family}-{size}", ours.seconds, theirs.seconds, theirs.status is None)

    def decide(self):
        small, large = (self.write(f"tree{n}.pl", guards_on_a_tree(n)) for n in (14, 80))
        ours, theirs = (
            self.ours("decide", small, "--format", "json"),
            self.theirs("problog", "dt", small),
        )
        if theirs.status == 0:
            score = float(re.search(r"SCORE: (\S+)", theirs.output)[1])
            assert abs(json.loads(ours.output)["utility"] - score) < 1e-6
        is_bound = theirs.status is None
        self.report("14 decisions on a tree", ours.seconds, theirs.seconds, is_bound)
        ours = self.ours("decide", large)
        self.report("80 decisions, beside ProbLog's 14", ours.seconds, theirs.seconds, is_bound)


def main():
    tasks = ["learn", "individuals", "sample", "mpe", "decide"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=f"of {', '.join(tasks)}")
    parser.add_argument("--peers", required=True, help="the folder with ProbLog and its Python")
    parser.add_argument("--peer-seconds", type=float, default=120, help="for each of its runs")
    args = parser.parse_args()
    print(f"{machine()}\n\n| Job | plp | ProbLog | Ratio |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        race = Race(folder, args.peers, args.peer_seconds)
        for task in args.tasks or tasks:
            getattr(race, task)()


if __name__ == "__main__":
    main()
