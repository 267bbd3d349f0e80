"""Exact samples given the evidence, with no rejection.

What the evidence depends on is drawn down its circuit. The rest follows forward from that, so it
is never compiled, however wide it is.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from plp.circuit.sampling import Truths
from plp.inference.arguments import Atoms, Compiler, Evidence, check_count, checked_seed
from plp.inference.exact_worlds import ExactWorlds
from plp.inference.problem import Problem
from plp.inference.simulation import unpack
from plp.inference.subject import Subject
from plp.inference.worlds import showing


class Samples(NamedTuple):
    atoms: Sequence[str]
    values: Truths
    """A row for each sample, and a column for each atom."""

    def dicts(self) -> list[dict[str, bool]]:
        """Return the samples as scenarios for `batch` and `learn`."""
        return [dict(zip(self.atoms, row, strict=True)) for row in self.values.tolist()]


def sample(
    subject: Subject,
    queries: Atoms = (),
    evidence: Evidence = (),
    *,
    n: int = 1,
    seed: int | None = None,
    full: bool = False,
    compiler: Compiler = "auto",
) -> Samples:
    """Return `n` exact samples of the queries; with none, or `full`, of all atoms."""
    blocks = stream_samples(
        subject, queries, evidence, n=n, seed=seed, full=full, compiler=compiler
    )
    atoms, values = zip(*blocks, strict=True)
    return Samples(atoms[0], np.concatenate(values))


def stream_samples(
    subject: Subject,
    queries: Atoms = (),
    evidence: Evidence = (),
    *,
    n: int = 1,
    seed: int | None = None,
    full: bool = False,
    compiler: Compiler = "auto",
) -> Iterator[Samples]:
    """Do what `sample` does, a block of samples at a time."""
    check_count("n", n)
    problem = showing(subject.problem(subject.ground_whole(queries, evidence), compiler), full)
    return _blocks(problem, int(n), np.random.default_rng(checked_seed(seed)))


def _blocks(problem: Problem, n: int, rng: np.random.Generator) -> Iterator[Samples]:
    shown, monitor, worlds = problem.ground.queries, problem.monitor, ExactWorlds(problem)
    for start in range(0, n, worlds.batch):
        count = min(worlds.batch, n - start)
        with monitor.stage("sample") as stage:
            monitor.check()
            stage.done, stage.total = start, n
            batch = worlds.run(count, rng)
            values = unpack([batch[literal] for literal in shown.values()], count)
        yield Samples(list(shown), values.T)
