"""Extremes and picks take steps in proportion to their size, and a timeout stops any step."""

import random
from collections import Counter
from itertools import product
from math import prod

import pytest

import plp
from plp.errors import LimitError
from plp.ground import budget, worlds


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("few_states", [0, 10_000])
@pytest.mark.parametrize("operation", ["max(V)", "min(V)", "max(V,I)", "min(V,I)"])
def test_extremes_match_the_sum_over_worlds(operation, few_states, seed, monkeypatch):
    monkeypatch.setattr(worlds, "_FEW_STATES", few_states)
    monkeypatch.setattr(worlds, "_FEW_STATES_PER_SOLUTION", 0)
    draw, chances = random.Random(seed), [0.2, 0.5, 0.7, 0.9]
    rows = [(draw.randrange(4), i, draw.randrange(5)) for i in range(6)]
    text = "".join(f"{p}::c({i}). " for i, p in enumerate(chances)) + "c(4). "
    text += "".join(f"o({value},{i}) :- c({coin}). " for value, i, coin in rows)
    text += f"m(X) :- aggregate_all({operation}, o(V,I), X)."
    expected = Counter()
    for world in product((True, False), repeat=4):
        if present := [row for row in rows if (*world, True)[row[2]]]:
            value, i, _ = (max if "max" in operation else min)(present, key=lambda row: row[0])
            best = f"{operation[:3]}({value},{i})" if "I" in operation else value
            weights = (p if true else 1 - p for p, true in zip(chances, world, strict=True))
            expected[f"m({best})"] += prod(weights)
    found = {atom: p for atom, p in plp.parse(text).query("m(_)").items() if p}
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("body", "last"),
    [
        ("aggregate_all(max(I), o(I), X)", 0.01),
        ("aggregate_all(max(I,w), o(I), max(X,_))", 0.01),
        ("findall(I, o(I), L), min_list(L, X)", 0.01 * 0.99**999),
        ("numlist(1,1000,L), select_uniform(id,L,X,_)", 0.001),
        ("numlist(1,1000,L), sample_uniform1(id,L,X)", 0.001),
        ("findall((I,I), between(1,1000,I), L), select_weighted(id,L,X,_)", 2 / 1001),
    ],
)
def test_steps_are_linear(body, last):
    model = plp.parse(f"0.01::o(I) :- between(1,1000,I). p(X) :- {body}.")
    with plp.limited(max_grounding=60_000):
        assert model.query("p(_)")["p(1000)"] == pytest.approx(last)


def test_a_pick_is_the_same_with_and_without_its_rest():
    model = plp.parse("p(X,R) :- select_uniform(i,[a,b,a],X,_), select_uniform(i,[a,b,a],_,R).")
    found = {atom: p for atom, p in model.query("p(_,_)").items() if p}
    assert found == pytest.approx(
        dict.fromkeys(["p(a,[b, a])", "p(b,[a, a])", "p(a,[a, b])"], 1 / 3)
    )


def test_a_timeout_stops_a_step_that_never_ends():
    @plp.predicate
    def spin() -> bool:
        while True:
            pass

    model = plp.parse("a :- spin.", predicates=[spin])
    with pytest.raises(LimitError, match="no answer within") as raised, plp.limited(timeout=0.2):
        model.query("a")
    assert type(raised.value) is LimitError


@pytest.fixture
def early_looks(monkeypatch):
    monkeypatch.setattr(budget, "_LEAST_BEFORE_A_LOOK", 0)
    with plp.limited(max_grounding=300_000):
        yield


