"""Impossible evidence is traced to a set of observations with none to spare."""

from dataclasses import replace
from random import Random

import pytest
from oracle import Literal
from random_programs import draw

import plp
from plp.limits import Monitor
from plp.theory.cnf.conflict import minimal_conflict
from plp.theory.stratify import stratify


def conflict(text):
    ground = plp.parse(text).ground()
    found = minimal_conflict(stratify(ground, Monitor()), Monitor())
    return [observation.text for observation in found]


@pytest.mark.parametrize("seed", range(56))
def test_the_conflict_is_impossible_and_minimal(seed):
    program, rng = draw(seed, most_worlds=100), Random(seed)
    atoms = sorted({head.atom for _, clause in program.ground for head in clause.heads}, key=str)
    evidence = [Literal(atom, rng.random() < 0.6) for atom in rng.sample(atoms, len(atoms) // 2)]

    def possible(literals):
        return any(all(x.holds(world.true) for x in literals) for world in program.worlds)

    named = conflict(str(replace(program, evidence=tuple(evidence))))
    found = [literal for literal in evidence if str(literal) in named]
    assert len(found) == len(named)
    assert possible(found) == possible(evidence) == (not found)
    assert all(possible(set(found) - {literal}) for literal in found)


def test_an_outcome_of_probability_zero_is_impossible():
    text = "0.5::a; 0.5::b. 0.3::c. evidence(c). evidence(\\+a). evidence(\\+b)."
    assert conflict(text) == ["\\+a", "\\+b"]


def test_a_loop_cannot_explain_itself():
    text = "0.5::s. 0.5::t. a :- s. a :- b. b :- a, t. evidence(t). evidence(b). evidence(\\+s)."
    assert conflict(text) == ["b", "\\+s"]
