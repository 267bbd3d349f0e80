"""Floats, rounded labels and large integers."""

import math
import random

import pytest

import plp
from plp.errors import InvalidProbabilityError, LimitError
from plp.ground.arithmetic import FUNCTIONS


def test_floats_that_agree_to_fifteen_digits_are_one_answer():
    model = plp.parse(r"0.5::a. v(V) :- a, V is 3/5. v(V) :- \+a, V is 1/5*3.")
    assert model.query("v(_)") == {"v(0.6)": 1}


@pytest.mark.parametrize(
    "goal",
    [
        "1.0e-20 > 0",
        "0.30000000000000004 == 0.3",
        r"0.123456789012345 \== 0.123456789012346",
        "X is 1/3, X =:= 1/3, X >= 1/3",
        "X = 0.1, X + 0.2 =:= 0.3",
        "sum_list([0.1, 0.2], 0.3)",
        "atom_number('0.6000000000000001', 0.6)",
        "from_python(0.3)",
        "X is 1.7976931348623157e308, X < inf",
        "X = -7, Y = 2, -4 is X // Y, 1 is X mod Y",
    ],
)
@pytest.mark.parametrize("clause", ["a :- {}.", "a :- call(({}))."])
def test_floats_from_every_source_are_rounded(goal, clause):
    @plp.predicate
    def from_python() -> float:
        return 0.1 + 0.2

    assert plp.parse(clause.format(goal), predicates=[from_python]).query("a") == {"a": 1}


def disjunction(labels):
    return plp.parse("; ".join(f"{p}::a({i})" for i, p in enumerate(labels)) + ".")


@pytest.mark.parametrize(
    "labels",
    [
        [0.16666667, 0.16666667, 0.66666667],
        [0.166667, 0.166667, 0.666667],
        [0.1667, 0.1667, 0.6667],
        [0.5, 0.5000001],
        [1.0000001],
    ],
)
def test_rounded_labels_are_scaled_to_one(labels):
    found = list(disjunction(labels).query("a(_)").values())
    assert found == pytest.approx([p / sum(labels) for p in labels], rel=1e-12)


@pytest.mark.parametrize(
    "labels",
    [[0.6, 0.5], [0.5, 0.5001], [0.5, 0.50001], [0.34, 0.34, 0.33], [1.0001], [0.0101] * 100],
)
def test_a_real_excess_is_refused(labels):
    with pytest.raises(InvalidProbabilityError):
        disjunction(labels).query("a(_)")


@pytest.mark.parametrize("signs", [(1, 1), (-1, 1), (1, -1), (-1, -1)])
def test_long_division_in_steps(signs):
    bits = random.Random(1).getrandbits
    value, divisor = signs[0] * bits(400_000), signs[1] * bits(150_000)
    found = FUNCTIONS["//", 2](value, divisor), FUNCTIONS["mod", 2](value, divisor)
    assert found == divmod(value, divisor)


def test_gcd_and_lcm():
    for pair in [(0, 0), (0, -5), (12, -18), (-4, -6), (7, 3**500)]:
        assert FUNCTIONS["gcd", 2](*pair) == math.gcd(*pair)
        assert FUNCTIONS["lcm", 2](*pair) == math.lcm(*pair)
    with pytest.raises(LimitError, match="524,288 bits"):
        plp.parse("a :- _ is gcd(3**400000, 7**220000).").query("a")
