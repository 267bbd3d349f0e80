"""Sure bounds against the enumeration of worlds, and against formulas for endless programs."""

import os
import signal
from itertools import pairwise

import pytest
from random_programs import draw

import plp
from plp.cli import formats
from plp.compile.router import Router
from plp.costs import COSTS
from plp.errors import InconsistentEvidenceError, LimitError

pytestmark = pytest.mark.filterwarnings("ignore::plp.PlpWarning")
SEARCH_ALONE = {"first_compiling": 0, "longest_compiling": 0, "first_search": 1}
GAME = r"""
    0.3::scores(_).
    wins(T) :- scores(T).
    wins(T) :- \+scores(T), U is T + 1, \+scores(U), V is T + 2, wins(V).
"""
TOSSES = r"""
    0.3::heads(_).
    first(N,N) :- heads(N).
    first(N,X) :- \+heads(N), M is N + 1, first(M,X).
    even :- first(0,X), X mod 2 =:= 0.
    late :- first(0,X), X > 2.
    early :- \+late.
"""
CLIMB = "0.7::up(_). high(0). high(X) :- high(Y), up(Y), X is Y + 1. "
NUMBERS = "0.3::hit(_). n(0). n(X) :- n(Y), X is Y + 1. "


def with_costs(monkeypatch, **costs):
    monkeypatch.setattr("plp.tasks.anytime.Router", lambda: Router(costs=COSTS._replace(**costs)))


def check(steps, answers, gap):
    """All steps hold the answers, each lies within the last, and the final one is tight."""
    for bounds in steps:
        for atom in answers.keys() & bounds:
            low, high = bounds[atom]
            assert low * (1 - 1e-12) <= answers[atom] <= high * (1 + 1e-12), atom
    for wide, tight in pairwise(steps):
        for atom in wide.keys() & tight:
            assert wide[atom].lower <= tight[atom].lower <= tight[atom].upper <= wide[atom].upper
    assert all(steps[-1][atom].upper - steps[-1][atom].lower <= gap for atom in answers)


@pytest.mark.parametrize(
    ("costs", "gap"),
    [({}, 1e-9), (SEARCH_ALONE, 1e-9), (SEARCH_ALONE | {"literals_searched": 8}, 1)],
)
def test_bounds_always_hold(costs, gap, monkeypatch):
    with_costs(monkeypatch, **costs)
    monkeypatch.setattr("plp.estimation.bounding._FIRST_LEAST", 0.5)
    monkeypatch.setattr("plp.estimation.deepening._FIRST_DEPTH", 1)
    for seed in range(400, 440):
        program = draw(seed, most_worlds=100)
        steps = plp.parse(str(program)).anytime(tolerance=1e-9)
        if program.evidence_probability:
            check(list(steps), program.answers(), gap)
        elif gap < 1:
            with pytest.raises(InconsistentEvidenceError):
                list(steps)


@pytest.mark.parametrize("costs", [{}, SEARCH_ALONE])
@pytest.mark.parametrize(
    ("text", "answers"),
    [
        (GAME + "query(wins(0)).", {"wins(0)": 1 / 1.7}),
        (GAME + "query(scores(0)). evidence(wins(0)).", {"scores(0)": 0.51}),
        (GAME + "query(scores(1)). evidence(wins(0), false).", {"scores(1)": 0.51}),
        (r"0.5::c(_). w(N) :- c(N), M is N + 1, \+w(M). query(w(0)).", {"w(0)": 1 / 3}),
        (TOSSES + "query(even).", {"even": 1 / 1.7}),
        (TOSSES + r"query(early). query(\+even).", {"early": 0.657, r"\+even": 0.7 / 1.7}),
        (TOSSES + "query(even). evidence(late).", {"even": 0.7 / 1.7}),
        (TOSSES + "query(first(0,_)).", {"first(0,0)": 0.3, "first(0,2)": 0.147}),
        (TOSSES + "query(first(0,5)). query(first(4,_)).", {"first(0,5)": 0.3 * 0.7**5}),
        (CLIMB + "query(high(9)).", {"high(9)": 0.7**9}),
        (CLIMB + "query(high(_)).", {"high(2)": 0.49}),
        (CLIMB + "query(up(0)). evidence(high(7), false).", {"up(0)": 1 - 0.3 / (1 - 0.7**7)}),
        (CLIMB + r"odd :- high(X), \+up(X), X mod 2 =:= 1. query(odd).", {"odd": 0.7 / 1.7}),
        (NUMBERS + "some :- n(X), hit(X). query(some).", {"some": 1}),
    ],
)
def test_endless_programs_are_bracketed(text, answers, costs, monkeypatch):
    with_costs(monkeypatch, first_grounding=1, **costs)
    check(list(plp.parse(text).anytime(tolerance=1e-3)), answers, 1e-3)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"parameters": {"chance": 0.2}}, 0.2 / (1 - 0.8 * (1 - 0.5 * 0.7**9))),
        ({"do": {"go": True}}, 0.5 / (1 - 0.5 * (1 - 0.7**9))),
        ({"do": {"other": False}}, 0),
        ({"what_if": {"go": False}}, 0.5 / (1 - 0.5 * (1 - 0.5 * 0.7**9))),
    ],
)
def test_changed_endless_programs_are_bracketed(changes, expected, monkeypatch):
    with_costs(monkeypatch, first_grounding=1)
    text = """parameter(chance, 0.5). 0.5::go. chance::other.
    seen :- go, first(0,X), X > 8. seen :- other. evidence(seen). query(other)."""
    steps = plp.parse(TOSSES + text).with_changes(**changes).anytime(tolerance=1e-3)
    with plp.limited(max_grounding=20_000):
        check(list(steps), {"other": expected}, 1e-3)


