"""The meaning of programs, where it is not plain Prolog."""

import pytest

import plp

TWO = "0.5::a(1). 0.2::a(2). "


def use(*libraries):
    return "".join(f":- use_module(library({name})). " for name in libraries)


ANSWERS = [
    # One choice for each ground instance of a clause
    ("b(1). b(2). 0.5::q :- b(_).", {"q": 0.75}),
    ("b(1). b(1). 0.5::q :- b(X).", {"q": 0.5}),
    ("b(1). b(2). 0.5::q :- \\+ (b(X), X > 2), findall(Y, b(Y), _).", {"q": 0.5}),
    ("b(1). b(2). 0.5::a; 0.5::c :- b(X). q :- a, c.", {"q": 0.5}),
    ("b(1). 0.5::q :- ( b(2), b(X) -> fail ; true ).", {"q": 0.5}),
    ("0.3::q; 0.3::q.", {"q": 0.6}),
    ("P::f(P). q :- f(1/4).", {"q": 0.25}),
    ("0.3 ~ q.", {"q": 0.3}),
    (TWO + "0.4::\\+a(X). q(X) :- a(X).", {"q(1)": 0.3, "q(2)": 0.12}),
    ("0.5::c. 0.3::a; 0.2::\\+q :- c. q.", {"q": 0.9}),
    # Answers with variables
    (TWO + "p(X, _) :- a(X). p(_, Y) :- a(Y). q :- p(X, Y), X = 1, Y = 3.", {"q": 0.5}),
    (TWO + "p(X, X). p(X, Y) :- a(Z), p(X, W), W = Z, Y = Z. q :- p(_, Y), Y == 2.", {"q": 0.2}),
    ("q(_). 0.5::q(1).", {"q(X1)": 1, "q(1)": 1}),
    ("0.5::c. p(_) :- c. 0.5::p(1). q :- p(1), p(X), X == 1.", {"q": 0.5}),
    ("0.5::c. 0.5::p(1). p(_) :- c. q :- p(X), nonvar(X), p(1).", {"q": 0.5}),
    ("0.5::c. 0.5::p(1). p(X) :- r(X). r(X) :- p(X). r(_) :- c. q :- p(X), X == 1, p(1).",
     {"q": 0.5}),
    ("0.5::c. 0.5::p(1). p(X) :- r(X, 1). r(_, Y) :- p(Y), c. q :- p(X), X == 2 ; p(2).",
     {"q": 0.25}),
    # Arithmetic
    ("q(X) :- member(E, [4/2, -7//2, -7 rem 2, round(2.5), 2** -1]), X is E.",
     {"q(2.0)": 1, "q(-4)": 1, "q(1)": 1, "q(2)": 1, "q(0.5)": 1}),
    ('p(X, Y) :- X < Y. q :- p("a", "b"), \\+ "b" =< "a".', {"q": 1}),
    # Recursion through negation that every world resolves
    ("q :- \\+b. b :- \\+q, fail.", {"q": 1}),
    ("0.5::c. q :- c, \\+ (b ; fail). b :- \\+c, (q -> fail ; true).", {"q": 0.5}),
    # Collecting
    ("0.5::a. 0.5::b. p(1) :- a. p(1) :- b. q(L) :- findall(X, p(X), L).",
     {"q([])": 0.25, "q([1])": 0.5, "q([1, 1])": 0.25}),
    ("0.5::a. 0.5::b. p(1) :- a. p(1) :- b. q(L) :- all(X, p(X), L).", {"q([1])": 0.75}),
    ("0.5::p(1). q(L) :- all_or_none(X, p(X), L).", {"q([])": 0.5, "q([1])": 0.5}),
    ("e(1,2). e(2,1). p(X,Y) :- e(X,Y). p(X,Y) :- e(X,Z), p(Z,Y). q(L) :- findall(Y, p(1,Y), L).",
     {"q([2, 1])": 1}),
    ("e(1,2). e(2,1). p(X,Y) :- e(X,Y). p(X,Y) :- e(X,Z), p(Z,Y). q :- \\+ once((p(1,Y), Y > 5)).",
     {"q": 1}),
    ("0.3::c. p(X) :- c, between(1, 60, X). q(X) :- findall(Y, p(Y), L), last(L, X).",
     {"q(60)": 0.3}),
    (TWO + "q(X) :- possible(a(X)).", {"q(1)": 1, "q(2)": 1}),
    (TWO + "q :- forall(a(X), X > 1).", {"q": 0.5}),
    (TWO + "q(X) :- once(a(X)).", {"q(1)": 0.5, "q(2)": 0.1}),
    ("0.4::p(1). p(2) :- a, b. q(B, P) :- clause(p(_), B, P).",
     {"q(true,0.4)": 1, "q((a, b),1.0)": 1}),
    # Nested inference
    (TWO + "q(X, P) :- subquery(a(X), P). evidence(a(1)).", {"q(1,0.5)": 1, "q(2,0.2)": 1}),
    (TWO + "c :- a(_). q(P) :- subquery(c, P, [\\+a(1)]).", {"q(0.2)": 1}),
    (TWO + "q(P) :- subquery(a(3), P).", {"q(0.0)": 1}),
    # Libraries
    ("q(X, Y) :- select_uniform(1, [a,b], X, _), select_uniform(1, [a,b], Y, _).",
     {"q(a,a)": 0.5, "q(b,b)": 0.5}),
    ("q :- select_uniform(1, [a,b], a, _), select_uniform(2, [a,b], a, _).", {"q": 0.25}),
    ("q(X, R) :- select_weighted(k, [(1,a), (3,b)], X, R).", {"q(a,[b])": 0.25, "q(b,[a])": 0.75}),
    ("q :- sample_uniform1(k, [a,b,b,c], b).", {"q": 0.5}),
    ("q(X, Y) :- sample_uniform1(k, [a,b], X), sample_uniform1(k, [c,d], Y).",
     {"q(a,c)": 0.5, "q(b,d)": 0.5}),
    ("q :- select_uniform(1, [a,b], a, _), select_weighted(1, [1,1], [a,b], a, _).", {"q": 0.25}),
    ("q :- \\+ (select_weighted(k, [0], [a], _, _) ; select_uniform(k, [], _, _)).", {"q": 1}),
    ("q :- \\+ (nth0(-1, _, _) ; reverse(a, _) ; last(a, _) ; sum_list(a, _) ; max_list(a, _)).",
     {"q": 1}),
    (use("builtin", "'apply.pl'") + "q :- use_module(library(lists)), nocache(q, 0).", {"q": 1}),
    (use("string") + "q(A) :- concat([f(x), 1], A).", {"q('f(x)1')": 1}),
    ("p(1). r :- p(_). q(H) :- clause(H, true).", {"q(p(1))": 1}),
    ("q(X) :- try_call(_ > 2) ; try_call(X is 1 / 0) ; try_call(succ, 1, X).", {"q(2)": 1}),
    ("q(K, V) :- enum_groups([a,b,a], [1,2,3], K, V).", {"q(a,[1, 3])": 1, "q(b,[2])": 1}),
    ("q(G) :- unzip(P, [a,a], [1,2]), groupby(P, G).", {"q([[a, [1, 2]]])": 1}),
    ("q(S) :- make_list(2, x, L), sub_list([a|L], 0, 2, _, S).", {"q([a, x])": 1}),
    ("q(A, B) :- max_member([1,3,2], A), min_member([2,1], B).", {"q(3,1)": 1}),
    ("member(_, mine). q :- member(a, mine), \\+ member(a, [a]), subset([a], [a]).", {"q": 1}),
    ("s(X, Y, Z) :- Z is X + Y. q(L) :- scanl(s, [1,2,3], 0, L).", {"q([1, 3, 6])": 1}),
    (TWO + "q :- maplist(a, [1,2]).", {"q": 0.1}),
    (use("cut") + "0.5::r(10,c). 0.5::r(2,b). q(X, N) :- cut(r(X), N).",
     {"q(b,2)": 0.5, "q(c,10)": 0.25}),
    (use("control") + TWO + "q(X) :- on_fail((a(1), X = 1), X = 0).", {"q(1)": 0.5, "q(0)": 0.5}),
    (TWO + "q(sum<X>) :- a(X).", {"q(1)": 0.4, "q(2)": 0.1, "q(3)": 0.1}),
    ("s(a,1). s(a,4). s(b,4). q(G, avg<X>, count<X>) :- s(G, X).",
     {"q(a,2.5,2)": 1, "q(b,4.0,1)": 1}),
    (TWO + "head([X|_], X). q(head<X>) :- a(X).", {"q(1)": 0.5, "q(2)": 0.1}),
    (use("collect") + "p(a,1). p(a,2). p(b,1). q(G, L) :- (p(G, X)) => G/list(X, L).",
     {"q(a,[1, 2])": 1, "q(b,[1])": 1}),
    (use("scope") + "0.5::s:a. t:b. c. q :- [s,t]:(a, b, c), t:(\\+a).", {"q": 0.5}),
    (use("string") + 'q(A, N) :- join(-, [a,"b"], J), concat([J,1], C), str2lst(C, L), '
     "lst2str(L, A), str2int('12', N).", {"q('a-b1',12)": 1}),
    (use("record") + ":- recordz(k, a), recordz(k, b, R), recorda(k, c), instance(R, b), erase(R). "
     "q(L) :- current_key(K), findall(X, recorded(K, X), L).", {"q([c, a])": 1}),
    (use("assert") + ":- between(1, 2, X), assertz(0.5::p(X)). q :- p(_).", {"q": 0.75}),
    ("0.5::c. p(1). r(X) :- p(X), c. :- possible(r(_)), assertz(p(2)). q(X) :- r(X).",
     {"q(1)": 0.5, "q(2)": 0.5}),
    (":- use_module(library(lists), [member/2 as in]). q(X) :- in(X, [1]).", {"q(1)": 1}),
    ("q(T) :- numbervars(f(A,_,A), N), varnumbers(N, T), T = f(1,2,_).", {"q(f(1,2,1))": 1}),
    ("q(A, B) :- seq(A), call_nc(seq, B), simple(A), primitive(B), \\+ dbreference(A), "
     "trace, notrace, flush_output, otherwise.", {"q(1,2)": 1}),
    (use("collect") + "p(a,1). p(b,1). q(L) :- collectgroup(p(X, G), X, G, L).", {"q([a, b])": 1}),
    (":- unknown(fail). q :- \\+ missing.", {"q": 1}),
    ("p(1). q :- try_call(p, 1), \\+ try_call(missing, 1).", {"q": 1}),
    ("0.5::s --> [a], s. 0.5::s --> []. q :- phrase(s, [a,a]).", {"q": 0.125}),
    (use("pita") + ":- pita. :- begin_lpad. q:1/2; t:0.5 :- \\+b. b:0.1. :- end_lpad.",
     {"q": 0.45}),
]  # fmt: skip

