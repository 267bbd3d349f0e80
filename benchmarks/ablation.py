"""Switch off each compiler, rewrite and short cut in turn, and show which programs notice.

A piece is switched off only for the programs in which it did something. Times are the processor
seconds of `Model.query`, without imports. A piece that no program misses should be deleted.
"""

import argparse
import math
import multiprocessing
import pkgutil
import resource
import warnings
from collections import defaultdict
from importlib import import_module
from pathlib import Path
from random import Random
from time import process_time

import constraints
import numpy as np
import phrasings
import workloads

import plp
from plp.compile.router import COMPILERS, Router
from plp.costs import Costs
from plp.ground import engine
from plp.inference import subject
from plp.theory.rewrites import REWRITES

SIZES = {
    "smokers": 48, "grid": 18, "reliability": 8, "cascade": 100, "hmm": 500, "diagnosis": 200,
    "pedigree": 200, "joins": 20000, "closure": 600, "addition": 100, "grammar": 13, "events": 50,
    "knowledge": 100, "knockout": 5, "luggage": 40, "queue": 100,
}  # fmt: skip
STAND_INS = {
    "inference.subject:Subject.lifted_plan": lambda *_: None,
    "inference.whole_tables:answers_by_tables": lambda *_: None,
    "compile.arrays.marginals:marginals_of_values": lambda x, *_: np.full(len(x.choices), np.nan),
    "compile.arrays.marginals:shared_marginals": lambda _, hard, *__: np.full(len(hard), np.nan),
    "compile.elimination:_frontier_order": lambda graph, _: list(range(len(graph.sizes))),
    "compile.elimination:_lightest_bag_order": lambda graph, *_: list(range(len(graph.sizes))),
    "compile.tables.jointree:JoinTree.anneal": lambda tree, _: tree,
    "compile.tables.joins:classify": None,
}
"""What takes the place of each short cut."""
NOTICED = 1.3


def noisy_or(rng):
    """Some of 300 findings is seen, each with four of 150 causes."""
    yield "0.05::cause(_). some :- finding(_). evidence(some). query(cause(0))."
    for finding in range(300):
        yield from (f"0.5::finding({finding}) :- cause({x})." for x in rng.sample(range(150), 4))


def programs(files):
    yield from ((f"{name}-{size}", workloads.program(name, size)) for name, size in SIZES.items())
    yield "constraints-10", "\n".join(constraints.as_program(10))
    yield "noisy-or", "\n".join(noisy_or(Random(0)))
    for problem in phrasings.PROBLEMS:
        for way, text in problem(Random(0)).items():
            yield f"{problem.__name__}, {way}", text
    yield from ((path.stem, path) for path in files)


def replace_function(home, make):
    module, _, path = home.partition(":")
    owner, (*parents, name) = import_module(f"plp.{module}"), path.split(".")
    for parent in parents:
        owner = getattr(owner, parent)
    setattr(owner, name, make(getattr(owner, name)))


def run(program, off, seconds):
    """Return the seconds, the answers and the pieces that did something. It patches plp."""
    resource.setrlimit(resource.RLIMIT_CPU, (math.ceil(seconds),) * 2)
    used = set()

    def noting(name, function, did=lambda result, *_: result is not None):
        def noted(*arguments):
            if did(result := function(*arguments), *arguments):
                used.add(name)
            return result

        return noted

    for home, stand_in in STAND_INS.items():
        replace_function(home, lambda x, h=home, s=stand_in: s if h == off and s else noting(h, x))
    rewrites = [
        x._replace(apply=noting(x.apply.__name__, x.apply, lambda new, old, _: new is not old))
        for x in REWRITES
        if x.apply.__name__ != off
    ]
    subject.REWRITES = [name for name in engine.REWRITES if name != off]
    if off in COMPILERS:
        COMPILERS[off] = COMPILERS[off]._replace(offers=lambda _: ())
    costs = Costs(absorbing_pairs=1 << 62) if off and off.endswith("classify") else Costs()
    model = plp.load(program) if isinstance(program, Path) else plp.parse(program)
    start = process_time()
    with plp.limited() as monitor:
        answers = model.query(compiler=Router(costs=costs, rewrites=rewrites))
    used.update(monitor.stages["route"].figures if "route" in monitor.stages else ())
    used.update(engine.REWRITES if isinstance(program, Path) or ":-" in program else ())
    return process_time() - start, dict(answers), used - {"simplify", "choice"}


def in_child(*arguments):
    """Return None for a refusal, and past the seconds."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def work():
        try:
            sender.send(run(*arguments))
        except plp.PlpError:
            sender.send(None)

    (child := multiprocessing.get_context("fork").Process(target=work)).start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        return None
    finally:
        child.join()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="further programs")
    parser.add_argument("--only", nargs="+", help="pieces (default: all)")
    parser.add_argument("--no-own", action="store_true", help="run only the given files")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for module in pkgutil.walk_packages(plp.__path__, "plp."):
        if module.name.split(".")[1] in ("compile", "ground", "syntax", "theory", "lifted"):
            import_module(module.name)
    ratios = defaultdict(list)
    for name, program in programs(args.files):
        if (args.no_own and not isinstance(program, Path)) or not (
            whole := in_child(program, None, 30)
        ):
            continue
        seconds, answers, used = whole
        for piece in sorted(used.intersection(args.only or used)):
            found = in_child(program, piece, 3 * seconds + 0.5)
            for atom, value in found[1].items() if found else ():
                assert math.isclose(value, answers.get(atom, 0), abs_tol=1e-12), (name, piece, atom)
            ratios[piece].append(
                ((found[0] + 0.02) / (seconds + 0.02) if found else math.inf, name)
            )
    print("| Without | Programs that use it | That miss it | The worst |\n|---|--:|--:|---|")
    for piece, found in sorted(ratios.items()):
        missed = sum(ratio > NOTICED for ratio, _ in found)
        worst = "; ".join(
            f"{name} {'over 3' if ratio == math.inf else f'{ratio:.1f}'}x"
            for ratio, name in sorted(found, reverse=True)[:3]
        )
        print(f"| {piece.rpartition(':')[2]} | {len(found)} | {missed} | {worst} |")


if __name__ == "__main__":
    main()
