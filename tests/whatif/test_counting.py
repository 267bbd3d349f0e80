from itertools import product
from math import prod

import pytest

import plp

CHANCES = {1: 0.1, 2: 0.5, 3: 1.0, 4: 0.7}
FACTS = "".join(f"{p}::f({i}). " for i, p in CHANCES.items()) + "g(X) :- f(X). g(X) :- f(X), f(3)."
TESTS = {"at_least": int.__ge__, "at_most": int.__le__, "exactly": int.__eq__}


def chance(test):
    return sum(
        prod(p if holds else 1 - p for p, holds in zip(CHANCES.values(), world, strict=True))
        for world in product((0, 1), repeat=len(CHANCES))
        if test(sum(world))
    )


@pytest.mark.parametrize("name", TESTS)
@pytest.mark.parametrize("goal", ["g(_)", "[g(1),g(2),f(3),(f(4),f(_)),g(1)]", "Y^(f(_),f(Y))"])
def test_each_instance_counts_once(name, goal):
    model = plp.parse(FACTS + f" q(K) :- between(-1,5,K), {name}(K, {goal}).")
    expected = {f"q({k})": chance(lambda n, k=k: TESTS[name](n, k)) for k in range(-1, 6)}
    assert model.query(list(expected)) == pytest.approx(expected)


def test_exactly_gives_the_count():
    found = plp.parse(FACTS + " n(K) :- exactly(K, f(_)).").query("n(_)")
    assert {x: p for x, p in found.items() if p} == pytest.approx(
        {f"n({k})": chance(k.__eq__) for k in range(1, 5)}
    )


def test_a_labelled_rule_makes_one_choice():
    found = plp.parse(FACTS + " 0.5::trip :- at_least(2, g(C)), at_most(0, []).").query("trip")
    assert found["trip"] == pytest.approx(0.5 * chance(lambda n: n >= 2))


def test_a_threshold_may_be_recursive():
    text = """0.5::seed(X) :- between(1,3,X). link(X,Y) :- between(1,3,X), between(1,3,Y), X \\= Y.
    on(X) :- seed(X). on(X) :- between(1,3,X), at_least(2, (link(X,Y), on(Y)))."""
    assert plp.parse(text).query("on(1)") == {"on(1)": pytest.approx(0.625)}


def test_the_programs_own_predicate_wins():
    assert plp.parse("at_least(X, Y) :- X >= Y. a :- at_least(3, 2).").query("a") == {"a": 1}


def test_the_count_is_an_integer():
    for goal in ("at_least(_, f(_))", "at_most(1.5, f(_))", "exactly(1, [f(1)|_])"):
        with pytest.raises(plp.PlpError, match="expected"):
            plp.parse(f"{FACTS} a :- {goal}.").query("a")
