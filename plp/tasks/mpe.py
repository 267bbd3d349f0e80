"""The most probable worlds given the evidence. A rule whose body is false adds no factor."""

import numpy as np

from plp.circuit.best import Scored, best_worlds
from plp.circuit.top_down import log_total, summed
from plp.inference.arguments import Atoms, Compiler, Evidence, check_count
from plp.inference.simulation import Simulator, pack, unpack
from plp.inference.subject import Subject
from plp.inference.turning import worlds_problem
from plp.inference.unused_choices import compile_worlds
from plp.inference.worlds import Ranking, ranking


def mpe(
    subject: Subject,
    queries: Atoms = (),
    evidence: Evidence = (),
    *,
    k: int = 1,
    full: bool = False,
    compiler: Compiler = "auto",
) -> Ranking:
    """Return the `k` most probable worlds, by the queries; with none, or `full`, by all atoms."""
    check_count("k", k)
    problem = worlds_problem(subject, queries, evidence, full, compiler)
    shown, monitor = problem.ground.queries, problem.monitor
    (_, circuit, weights), for_sums, rest, border = compile_worlds(problem, runners_up=k > 1)
    with monitor.stage("evaluate"):
        problem.log_evidence(log_weight := log_total(summed(circuit, for_sums, monitor)))
        found = best_worlds(circuit, weights, {}, border, int(k), monitor)
        truths = np.array([world.truths for world in found], bool).T
        given = dict(zip(border, map(pack, truths), strict=True))
        batch = Simulator(rest, monitor).run(len(found), np.random.default_rng(0), given)
        values = unpack([batch[literal] for literal in shown.values()], len(found)).T.tolist()
    return ranking(shown, map(Scored, (world.score for world in found), values), log_weight)
