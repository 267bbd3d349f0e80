"""Lists, visited lists and closures, as people write them, against sums over the worlds."""

from collections import Counter
from itertools import permutations, product
from math import prod
from random import Random

import pytest

import plp
from plp.ground.builtins import collecting


def over_worlds(chances, true_in):
    """Return the probability of each atom that `true_in` gives for the coins that come up."""
    total = Counter()
    for world in product((True, False), repeat=len(chances)):
        weight = prod(p if up else 1 - p for p, up in zip(chances, world, strict=True))
        for atom in set(true_in([coin for coin, up in enumerate(world) if up])):
            total[atom] += weight
    return pytest.approx(dict(total))


def possible(text, *queries):
    return {atom: p for atom, p in plp.parse(text).query(list(queries)).items() if p > 1e-12}


def coins(rng, number):
    chances = [rng.randint(1, 9) / 10 for _ in range(number)]
    return chances, "".join(f"{p}::c({i}). " for i, p in enumerate(chances))


HELPERS = """
item(V) :- o(_,C,V), c(C).
held(I) :- o(I,C,_), c(C).
items(L) :- findall(V, item(V), L).
value(I,V) :- o(I,C,V), c(C).
value(I,0) :- o(I,C,_), \\+c(C).
values(6,[]).
values(I,[V|T]) :- I < 6, value(I,V), J is I+1, values(J,T).
kept([],[]).
kept([I|Is],L) :- o(I,C,V), ( c(C) -> L = [V|T] ; L = T ), kept(Is,T).
some(I,L) :- ( I =:= 3, L = [] ; I < 3, J is I+1, some(J,T), ( L = T ; value(I,V), L = [V|T] ) ).
sum([],0).
sum([X|T],S) :- sum(T,R), S is X+R.
digits([],N,N).
digits([X|T],A,N) :- B is 10*A+X, digits(T,B,N).
rising([]).
rising([_]).
rising([X,Y|T]) :- X =< Y, rising([Y|T]).
size(L,N) :- ( L = [] -> N = 0 ; L = [_|T], size(T,M), N is M+1 ).
heads(L,N) :- ( L = [] ; L = [_|T], heads(T,M), N is M+1 ), ( var(N) -> N = 0 ; true ).
first([X|_],X) :- !.
first(_,9).
large([X|_],X) :- X > 2, !.
large([_|T],X) :- !, large(T,X).
large(_,0).
small(X) :- X < 3, ( c(0) ; \\+c(0) ).
add(X,A,B) :- B is A+X, ( c(0) ; \\+c(0) ).
"""
ALL = "[0,1,2,3,4,5]"
PRODUCERS = {
    "findall(V, item(V), L)": lambda held, _: [[v for _, v in held]],
    "items(L)": lambda held, _: [[v for _, v in held]],
    "bagof(V, item(V), L)": lambda held, _: [[v for _, v in held]] * bool(held),
    "setof(V, item(V), L)": lambda held, _: [sorted({v for _, v in held})] * bool(held),
    "aggregate_all(set(V), item(V), L)": lambda held, _: [sorted({v for _, v in held})],
    f"kept({ALL}, L)": lambda held, _: [[v for _, v in held]],
    f"include(held, {ALL}, L)": lambda held, _: [[i for i, _ in held]],
    f"maplist(value, {ALL}, L)": lambda _, values: [values],
    "values(0, L)": lambda _, values: [values],
    "some(0, L)": lambda _, values: [
        [v for v, is_in in zip(values, picks, strict=False) if is_in]
        for picks in product((0, 1), repeat=3)
    ],
}
READERS = {
    "length(L,R)": lambda xs: [len(xs)],
    "sum_list(L,R)": lambda xs: [sum(xs)],
    "max_list(L,R)": lambda xs: sorted(xs)[-1:],
    "min_list(L,R)": lambda xs: sorted(xs)[:1],
    "member(R,L)": lambda xs: xs,
    "memberchk(R,L)": lambda xs: xs[:1],
    "last(L,R)": lambda xs: xs[-1:],
    "max_member(R,L)": lambda xs: sorted(xs)[-1:],
    "nth1(R,L,2)": lambda xs: [place for place, x in enumerate(xs, 1) if x == 2],
    "nth0(2,L,R)": lambda xs: xs[2:3],
    "large(L,R)": lambda xs: [*(x for x in xs if x > 2), 0][:1],
    "L = [_,R|_]": lambda xs: xs[1:2],
    "L \\= [], member(R,L), length(L,N), R < N": lambda xs: [x for x in xs if x < len(xs)],
    "( member(X,L), X > 1 -> R = X ; R = 0 )": lambda xs: [*(x for x in xs if x > 1), 0][:1],
    "\\+member(2,L), R = 1": lambda xs: [1] * (2 not in xs),
    "forall(member(X,L), X < 3), R = 1": lambda xs: [1] * all(x < 3 for x in xs),
    "maplist(small,L), R = 1": lambda xs: [1] * all(x < 3 for x in xs),
    "foldl(add,L,0,R)": lambda xs: [sum(xs)],
    "msort(L,S), S = [_,R|_]": lambda xs: sorted(xs)[1:2],
    "sort(L,S), reverse(S,[_,R|_])": lambda xs: sorted(set(xs))[::-1][1:2],
    "sum(L,R)": lambda xs: [sum(xs)],
    "digits(L,0,R)": lambda xs: [int("".join(map(str, [0, *xs])))],
    "rising(L), R = 1": lambda xs: [1] * (xs == sorted(xs)),
    "size(L,R)": lambda xs: [len(xs)],
    "heads(L,R)": lambda xs: [len(xs)],
    "first(L,R)": lambda xs: [*xs, 9][:1],
}


