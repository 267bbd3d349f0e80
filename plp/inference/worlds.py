"""Worlds as users see them: truth values of the program's own atoms."""

from collections.abc import Collection, Iterable
from math import exp
from typing import NamedTuple

from plp.circuit.best import Scored
from plp.ir.program import GroundProgram, Literal
from plp.syntax.writer import write_term
from plp.tasks.cones import reached_atoms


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


def shown_atoms(ground: GroundProgram, full: bool) -> dict[str, Literal]:
    """The queries; and with `full`, or without any, every uncertain atom that is reached."""
    if ground.queries and not full:
        return dict(ground.queries)
    names, reached = ground.names, reached_atoms(ground)
    named = {
        write_term(name): atom for atom in sorted(reached) if (name := names[atom]) is not None
    }
    return {**named, **ground.observable, **ground.queries}


def check_count(name: str, value: int) -> None:
    if value != int(value) or value < 1:
        raise ValueError(f"{name} must be a whole number above zero, not {value!r}")
