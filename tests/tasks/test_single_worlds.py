"""Programs that are run one world at a time, against closed forms and exact answers."""

import json
import math
from math import erfc, exp, factorial, log, pi, sqrt
from statistics import NormalDist

import numpy as np
import pytest
from random_programs import draw

import plp
from plp.costs import COSTS
from plp.errors import InvalidProbabilityError, LimitError, NegativeCycleError

pytestmark = pytest.mark.filterwarnings("ignore::plp.PlpWarning")

GAME = """0.3::scores(_).
wins(T) :- scores(T).
wins(T) :- \\+scores(T), U is T + 1, \\+scores(U), V is T + 2, wins(V).
"""
QUEUE = """0.6::more(_).
queue(N) :- grow(0, N).
grow(N, N) :- \\+more(N).
grow(I, N) :- more(I), J is I + 1, grow(J, N).
"""
LPAD = ":- begin_lpad.\n"
WORN = LPAD + "q:0.2. n(X):gaussian(X,14,4) :- q. n(X):gaussian(X,10,4) :- \\+q.\n"


def tail(z):
    return erfc(z / sqrt(2)) / 2


def normal(x, mean, variance):
    return exp(-((x - mean) ** 2) / variance / 2) / sqrt(2 * pi * variance)


def poisson(k, mean):
    return exp(-mean) * mean**k / factorial(k)


def bayes(prior, if_true, if_false):
    return prior * if_true / (prior * if_true + (1 - prior) * if_false)


@pytest.fixture(autouse=True)
def short_trial(monkeypatch):
    costs = COSTS._replace(grounding_trial=1000, grounding_share=0.01)
    monkeypatch.setattr("plp.inference.single_worlds.COSTS", costs)


@pytest.fixture
def always(monkeypatch):
    monkeypatch.setattr("plp.inference.single_worlds._within", lambda *_: None)


WORN_AT_13 = bayes(0.2, normal(13, 14, 4), normal(13, 10, 4))
COUNTS = LPAD + "q:0.5. n(I,X):poisson(X,3) :- q. n(I,X):poisson(X,4) :- \\+q.\n"
CLOSED_FORMS = {
    "game": (GAME + "q :- wins(0).", 0.3 / 0.51),
    "evidence": (QUEUE + "q :- queue(2). evidence(queue(0), false).", 0.24),
    "virtual evidence": (QUEUE + "q :- queue(0). virtual_evidence(q, 3, 1).", bayes(0.4, 3, 1)),
    "deviation": ("normal(20,5)::x. q :- sample(x,T), T > 25.", tail(1)),
    "variance": (LPAD + "w(W):gaussian(W,10,4). q :- w(W), W > 12.", tail(1)),
    "drawn once": ("uniform(0,1)::x. q :- value(x,A), sample(x,B), A = B, A < 0.3.", 0.3),
    "instances": ("exponential(R)::x(R). q :- value(x(1),A), value(x(3),B), A < B.", 0.25),
    "random label": ("beta(2,3)::p. P::c(_) :- value(p,P). q :- c(1). evidence(c(2)).", 0.5),
    "gamma": (LPAD + "g(X):gamma(X,1,2). q :- g(X), X > 2.", exp(-1)),
    "geometric": (LPAD + "g(X):geometric(X,0.3). q :- g(2).", 0.21),
    "binomial": ("binomial(4,0.5)::k. q :- value(k,2).", 0.375),
    "dirichlet": (LPAD + "d(X):dirichlet(X,[1,1,1]). q :- d([A|_]), A > 0.5.", 0.25),
    "items": (
        LPAD + "d(X):dirichlet(X,[1,3]). t(_,X):discrete(X,[a:A,b:B]) :- d([A,B])."
        " f(X):finite(X,[0.8:y]). u(X):uniform(X,[1,2,3]). q :- t(1,b), f(y), u(N), N > 1.",
        0.75 * 0.8 * 2 / 3,
    ),
    "measured": (WORN + "evidence(n(13)).", WORN_AT_13),
    "used first": (WORN + "high :- n(X), X > 0. evidence(high). evidence(n(13.0)).", WORN_AT_13),
    "either value": (
        WORN + "e :- n(13.0). e :- n(9.0). evidence(e).",
        bayes(0.2, normal(13, 14, 4) + normal(9, 14, 4), normal(13, 10, 4) + normal(9, 10, 4)),
    ),
    "mass beats density": (WORN + "c:0.5. e :- n(13.0). e :- c. evidence(e).", 0.2),
    "outside the support": (
        LPAD + "q:0.5. u(X):uniform(X,0,4) :- q. u(X):uniform(X,0,1) :- \\+q. evidence(u(2)).",
        1,
    ),
    "conjugate": (
        LPAD + "m(X):gaussian(X,0,1). y(_,M,X):gaussian(X,M,1). y(I,X) :- m(M), y(I,M,X)."
        " evidence(y(1,1)). evidence(y(2,2)). q :- m(M), M > 1.5.",
        tail(0.5 * sqrt(3)),
    ),
    "counts": (
        COUNTS + "evidence(n(I,3)) :- between(1,8,I).",
        bayes(0.5, poisson(3, 3) ** 8, poisson(3, 4) ** 8),
    ),
    "either count": (
        COUNTS + "e :- n(1,0). e :- n(1,6). evidence(e).",
        bayes(0.5, poisson(0, 3) + poisson(6, 3), poisson(0, 4) + poisson(6, 4)),
    ),
    "picks": (
        GAME + ":- use_module(library(lists)). q :- select_weighted(i,[1,3],[a,b],b,_), wins(0).",
        0.75 * 0.3 / 0.51,
    ),
    "module": (GAME + "q :- user:wins(0).", 0.3 / 0.51),
    "assertions end with their world": (
        ":- dynamic seen/0. uniform(0,1)::x. q :- value(x,X), (X < 0.3 -> assertz(seen); seen).",
        0.3,
    ),
}


