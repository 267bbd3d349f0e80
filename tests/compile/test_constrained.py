"""With `maximised`, maximising above the leaves of those literals gives their best joint value."""

from collections import Counter

import numpy as np
import pytest
from random_programs import draw

import plp
from plp.compile.offers import Needs
from plp.compile.router import Router
from plp.inference.problem import Problem


def best_weight(circuit, weights, last):
    maximising = circuit.above(circuit.views[literal].table for literal in last)
    values = {t: weights[circuit.outcomes.searchsorted(leaf)] for t, leaf in circuit.leaves.items()}
    for table, ((left, right), wiring) in circuit.joins.items():
        listed, values[table] = wiring.sparse, np.zeros(wiring.size)
        terms = values[left][listed.left] * values[right][listed.right]
        (np.maximum if table in maximising else np.add).at(values[table], listed.out, terms)
    ends = (values[r].max() if r in maximising else values[r].sum() for r in circuit.roots)
    return np.prod(list(ends))


@pytest.mark.parametrize("compiler", ["tables", "sdd"])
def test_the_best_joint_value_matches_enumeration(compiler):
    for seed in range(140):
        program = draw(seed, most_worlds=100)
        ground = plp.parse(str(program)).ground()
        last = list(ground.queries.values())
        circuit = Problem(ground, Router.named(compiler)).compile(Needs(maximised=last)).circuit
        joint = Counter()
        for world in program.worlds_with_evidence:
            joint[tuple(str(q.atom) in world.true for q in program.queries)] += world.probability
        found = best_weight(circuit, circuit.weights(ground.choices), last)
        assert found == pytest.approx(max(joint.values(), default=0)), str(program)
