"""What the later stages and the tasks rely on in a ground program."""

import dataclasses
from collections import Counter
from math import comb

import pytest
from random_programs import draw

import plp
from plp.errors import LimitError, Source
from plp.ground.engine import Options
from plp.ground.grounder import Grounder
from plp.ir.program import FALSE, TRUE
from plp.limits import Limits, Monitor
from plp.syntax.reader import read_program
from plp.syntax.terms import Real, compound, variable
from plp.syntax.values import make_facts
from plp.syntax.writer import write_term

pytestmark = pytest.mark.filterwarnings("ignore::plp.PlpWarning")


def ground(program, limits=None):
    grounder = Grounder(program, Monitor(limits))
    grounder.add_own()
    return grounder.finish()


def read(text):
    return read_program([Source("t.pl", text)], Monitor())


def grounded(text, **limits):
    return ground(read(text), Limits(**limits))


def names(program):
    return [write_term(name) for name in program.names if name is not None]


def test_certain_answers_have_no_rules_even_if_that_shows_late():
    program = grounded("0.5::c. p :- c. p :- q. q :- p. p :- t. t. r :- \\+q. query(q). query(r).")
    assert (program.queries, program.rules) == ({"q": TRUE, "r": FALSE}, [])


def test_an_atom_is_shared_by_all_calls_and_has_each_rule_once():
    program = grounded("""0.5::e(1,2). 0.5::e(2,1). 0.5::e(2,3).
        p(X,Y) :- e(X,Y). p(X,Z) :- p(X,Y), e(Y,Z). query(p(1,3)). query(p(1,_)). query(p(_,_)).""")
    assert max(Counter(names(program)).values()) == 1
    assert len(program.rules) == 3 + 6


def test_the_heads_of_a_choice_have_one_body_that_ends_in_their_outcome():
    program = grounded(
        "0.5::b(1). 0.3::x(N); 0.7::y(N) :- b(N), \\+z. 0.1::z. query(x(_)). query(y(1))."
    )
    (choice,) = [choice for choice in program.choices if len(choice.heads) == 2]
    b, z = (program.names.index(name) for name in (compound("b", 1), "z"))
    assert [body for _, body, _ in program.rules] == [
        (b, -z, choice.first),
        (b, -z, choice.first + 1),
    ]
    assert choice.probabilities == (0.3, 0.7, 0.0)


def test_a_doubly_recursive_closure_becomes_linear():
    program = grounded("""0.5::e(X,Y) :- between(1,8,X), between(1,8,Y).
        p(X,Y) :- e(X,Y). p(X,Z) :- p(X,Y), p(Y,Z). query(p(1,8)).""")
    assert sum(name.startswith("p(") for name in names(program)) == 8


@pytest.mark.parametrize(
    "body",
    [
        "findall(I, f(I), L), length(L, N)",
        "findall(1, f(_), L), L \\= [], sum_list(L, N)",
        "findall(I, (f(I) ; f(I)), L), sort(L, S), length(S, N)",
        "setof(I, f(I), L), length(L, N)",
        "aggregate_all(count, f(_), N)",
        "aggregate(count, I, all, f(I), (all, N))",
    ],
)
def test_counting_builds_no_lists(body):
    model = plp.parse(f"0.5::f(I) :- between(1, 40, I). q(N) :- {body}.")
    assert model.query("q(15)")["q(15)"] == pytest.approx(comb(40, 15) / 2**40)


def test_alternatives_are_not_summed_together():
    program = grounded("""0.5::die(D,1); 0.5::die(D,2) :- between(1,10,D).
        q(S) :- aggregate_all(sum(V), die(_,V), S). query(q(_)).""")
    assert len(program.queries) == 21


@pytest.mark.parametrize("seed", range(60))
def test_the_machine_agrees_with_the_oracle_where_generated_code_would_run(seed):
    drawn = draw(seed)
    if not drawn.evidence_probability:
        drawn = dataclasses.replace(drawn, evidence=())
    lines = [line.replace(":- ", ":- (fail ; true), ") for line in str(drawn).splitlines()]
    found = plp.parse("\n".join(lines)).query()
    for atom, probability in drawn.answers().items():
        assert found.get(atom, 0.0) == pytest.approx(probability, abs=1e-12)


@pytest.mark.parametrize("seed", range(30))
def test_the_written_ground_program_has_the_same_answers(seed):
    model = plp.parse(str(dataclasses.replace(draw(seed), evidence=())))
    assert plp.parse(model.export_ground()).query() == pytest.approx(model.query())


def test_the_written_ground_program_keeps_the_users_clauses():
    model = plp.parse("0.5::b(1). 0.3::x(N); 0.6::y(N) :- b(N). query(x(1)). evidence(\\+y(1)).")
    assert model.export_ground().splitlines() == [
        "0.5::b(1).",
        "0.3::x(1); 0.6::y(1) :- b(1).",
        "query(x(1)).",
        "evidence(\\+y(1)).",
    ]


def test_a_condition_does_not_go_through_exponentially_many_proofs():
    program = grounded(
        """0.5::e(X,Y) :- between(1,40,X), between(1,2,D), Y is X + D.
        p(X,Y) :- e(X,Y). p(X,Y) :- e(X,Z), p(Z,Y).
        fib(0,0). fib(1,1). fib(N,F) :- N > 1, A is N-1, B is N-2, fib(A,X), fib(B,Y), F is X+Y.
        q(F) :- ( p(1,_) -> once(fib(40,F)) ; fail ). query(q(_)).""",
        max_grounding=30_000,
    )
    assert list(program.queries) == ["q(102334155)"]


