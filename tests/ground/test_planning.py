"""Rewriting the rules changes no answer, no order that a program can see, and no error."""

from itertools import product
from random import Random

import pytest
from oracle import Clause, Program
from random_programs import CONSTANTS, lit

import plp
from plp.compile.router import Router
from plp.errors import Source
from plp.ground.engine import REWRITES, Options
from plp.ground.grounder import Grounder
from plp.inference.problem import Problem
from plp.limits import Monitor
from plp.syntax.reader import read_program

SETTINGS = [(), REWRITES, *((name,) for name in REWRITES[:3])]
DICE = ";".join(f"1/6::roll(D,{n})" for n in range(1, 7)) + ".\n"


def ground(text, rewrites=REWRITES):
    program = read_program([Source("t.pl", text)], Monitor())
    grounder = Grounder(program, Monitor(), Options(rewrites=rewrites))
    grounder.add_own()
    return grounder.finish()


def answers(program):
    found = Problem(program, Router()).marginals(program.queries.values()).of
    return {text: found[literal] for text, literal in program.queries.items()}


def recursion(rng):
    step, base = (rng.choice(("e", "e", "f")) for _ in range(2))
    bodies = [
        [lit(step, "X", "Z"), lit("p", "Z", "Y")],
        [lit("p", "X", "Z"), lit(step, "Z", "Y")],
        [lit("p", "X", "Z"), lit("p", "Z", "Y")],
        [lit(step, "X", "Z"), lit("s", "Z"), lit("p", "Z", "Y")],
        [lit(step, "Z", "X"), lit("p", "Z", "Y")],
        [lit(step, "X", "Z"), lit("p", "Y", "Z")],
        [lit(step, "X", "Z"), lit("s", "Y"), lit("p", "Z", "Y")],
    ]
    yield Clause((lit("p", "X", "Y"),), (lit(base, "X", "Y"),))
    for body in rng.sample(bodies[: rng.choice((3, 7))], rng.choice((1, 1, 2))):
        yield Clause((lit("p", "X", "Y"),), tuple(rng.sample(body, len(body))))


def join(rng, name, arities, may_choose):
    goals = rng.choices(list(arities), k=rng.randint(2, 4))
    body = [lit(goal, *rng.choices(["A", "B", "C", "D", 1], k=arities[goal])) for goal in goals]
    bound = [*sorted({var for goal in body for var in goal.atom.variables}), 2]
    if rng.random() < 0.3:
        body.append(lit("e", *rng.choices(bound, k=2), positive=False))
    labels = (0.5,) if may_choose and len(bound) < 4 and rng.random() < 0.3 else None
    return Clause((lit(name, *rng.choices(bound, k=2)),), tuple(body), labels)


def random_program(seed):
    rng, pairs = Random(seed), list(product(CONSTANTS, repeat=2))
    clauses = [Clause((lit("e", *p),), (), (rng.randint(1, 9) / 10,)) for p in rng.sample(pairs, 5)]
    clauses += (Clause((lit("f", *pair),)) for pair in rng.sample(pairs, 4))
    clauses += [Clause((lit("s", 1),), (), (0.4,)), Clause((lit("s", 3),)), *recursion(rng)]
    arities = {"e": 2, "f": 2, "s": 1, "p": 2}
    clauses += (join(rng, "q", arities, may_choose) for may_choose in (True, False))
    clauses.append(join(rng, "r", {"q": 2, "e": 2, "p": 2}, False))
    ends = rng.choice([[(1, c) for c in CONSTANTS], [(c, 2) for c in CONSTANTS], []])
    queries = [*(lit("p", *pair) for pair in ends), *(lit("r", *pair) for pair in pairs)]
    return Program(tuple(clauses), tuple(queries), (), CONSTANTS)


@pytest.mark.parametrize("seed", range(20))
def test_random_programs_have_the_same_answers_with_each_rewrite_and_without(seed):
    program = random_program(seed)
    text = str(program) + Random(seed).choice(
        ["", "query(p(1,_)).", "query(p(_,3)). query(q(_,_))."]
    )
    expected = answers(ground(text, ()))
    for rewrites in SETTINGS[1:]:
        assert answers(ground(text, rewrites)) == pytest.approx(expected), rewrites
    if program.world_count <= 256:
        assert {x: expected[x] for x in program.answers()} == pytest.approx(program.answers())


@pytest.mark.parametrize("asked", ["path(1,{})", "path({},1)"])
@pytest.mark.parametrize(
    "rule",
    [
        "path(X,Y) :- edge(X,Z), path(Z,Y).",
        "path(X,Y) :- path(Z,Y), edge(X,Z).",
        "path(X,Y) :- path(X,Z), edge(Z,Y).",
        "path(X,Y) :- path(X,Z), path(Z,Y).",
        "path(X,Y) :- edge(X,Z), Z \\= Y, path(Z,Y).",
        "path(X,Y) :- edge(X,Z), Y \\== Z, path(Z,Y).",
    ],
)
def test_a_closure_runs_from_the_end_that_its_calls_share(rule, asked):
    text = "".join(f"0.3::edge({a},{b}). " for a, b in product(range(4), repeat=2) if a != b)
    text += f"path(X,Y) :- edge(X,Y). {rule} to(N) :- {asked.format('N')}. "
    text += "query(to(0)). query(to(2)). query(to(3))."
    program = ground(text)
    assert sum(getattr(name, "name", "") == "path" for name in program.names) <= 4
    assert answers(program) == pytest.approx(answers(ground(text, ())))


