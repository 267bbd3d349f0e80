"""Every way that the table compiler can take agrees with the enumeration of worlds.

Small programs would never reach most of them, so each test moves the threshold that guards one.
"""

from math import exp

import numpy as np
import pytest
from random_programs import STRATIFIED, draw, tangle

import plp
from plp.errors import InconsistentEvidenceError

WIDE_GATES = {
    "graphical.factorize.FEW_PARENTS": 1,
    "graphical.factorize.SMALL_TABLE": 2,
    "graphical.families.FEW_PARENTS": 1,
    "graphical.families.SMALL_TABLE": 2,
    "graphical.families._COMBINATIONS_PER_CASE": 1,
    "graphical.families._LARGE_TABLE": 2,
}
FORWARD = {
    "compile.pieces._SECONDS_NOT_WORTH_A_TRIAL": 0,
    "compile.pieces._SECONDS_PER_FORWARD_JOIN": 0,
    "compile.forward._LEAST_SHARE_OF_GATES": 0,
    "compile.budget._SECONDS_PER_BYTE": 1e-15,
}
ROUTES = {
    "sparse": {"compile.tables._is_sparse": lambda *_: True},
    "dense": {"compile.tables._is_sparse": lambda *_: False},
    "unfolded": {"circuit.posterior._FOLDED_PRODUCTS": 0},
    "half folded": {"circuit.posterior._FOLDED_PRODUCTS": 8},
    "rows wider than a word": {
        "compile.tables._is_sparse": lambda *_: True,
        "compile.packing._VALUES_PER_WORD": 8,
        "compile.packing._DIRECTLY_ADDRESSED": -(10**9),
    },
    "every hash collides": {
        "compile.packing._ODD_MIXER": np.uint64(0),
        "compile.packing._DIRECTLY_ADDRESSED": -(10**9),
    },
    "absorbed": {
        "compile.tables._PAIRS_WORTH_ABSORBING": 0,
        "compile.tables._ROWS_WORTH_ABSORBING": 0,
    },
    "annealed": {
        "compile.plan._NARROW_JOIN_SECONDS": 0,
        "compile.plan._SHARE_SPENT_ANNEALING": 5,
        "compile.jointree._COSTLY_JOIN": 0,
    },
    "searched": {"compile.elimination._SHARE_SPENT_SEARCHING": 30},
    "cone by cone": {
        "compile.pieces._SECONDS_NOT_WORTH_SPLITTING": 0,
        "compile.pieces._SECONDS_PER_PIECE": 0,
        "compile.pieces._SECONDS_PER_FACTOR": 0,
        "compile.pieces._CLEARLY_FASTER": 1e-9,
    },
    "forward": FORWARD,
    "forward through wide gates": FORWARD | WIDE_GATES,
    "wide gates": WIDE_GATES,
}


@pytest.fixture(scope="module")
def programs():
    drawn = [draw(seed, (*STRATIFIED, tangle), most_worlds=150) for seed in range(1000, 1120)]
    return [(program, plp.parse(str(program))) for program in drawn]


@pytest.mark.parametrize("route", ROUTES)
def test_answers_match_the_sum_over_worlds(programs, route, monkeypatch):
    for name, value in ROUTES[route].items():
        monkeypatch.setattr(f"plp.{name}", value)
    for program, model in programs:
        if program.evidence_probability == 0:
            with pytest.raises(InconsistentEvidenceError):
                model.query(compiler="tables")
            continue
        with plp.limited() as monitor:
            answers = model.query(compiler="tables")
        assert "sdd" not in monitor.stages
        assert answers == pytest.approx(program.answers(), rel=1e-9, abs=0), str(program)
        assert exp(answers.log_evidence) == pytest.approx(program.evidence_probability)


def test_an_atom_that_cannot_hold_beside_one_with_two_causes():
    model = plp.parse("0.2::f. u(1) :- \\+f, f. 0.5::u(2) :- f. 0.5::u(2) :- f. query(u(_)).")
    answers = model.query(["u(1)"], compiler="tables")
    assert answers == pytest.approx({"u(1)": 0, "u(2)": 0.15})