@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_estimates_match_closed_forms(name):
    text, expected = CLOSED_FORMS[name]
    found = plp.parse(text).approximate("q", tolerance=0.025, samples=20_000)
    low, high = found.intervals["q"]
    assert high - low <= 0.11
    assert abs(found["q"] - expected) <= high - low


@pytest.mark.parametrize("name", ["evidence", "virtual evidence", "measured", "counts"])
def test_samples_match_closed_forms(name):
    text, expected = CLOSED_FORMS[name]
    samples = plp.parse(text).sample("q", n=1000, seed=1)
    assert samples.values.mean() == pytest.approx(expected, abs=0.055)


def test_single_worlds_agree_with_exact_answers(always):
    for seed in range(40):
        model = plp.parse(str(draw(seed, most_worlds=100)))
        try:
            exact = model.query()
        except plp.PlpError:
            continue
        samples = model.sample(n=20_000, seed=seed)
        shares = dict(zip(samples.atoms, samples.values.mean(axis=0), strict=True))
        assert {x: shares.get(x, 0) for x in exact} == pytest.approx(exact, abs=0.02), seed


def test_choices_from_the_circuit_of_the_evidence_agree_with_all_worlds(always, monkeypatch):
    monkeypatch.setattr("plp.inference.single_worlds._seldom_agrees", lambda _: True)
    programs = (draw(seed, most_worlds=100) for seed in range(60))
    for program in (x for x in programs if 0 < x.evidence_probability < 0.9):
        samples, exact = plp.parse(str(program)).sample(n=1000, seed=0), program.answers()
        shares = dict(zip(samples.atoms, samples.values.mean(axis=0), strict=True))
        assert {x: shares.get(x, 0) for x in exact} == pytest.approx(exact, abs=0.06), str(program)


def test_a_cycle_through_negation_is_judged_in_each_world(always):
    rules = "win(X) :- move(X,Y), \\+win(Y). query(win(a)). "
    found = plp.parse(rules + "move(a,b). move(b,a). move(b,c).").sample(n=3)
    assert not found.values.any()
    with pytest.raises(NegativeCycleError):
        plp.parse(rules + "move(a,b). 0.5::move(b,a).").sample(n=100, seed=0)


def test_the_evidence_has_its_density():
    found = plp.parse(WORN + "evidence(n(13)).").approximate("q", tolerance=0.01)
    density = 0.2 * normal(13, 14, 4) + 0.8 * normal(13, 10, 4)
    assert found.log_evidence == pytest.approx(log(density), abs=0.03)


def test_a_seed_repeats_and_samples_come_in_no_order():
    first, again, other = (plp.parse(QUEUE).sample("queue(_)", n=4000, seed=s) for s in (1, 1, 2))
    assert first.dicts() == again.dicts() != other.dicts()
    assert (first.values.sum(axis=1) == 1).all()
    empty = first.values[:, first.atoms.index("queue(0)")]
    assert np.mean(empty[1:] & empty[:-1]) == pytest.approx(0.16, abs=0.025)


def test_a_large_finite_program_keeps_its_rare_evidence():
    text = "0.01::f(_). e(0). e(N) :- N > 0, f(N), M is N - 1, e(M). evidence(e(400)). query(f(7))."
    assert plp.parse(text).sample(n=5).values.all()


