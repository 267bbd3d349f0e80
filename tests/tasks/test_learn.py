"""Expectation maximisation against the enumeration of worlds."""

import pickle
import re
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from math import inf, log, sqrt
from random import Random

import pytest
from oracle import Clause
from random_programs import draw

import plp
from plp.compile.router import CHOICES, Router
from plp.costs import COSTS
from plp.errors import InconsistentEvidenceError

pytestmark = pytest.mark.filterwarnings("ignore::plp.PlpWarning")


def labels_of(text):
    return [float(label) for label in re.findall(r"([\d.e-]+)::", text)]


def learning_problem(seed):
    """A program, its text with every label to be learnt, and incomplete examples of it."""
    rng, program = Random(seed), replace(draw(seed, most_worlds=60), queries=(), evidence=())
    atoms = sorted({str(head.atom) for _, clause in program.ground for head in clause.heads})
    worlds = rng.choices(program.worlds, [world.probability for world in program.worlds], k=15)
    examples = [{atom: atom in w.true for atom in atoms if rng.random() < 0.5} for w in worlds]
    return program, re.sub(r"[\d.]+::", "t(_)::", str(program)), [{"evidence": x} for x in examples]


def log_likelihood(program, labels, examples):
    fitted = iter(labels)
    clauses = [
        Clause(c.heads, c.body, c.labels and tuple(next(fitted) for _ in c.labels))
        for c in program.clauses
    ]
    worlds = replace(program, clauses=tuple(clauses)).worlds
    return sum(
        log(sum(w.probability for w in worlds if all((a in w.true) == v for a, v in seen.items())))
        for seen in (example["evidence"] for example in examples)
    )


def test_the_likelihood_is_true_never_falls_and_is_the_same_under_all_compilers():
    for seed in range(40):
        program, text, examples = learning_problem(seed)
        if "t(_)" not in text:
            continue
        costs = (ONE_BY_ONE, IN_ARRAYS, SHARED)[seed % 3].costs
        fit, *others = (
            plp.parse(text).learn(examples, iterations=30, compiler=Router(CHOICES[name], costs))
            for name in ("tables", "bdd", "sdd")
        )
        assert all(before <= after + 1e-12 for before, after in pairwise(fit.history)), text
        true = log_likelihood(program, labels_of(fit.program), examples)
        assert fit.log_likelihood == pytest.approx(true, abs=1e-7), text
        for other in others:
            assert fit.history[:2] == pytest.approx(other.history[:2], abs=1e-7), text


def test_plain_steps_never_fall_either(monkeypatch):
    """The history holds the best point so far, which could hide a wrong step."""
    from plp.tasks.learning import em as learn

    objectives, point = [], learn._Point
    monkeypatch.setattr(learn, "_leap", lambda _, __, second, *___: (second, 1.0))
    monkeypatch.setattr(
        learn, "_Point", lambda *args: objectives.append((p := point(*args)).objective) or p
    )
    for seed in range(60, 110):
        _, text, examples = learning_problem(seed)
        if "t(_)" in text:
            objectives.clear()
            plp.parse(text).learn(examples, iterations=12, pseudo_count=seed % 2)
            assert objectives
            assert all(before <= after + 1e-9 for before, after in pairwise(objectives)), text


@pytest.mark.parametrize("compiler", ["tables", "bdd", "sdd"])
def test_complete_examples_are_counted_in_one_step(compiler):
    truth = "0.1::a. 0.3::b(1); 0.7::b(2) :- a. 0.6::b(1); 0.4::b(2) :- \\+a."
    examples = plp.parse(truth).sample(n=500, seed=3).dicts()
    model = plp.parse(re.sub(r"0\.\d", "t(_)", truth))
    n = Counter((row["a"], row["b(1)"]) for row in examples)
    rows = [n[a, b] / (n[a, True] + n[a, False]) for a in (True, False) for b in (True, False)]
    expected = [(n[True, True] + n[True, False]) / 500, *rows]
    fit = model.learn(examples, iterations=1, compiler=compiler)
    assert labels_of(fit.program) == pytest.approx(expected)


A, B, NEITHER = {"a": True}, {"b": True}, {"a": False, "b": False}