@pytest.fixture
def always_lazy(monkeypatch):
    for kind in ("", "_DEPENDENT", "_ENTANGLED"):
        monkeypatch.setattr(collecting, f"_FEW{kind}_LISTS", 0)
    monkeypatch.setattr(collecting, "_LISTS_PER_SOLUTION", 0)


@pytest.mark.usefixtures("always_lazy")
@pytest.mark.parametrize("producer", PRODUCERS)
def test_a_list_that_is_read_as_it_is_made_has_the_same_items(producer):
    rng = Random(producer)
    chances, text = coins(rng, 5)
    rows = [(i, rng.randrange(5), rng.randint(1, 4)) for i in range(6)]
    text += "".join(f"o{row}. " for row in rows) + HELPERS
    text += "".join(f"r({n},R) :- {producer}, {reader}.\n" for n, reader in enumerate(READERS))

    def true_in(up):
        held = [(i, v) for i, coin, v in rows if coin in up]
        lists = PRODUCERS[producer](held, [v * (coin in up) for _, coin, v in rows])
        for n, read in enumerate(READERS.values()):
            yield from (f"r({n},{result})" for xs in lists for result in read(xs))

    assert possible(text, "r(_,_)") == over_worlds(chances, true_in)


@pytest.mark.parametrize(
    ("body", "chance"),
    [
        ("findall(I, c(I), L), member(X,L), X > 38", 0.75),
        ("setof(I-a, c(I), [3-_|_])", 0.125),
        ("findall(I-a, c(I), L), keysort(L,S), last(S,40-_)", 0.5),
        ("up(L), len(L,0,N), N < 2", 41 / 2**40),
        ("numlist(1,40,Is), include(c,Is,L), length(L,N), N < 2", 41 / 2**40),
        ("tosses(40,L), sum_list(L,S), S < 2", 41 / 2**40),
        ("tosses(40,_)", 1),
        ("numlist(1,40,Is), phrase(tree(_),Is)", 1 / 2**40),
        ("numlist(1,40,Is), log(Is,[],_)", 1),
    ],
)
def test_the_lists_are_not_built(body, chance):
    model = plp.parse(
        "0.5::c(I) :- between(1,40,I). up(L) :- findall(I, c(I), L)."
        " len([],N,N). len([_|T],A,N) :- B is A+1, len(T,B,N)."
        " toss(I,1) :- c(I). toss(I,0) :- \\+c(I)."
        " tosses(0,[]). tosses(N,L) :- N > 0, toss(N,X), M is N-1, tosses(M,T), L = [X|T]."
        " tree([]) --> []. tree(f(K,T)) --> [I], {c(I), member(K,[a,b])}, tree(T)."
        " log([],L,L). log([I|Is],A,L) :- toss(I,X), log(Is,[X|A],L)."
        f" q :- {body}."
    )
    with plp.limited(max_grounding=100_000):
        assert model.query("q")["q"] == pytest.approx(chance, abs=0)