def test_a_body_starts_from_its_smallest_relation():
    text = "".join(f"0.5::big({n}). " for n in range(200)) + "small(7). small(8). "
    assert len(ground(text + "q :- big(X), big(Y), small(X), small(Y). query(q).").choices) == 2


def test_arguments_that_nobody_reads_are_not_multiplied_out():
    text = DICE + "hand(A,B,C,D,E) :- roll(1,A), roll(2,B), roll(3,C), roll(4,D), roll(5,E). "
    program = ground(text + "high :- hand(A,_,_,_,_), A =:= 6. query(high).")
    assert len(program.rules) < 100
    assert answers(program) == pytest.approx({"high": 1 / 6})


def test_a_probabilistic_rule_keeps_a_choice_for_each_instance():
    text = "n(1). n(2). n(3). 0.5::p(X,Y) :- n(X), n(Y), n(Z). p(X,Y) :- n(X), n(Y), fail. "
    assert answers(ground(text + "q :- p(1,_). query(q).")) == pytest.approx({"q": 1 - 0.5**9})


@pytest.mark.parametrize(
    "rule",
    [
        "t(S) :- roll(1,A), roll(2,B), roll(3,C), roll(4,D), S is A+2*B-C+D+1.",
        "t(S) :- n([1,2,3,4,5],0,S). n([],V,V). n([X|Xs],A,V) :- roll(X,D), B is A+D, n(Xs,B,V).",
        "t(1) :- roll(1,A), roll(2,B), roll(3,C), roll(4,D), U is A+B, U > C+D.",
        "t(S) :- n([1,2],0,U), n([3,4],0,V), S is U+V."
        " n([],V,V). n([X|Xs],A,V) :- roll(X,D), B is 10*A+D, n(Xs,B,V).",
    ],
)
def test_a_long_sum_is_added_up_step_by_step(rule):
    written, rewritten = (ground(DICE + rule + " query(t(_)).", x) for x in ((), REWRITES))
    assert len(rewritten.rules) < len(written.rules)
    assert answers(rewritten) == pytest.approx(answers(written))


BIG = "".join(f"big({n}). " for n in range(50)) + "small(9). small(3). p(X) :- big(X), small(X). "


def test_lists_conditions_and_output_see_the_written_order(capsys):
    text = BIG + "l(L) :- findall(X, p(X), L). f(X) :- once(p(X)). w :- p(X), write(X), fail."
    found = plp.parse(text).query(["l(_)", "f(_)", "w"])
    assert (set(found), capsys.readouterr().out) == ({"l([3, 9])", "f(3)", "w"}, "39")


def test_no_goal_moves_past_one_that_may_raise():
    with pytest.raises(plp.PlpError, match="`a"):
        plp.parse(BIG + "big(a). q :- big(X), X > 1, small(X), fail.").query("q")


GUESTS = "0.0::guests(0); 0.5::guests(2); 0.5::guests(4). split(N,S) :- S is 12 // N. "


@pytest.mark.parametrize(
    "rule",
    [
        "share(S) :- guests(N), S is 12 // N.",
        "share(S) :- guests(N), split(N,S).",
        "share(S) :- guests(N), guests(M), D is 2*N-M, split(D,S), D > 0, N = M.",
        "share(S) :- guests(N), findall(X, split(N,X), [S]).",
        "share(S) :- findall(X, (guests(N), split(N,X)), [S]).",
        "share(S) :- guests(N), \\+ \\+ split(N,_), N > 0, split(N,S).",
    ],
)
def test_an_error_that_no_possible_world_reaches_is_none(rule):
    found = plp.parse(GUESTS + rule).query("share(_)")
    assert {x: p for x, p in found.items() if p} == pytest.approx(
        {"share(6)": 0.5, "share(3)": 0.5}
    )


@pytest.mark.parametrize(
    "rule",
    [
        "q :- guests(N), M is N-2, split(M,_).",
        "q :- guests(0), split(0,_). q :- guests(2), split(0,_).",
        "q :- guests(2), r. r :- q. r :- guests(N), M is N-2, split(M,_).",
    ],
)
def test_an_error_that_a_possible_world_reaches_is_raised(rule):
    with pytest.raises(plp.PlpError, match="division by zero"):
        plp.parse(GUESTS + rule).query("q")


def test_a_compiled_model_hides_no_error_that_other_probabilities_reach():
    model = plp.parse("0.0::v(0). 0.5::v(2). q :- v(X), 1/X > 0. query(q).")
    assert model.query() == {"q": 0.5}
    with pytest.raises(plp.PlpError, match="division by zero"):
        model.compile()


def test_a_compiled_model_knows_the_facts_that_the_written_program_reads():
    text = "".join(f"0.5::big({n}). " for n in range(50)) + "small(7). q :- big(X), small(X)."
    compiled = plp.parse(text).compile("q", adjustable=["big(3)"])
    assert compiled.query()["q"] == pytest.approx(0.5)