@pytest.mark.parametrize(
    ("text", "examples", "settings", "labels"),
    [
        ("t(_)::a; t(_)::b.", [A, B, A, NEITHER], {}, [0.5, 0.25]),
        ("t(_)::a; t(_)::b.", [A, A, A, {"a": False}], {}, [0.75, 0.25]),
        ("t(_)::a; t(_)::b; 0.4::c.", [A, B, B], {}, [0.2, 0.4, 0.4]),
        ("t(_)::a; 0.5::b.", [A, NEITHER], {}, [0.25, 0.5]),
        ("t(_)::a.", [A, A], {"pseudo_count": 1}, [0.75]),
        ("t(0.3)::a. t(0.2)::b.", [A], {"restarts": 2}, [1, 0.2]),
        ("t(0.0)::a. t(_)::a.", [A, {"a": False}], {"restarts": 2}, [0, 0.5]),
        ("t(0.0)::a.", [A, {"a": False}], {}, [0.5]),
        ("t(_)::f(X).", [{f"f({i})": i < 30} for i in range(100)], {"iterations": 1}, [0.3]),
    ],
)
def test_small_cases(text, examples, settings, labels):
    assert labels_of(plp.parse(text).learn(examples, **settings).program) == pytest.approx(labels)


def test_the_fitted_program_keeps_all_else_as_written(cli, file):
    text = "% Coins.\ncoin(1). coin(2).\nt(_,C) :: up(C) :-\n  coin(C), (C > 0 ; fail). % each\n"
    file("e.csv", "up(1),up(2)\ntrue,false\ntrue,\nfalse,false\ntrue,\n")
    report = cli("learn", file("m.pl", text), "e.csv", "--format", "json").json
    assert report["program"] == (
        "% Coins.\ncoin(1). coin(2).\n0.75::up(1) :- coin(1), (1>0; fail).\n"
        "0.0::up(2) :- coin(2), (2>0; fail). % each\n"
    )
    assert report["log_likelihood"] == pytest.approx(3 * log(0.75) + log(0.25))
    assert cli("learn", "m.pl", "e.csv", "-o", "fitted.pl").status == 0
    assert plp.load("fitted.pl").query("up(1)") == {"up(1)": 0.75}


def test_the_order_of_columns_does_not_move_the_random_starts():
    model = plp.parse("t(_)::h(X) :- between(1,2,X). t(_,X)::seen(X) :- h(X).")
    rows = [{"seen(1)": True, "seen(2)": False}, {"seen(1)": False, "seen(2)": True}]
    fits = (model.learn(given) for given in (rows, [dict(reversed(x.items())) for x in rows]))
    one, other = (labels_of(fit.program) for fit in fits)
    assert one == pytest.approx(other)


def test_an_impossible_example_is_named(file):
    examples = file("e.ev", "evidence(a).\n---\nevidence(a).\n---\nevidence(b).\nevidence(\\+a).\n")
    with pytest.raises(InconsistentEvidenceError, match=r"e\.ev:5:1: example 3 is impossible"):
        plp.parse("t(_)::a. t(_)::b :- a.").learn(examples)


def test_a_mistake_in_the_program_is_not_blamed_on_an_example(file):
    with pytest.raises(plp.PlpError, match=r"<text>:2:.*`c/0`"):
        plp.parse("t(_)::a.\nt(_)::b :- c.").learn(file("e.csv", "a,b\n1,0\n"))


def test_learning_through_findall_and_from_virtual_evidence():
    model = plp.parse("t(_)::f(X) :- between(1,4,X). n(N) :- findall(X,f(X),L), length(L,N).")
    assert labels_of(model.learn([{"n(1)": True}, {"n(2)": True}]).program) == pytest.approx(
        [3 / 8]
    )
    noisy = [{"virtual_evidence": {"a": pair}} for pair in ([3, 1], [3, 1], [1, 3])]
    assert labels_of(plp.parse("t(_)::a.").learn(noisy).program) == pytest.approx([5 / 6], rel=1e-4)


def test_an_outcome_of_no_weight_may_have_an_infinite_slope():
    """Without `a` and `b`, the readings would be over 1e308 times as likely."""
    text = r"""t(0.5)::a; t(0.5)::b.
        0.01::o(X) :- between(1,200,X). 0.9::o(X) :- between(1,200,X), \+a, \+b.
        all :- forall(between(1,200,X), o(X))."""
    fit = plp.parse(text).learn([{"all": True}] + [{"a": True}] * 3 + [{"b": True}])
    assert fit.program.startswith("0.75")


def test_a_start_may_be_as_small_as_a_double():
    fit = plp.parse("t(1e-320)::a.").learn([{"a": True}, {"a": False}])
    assert fit.program == "0.5::a.\n"


