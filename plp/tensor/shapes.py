"""Flat circuits, kept by the shape of their ground program: its rules, without names or numbers."""

import hashlib
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from plp.circuit.flat import Flat, Sources, flatten
from plp.circuit.wiring import ONE_NODE, ZERO_NODE
from plp.compile.offers import Needs
from plp.inference.problem import Problem
from plp.ir.program import Atom, GroundProgram


class Shape(NamedTuple):
    """A circuit without constants."""

    flat: Flat
    outcomes: Sequence[Atom]
    """The inputs are the probabilities of these outcomes."""


def shape_key(ground: GroundProgram, adjustable: Collection[Atom]) -> bytes:
    """Return a key that two ground programs share if one circuit serves them both."""
    choices = [
        (choice.first in adjustable, choice.first, [p > 0 for p in choice.probabilities])
        for choice in ground.choices
    ]
    questions = list(ground.queries.values()), [seen.literal for seen in ground.evidence]
    form = [rule[:2] for rule in ground.rules], choices, questions
    return hashlib.sha256(repr(form).encode()).digest()


def compile_shape(problem: Problem, adjustable: Collection[Atom]) -> Shape:
    """Return the circuit of a problem's queries and evidence."""
    ground, asked = problem.ground, list(problem.ground.queries.values())
    free = [x for x in ground.choices if x.first in adjustable]
    _, circuit, weights = problem.compile(Needs(asked, adjustable=free))
    exhaustive = [
        frozenset(
            x for x in choice.outcomes if ground.probabilities[x] or choice.first in adjustable
        )
        for choice in ground.choices
    ]
    possible, outcomes = frozenset[Atom]().union(*exhaustive), circuit.outcomes.tolist()
    inputs = [outcome for outcome in dict.fromkeys(outcomes) if outcome in possible]
    node_of = {outcome: node for node, outcome in enumerate(inputs, 2)}
    nodes = [
        node_of.get(outcome, ONE_NODE if weight else ZERO_NODE)
        for outcome, weight in zip(outcomes, weights, strict=True)
    ]
    sources = Sources(len(inputs), np.empty(0), np.array(nodes, np.int32), (), exhaustive)
    return Shape(flatten(circuit, sources, asked, problem.monitor), inputs)
