"""The CNF has one model for each total choice, and its weighted count is P(evidence)."""

from dataclasses import replace
from math import prod

import pytest
from pysat.formula import CNF
from pysat.solvers import Glucose4
from random_programs import draw, strata, tangle

import plp
from plp.limits import Monitor
from plp.theory.cnf.completion import encode
from plp.theory.cnf.dimacs import plain
from plp.theory.cnf.loops import needed_loops
from plp.theory.stratify import stratify


def models(clauses, size):
    with Glucose4(bootstrap_with=[*clauses, *([v, -v] for v in range(1, size + 1))]) as solver:
        return [set(model) for model in solver.enum_models()]


def encoded(theory, most_loops=15):
    return plain(encode(theory, most_loops, Monitor()), Monitor())


def whole(text):
    return stratify(plp.parse(text).ground(), Monitor())


@pytest.mark.parametrize(
    ("seed", "way"), list(enumerate(["all loops", "needed loops", "ranking"] * 30))
)
def test_one_model_for_each_total_choice(seed, way, monkeypatch):
    monkeypatch.setattr("plp.theory.cnf.loops.MOST_LOOPS_WRITTEN", 0 if way == "ranking" else 100)
    part = whole(str(replace(draw(seed, (tangle, strata), most_worlds=100), evidence=())))
    if (total := prod(map(len, part.choices))) > 3000:
        pytest.skip("too many outcomes of probability zero")
    cnf = encoded(part, 1000 if way == "all loops" else 0)
    outcomes = {cnf.atoms[outcome] for choice in part.choices for outcome in choice}
    found = [frozenset(model & outcomes) for model in models(cnf.clauses, cnf.size)]
    assert len(found) == len(set(found)) == total


@pytest.mark.parametrize("seed", range(40))
def test_weighted_count_of_the_export(seed):
    program = draw(seed, most_worlds=50)
    text = plp.parse(str(program)).export_cnf()
    lines = [line.split() for line in text.splitlines()]
    weights = {int(w[3]): float(w[4]) for w in lines if w[:3] == ["c", "p", "weight"]}
    possible = [[-literal] for literal, weight in weights.items() if weight == 0]
    found = models(CNF(from_string=text).clauses + possible, int(lines[0][2]))

    def count(*literals):
        return sum(prod(map(weights.get, model)) for model in found if model.issuperset(literals))

    assert count() == pytest.approx(program.evidence_probability)
    if program.evidence_probability:
        answers = {w[3]: count(int(w[2])) / count() for w in lines if w[:2] == ["c", "query"]}
        assert answers == pytest.approx(program.answers())


def test_only_loops_that_can_be_unfounded_get_a_formula():
    guarded = whole("0.5::x. 0.5::y. a :- y. a :- b, x. b :- a, \\+x. query(a).")
    open_loop = whole("0.5::x. 0.5::y. a :- y. a :- b, x. b :- a, x. query(a).")
    assert needed_loops(guarded.bodies, guarded.cycles[0], Monitor()) == []
    (loop,) = needed_loops(open_loop.bodies, open_loop.cycles[0], Monitor())
    assert set(loop.atoms) == set(open_loop.cycles[0])
    assert len(loop.support) == 1


def test_exponentially_many_loops_give_a_small_cnf():
    text = """0.5::e(X,Y) :- between(1,14,X), between(1,14,Y).
        0.5::r(1). r(Y) :- r(X), e(X,Y). query(r(14))."""
    assert len(encoded(whole(text)).clauses) < 30_000


def test_a_wide_choice_gives_linearly_many_clauses():
    heads = "; ".join(f"0.001::v({i})" for i in range(1000))
    assert len(encoded(whole(f"{heads}. query(v(_)).")).clauses) < 10_000


def test_a_name_cannot_leave_its_comment():
    text = plp.parse("0.5::'a\\n1 0'. query('a\\n1 0').").export_cnf()
    assert [1] not in CNF(from_string=text).clauses
