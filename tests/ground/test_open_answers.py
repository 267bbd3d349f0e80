"""Beside an answer `p(_)`, the answer `p(1)` holds by its own proofs alone."""

import pytest

import plp
from plp.errors import NonGroundError

NEGATION = r"0.5::c. a :- c, \+b. b :- \+c, \+a. "
OPEN = "0.5::x. 0.5::y. p(1) :- x. p(_) :- y. q :- p(X), X == 1. r :- p(1). "


def test_after_a_cycle_through_negation():
    answers = plp.parse(NEGATION + OPEN).query(["a", "q", "r"])
    assert answers == pytest.approx({"a": 0.5, "q": 0.5, "r": 0.75})


def test_a_call_that_cannot_be_started_again_is_refused():
    with pytest.raises(NonGroundError, match="with and without variables"):
        plp.parse(NEGATION + OPEN.replace("p(1) :- x.", "p(1) :- x, a.")).query(["q", "r"])