def test_a_running_total_is_one_variable_whatever_proves_its_summands():
    text = "0.5::mood(a); 0.5::mood(b). 0.2::won(I) :- between(1,25,I), mood(a). "
    text += "0.6::won(I) :- between(1,25,I), mood(b). "
    text += "q :- findall(V, (won(I), V is I mod 7 + 1), L), sum_list(L,S), S > 40."
    expected = 0.0
    for p in (0.2, 0.6):
        totals = Counter({0: 0.5})
        for value in (i % 7 + 1 for i in range(1, 26)):
            won = Counter({total + value: p * q for total, q in totals.items()})
            totals = won + Counter({total: (1 - p) * q for total, q in totals.items()})
        expected += sum(q for total, q in totals.items() if total > 40)
    assert plp.parse(text).query("q", compiler="tables")["q"] == pytest.approx(expected)


@pytest.mark.usefixtures("always_lazy")
def test_a_lazy_list_keeps_errors_choices_and_own_predicates():
    text = "0.5::c(1). 0.5::c(2). 0.5::c(a). l(L) :- findall(X, c(X), L). "
    with pytest.raises(plp.PlpError, match="`a"):
        plp.parse(text + "q :- l(L), sum_list(L,_).").query("q")
    assert possible(text + "member(_,[]). q :- l(L), member(1,L).", "q") == {"q": 0.125}
    text += "0.5::liked([_|_]). q :- l(L), liked(L). r :- l(L), liked(L), l(M), liked(M)."
    assert possible(text, "q", "r") == {"q": 0.4375, "r": 0.4375}


NEAR_MISSES = """
0.5::c(I) :- between(1,7,I).
0.5::d. P::flip(P).
l(L) :- findall(I, c(I), L).
or_none(none) :- d.
or_none(L) :- \\+d, l(L).
open(0,_).
open(N,[N|T]) :- N > 0, c(N), M is N-1, open(M,T).
down(N,N).
down(I,N) :- I =\\= N, J is I-1, down(J,N).
long(0) :- d.
long(I) :- between(1,1000,I).
chain(0,[]) :- d.
chain(N,[N|T]) :- N > 0, M is N-1, chain(M,T).
1/4::die(I,1); 1/4::die(I,2); 1/4::die(I,3); 1/4::die(I,4) :- between(1,4,I).
firsts([],[]).
firsts([X-_|T],[X|R]) :- firsts(T,R).
digits([],N,N).
digits([X|T],A,N) :- B is 10*A+X, digits(T,B,N).
"""


@pytest.mark.parametrize(
    ("body", "chance"),
    [
        ("or_none(L), L \\= []", 1 - 1 / 256),
        ("or_none(L), reverse(L,[7|_])", 0.25),
        ("open(2,L), memberchk(7,L)", 0.25),
        ("open(2,L), length(L,3)", 0.25),
        ("l(L), sum_list(L,S), length(L,N), N > 0, P is S/N/7, flip(P)", 4 / 7 * 127 / 128),
        ("l(L), min_list(L,A), max_list(L,B), down(B,A)", 127 / 128),
        ("findall(I, long(I), L), member(X,L), X < 1", 0.5),
        ("findall(I, long(I), L), nth1(N,L,900), N > 900", 0.5),
        ("chain(1000,L), member(X,L), X < 2", 0.5),
        ("chain(1000,L), nth1(N,L,X), N > X", 0.5),
        ("findall(V-I, die(I,V), L), msort(L,S), firsts(S,[1,2,3,4])", 24 / 256),
        ("findall(V, die(_,V), L), msort(L,S), digits(S,0,N), N =:= 1234", 24 / 256),
    ],
)
def test_a_lazy_list_refuses_nothing_that_the_lists_would_answer(body, chance):
    with plp.limited(max_grounding=100_000):
        assert possible(f"{NEAR_MISSES} q :- {body}.", "q") == pytest.approx({"q": chance})