def test_long_lists_and_bodies_take_no_stack_and_linear_time():
    program = grounded(
        "m(X,[X|_]). m(X,[_|T]) :- m(X,T). n([],0). n([_|T],s(N)) :- n(T,N). 0.5::f(_). "
        f"q :- numlist(1,20000,L), n(L,N), N @> s(0), m(X,L), f(X), _ is {'X+' * 3}1. query(q). "
        "z :- length(L, 5000), maplist(=(0), L). query(z). "
        f"r(X) :- Y = 1, X is {'Y+' * 2999}Y, {'f(Y), ' * 3000}true. query(r(_)).",
        max_grounding=600_000,
    )
    assert len(program.choices) == 20_000
    assert "r(3000)" in program.queries


@pytest.mark.parametrize(
    "clauses",
    [
        "p(N) :- M is N + 1, p(M). query(p(0)).",
        "p(0). p(N) :- p(M), N is M + 1. query(p(_)).",
        "p(X) :- p(f(X, X)). query(p(_)).",
        "p(X) :- between(1, inf, X), X < 0. query(p(_)).",
        "p(L) :- length(L, _). query(p(_)).",
        "p(X) :- write(''), Y is X + 1, p(Y). query(p(0)).",
        "p(A) :- atom_concat(A, A, B), p(B). query(p(a)).",
        "0.5::f(X) :- between(1, 40, X). p(L) :- findall(X, f(X), L). query(p(_)).",
    ],
)
def test_endless_grounding_names_the_predicate(clauses):
    with pytest.raises(LimitError, match="`p/1` keeps growing"):
        grounded(clauses, max_grounding=30_000)


@pytest.mark.parametrize(
    "clauses",
    [
        "f(0, 1). f(N, F) :- M is N - 1, f(M, G), F is N * G. query(f(5, _)).",
        "f(X, Y) :- f(s(X), Y). query(f(0, a)).",
    ],
)
def test_a_recursion_without_a_test_is_refused_early(clauses):
    with pytest.raises(LimitError, match="does not seem to end"):
        grounded(clauses)


@pytest.mark.parametrize(
    "clauses",
    [
        "f(0). f(N) :- M is N - 1, f(M). q :- f(12000).",
        "f(0, a) :- !. f(N, X) :- M is N - 1, f(M, X). q :- f(12000, _).",
        "f(0, a). f(N, X) :- M is (N + 1) mod 12000, f(M, X). q :- f(1, _).",
    ],
)
def test_a_deep_recursion_that_ends_is_not_refused(clauses):
    assert grounded(clauses + " query(q).").queries == {"q": TRUE}


@pytest.mark.parametrize(
    "clauses",
    [
        "b(0, T, T). b(N, [N|L], T) :- N > 0, M is N - 1, b(M, L, T). p(L, T) :- b(4000, L, T).",
        "s(0) --> []. s(N) --> {N > 0, M is N - 1}, [a], t(M). t(N) --> [b], s(N). "
        "p(L, T) :- phrase(s(2000), L, T).",
    ],
)
def test_a_list_with_an_open_tail_takes_linear_work(clauses):
    question = " q(N) :- findall(L, (p(L, T), T = []), [L]), length(L, N). query(q(_))."
    assert grounded(clauses + question, max_grounding=500_000).queries == {"q(4000)": TRUE}


def test_an_open_list_with_many_proofs_keeps_its_tables():
    clauses = "b(0, T, T). b(N, [X|L], T) :- N > 0, (X = a ; X = a), M is N - 1, b(M, L, T). "
    assert grounded(clauses + "q :- b(200, _, T), T = [x], fail. query(q).").queries == {"q": -TRUE}


@pytest.mark.parametrize("expression", ["9**9**9", "1 << 10**12", "(2**4000000) * (2**4000000)"])
def test_huge_integers_are_refused(expression):
    with pytest.raises(LimitError, match="bits"):
        grounded(f"p(X) :- X is {expression}. query(p(_)).")


def test_a_task_asks_for_its_own_goals():
    grounder = Grounder(read("0.5::a(1). a(2). utility(a(X), 3) :- a(X), X > 1."), Monitor())
    assert grounder.predicates() == [("a", 1), ("utility", 2)]
    assert [args for args, _, _ in grounder.facts("utility", 2)] == [(compound("a", 2), 3)]
    found = grounder.instances(compound("a", variable(0)))
    assert found == {compound("a", 1): grounder.finish().choices[0].first, compound("a", 2): TRUE}


def test_a_task_weighs_labels_that_a_query_refuses():
    program = read("t(_,X)::h(X). nn(net,[X],Y,[0,1])::d(X,Y). q :- h(a), h(a), d(i,_). query(q).")
    grounder = Grounder(program, Monitor(), Options(weigh=lambda labels, _: [0.5] * len(labels)))
    grounder.add_own()
    assert [list(map(write_term, labels)) for labels in grounder.labels] == [
        ["t(X1,a)"],
        ["nn(net,[i],0,[0, 1])", "nn(net,[i],1,[0, 1])"],
    ]


def test_facts_come_from_python_values():
    program = read("query(e(_,_)).").extended(make_facts("e", [("A b", 1.0)], [0.25]))
    (choice,) = ground(program).choices
    assert (choice.heads, choice.probabilities) == ((compound("e", "A b", Real(1)),), (0.25, 0.75))
