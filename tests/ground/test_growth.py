"""Extremes and picks take steps in proportion to their size, and a timeout stops any step."""

import random
from collections import Counter
from itertools import product
from math import prod

import pytest

import plp
from plp.errors import LimitError
from plp.ground import worlds


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("few_states", [0, 10_000])
@pytest.mark.parametrize("operation", ["max(V)", "min(V)", "max(V,I)", "min(V,I)"])
def test_extremes_match_the_sum_over_worlds(operation, few_states, seed, monkeypatch):
    monkeypatch.setattr(worlds, "_FEW_STATES", few_states)
    monkeypatch.setattr(worlds, "_FEW_STATES_PER_SOLUTION", 0)
    draw, chances = random.Random(seed), [0.2, 0.5, 0.7, 0.9]
    rows = [(draw.randrange(4), i, draw.randrange(5)) for i in range(6)]
    text = "".join(f"{p}::c({i}). " for i, p in enumerate(chances)) + "c(4). "
    text += "".join(f"o({value},{i}) :- c({coin}). " for value, i, coin in rows)
    text += f"m(X) :- aggregate_all({operation}, o(V,I), X)."
    expected = Counter()
    for world in product((True, False), repeat=4):
        if present := [row for row in rows if (*world, True)[row[2]]]:
            value, i, _ = (max if "max" in operation else min)(present, key=lambda row: row[0])
            best = f"{operation[:3]}({value},{i})" if "I" in operation else value
            weights = (p if true else 1 - p for p, true in zip(chances, world, strict=True))
            expected[f"m({best})"] += prod(weights)
    found = {atom: p for atom, p in plp.parse(text).query("m(_)").items() if p}
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("body", "last"),
    [
        ("aggregate_all(max(I), o(I), X)", 0.01),
        ("aggregate_all(max(I,w), o(I), max(X,_))", 0.01),
        ("findall(I, o(I), L), min_list(L, X)", 0.01 * 0.99**999),
        ("numlist(1,1000,L), select_uniform(id,L,X,_)", 0.001),
        ("numlist(1,1000,L), sample_uniform1(id,L,X)", 0.001),
        ("findall((I,I), between(1,1000,I), L), select_weighted(id,L,X,_)", 2 / 1001),
    ],
)
def test_steps_are_linear(body, last):
    model = plp.parse(f"0.01::o(I) :- between(1,1000,I). p(X) :- {body}.")
    with plp.limited(max_grounding=60_000):
        assert model.query("p(_)")["p(1000)"] == pytest.approx(last)


def test_a_pick_is_the_same_with_and_without_its_rest():
    model = plp.parse("p(X,R) :- select_uniform(i,[a,b,a],X,_), select_uniform(i,[a,b,a],_,R).")
    found = {atom: p for atom, p in model.query("p(_,_)").items() if p}
    assert found == pytest.approx(
        dict.fromkeys(["p(a,[b, a])", "p(b,[a, a])", "p(a,[a, b])"], 1 / 3)
    )


def test_a_timeout_stops_a_step_that_never_ends():
    @plp.predicate
    def spin() -> bool:
        while True:
            pass

    model = plp.parse("a :- spin.", predicates=[spin])
    with pytest.raises(LimitError, match="no answer within") as raised, plp.limited(timeout=0.2):
        model.query("a")
    assert type(raised.value) is LimitError