@pytest.mark.usefixtures("always_lazy")
@pytest.mark.parametrize(
    "body",
    [
        "findall(V, (between(1,4,I), die(I,V)), L), digits(L,0,N), N =:= 1234",
        "findall(V-I, die(I,V), L), msort(L,S), firsts(S,F), sum_list(F,T), T =:= 4",
    ],
)
def test_a_lazy_list_does_not_combine_the_values_of_one_choice(body):
    with plp.limited(max_grounding=60_000):
        assert possible(f"{NEAR_MISSES} q :- {body}.", "q") == pytest.approx({"q": 1 / 256})


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("or_none(L), length(L,7)", "expected a list"),
        ("l(L), sum_list(L,S), length(L,N), N > 0, P is S/N/6, flip(P)", "not between 0 and 1"),
    ],
)
def test_a_lazy_list_hides_no_error(body, message):
    with pytest.raises(plp.PlpError, match=message):
        possible(f"{NEAR_MISSES} q :- {body}.", "q")


def test_an_argument_that_nobody_reads_hides_no_error():
    with pytest.raises(plp.PlpError, match="`a"):
        plp.parse("p(1,[]) :- true, true. p(N,[N]) :- N > a, true. q :- p(1,_).").query("q")


def test_an_unread_reverse_still_needs_a_list():
    text = "0.5::c(1). 0.5::c(2). p([a]) :- c(1). p(b) :- c(2). q :- p(L), reverse(L,_)."
    assert possible(text, "q") == {"q": 0.5}


def graph(rng):
    edges = rng.sample(list(product(range(4), repeat=2)), 6)
    return edges, [rng.randint(1, 9) / 10 for _ in edges]


@pytest.mark.parametrize("seed", range(24))
def test_a_closure_means_its_least_model_in_each_phrasing(seed):
    rng = Random(seed)
    (edges, chances), name = graph(rng), rng.choice(["same", "match"])
    first, second = rng.choice(["XY YZ", "YZ XY", "XY YZ", "XY ZY", "YX YZ"]).split()
    guard = rng.choice(["", ", X \\= Z", ", Z \\== X", ", \\+ X = Z", ", X \\= Y"])
    is_symmetric, is_reflexive = rng.random() < 0.7, rng.random() < 0.3
    text = "".join(f"{p}::{name}{edge}. " for p, edge in zip(chances, edges, strict=True))
    text += f"same(X,Z) :- same({','.join(first)}), same({','.join(second)}){guard}. "
    text += "same(X,Y) :- match(X,Y). " * (name == "match")
    text += "same(X,Y) :- same(Y,X). " * is_symmetric
    text += "same(X,X) :- between(0,3,X). " * is_reflexive
    asked = rng.choice(["__", "1_", "_2", "12", "11"])

    def true_in(up):
        same = {edges[i] for i in up} | {(x, x) for x in range(4) if is_reflexive}
        for _ in range(4):
            same |= {(y, x) for x, y in same if is_symmetric}
            for values in product(range(4), repeat=3):
                at = dict(zip("XYZ", values, strict=True))
                apart = {at[var] for var in guard if var in at}
                if len(apart) != 1 and all((at[a], at[b]) in same for a, b in (first, second)):
                    same.add((at["X"], at["Z"]))
        fits = (p for p in same if all(a in ("_", str(x)) for a, x in zip(asked, p, strict=True)))
        return (f"same({x},{y})" for x, y in fits)

    assert possible(text, f"same({','.join(asked)})") == over_worlds(chances, true_in)


@pytest.mark.parametrize("guard", ["", ", X \\= Z"])
def test_a_closure_gives_each_answer_once_and_its_facts_first(guard):
    text = "0.5::s(a,b). 0.5::s(b,c). n(a). n(b). n(c). s(X,X) :- n(X). s(X,Y) :- s(Y,X)."
    text += f" s(X,Z) :- s(X,Y), s(Y,Z){guard}. first(Y) :- once(s(a,Y))."
    text += " k(N) :- findall(Y, s(a,Y), L), length(L,N)."
    text += " m(N) :- findall(Y, (n(Y), s(a,Y)), L), length(L,N)."
    for name in "km":
        expected = {f"{name}(1)": 0.5, f"{name}(2)": 0.25, f"{name}(3)": 0.25}
        assert possible(text, f"{name}(_)") == pytest.approx(expected)
    assert possible(text, "first(_)") == pytest.approx({"first(b)": 0.5, "first(a)": 0.5})


@pytest.mark.parametrize("guard", ["", ", X \\== Z"])
def test_a_closure_starts_from_the_end_that_it_is_written_to(guard):
    text = f"0.5::c(_). b(X,Y) :- Y > 0, c(Y), X is Y-1. b(X,Z) :- b(Y,Z), b(X,Y){guard}."
    assert possible(text, "b(_,2)") == pytest.approx({"b(1,2)": 0.5, "b(0,2)": 0.25})