def test_a_world_that_never_ends_meets_the_limit():
    model = plp.parse("0.5::c(_). up(N) :- (c(N); \\+c(N)), M is N + 1, up(M). query(up(0)).")
    for task in (model.sample, model.approximate):
        with plp.limited(max_grounding=20_000), pytest.raises(LimitError, match="keeps growing"):
            task()


def test_a_world_that_keeps_drawing_is_stopped_early():
    model = plp.parse("0.5::c(_). up(N) :- (c(N); \\+c(N)), M is N + 1, up(M). query(up(0)).")
    with plp.limited(max_grounding=200_000), pytest.raises(LimitError, match="not end: `up/1`"):
        model.sample()


def test_impossible_evidence_meets_the_limit():
    model = plp.parse("uniform(0,1)::x. e :- value(x,X), X > 2. evidence(e). query(x).")
    for task in (model.sample, model.approximate):
        with plp.limited(max_grounding=20_000), pytest.raises(LimitError, match="agrees"):
            task()


@pytest.mark.parametrize(
    "text", ["normal(0,1)::q.", CLOSED_FORMS["deviation"][0], CLOSED_FORMS["variance"][0]]
)
def test_an_exact_task_says_what_to_run(text):
    with pytest.raises(InvalidProbabilityError, match=r"(?s)label.*--approximate.*plp sample"):
        plp.parse(text).query("q")


@pytest.mark.parametrize(
    "text",
    [
        "normal(0,-1)::q.",
        "poisson(many)::q.",
        LPAD + "x(X):discrete(X,[a:0.5,b:2]). q :- x(_).",
        "dirichlet(3)::q.",
        LPAD + "x(X):gaussian(X,0,-4). q :- x(_).",
    ],
)
def test_bad_parameters_are_invalid_probabilities(text):
    with pytest.raises(InvalidProbabilityError) as error:
        plp.parse(text).sample("q")
    assert error.value.span is not None


def test_samples_show_numbers():
    model = plp.parse(LPAD + "normal(20,5)::x. c:0.5. w(ann,W):gaussian(W,10,4) :- c.")
    samples = model.sample(["x", "w(_,_)", "c"], n=2000, seed=0)
    assert samples.atoms == ["c"]
    assert np.std(samples.numbers["x"]) == pytest.approx(5, rel=0.05)
    assert [w is not None for w in samples.numbers["w(ann,_)"]] == samples.values[:, 0].tolist()


def test_every_format_writes_numbers(cli, file):
    path = file("count.pl", "binomial(3,1)::k. 1.0::c. query(k). query(c).")
    assert cli("sample", path).out == "c,k\ntrue,3\n"
    assert json.loads(cli("sample", path, "--format", "json").out)["samples"] == [
        {"c": True, "k": 3}
    ]
    assert "evidence(value(k,3),true).\n" in cli("sample", path, "--format", "examples").out


SIGNS = """0.3::kind(a); 0.7::kind(b). 1.0::sure. 0.4::leans(I) :- between(1,40,I).
    0.45::sign(I) :- kind(a), leans(I), sure. 0.15::sign(I) :- kind(b), between(1,40,I).
    normal(0,1)::level. high :- kind(a), sample(level,X), X > 0. above :- sample(level,X), X > -1.
    0.5::stops(_). ends(T) :- stops(T). ends(T) :- \\+stops(T), U is T+1, ends(U).
    evidence(sign(I)) :- between(1,10,I). evidence(sign(I),false) :- between(11,40,I)."""


@pytest.mark.parametrize("more", [{}, {"above": True}, {"ends(0)": True}])
def test_unlikely_evidence_beside_random_numbers_is_drawn_from_its_circuit(more):
    a, b = 0.3 * 0.18**10 * 0.82**30, 0.7 * 0.15**10 * 0.85**30
    above = NormalDist().cdf(1) if "above" in more else 1
    leans = 0.4 * 0.55 / 0.82
    expected = {"high": a / (a + b) / 2 / above, "leans(20)": (a * leans + b * 0.4) / (a + b)}
    model = plp.parse(SIGNS)
    found = model.approximate(list(expected), more, tolerance=0.02)
    assert found == pytest.approx(expected, abs=0.03)
    assert found.log_evidence == pytest.approx(math.log((a + b) * above), abs=0.05)
    samples = model.sample(["high", "sign(1)"], more, n=1500, seed=0)
    assert samples.values.mean(axis=0) == pytest.approx([expected["high"], 1], abs=0.04)


def test_all_atoms_are_sampled_under_unlikely_evidence():
    model = plp.parse("normal(0,1)::x. 0.0001::a. 0.5::b. c :- a, b. evidence(c).")
    samples = model.sample(n=20, seed=0)
    assert samples.atoms == ["a", "b", "c"]
    assert samples.values.all()
