"""Worlds as users see them: truth values of the program's own atoms."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from math import exp
from typing import NamedTuple

from plp.circuit.best import Scored
from plp.inference.problem import Problem
from plp.syntax.writer import write_term
from plp.theory.theory import as_written


class World(NamedTuple):
    """The probability is conditional on the evidence, and is 0 where only its logarithm fits."""

    assignment: dict[str, bool]
    probability: float
    log_probability: float


class Ranking(list[World]):
    """Worlds, the most probable first. The attributes are those of the first."""

    @property
    def assignment(self) -> dict[str, bool]:
        return self[0].assignment

    @property
    def probability(self) -> float:
        return self[0].probability

    @property
    def log_probability(self) -> float:
        return self[0].log_probability


def ranking(atoms: Collection[str], found: Iterable[Scored], log_evidence: float) -> Ranking:
    worlds = Ranking()
    for score, truths in found:
        log = min(score - log_evidence, 0.0)
        worlds.append(World(dict(zip(atoms, truths, strict=True)), exp(log), log))
    return worlds


def showing(problem: Problem, full: bool) -> Problem:
    """Ask just the queries or, with `full` or without any, every uncertain atom that is reached."""
    ground = problem.ground
    shown = dict(ground.queries)
    if full or not shown:
        names, reached = ground.names, sorted(as_written(ground, problem.monitor).atoms)
        named = {write_term(name): x for x in reached if (name := names[x]) is not None}
        shown = {**named, **ground.observable, **shown}
    return problem.about(replace(ground, queries=shown, observable={}))
