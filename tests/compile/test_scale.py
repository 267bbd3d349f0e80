"""Long, wide and deep programs get their closed-form answers, and hopeless ones a `limit` error."""

from collections import Counter
from itertools import product
from math import comb
from random import Random

import pytest

import plp
from plp.compile.router import Router
from plp.errors import LimitError

SIZE = 3000
PLANNED = Router(("choice", "tables"))


def grid(size, both_ways):
    lines = [
        f"0.5::edge({x},{y},{u},{v})."
        for x in range(size)
        for y in range(size)
        for u, v in ((x + 1, y), (x, y + 1))
        if u < size and v < size
    ]
    lines += ["reach(0,0).", "reach(U,V) :- reach(X,Y), edge(X,Y,U,V)."]
    lines += ["reach(X,Y) :- reach(U,V), edge(X,Y,U,V)."] * both_ways
    return plp.parse("\n".join([*lines, f"query(reach({size - 1},{size - 1}))."]))


def test_a_ring_of_thousands_of_atoms():
    model = plp.parse(
        f"0.999::passes(I). 0.001::starts(I). on(I) :- starts(I)."
        f" on(I) :- J is (I+1) mod {SIZE}, passes(I), on(J). query(on(0))."
    )
    expected = sum(0.001 * (0.999 * 0.999) ** distance for distance in range(SIZE))
    assert model.query()["on(0)"] == pytest.approx(expected)


def test_every_cause_of_an_observed_wide_disjunction():
    model = plp.parse(f"0.0001::f(I) :- between(1,{SIZE},I). a :- f(_). evidence(a). query(f(_)).")
    assert list(model.query().values()) == pytest.approx([1e-4 / (1 - 0.9999**SIZE)] * SIZE)


def test_a_long_conjunction_observed_false():
    body = ", ".join(f"f({i})" for i in range(SIZE))
    model = plp.parse(f"0.9999::f(I). all :- {body}. evidence(all, false). query(f(7)).")
    assert model.query()["f(7)"] == pytest.approx(1 - 1e-4 / (1 - 0.9999**SIZE))


