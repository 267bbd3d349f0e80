"""What a job's diagrams are to hold."""

from itertools import count
from typing import NamedTuple

from plp.compile.bdd.modules import unused_atom
from plp.compile.offers import Job
from plp.ir.program import Atom, Body, Literal
from plp.theory.theory import Node, Theory


class Questions(NamedTuple):
    gates: Theory
    """It keeps all worlds, and then those with and without each asked literal."""
    asked: list[Literal]
    viewed: dict[Literal, Literal]
    """The outcome that stands for each literal which gets the view of a leaf."""
    indicators: set[Node]
    """For each joint atom, a choice without weights that must agree with it."""


def questions_of(job: Job) -> Questions:
    part, joint = job.part, set(job.joint)
    bodies, choices, evidence = dict(part.bodies), list(part.choices), list(part.evidence)
    asked, viewed, indicators, fresh = [], {}, set(), count(unused_atom(part))

    def gate(*own: Body) -> Atom:
        bodies[atom := next(fresh)] = own
        return atom

    for literal in part.kept:
        if abs(literal) not in part.bodies:
            viewed[literal] = literal
        elif literal in joint:
            choices.append((true := next(fresh), next(fresh)))
            evidence.append(gate((true, literal), (-true, -literal)))
            indicators.add(true)
            viewed[literal] = true
        else:
            asked.append(literal)
    given = (worlds := gate(tuple(evidence)),) if evidence else ()
    halves = [gate((*given, half)) for literal in asked for half in (literal, -literal)]
    kept = [worlds if evidence else gate(()), *halves]
    gates = Theory(part.ground, bodies, part.cycles, choices, (), kept)
    return Questions(gates, asked, viewed, indicators)
