"""Exact samples given the evidence, with no rejection.

What the evidence depends on is drawn down its circuit. The rest follows forward from that, so it
is never compiled, however wide it is. A program that is endless or huge, or that has continuous
values, is run one world at a time instead.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import starmap
from math import inf
from typing import Any, NamedTuple

import numpy as np

from plp.circuit.sampling import Truths
from plp.ground.one_world import WorldSampler
from plp.inference.arguments import (
    Atoms,
    Compiler,
    Evidence,
    atom_texts,
    check_count,
    checked_seed,
    truth_values,
)
from plp.inference.exact_worlds import ExactWorlds
from plp.inference.problem import Problem
from plp.inference.simulation import unpack
from plp.inference.single_worlds import whole_or_worlds
from plp.inference.subject import Subject
from plp.inference.turning import worlds_problem
from plp.inference.world_samples import Numbers, sample_worlds


class _Table(NamedTuple):
    atoms: Sequence[str]
    values: Truths
    """A row for each sample, and a column for each atom."""


class Samples(_Table):
    columns_of_numbers: Sequence[Numbers] = ()

    @classmethod
    def of(cls, atoms: Sequence[str], values: Truths, numbers: Sequence[Numbers]) -> "Samples":
        samples = cls(atoms, values)
        samples.columns_of_numbers = numbers
        return samples

    @property
    def numbers(self) -> dict[str, list[Any]]:
        """Return each queried random number's value in every sample, or None where it has none."""
        return {column.name: column.values for column in self.columns_of_numbers}

    def dicts(self) -> list[dict[str, bool]]:
        """Return the truth values as scenarios for `batch` and `learn`."""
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
    blocks = list(
        stream_samples(subject, queries, evidence, n=n, seed=seed, full=full, compiler=compiler)
    )
    numbers = [
        parts[0]._replace(values=[value for part in parts for value in part.values])
        for parts in zip(*(block.columns_of_numbers for block in blocks), strict=True)
    ]
    return Samples.of(blocks[0].atoms, np.concatenate([block.values for block in blocks]), numbers)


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
    rng = np.random.default_rng(checked_seed(seed))
    asked, seen = atom_texts(queries), truth_values(evidence)
    planned = subject if full else subject.rewritten()
    found = whole_or_worlds(
        subject,
        asked,
        seen,
        lambda: worlds_problem(planned, asked, seen, full, compiler).ground,
        # Only a whole grounding knows every atom.
        lambda pilot, *_: inf if full or not pilot.queries else n,
        seed,
    )
    if not isinstance(found, WorldSampler):
        return _blocks(subject.problem(replace(found, observable={}), compiler), int(n), rng)
    if full or not found.queries:
        found.ask_everything()
    return starmap(Samples.of, sample_worlds(found, int(n)))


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
