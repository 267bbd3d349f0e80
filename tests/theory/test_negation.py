"""Cycles through negation: well-founded models, and bounds over stable models."""

from dataclasses import replace

import pytest
from oracle import Literal
from random_programs import alternatives, draw, unstratified

import plp
from plp.errors import InconsistentEvidenceError, LimitError, NegativeCycleError
from plp.theory.negation import credal, stable


def asking_for_everything(program):
    heads = {head.atom for _, clause in program.ground for head in clause.heads}
    return replace(program, queries=tuple(map(Literal, sorted(heads, key=str))))


@pytest.mark.parametrize("seed", range(90))
def test_two_valued_programs_are_answered_and_others_refused(seed):
    program = asking_for_everything(draw(seed, (unstratified,), most_worlds=100))
    model = plp.parse(str(program))
    if any(program.well_founded(world)[1] for world in program.worlds):
        with pytest.raises(NegativeCycleError):
            model.query()
    elif program.evidence_probability:
        for compiler in ("tables", "bdd", "sdd"):
            assert model.query(compiler=compiler) == pytest.approx(program.answers()), program


def test_the_error_shows_the_cycle_and_just_the_choices_that_close_it():
    text = """0.5::x. 0.5::y. 0.5::z.
        a :- x, \\+b.
        b :- \\+y, c.
        c :- \\+a.
        d :- z. d :- a. query(d)."""
    with pytest.raises(NegativeCycleError) as caught:
        plp.parse(text).query()
    assert "a -> \\+b -> c -> \\+a" in caught.value.message
    assert caught.value.message.endswith("in a world that chooses x, \\+y")
    assert caught.value.span.line == 2


def test_what_breaks_the_cycle_may_lie_far_below_it():
    text = """0.3::left(0). right(0) :- \\+left(0).
        left(N) :- N > 0, M is N-1, left(M). right(N) :- N > 0, M is N-1, right(M).
        a :- left(50), \\+b. b :- right(50), \\+a. query(a)."""
    assert plp.parse(text).query() == pytest.approx({"a": 0.3})


def test_a_game_on_a_ring_that_is_always_cut():
    cuts = "; ".join(f"0.05::cut({i})" for i in range(20))
    text = f"{cuts}. win(X) :- \\+cut(X), Y is (X+1) mod 20, \\+win(Y). query(win(0))."
    assert plp.parse(text).query() == pytest.approx({"win(0)": 0.5})


@pytest.mark.parametrize("seed", range(110))
def test_bounds_match_the_stable_models_of_all_worlds(seed, monkeypatch):
    if seed % 5 == 0:
        monkeypatch.setattr(credal, "_MOST_COPIES", 1)
        monkeypatch.setattr(credal, "_MOST_FREE_INPUTS", 0)
    program = draw(seed, (unstratified, alternatives, alternatives), most_worlds=100)
    model = plp.parse(str(program))
    if not all(world.models for world in program.worlds):
        with pytest.raises(NegativeCycleError, match="no stable model"):
            model.bounds()
    elif program.bounds(program.queries[0]) is None:
        with pytest.raises(InconsistentEvidenceError):
            model.bounds()
    else:
        bounds = model.bounds()
        for query in program.queries:
            assert bounds[str(query)] == pytest.approx(program.bounds(query)), program


SHIFTS = """0.3::insomnia(P) :- person(P).
    sleeps(P) :- person(P), \\+works(P), \\+insomnia(P).
    works(P) :- person(P), \\+sleeps(P).
"""


def test_independent_cycles_are_solved_apart():
    bounds = plp.parse(f"{SHIFTS} person(P) :- between(1,200,P). query(works(_)).").bounds()
    assert bounds == {f"works({i})": pytest.approx((0.3, 1)) for i in range(1, 201)}


def test_choices_above_and_below_a_cycle_are_not_listed():
    text = """0.01::noise(I) :- between(1,100,I). loud :- noise(_).
        asleep :- \\+awake, \\+loud. awake :- \\+asleep.
        0.01::answers :- awake, between(1,100,_). query(answers)."""
    some = 1 - 0.99**100
    assert plp.parse(text).bounds()["answers"] == pytest.approx((some * some, some))


def test_a_constraint_rules_out_models_and_not_worlds():
    text = f"{SHIFTS} person(1). person(2). :- sleeps(1), sleeps(2). both :- sleeps(1), sleeps(2)."
    bounds = plp.parse(text).bounds(["both", "sleeps(1)"])
    assert bounds == {"both": (0, 0), "sleeps(1)": pytest.approx((0, 0.7))}


def test_a_world_without_a_stable_model_is_shown():
    with pytest.raises(NegativeCycleError, match=r"chooses insomnia\(1\)") as caught:
        plp.parse(f"{SHIFTS} person(1).\n:- works(1).").bounds("sleeps(1)")
    assert caught.value.span.line == 5


def test_an_odd_cycle_counts_though_no_query_reaches_it():
    text = "a :- \\+b. b :- \\+a. clash(X) :- pick(X), \\+clash(X). pick(1) :- b. query(a)."
    assert plp.parse(text).bounds() == {"a": (1, 1)}


def test_recursion_through_negation_that_needs_a_bound_argument():
    text = "0.4::even(0). even(N) :- N > 0, M is N-1, \\+even(M). query(even(5))."
    assert plp.parse(text).bounds()["even(5)"] == pytest.approx((0.6, 0.6))


def test_too_many_cases_are_refused(monkeypatch):
    monkeypatch.setattr(stable, "MOST_CASES", 1000)
    text = f"{SHIFTS} person(P) :- between(1,30,P). busy :- works(_). query(busy)."
    with pytest.raises(LimitError, match="30 uncertain atoms"):
        plp.parse(text).bounds()


def test_bounds_on_the_command_line(cli, file):
    path = file("m.pl", f"{SHIFTS} person(1). query(works(1)).")
    assert cli("query", path, "--semantics", "credal").out.split() == ["works(1):", "[0.3,", "1]"]
    report = cli("query", path, "--semantics", "credal", "--format", "json").json
    assert report == {"answers": {"works(1)": pytest.approx([0.3, 1])}}