def test_withheld_answers_count_in_both_worlds_of_a_counterfactual(monkeypatch):
    with_costs(monkeypatch, first_grounding=1)
    text = """0.5::go. 0.7::up(_). high(0) :- go. high(X) :- high(Y), up(Y), X is Y + 1.
    evidence(high(6), false). query(high(9))."""
    steps = plp.parse(text).with_changes(what_if={"go": True}).anytime(tolerance=1e-3)
    check(list(steps), {"high(9)": 0.5 * 0.7**9 / (1 - 0.5 * 0.7**6)}, 1e-3)


def test_a_long_recursion_that_lists_the_evidence_is_not_cut_off():
    text = """n(0). n(X) :- n(Y), Y < 300, X is Y + 1. 0.5::a. b(X) :- X < 300 ; a.
    evidence(b(X)) :- n(X). query(a)."""
    check(list(plp.parse(text).anytime()), {"a": 1}, 1e-9)


def test_a_long_recursion_that_is_counted_is_not_cut_off():
    text = """n(1). n(X) :- n(Y), Y < 300, X is Y + 1.
    P::a :- findall(X, n(X), L), length(L, N), P is 150 / N. query(a)."""
    check(list(plp.parse(text).anytime()), {"a": 0.5}, 1e-9)


def network(stations, chance="0.15"):
    return f"""
        s(X) :- between(1,{stations},X). P::hears(X,Y) :- s(X), s(Y), X \\= Y, P is {chance}.
        informed(1). informed(X) :- informed(Y), hears(X,Y).
    """


@pytest.mark.parametrize(
    "text",
    [
        network(7),
        network(7).replace("hears(X,Y).", "(hears(X,Y), X < Y ; hears(Y,X), Y < X)."),
        network(8, "0.1 + 0.1 * (X // 5) + 0.3 * (Y // 5)"),
        network(7) + "evidence(informed(2), false).",
        network(7) + r"0.5::leak :- informed(X), X < 7. evidence(leak).",
        network(7) + "0.1::informed(X) :- s(X), storm. 0.5::storm.",
        network(7) + "0.1::informed(X) :- s(X), informed(X).",
        network(7) + r"0.2::gap :- s(X), \+informed(X). evidence(gap).",
    ],
)
def test_interchangeable_atoms_change_no_bound(text, monkeypatch):
    model = plp.parse(text + " query(informed(7)).")
    exact = dict(model.query())
    with_costs(monkeypatch, **SEARCH_ALONE)
    check(list(model.anytime(tolerance=1e-9)), exact, 1e-9)


def test_a_uniform_network_has_few_states(monkeypatch):
    with_costs(monkeypatch, **SEARCH_ALONE)
    with plp.limited() as monitor:
        *_, last = plp.parse(network(20)).anytime("informed(20)")
    assert last["informed(20)"].upper - last["informed(20)"].lower < 0.005
    assert monitor.stages["search"].figures["states"] < 20**3


def test_a_search_that_never_ends_keeps_its_gap():
    model = plp.parse("0.5::c(_). p(N) :- c(N), N < 1. p(N) :- M is N + 1, p(M). query(p(0)).")
    with plp.limited(max_grounding=2000), pytest.warns(plp.PlpWarning, match="grounding passed"):
        *_, last = model.anytime()
    assert last["p(0)"] == pytest.approx((0.5, 1))


def test_depth_bound_stops_the_deepening():
    model = plp.parse(GAME + ":- set_pita(depth_bound, true). :- set_pita(depth, 3).")
    with pytest.warns(plp.PlpWarning, match="depth 3"):
        *_, last = model.anytime("wins(0)")
    low = 0.3 * (1 + 0.49 + 0.49**2)
    assert last["wins(0)"] == pytest.approx((low, low + 0.49**3))
    with pytest.raises(plp.PlpError, match=r"Model\.anytime"):
        model.query("wins(0)")


def test_a_limit_before_any_bounds_is_an_error():
    with plp.limited(max_grounding=100), pytest.raises(LimitError):
        list(plp.parse("n(0). n(X) :- n(Y), X is Y + 1. query(n(_)).").anytime())


def test_the_command_prints_bounds(cli, file):
    path = file("game.pl", GAME + "query(wins(0)).")
    low, high = cli("query", path, "--anytime", "--format", "json").json["bounds"]["wins(0)"]
    assert low <= 1 / 1.7 <= high <= 1.01 * low
    assert cli("query", path, "--anytime", "--seed", 1).status == 2
    assert cli("query", path, "--anytime", "--approximate").status == 2
    assert "--anytime" in cli("query", path, "--max-grounding", 1000).err
    assert formats.sure_bounds({"a": (2 / 3, 5 / 6)}, "text") == "a:\t[0.66666666, 0.83333334]\n"


@pytest.mark.parametrize("stop", ["signal", "timeout"])
def test_an_interrupted_command_prints_its_bounds(cli, file, monkeypatch, stop):
    def interrupt(bounding, _):
        if stop == "signal":
            os.kill(os.getpid(), signal.SIGINT)
        raise LimitError("no answer within 1 s")

    monkeypatch.setattr("plp.estimation.bounding.Bounding.exactly", interrupt)
    run = cli("query", file("game.pl", GAME + "query(wins(0))."), "--anytime", "--format", "json")
    assert (run.status, run.json) == (0, {"bounds": {"wins(0)": [0, 1]}})