@pytest.mark.usefixtures("early_looks")
@pytest.mark.parametrize(
    "text",
    [
        "n(0). n(Y) :- n(X), Y is X + 1. query(n(_)).",
        "n(0). n(s(X)) :- n(X). query(n(_)).",
        "even(0). even(s(X)) :- odd(X). odd(s(X)) :- even(X). query(even(_)).",
        "0.5::c(_). p(0). p(N) :- c(N), N > 0, M is N + 1, p(M). query(p(1)).",
        "s(0,A,A). s(N,A,S) :- N =\\= 0, M is N - 2, B is A + N, s(M,B,S). query(s(5,0,_)).",
        "e(a,b). e(b,a). e(a,a). w(X,[X]) :- e(X,_). w(X,[X|P]) :- e(X,Y), w(Y,P). query(w(a,_)).",
        "0.5::e(1,2). e(2,1). d(1,0). d(Y,L) :- d(X,K), e(X,Y), L is K + 1. query(d(_,_)).",
        "t(l). t(n(A,B)) :- t(A), t(B). query(t(_)).",
        "e(N) :- between(1,9,N). e(A+B) :- e(A), e(B). e(A*B) :- e(A), e(B). query(e(_)).",
        "n(1). n(Z) :- n(X), n(Y), Z is X + Y. query(n(_)).",
        "n(0). n(Y) :- n(X), (succ(X,Y) ; X >= 0, Y is X + 2). query(n(_)).",
        "0.5::s([a]). 0.3::s(L) :- s(A), s(B), append(A,B,L). query(s(_)).",
        "l([]). l([_|T]) :- l(T). query(l(_)).",
        "p(0,0). p(Y,Z) :- p(_,Y), Z is Y + 1. q :- p(X,_), X < 0. query(q).",
        "0.4::s(_). t(X) :- s(X). t(X) :- \\+s(X), t(l(X)), t(r(X)). query(t(r)).",
        "p(N,L) :- M is N + 1, findall(X, p(M,X), L). query(p(0,_)).",
        "d(a,0). d(Y,N) :- d(X,M), s(X,M,Y,N). s(X,M,X,N) :- N is M + 1. query(d(_,_)).",
        "p(N) :- (N mod 2 =:= 0, M is N + 3 ; N mod 2 > 0, M is N + 1), p(M). query(p(0)).",
        "p(N,K) :- R is N mod K, R > 0, M is N + K, p(M,K). query(p(1,7)).",
        "0.5::n(0). n(Y) :- n(X), X mod 3 =\\= 1, Y is X + 3. query(n(_)).",
        "0.5::c(_). p(N,N) :- c(N). p(N,R) :- \\+c(N), M is N + 1, p(M,R). query(p(0,_)).",
        "0.5::c(_). p(_,[]). p(N,[N|T]) :- c(N), M is N+1, p(M,T). q :- p(0,L), L=[_]. query(q).",
        "l(L) :- length(L,_). query(l(_)).",
        "q :- length(L,N), N < 0. query(q).",
        "p(L) :- length(L,N), N > 0, p([a|L]). query(p([a])).",
        "n(N) :- between(1,inf,N). query(n(_)).",
        "0.5::c(_). n(1). query(c(N)) :- n(K), between(K,inf,N).",
        "0.5::c(_). q :- between(1,inf,N), c(N). query(q).",
        "n(N) :- between(1,inf,N), N mod 4 =:= 5, !. query(n(_)).",
        "w(a). w(Y) :- w(X), atom_concat(X,b,Y). query(w(_)).",
        "0.5::c(_). w(X) :- c(X), atom_length(X,N), N > 0, atom_concat(X,b,Y), w(Y). query(w(a)).",
    ],
)
def test_an_endless_recursion_is_refused_long_before_the_bound(text):
    with pytest.raises(LimitError, match=r"does not seem to end"):
        plp.parse(text).query()


