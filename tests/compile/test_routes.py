"""Every route agrees with the enumeration of worlds, and the router is honest about its choice."""

from math import exp, prod
from random import Random

import numpy as np
import pytest
from random_programs import STRATIFIED, acyclic, draw, monotone, tangle
from routes import ROUTES, counting_routes

import plp
from plp.compile.router import Router
from plp.compile.tables import packing
from plp.costs import Costs
from plp.errors import InconsistentEvidenceError, LimitError


@pytest.fixture(scope="module")
def programs():
    shapes = (*STRATIFIED, tangle, monotone, acyclic)
    drawn = [draw(seed, shapes, most_worlds=150) for seed in range(1000, 1120)]
    return [(program, plp.parse(str(program))) for program in drawn]


def check(program, ask):
    if program.evidence_probability == 0:
        with pytest.raises(InconsistentEvidenceError):
            ask()
        return
    answers = ask()
    assert answers == pytest.approx(program.answers(), rel=1e-9, abs=0), str(program)
    assert exp(answers.log_evidence) == pytest.approx(program.evidence_probability), str(program)


@pytest.mark.parametrize("route", ROUTES)
def test_a_query_matches_the_sum_over_worlds(programs, route):
    name, router = ROUTES[route]
    with counting_routes() as taken:
        for program, model in programs:
            check(program, lambda: model.query(compiler=router))  # noqa: B023
    assert taken[name] >= 8


@pytest.mark.parametrize(
    "route", ["forward", "cones", "read-once", "quickscore", "bdd", "sdd by fixpoint"]
)
def test_a_stored_circuit_matches_the_sum_over_worlds(programs, route, tmp_path):
    name, router = ROUTES[route]
    with counting_routes() as taken:
        for program, model in programs[::2]:
            model.compile(compiler=router).save(tmp_path / "m.plpc")
            check(program, plp.load(tmp_path / "m.plpc").query)
    assert taken[name] >= 4


@pytest.mark.parametrize("fault", ["rows wider than a word", "every hash collides"])
def test_rows_are_told_apart_by_their_content(programs, fault, monkeypatch):
    monkeypatch.setattr(packing, "_DIRECTLY_ADDRESSED", -(10**9))
    if fault == "every hash collides":
        monkeypatch.setattr(packing, "_ODD_MIXER", np.uint64(0))
    else:
        monkeypatch.setattr(packing, "_VALUES_PER_WORD", 8)
    for program, model in programs[::3]:
        check(program, lambda: model.query(compiler=ROUTES["sparse"][1]))  # noqa: B023


def test_analyze_names_the_route_that_query_takes(programs):
    for program, model in programs:
        if program.evidence_probability:
            with counting_routes() as taken:
                model.query()
            assert model.analyze().compilers == sorted(taken), str(program)


def test_an_atom_that_cannot_hold_beside_one_with_two_causes():
    model = plp.parse("0.2::f. u(1) :- \\+f, f. 0.5::u(2) :- f. 0.5::u(2) :- f. query(u(_)).")
    answers = model.query(["u(1)"], compiler="tables")
    assert answers == pytest.approx({"u(1)": 0, "u(2)": 0.15})


@pytest.fixture(scope="module")
def noisy_or():
    """Its text, and how many findings each of its 150 causes has."""
    rng, links = Random(0), [0] * 150
    lines = [f"0.01::d({cause})." for cause in range(150)]
    for finding in range(300):
        for cause in rng.sample(range(150), 4):
            lines.append(f"0.1::f({finding}) :- d({cause}).")
            links[cause] += 1
    return "\n".join([*lines, "any :- f(_)."]), links


def test_every_task_takes_a_wide_noisy_or(noisy_or):
    text, links = noisy_or
    model, quiet = plp.parse(text), [0.99 + 0.01 * 0.9**n for n in links]
    ill = [0.01 * 0.9**n / total for n, total in zip(links, quiet, strict=True)]
    assert model.compile(["any", "f(_)", "d(_)"]).query()["any"] == pytest.approx(1 - prod(quiet))
    given = model.compile(["any", "f(_)"], observable="d(_)").query(evidence={"d(0)": False})
    assert given["any"] == pytest.approx(1 - prod(quiet[1:]))
    rows = model.batch([{"any": False}, {"any": True}, {}], "d(0)")
    when_any = (0.01 - ill[0] * prod(quiet)) / (1 - prod(quiet))
    assert rows.probabilities[:, 0] == pytest.approx([ill[0], when_any, 0.01])
    assert model.count("d(_)", "\\+any").mean == pytest.approx(sum(ill))
    assert model.count("any").counts == pytest.approx([prod(quiet), 1 - prod(quiet)])
    fit = plp.parse(text.replace("0.01::d(0)", "t(_)::d(0)")).learn(
        [{"any": True}] * 2 + [{"any": False}]
    )
    assert fit.log_likelihood == pytest.approx(np.log(4 / 27))


@pytest.mark.parametrize("queries", [(), "any"], ids=["all atoms", "one query"])
def test_the_best_world_of_a_wide_noisy_or(noisy_or, queries):
    text, links = noisy_or
    best = plp.parse(text).mpe(queries, "any")
    one_finding = 0.01 * 0.99**149 * 0.1 * 0.9 ** (min(links) - 1)
    assert best.probability == pytest.approx(
        one_finding / (1 - prod(0.99 + 0.01 * 0.9**n for n in links))
    )
    true = sorted(atom[0] for atom, holds in best.assignment.items() if holds)
    assert true == (["a"] if queries else ["a", "d", "f"])


def test_the_findings_of_a_noisy_or_follow_from_its_coins():
    model = plp.parse(
        "0.3::a. 0.6::b. 0.9::f :- a. 0.2::f :- b. 0.4::g :- a. 0.7::g :- b. any :- f ; g."
    )
    best = model.mpe(["f", "g"], "any", k=2)
    assert [world.assignment for world in best] == [
        {"f": False, "g": True},
        {"f": True, "g": False},
    ]
    weights = np.array([0.7 * 0.6 * 0.8 * 0.7, 0.3 * 0.4 * 0.9 * 0.6])
    assert [world.probability for world in best] == pytest.approx(
        weights / model.query("any")["any"]
    )
    shares = model.sample(["f", "g"], "any", n=20_000, seed=0).values.mean(axis=0)
    assert shares == pytest.approx(list(model.query(["f", "g"], "any").values()), abs=0.02)


def test_a_circuit_that_observes_its_query_answers_the_negation(tmp_path):
    model = plp.parse(
        r"0.5::f(I) :- between(0,40,I). bad :- between(1,40,I), f(0), f(I). ok :- \+bad."
    )
    with counting_routes() as taken:
        router = Router(("choice", "observed", "tables"), Costs(long_plan=0))
        model.compile("ok", compiler=router).save(tmp_path / "m.plpc")
    assert taken["observed"]
    stored = plp.load(tmp_path / "m.plpc")
    rows = stored.batch([{"P(f(0))": 0.2}, {"P(f(0))": 0.9}], r"\+ok")
    assert rows[r"\+ok"] == pytest.approx([0.2, 0.9])
    with pytest.raises(LimitError, match="only the worlds"):  # one minus `ok` has no digits left
        stored.query(r"\+ok", probabilities={"f(0)": 1e-15})


def test_a_route_repeats(noisy_or):
    model = plp.parse(noisy_or[0])
    draws = [model.sample("d(_)", "any", n=20, seed=1).values for _ in range(2)]
    assert (draws[0] == draws[1]).all()
