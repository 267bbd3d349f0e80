"""Where goatd has no wheel, plp plans with its own min-fill."""

import sys
from itertools import combinations
from random import Random

import pytest
from random_programs import draw
from routes import ROUTES

import plp
from plp.compile.min_fill import min_fill_order


@pytest.mark.parametrize("seed", range(10))
def test_each_step_adds_the_fewest_edges(seed):
    rng, size = Random(seed), 25
    edges = set(map(frozenset, rng.sample(list(combinations(range(size), 2)), 20 + 8 * seed)))
    left = set(range(size))

    def near(vertex):
        return {other for other in left if frozenset((vertex, other)) in edges}

    def fill(vertex):
        return set(map(frozenset, combinations(near(vertex), 2))) - edges

    assert sorted(min_fill_order(list(map(near, range(size))), 2, rng)) == sorted(left)
    for vertex in min_fill_order(list(map(near, range(size))), size, rng):
        assert len(fill(vertex)) == min(len(fill(other)) for other in left)
        edges |= fill(vertex)
        left.remove(vertex)
    assert not left


@pytest.mark.parametrize("route", ["tables", "searched", "sdd by loop formulas"])
def test_the_answers_are_right_without_goatd(route, monkeypatch):
    monkeypatch.setitem(sys.modules, "goatd", None)
    for program in (draw(seed, most_worlds=200) for seed in range(8)):
        if program.evidence_probability:
            found = plp.parse(str(program)).query(compiler=ROUTES[route][1])
            assert found == pytest.approx(program.answers())