def test_examples_may_come_in_several_files(cli, file):
    file("m.pl", "t(_)::a.\n"), file("more.pl", "evidence(c).\n/*\n---\n*/\n0.5::c.\nt(_)::b.\n")
    file("1.pl", "evidence(a,true).\n---\nevidence(a,false).\n")
    file("2.pl", "% One.\nevidence(b).\n"), file("3.csv", "a,b\n1,0\n1,0\n")
    file("4.pl", "evidence(b,false).\n")
    report = cli("learn", "m.pl", "1.pl", "more.pl", "2.pl", "3.csv", "4.pl", "--format", "json")
    assert labels_of(report.json["program"]) == [0.75, 0.5, 0.25]


def test_an_impossible_example_is_placed_in_its_own_file(file):
    files = file("1.csv", "a\n1\n"), file("2.csv", "a,b\n1,1\n0,1\n")
    with pytest.raises(InconsistentEvidenceError, match=r"2\.csv:3:1: example 2"):
        plp.parse("t(_)::a. t(_)::b :- a.").learn(*files)


@pytest.mark.parametrize("start", ["0.5", "0.3", "0.9"])
def test_equal_starts_leave_their_saddle(start):
    text = r"t(S)::z. t(S)::x :- z. t(S)::x :- \+z. t(S)::y :- z. t(S)::y :- \+z."
    model, rows = plp.parse(text.replace("S", start)), [{"x": 1, "y": 1}, {"x": 0, "y": 0}]
    for seed in range(20):
        assert model.learn(rows, seed=seed).log_likelihood == pytest.approx(2 * log(0.5), abs=1e-4)


def test_one_start_of_a_half_leaves_a_minimum():
    model = plp.parse(r"t(0.5)::c(X). same :- c(1), c(2) ; \+c(1), \+c(2).")
    assert model.learn([{"same": True}]).log_likelihood == pytest.approx(0, abs=1e-6)


def test_equal_starts_that_reach_an_optimum_keep_it():
    fit = plp.parse("t(0.5)::a. t(0.5)::b. c :- a, b.").learn([{"c": 1}] + [{"c": 0}] * 3)
    assert labels_of(fit.program) == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("t(_,X)::h(X) :- p(X). p(1). p(2).", 0.5),
        ("t(0.2,X)::h(X).", 0.2),
        ("t(0.2,X,Y)::h(X) :- Y is X + 1.", 0.2),
        (r"t(0.2,X)::h(X) :- X \= 3, between(1,3,X).", 0.2),
        ("t(0.2,X)::h(X) :- between(1,inf,X).", 0.2),
        ("t(P,X)::h(X) :- p(X,P). p(1,0.1). p(2,0.3).", 0.3),
        ("t(P,X)::h(X) :- P is X / 10.", 0.2),
        ("t(_,X)::h(X); P::g(X) :- P is X / 10.", 0.4),
    ],
)
def test_an_instance_that_no_example_reaches_keeps_its_start(text, start):
    fit = plp.parse(text).learn([{"h(1)": True}] * 3 + [{"h(1)": False}])
    answers = plp.parse(fit.program).query(["h(1)", "h(2)"])
    assert answers == pytest.approx({"h(1)": 0.75, "h(2)": start})


def test_a_negative_example_need_not_be_covered(file):
    model = plp.parse("w(a,1). w(b,1). w(c,2). w(d,2). t(_)::k(A,B) :- w(A,P), w(B,P).")
    row = {"k(a,b)": True, "k(c,d)": False, "k(a,c)": False}
    for examples in ([row], file("e.csv", '"k(a,b)","k(c,d)","k(a,c)"\n1,0,0\n')):
        assert labels_of(model.learn(examples).program) == [0.5]
    with pytest.raises(InconsistentEvidenceError, match="impossible"):
        model.learn([{"k(a,c)": True}])


ONE_BY_ONE = Router(costs=COSTS._replace(few_cases=inf, few_observations=inf))
IN_ARRAYS = Router(costs=COSTS._replace(few_cases=inf, few_observations=0))
SHARED = Router(costs=COSTS._replace(few_cases=0, few_observations=inf, per_observation=1e9))


@pytest.mark.parametrize("router", [ONE_BY_ONE, IN_ARRAYS, SHARED])
def test_every_way_ends_where_enumeration_finds_no_slope(router):
    for seed in range(110, 130):
        program, text, examples = learning_problem(seed)
        if "t(_)" not in text:
            continue
        fit = plp.parse(text).learn(examples, compiler=router, iterations=200)
        labels = labels_of(fit.program)
        best = log_likelihood(program, labels, examples)
        assert fit.log_likelihood == pytest.approx(best, abs=1e-7), text
        assert fit.model.score(examples, compiler=router).log_likelihood == pytest.approx(best)
        for place in range(min(len(labels), 2)):
            lower = [x * 0.99 if at == place else x for at, x in enumerate(labels)]
            is_alone = ";" not in text
            assert not is_alone or log_likelihood(program, lower, examples) < best + 1e-4, text