ERRORS = [
    # The program, with ^ where the error points; its kind; some of its words
    ("0.5::c. q :- c, ^assertz(p).", "type", "side effect"),
    ("0.5::c. q :- \\+ c, forall(true, ^assertz(p)).", "type", "side effect"),
    ("0.5::c. 0.5::s :- assertz(p). q :- c, ^s.", "type", "side effect"),
    ("0.5::c. 0.5::s :- assertz(p). p(X) :- c, X = 1, ^s. q :- p(_).", "type", "side effect"),
    ("q :- findall(_, ^q, _).", "negative-cycle", "collects"),
    ("q :- ^q, !.", "negative-cycle", "cut"),
    ("q :- true, ^lenght([], _).", "unknown-predicate", "`length/2`"),
    ("p(1). q :- ^p(1, 2).", "unknown-predicate", "`p/1`"),
    ("q :- ^cut(a).", "unknown-predicate", "library(cut)"),
    ("q :- true, ^maplist(missing, [1]).", "unknown-predicate", "missing/1"),
    ("p(X) :- true, ^Y is 1 / X, Y > 0. q :- p(0).", "arithmetic", "division by zero"),
    ("q :- ^X is foo(1).", "arithmetic", "foo/1"),
    ("q :- ^X is (-8) ** 0.5.", "arithmetic", "undefined"),
    ("q :- ^_ is Y + 1.", "nonground", "no value"),
    ("q :- ^X = f(X).", "type", "contains it"),
    ("q :- ^atom_length(f(x), _).", "type", "f(x)"),
    ("q :- ^throw(oops(1)).", "type", "oops(1)"),
    ("q. ^:- table p(_, min).", "type", "name/arity"),
    ("q :- ^error(stop, 1).", "type", "stop 1"),
    ("^0.5::f(X); 0.5::g(Y). q :- f(1).", "nonground", "`Y`"),
    ("0.5::q; ^1.5::r.", "invalid-probability", "1.5"),
    ("^t(_)::q.", "invalid-probability", "plp learn"),
    ("0.5::c. q. ^evidence(q) :- c.", "type", "uncertain"),
    ("q :- ^use_module(library(cut)).", "type", "line of its own"),
    ("0.5::q. ^virtual_evidence(q, 1e300, 1e-300).", "invalid-probability", "too far apart"),
    ("q. ^X = 1.", "type", "built in"),
    ("q. ^:- use_module(library(missing)).", "io", "lists"),
    ("q. ^:- consult(missing).", "io", "missing.pl"),
    ("q. ^:- use_module('x.py').", "io", "allow_python=True"),
]


