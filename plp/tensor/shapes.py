"""Flat circuits, kept by the shape of their ground program: its rules, without names or numbers."""

import hashlib
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from plp.circuit.flat import Flat, Sources, flatten
from plp.circuit.wiring import ONE_NODE, ZERO_NODE
from plp.compile.offers import Needs
from plp.inference.problem import Problem
from plp.ir.program import Atom


class Shape(NamedTuple):
    """A circuit without constants."""

    flat: Flat
    outcomes: Sequence[Atom]
    """Whose probability each input is."""


class Shapes:
    def __init__(self) -> None:
        self._known: dict[bytes, Shape] = {}
        self.products = 0
        """Of all the circuits."""

    def __len__(self) -> int:
        return len(self._known)

    def of(self, problem: Problem, adjustable: Collection[Atom]) -> Shape:
        """Return the circuit of a problem's queries and evidence, compiled if it is new."""
        ground = problem.ground
        choices = [
            (choice.first in adjustable, choice.first, [p > 0 for p in choice.probabilities])
            for choice in ground.choices
        ]
        questions = list(ground.queries.values()), [seen.literal for seen in ground.evidence]
        form = [rule[:2] for rule in ground.rules], choices, questions
        key = hashlib.sha256(repr(form).encode()).digest()
        if key not in self._known:
            self._known[key] = _compiled(problem, adjustable)
            self.products += len(self._known[key].flat.layers.left)
        return self._known[key]


def _compiled(problem: Problem, adjustable: Collection[Atom]) -> Shape:
    ground = problem.ground
    asked, free = (
        list(ground.queries.values()),
        [x for x in ground.choices if x.first in adjustable],
    )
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