def test_one_step_on_a_noisy_or_is_that_of_the_textbook():
    model = plp.parse("0.5::a. 0.5::b. t(0.2)::s :- a. t(0.6)::s :- b.")
    rows = [{"a": 1, "b": 1, "s": 1}, {"a": 1, "b": 0, "s": 0}, {"a": 0, "b": 1, "s": 1}]
    for router in (ONE_BY_ONE, IN_ARRAYS):
        with plp.limited() as monitor:
            fit = model.learn(rows, iterations=1, compiler=router)
        assert labels_of(fit.program)[2:] == pytest.approx([0.1 / 0.68, (0.6 / 0.68 + 1) / 2])
        assert monitor.stages["pieces"].figures["shapes"] == 0


def test_renamed_individuals_share_a_piece():
    model = plp.parse("t(_)::h(X). 0.9::s(X) :- h(X). 0.1::s(X).")
    with plp.limited() as monitor:
        fit = model.learn([{f"s({i})": i % 2} for i in range(100)])
    assert labels_of(fit.program)[0] == pytest.approx(0.4 / 0.81, rel=1e-4)
    assert monitor.stages["pieces"].figures["shapes"] == 2


def test_true_atoms_of_a_cycle_need_a_cause():
    model = plp.parse("0.1::a. 0.2::b. 0.5::a :- b. 0.5::b :- a.")
    assert model.score([{"a": 1, "b": 1}]).mean == pytest.approx(log(0.02 + 0.04 + 0.09))


def test_an_example_has_its_own_facts(file):
    model = plp.parse("t(_)::wet :- rain(_).")
    given = [("rain(1).", True), ("rain(2)", False), ("rain(2).", False), ("", False)]
    rows = [{"facts": facts, "evidence": {"wet": wet}} for facts, wet in given]
    text = "---\n".join(f"{x and 'rain(3).'}\nevidence(wet,{str(y).lower()}).\n" for x, y in given)
    for examples in (rows, file("e.ev", text)):
        assert labels_of(model.learn(examples).program) == pytest.approx([1 / 3])
    with pytest.raises(plp.PlpError, match="only facts"):
        model.learn([{"facts": ":- halt."}])


def test_standard_errors_are_those_of_a_multinomial_and_of_a_noisy_reading():
    model = plp.parse("t(_)::a; t(_)::b. t(_)::h. 0.5::s :- h. t(_)::x. t(_)::y. z :- x, y.")
    fit = model.learn([{"a": i < 30, "s": i < 20, "z": i < 40} for i in range(100)])
    expected = [sqrt(0.21 / 100)] * 2 + [2 * sqrt(0.16 / 100)]
    errors = pickle.loads(pickle.dumps(fit)).standard_errors
    assert errors[:3] == pytest.approx(expected, rel=1e-3)
    assert errors[3:] == [None, None]


def test_the_fitted_model_keeps_its_data():
    model = plp.parse("t(_)::f(X) :- p(X).").with_facts("p", [(1,), (2,), (3,)])
    assert model.learn([{"f(1)": 1, "f(2)": 0}]).model.query("f(3)") == {"f(3)": 0.5}


def test_skipping_and_scoring_on_the_command_line(cli, file):
    file("m.pl", "t(_)::a. b :- a.\n"), file("e.csv", "a,b\n1,1\n0,1\n0,0\n")
    file("t.csv", "b\n1\n")
    assert "--skip-impossible" in str(cli("learn", "m.pl", "e.csv"))
    words = "--skip-impossible", "--held-out", "t.csv", "--standard-errors", "--format", "json"
    report = cli("learn", "m.pl", "e.csv", *words).json
    assert report["skipped"] == [{"id": 2, "file": "e.csv", "line": 3}]
    assert report["held_out"]["log_likelihood"] == pytest.approx(log(0.5))
    assert report["estimates"][0]["standard_error"] == pytest.approx(sqrt(0.125))
    scored = cli("learn", file("f.pl", report["program"]), "e.csv", "--score", "--format", "json")
    assert (scored.json["log_likelihood"], len(scored.json["impossible"])) == (None, 1)