@pytest.mark.parametrize(("program", "expected"), ANSWERS)
def test_answers(program, expected):
    first = next(iter(expected))
    arity = len(getattr(plp.parse(first + ".").program.clauses[0].heads[0], "args", ()))
    found = plp.parse(program).query(f"q({','.join('_' * arity)})" if arity else "q")
    assert {atom: p for atom, p in found.items() if p} == pytest.approx(expected)


@pytest.mark.parametrize(("marked", "kind", "words"), ERRORS)
def test_errors(marked, kind, words):
    with pytest.raises(plp.PlpError) as raised:
        plp.parse(marked.replace("^", "")).query("q")
    assert (raised.value.kind, raised.value.span.offset) == (kind, marked.index("^"))
    assert words in str(raised.value)


@pytest.mark.parametrize(
    "clause", ["querry(a)", "evidnce(a)", "query(a,b)", "evidence(a(y),false)"]
)
def test_likely_mistakes_are_warned_of(clause):
    with pytest.warns(plp.PlpWarning):
        plp.parse(f"0.5::a(x). {clause}.").query("a(x)")


def test_an_atom_reserved_for_evidence_is_checked_for_spelling():
    with pytest.warns(plp.PlpWarning, match="can never hold"):
        plp.parse("0.5::a(ann). evidence(a(an), none).").query("a(ann)")