@pytest.mark.usefixtures("early_looks")
@pytest.mark.parametrize(
    "text",
    [
        "n(0). n(Y) :- n(X), X < 9000, Y is X + 1. q :- n(X), X =:= 9000.",
        "p(0). p(N) :- N > 0, M is N - 1, p(M). q :- p(9000).",
        "p(N,N). p(I,N) :- J is I + 1, p(J,N). q :- N is 90 * 100, p(0,N).",
        "p(I) :- I * I > 9000 * 9000. p(I) :- J is I + 1, p(J). q :- p(0).",
        "top(9000). p(I) :- top(I). p(I) :- J is I + 1, p(J). q :- p(0).",
        "r([],A,A). r([X|T],A,R) :- r(T,[X|A],R). q :- numlist(1,9000,L), r(L,[],[_|_]).",
        "r([X|_],_,X). r([X|T],A,R) :- r(T,[X|A],R). q :- numlist(1,500,L), r(L,[],0) ; true.",
        "p([N|_]) :- N > 3000. p([N|T]) :- M is N + 1, p([M,N|T]). q :- p([0]).",
        "a(60). top(I) :- a(A), I is A * A. p(I) :- top(I). p(I) :- J is I + 1, p(J). q :- p(0).",
        "n(1). n(Y) :- n(X), X < 3000, between(0,1,B), Y is 2 * X + B. q :- n(X), X =:= 5999.",
        "p(X,Y) :- between(1,3000,X), Y is X * X. p(Y,Z) :- p(X,Y), Z is -X. q :- p(X,_), X < 0.",
        "c(X) :- between(1,300,X). p(_) :- c(Y), p(Y). q :- \\+ p(0).",
        "p(0,0). p(Y,Z) :- p(_,Y), Z is Y + 1, Z < 3000. q :- p(X,_), X =:= 2000.",
        "p(N) :- N mod 9000 =:= 0. p(N) :- M is N + 1, p(M). q :- p(1).",
        "p(N,K) :- N mod 97 =:= 0, N mod K =:= 0. p(N,K) :- M is N + 1, p(M,K). q :- p(1,89).",
        "p(L) :- length(L,700). p(L) :- p([a|L]). q :- p([]).",
        "w(X) :- atom_length(X,N), N > 900. w(X) :- atom_concat(X,b,Y), w(Y). q :- w(a).",
        "n(K,N) :- between(1,inf,N), N > K, !. q :- n(30000,_).",
        "q :- between(1,inf,N), N * N > 900000000.",
        "q :- between(1,inf,N), N mod 211 =:= 0, N mod 101 =:= 0.",
        "n(M) :- length([],_), once((between(1,inf,M), M > 9000)), numlist(1,9000,_). q :- n(_).",
        "p(I) :- J is I + 3000, J =:= 0. p(I) :- K is I - 1, p(K). q :- p(0).",
        "p(I) :- J is 0 - I, J < -3000. p(I) :- K is I + 1, p(K). q :- p(0).",
        "d(0). d(K) :- d(I), J is I + 3000, J > 0, K is I - 1. q :- d(Y), Y < -2999.",
        "p(0,0,_). p(A,B,I) :- C is (A+1) mod 59, D is (B+1) mod 61, p(C,D,s(I)). q :- p(1,1,0).",
        "s(3000). p(Y,_) :- Y < 0. p(Y,T) :- s(S), Z is Y + S - T, U is T+1, p(Z,U). q :- p(0,0).",
        "s(3000). d(0,0). d(Z,U) :- d(Y,T), Y >= 0, s(S), Z is Y+S-T, U is T+1. q :- d(Y,_), Y<0.",
        "p(I) :- I rem 7 =:= 3. p(I) :- J is I + 1, p(J). q :- p(-3000).",
        "p(N) :- atom_length(N,L), L > 4. p(N) :- M is N + 1, p(M). q :- p(0).",
        pytest.param(
            "".join(f"e({i},{i + 1}). " for i in range(4000))
            + "p(X,Y) :- e(X,Y). p(X,Y) :- e(X,Z), p(Z,Y). q :- p(0,Y), Y =:= 4000.",
            id="a closure that the planner turns round",
        ),
        "e(X,Y,W) :- between(1,24,X), between(X,25,Y), X < Y, W is X * Y mod 41. d(1,0). "
        "d(Y,L) :- d(X,K), e(X,Y,W), L is K + W. q :- d(Y,_), Y =:= 25.",
    ],
)
def test_a_long_recursion_that_ends_is_not_refused(text):
    assert plp.parse(text).query("q") == {"q": 1}