@pytest.mark.parametrize("test", ["1/(Z-X) > 0", "n(X,A), n(Z,B), D is B-A, 1/D > 0"])
def test_a_visited_list_still_guards_against_an_error(test):
    text = "0.5::e(1,2). 0.5::e(2,2). 0.5::e(2,3). q :- w(1,3,[1]). w(X,X,_)."
    text += f" n(1,1). n(2,2). n(3,3). w(X,Y,V) :- e(X,Z), \\+member(Z,V), {test}, w(Z,Y,[Z|V])."
    assert possible(text, "q") == pytest.approx({"q": 0.25})


def test_all_pairs_of_an_equivalence_are_only_connectivity():
    text = "".join(f"0.5::same({i},{(i + 1) % 16}). " for i in range(16))
    text += "same(X,Y) :- same(Y,X). same(X,Z) :- same(X,Y), same(Y,Z), X \\= Z."
    assert possible(text, "same(_,_)")["same(0,8)"] == pytest.approx(1 - (1 - 0.5**8) ** 2)


@pytest.mark.parametrize("seed", range(24))
def test_a_visited_list_forbids_the_same_walks(seed):
    rng = Random(seed)
    edges, chances = graph(rng)
    tested, added, start = rng.choice("XZ"), rng.choice("XZ"), rng.choice([[], [0], [1]])
    counts = seed % 4 == 0  # a walk cannot be cut short if its length matters
    text = "".join(f"{p}::e{edge}. " for p, edge in zip(chances, edges, strict=True))
    text += f"w(X,X,_,N,N). w(X,Y,V,K,N) :- e(X,Z), \\+member({tested},V), L is K+{counts:d},"
    text += f" w(Z,Y,[{added}|V],L,N). q(Y,N) :- w(0,Y,{start},0,N)."
    if not counts:
        text = text.replace(" L is K+0,", "").replace("L,N", "K,N")

    def true_in(up):
        pending = [(0, start, 0)]
        for x, visited, length in pending:
            yield f"q({x},{length})"
            for at in ({"X": a, "Z": b} for a, b in map(edges.__getitem__, up) if a == x):
                if at[tested] not in visited:
                    pending.append((at["Z"], [at[added], *visited], length + counts))

    assert possible(text, "q(_,_)") == over_worlds(chances, true_in)


@pytest.mark.parametrize("test", ["\\+member(Z,V)", "not(on(Z,V))", "off(Z,V)"])
def test_a_visited_list_does_not_list_the_paths(test):
    text = "".join(f"0.5::e({a},{b}). " for a, b in permutations(range(30), 2) if abs(a - b) < 3)
    plain = text + "p(X,X). p(X,Y) :- e(X,Z), p(Z,Y). q :- p(0,29)."
    text += f"w(X,X,P,P). w(X,Y,V,P) :- e(X,Z), {test}, w(Z,Y,[Z|V],P). q :- path(0,29,_)."
    text += " path(X,Y,P) :- w(X,Y,[X],Q), reverse(Q,P). on(X,[X|_]). on(X,[_|T]) :- on(X,T)."
    text += " off(_,[]). off(X,[H|T]) :- X \\== H, off(X,T)."
    with plp.limited(max_grounding=50_000):
        assert possible(text, "q") == pytest.approx(possible(plain, "q"))


@pytest.mark.parametrize("step", ["once(e(X,Y)), u(X,Y)", "(e(X,Y) -> u(X,Y))", "first(X,Y)"])
def test_a_symmetric_closure_calls_a_step_that_commits_as_written(step):
    model = plp.parse(
        "e(a,b). e(a,c). e(b,d). e(b,a). e(c,d). e(d,f). e(c,f). e(d,a)."
        " 0.5::u(X,Y) :- e(X,Y). first(X,Y) :- once(e(X,Y)), u(X,Y)."
        f" s(X,Y) :- {step}. s(X,Y) :- s(Y,X). s(X,Y) :- s(X,Z), s(Z,Y)."
    )
    written = model.with_clauses("s(X,Y) :- s(X,Y), fail.")  # a further recursion ends the rewrite
    assert model.query("s(_,_)") == pytest.approx(written.query("s(_,_)"))
    assert model.query("s(a,f)") == pytest.approx(written.query("s(a,f)"))