def test_the_choices_that_a_subquery_reads_are_listed():
    ground = plp.parse("0.5::a. 0.5::b. q :- b, subquery(a, _). query(q).").ground()
    assert ground.subqueried == {"a"}


def test_impossible_virtual_evidence_is_named_as_written():
    with pytest.raises(plp.PlpError, match=r"virtual_evidence\(a,0,1\)"):
        plp.parse("0.5::a. virtual_evidence(a,0,1). evidence(a).").query("a")


def test_a_goal_passed_to_a_module_is_the_callers(tmp_path):
    (tmp_path / "m.pl").write_text(
        ":- module(m, [one/2, every/2, own/1]). h(1). one(G, X) :- call(G, X). "
        "every(G, N) :- findall(x, G, L), length(L, N). own(L) :- maplist(h, L)."
    )
    main = tmp_path / "main.pl"
    main.write_text(
        ":- use_module(m). h(7). h(7). q(X, N, Y) :- one(h, X), every(h(_), N), own([Y])."
    )
    assert plp.load(main).query("q(_,_,_)") == {"q(7,2,1)": 1}


@pytest.mark.filterwarnings("error")
def test_a_predicate_that_is_called_may_have_any_name():
    assert plp.parse("quer(a). q :- quer(a).").query("q") == {"q": 1}
