"""cplint's programs, with answers calculated by hand or by enumeration."""

from itertools import product
from math import prod

import pytest

import plp

COIN = "values(coin, [h, t]). :- set_sw(coin, [0.6, 0.4]). "
PROGRAMS = {
    "uniform": ("s(_,C):uniform(C,[r,g,b,w]). q :- s(1,C), s(2,C).", 0.25),
    "discrete": ("s(C):discrete(C,[a:0.2,b:1/2,a:0.1]). q :- s(a).", 0.3),
    "finite": ("s(C):finite(C,[0.2:a,0.5:b]). q :- \\+ s(_).", 0.3),
    "made list": ("s(N,C):uniform(C,L) :- numlist(1,N,L). q :- s(2,C), s(4,C), s(2,C).", 0.25),
    "short list": ("s(C):discrete(C,L) :- L = [a:0.2,b:0.5]. q :- s(_).", 0.7),
    "each instance": ("s(C):uniform(C,L) :- member(_,[1,2]), L = [a,b]. q :- s(a).", 0.75),
    "each clause": ("s(C):uniform(C,L) :- L=[a,b]. s(C):uniform(C,L) :- L=[a,b]. q :- s(a).", 0.75),
    "local variable": ("s(C):uniform(C,L) :- findall(X,member(X,[a,b]),L). q :- s(a).", 0.5),
    "db": ("p(X):0.5 :- db(member(X,[a,b])), db(\\+ member(_,[])). q :- p(_).", 0.75),
    "own db": ("db(3):0.1. q :- db(3).", 0.1),
    "map_query": ("% why\nmap_query a:0.4; b:0.1. map_query q:0.9 :- a.", 0.36),
    "action": (":- action a/0, b/0. action:0.5. a:0.4. q :- a, action.", 0.2),
    "anonymous": ("m(l,_):0.7; m(r,_):0.3. q :- m(l,1), \\+ m(r,1), m(r,2).", 0.21),
    "cut": ("o(n):0.5. o(s):0.4. u(G) :- o(X), !, G = X. q :- u(s).", 0.2),
    "trials": (COIN + "t(X) :- msw(coin,X). q :- t(h), t(t).", 0.24),
    "exclusive": (COIN + "q :- msw(coin,h). q :- t. t :- msw(coin,t).", 1),
    "else": (COIN + "q :- (msw(coin,h) -> fail ; msw(coin,h)).", 0.24),
    "memoized": (
        ":- set_pita(prism_memoization,true). " + COIN + "q :- msw(coin,h), msw(coin,h).",
        0.6,
    ),
    "named trials": (COIN + "q :- msw(coin,1,h), msw(coin,1,h), msw(coin,2,h).", 0.36),
    "unset switch": ("values(d(_), [1,2,3,4]). q :- msw(d(a),X), X > 1.", 0.75),
    "set again": (COIN + "fix :- set_sw(coin,[0.1,0.9]). :- fix. q :- msw(coin,h).", 0.1),
}


def lpad(text):
    start = ":- use_module(library(pitaind)).\n:- pitaind.\n:- begin_lpad.\n"
    return plp.parse(f"{start}{text}\n:- end_lpad.\n")


@pytest.mark.parametrize("name", PROGRAMS)
def test_exact_answers(name):
    text, expected = PROGRAMS[name]
    assert lpad(text).query("q")["q"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        ("prob(a,P)", 0.4),
        ("prob(a,c,P)", 0.4 / 0.7),
        ("prob(\\+a,(c,\\+b),P)", 0),
        ("prob((a,b),P)", 0.2),
    ],
)
def test_a_body_may_ask_for_a_probability(goal, expected):
    model = lpad(f"a:0.4. b:0.5. c :- a ; b. q:P :- {goal}.")
    assert model.query("q")["q"] == pytest.approx(expected)


def test_switches_make_a_hidden_markov_model():
    move, emit, seen = [[0.7, 0.3], [0.2, 0.8]], [[0.9, 0.1], [0.4, 0.6]], [0, 1, 1, 0, 0, 1]
    text = "values(_, [0,1]). h(_,[]). h(S,[O|Os]) :- msw(out(S),O), msw(tr(S),T), h(T,Os)."
    for s in 0, 1:
        text += f" :- set_sw(tr({s}),{move[s]}). :- set_sw(out({s}),{emit[s]})."
    expected = sum(
        prod(emit[s][o] * move[s][t] for s, t, o in zip((0, *path), path, seen, strict=False))
        for path in product((0, 1), repeat=len(seen))
    )
    assert lpad(f"{text} q :- h(0,{seen}).").query("q")["q"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("abducible a. q :- a.", "`abducible`"),
        (":- use_module(library(slipcover)). q.", "`slipcover`"),
        ("s(X):multinomial(X,3,[0.5,0.5]). q.", "`multinomial`"),
        ("x ~ gaussian(0,1) := true. q.", ":="),
        ("q :- mc_sample(q,10,_).", "`mc_sample/3`"),
        ("s(C):uniform(C,L) :- L = []. q :- s(_).", "no distribution"),
        ("s(C):discrete(C,L) :- L = [a:0.7,b:0.7]. q :- s(_).", "add up to 1.4"),
        ("s(_,C):uniform(C,L) :- L = [a]. q :- s(_,_).", "no value"),
        ("values(a,[1]). q :- msw(b,_).", "`b` has no values"),
        ("values(a,[1,2]). :- set_sw(a,[1]). q :- msw(a,_).", "has 2 values"),
        (COIN + "t(X) :- msw(coin,X). q :- maplist(t,[h,h]).", "`maplist` cannot call `t`"),
        (COIN + "q:0.5 :- msw(coin,h).", "cannot have a clause with a probability"),
    ],
)
def test_a_refusal_names_its_cause(text, message):
    with pytest.raises(plp.PlpError) as error:
        lpad(text).query("q")
    assert message in error.value.message