def test_two_long_conjunctions_over_the_same_facts():
    body = ", ".join(f"f({i})" for i in range(SIZE // 3))
    model = plp.parse(f"0.999::f(I). 0.5::g. 0.5::h. a :- {body}, g. a :- {body}, h. query(g).")
    every = 0.999 ** (SIZE // 3)
    assert model.query((), "a")["g"] == pytest.approx(2 / 3)
    expected = 0.5 * (1 - every) / (1 - 0.75 * every)
    assert model.query((), "\\+a", compiler=PLANNED)["g"] == pytest.approx(expected)


def test_a_counter_is_one_variable_for_each_step():
    model = plp.parse(
        "0.3::f(I). count(0,0)."
        " count(I,K) :- I > 0, J is I-1, count(J,K), \\+f(I)."
        " count(I,K) :- I > 0, J is I-1, count(J,L), f(I), K is L+1. query(count(80,_))."
    )
    expected = {f"count(80,{k})": comb(80, k) * 0.3**k * 0.7 ** (80 - k) for k in range(81)}
    assert model.query(compiler=PLANNED) == pytest.approx(expected, rel=1e-9, abs=0)


def test_narrow_cones_whose_union_is_wide():
    model = plp.parse(
        "0.5::f(I). n(I) :- between(1,40,I). q(A,B) :- n(A), n(B), A < B, f(A), \\+f(B)."
        " q(A,B) :- n(A), n(B), A < B, \\+f(A), f(B). query(q(_,_))."
    )
    assert list(model.query().values()) == pytest.approx([0.5] * comb(40, 2))


def test_functions_of_one_variable_keep_their_own_states():
    rows = "".join(f"0.{a + b + 1}::z :- x({a}), y({b}). " for a in range(3) for b in range(2))
    model = plp.parse(
        "; ".join(f"1/6::s({i})" for i in range(6))
        + f". x(A) :- s(I), A is I mod 3. y(B) :- s(I), B is I // 3. {rows} query(z). query(s(0))."
    )
    with plp.limited() as monitor:
        assert model.query(evidence={"z": True}, compiler="tables")["s(0)"] == pytest.approx(1 / 15)
    assert monitor.stages["tables"].figures["width"] <= 6


@pytest.mark.parametrize("size", [3, 4])
def test_the_sweep_and_the_sdd_agree_on_a_network(size):
    model = grid(size, both_ways=True)
    assert model.query(compiler="tables") == pytest.approx(model.query(compiler="sdd"))


def test_a_hopeless_program_is_refused_with_its_width_and_memory():
    with pytest.raises(LimitError, match=r"width of .* \d+ and needs .* PB") as raised:
        grid(70, both_ways=False).query()
    assert "Model.approximate" in raised.value.hint


def test_a_chain_whose_transitions_are_facts_of_their_own():
    model = plp.parse(
        "; ".join(f"0.1::goes(T,S,{state})" for state in range(10))
        + ". at(0,0). at(T,S) :- T > 0, U is T-1, at(U,R), goes(U,R,S). query(at(30,3))."
    )
    with plp.limited() as monitor:
        assert model.query()["at(30,3)"] == pytest.approx(0.1)
    assert monitor.stages["tables"].figures["width"] <= 7


def test_a_simple_function_with_a_wide_graph_is_answered():
    rng = Random(0)
    gates = "".join(f"g({i}) :- g({j}). " for i in range(40, 240) for j in rng.sample(range(i), 3))
    model = plp.parse(
        f"0.01::g(I) :- between(0,39,I). {gates} top :- between(0,239,I), g(I). evidence(top)."
    )
    assert model.query("g(0)")["g(0)"] == pytest.approx(0.01 / (1 - 0.99**40))


def test_a_queue_whose_states_are_no_disjunction():
    model = plp.parse(
        "0.3::comes(T). 0.4::goes(T). step(T,1) :- comes(T), \\+goes(T)."
        " step(T,-1) :- goes(T), \\+comes(T). queue(0,0). query(queue(_,60))."
        " step(T,0) :- comes(T), goes(T); \\+comes(T), \\+goes(T)."
        " queue(N,T) :- T > 0, U is T-1, queue(M,U), step(U,D), N is max(0,min(20,M+D))."
    )
    chances = Counter({0: 1.0})
    for _ in range(60):
        before, chances = chances, Counter()
        for (length, chance), (change, p) in product(
            before.items(), ((1, 0.18), (-1, 0.28), (0, 0.54))
        ):
            chances[max(0, min(20, length + change))] += chance * p
    expected = {f"queue({length},60)": chance for length, chance in chances.items()}
    assert model.query(compiler="tables") == pytest.approx(expected, rel=1e-9, abs=0)


def test_an_urn_whose_draws_are_read_twice():
    model = plp.parse(
        "P::red(R,B) :- P is R/(R+B). urn(0,1,1)."
        " urn(T,R,B) :- T > 0, S is T-1, urn(S,Q,B), red(Q,B), R is Q+1."
        " urn(T,R,B) :- T > 0, S is T-1, urn(S,R,C), \\+red(R,C), B is C+1. query(urn(40,_,_))."
    )
    assert list(model.query(compiler=PLANNED).values()) == pytest.approx([1 / 41] * 41)


@pytest.mark.parametrize("values", [255, 256, 257])
def test_a_variable_whose_values_just_fill_a_byte(values):
    model = plp.parse(
        "; ".join(f"1/{values}::x({i})" for i in range(values))
        + ". odd :- x(I), I mod 2 =:= 1. 0.3::z :- odd. 0.6::z :- \\+odd. evidence(z). query(x(_))."
    )
    total = 0.3 * (values // 2) + 0.6 * (values - values // 2)
    expected = {f"x({i})": (0.3 if i % 2 else 0.6) / total for i in range(values)}
    assert model.query(compiler="tables") == pytest.approx(expected)


def test_the_count_of_many_facts_is_one_variable_for_each_step():
    model = plp.parse("0.3::f(I) :- between(1,60,I). n(N) :- aggregate_all(count, f(_), N).")
    expected = {f"n({k})": comb(60, k) * 0.3**k * 0.7 ** (60 - k) for k in range(61)}
    with plp.limited() as monitor:
        assert model.query("n(_)", compiler=PLANNED) == pytest.approx(expected, rel=1e-9, abs=0)
    assert monitor.stages["tables"].figures["width"] <= 13


def test_a_knockout_has_one_variable_for_each_match():
    model = plp.parse(
        "0.5::beats(R,A,B). match(R,A,B,A) :- beats(R,A,B). match(R,A,B,B) :- \\+beats(R,A,B)."
        " wins(0,G,G). wins(R,G,W) :- R > 0, Q is R-1, L is 2*G, M is L+1,"
        " wins(Q,L,A), wins(Q,M,B), match(R,A,B,W). query(wins(5,0,_))."
    )
    assert list(model.query(compiler=PLANNED).values()) == pytest.approx([1 / 32] * 32)
