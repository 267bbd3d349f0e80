"""Whole tables at a time give what enumeration gives, and what the grounder gives row by row."""

import random
from functools import cache

import numpy as np
import pytest

import plp
from plp.compile.router import Router
from plp.costs import Costs
from plp.errors import InconsistentEvidenceError, PlpError
from plp.ground.relational.codes import to_15_digits
from plp.ir.rows import RowSet
from plp.syntax import plain
from plp.syntax.terms import rounded
from tests.oracle import Clause, Program
from tests.random_programs import draw, label, labels, lit, monotone, relational

FORCED = Costs(steps_before_tables=0, many_queries=0, trial_joins=5000)
WAYS = {
    "unfolded": FORCED,
    "in batches": FORCED._replace(sampled_trees=1, trees_at_once=2, largest_cases=200),
    "shared": FORCED._replace(sampled_trees=0, deepest_tree=0),
    "routed": FORCED._replace(deepest_tree=0, most_variables=0),
}
ROW_BY_ROW = Router(("tables", "choice"))


def by_tables(model, costs=FORCED):
    """The answers, and the figures of the arrays' stage if it ran."""
    with plp.limited() as monitor:
        answers = model.query(compiler=Router(costs=costs))
    return answers, monitor.stages["arrays"].figures if "arrays" in monitor.stages else None


@cache
def drawn(seed):
    return draw(seed, most_worlds=200) if seed % 2 else draw(seed, (relational, monotone), 200)


@pytest.mark.parametrize("way", WAYS)
def test_random_programs_match_enumeration(way):
    answered = taken = 0
    for program in map(drawn, range(40)):
        model = plp.parse(str(program))
        if not program.evidence_probability:
            with pytest.raises(InconsistentEvidenceError):
                by_tables(model, WAYS[way])
            continue
        answers, figures = by_tables(model, WAYS[way])
        assert answers == pytest.approx(program.answers(), abs=1e-12), program
        assert np.exp(answers.log_evidence) == pytest.approx(program.evidence_probability)
        taken, answered = taken + bool(figures), answered + (figures or {}).get("answered", 0)
    assert taken > 25
    assert answered > 30 or way == "routed"


@pytest.mark.parametrize("seed", range(10))
def test_functions_of_dice_match_enumeration(seed):
    rng = random.Random(seed)
    clauses = [Clause(tuple(lit(d, v) for v in range(3)), (), labels(rng, 3, True)) for d in "abc"]
    names = list("abc")
    for name in "fgh":
        left, right = rng.sample(names, 2)
        for x in range(3):
            for y in range(3):
                for _ in range(rng.choice([0, *[1] * 30, 2])):
                    chance = (label(rng),) if rng.random() < 0.02 else None
                    body = lit(left, x), lit(right, y)
                    clauses.append(Clause((lit(name, rng.randrange(3)),), body, chance))
        names.append(name)
    program = Program(tuple(clauses), tuple(lit(name, v) for name in "fgh" for v in range(3)))
    answers, figures = by_tables(plp.parse(str(program)))
    assert figures
    assert answers == pytest.approx(program.answers(), abs=1e-12)


@pytest.mark.parametrize(
    "body",
    [
        "row(_,Z), between(2,5,Z)",
        "between(2,5,Z), row(Z,_)",
        "row(X,Y), between(X,Y,Z)",
        "row(_,Z), member(Z,[1,2,2,a,5.0])",
        "member(Z,[3,1,1]), row(_,Z)",
        "near(2,Z)",
        "row(X,Z) ; row(Z,X) ; row(X,Z), X > 2",
        "(row(Z,Y) ; row(Y,Z), \\+ row(Z,1)), (Y > 2 ; row(Y,Y))",
        "row(X,Z), between(X,Z,_), \\+ row(Z,X)",
    ],
)
def test_generators_and_disjunctions_run_beside_a_table(body, monkeypatch):
    rng = random.Random(body)
    text = "".join(f"0.5::row({rng.randrange(9)},{rng.randrange(9)}).\n" for _ in range(16))
    text += "near(X,Z) :- row(X,Z) ; (row(Y,X) ; row(X,Y), X > 1), near(Y,Z).\n"
    text += f"0.3::q(Z) :- {body}. query(q(_))."
    expected = plp.parse(text).query(compiler=ROW_BY_ROW)
    monkeypatch.setattr(plain, "COSTS", Costs(bytes_of_a_table=200))
    answers, figures = by_tables(plp.parse(text))
    assert figures
    assert answers == pytest.approx(expected)


def test_the_distribution_of_a_long_sum_needs_no_router():
    chances = np.random.default_rng(0).dirichlet(np.ones(4), 30).round(3) * 0.99
    text = "".join(
        "; ".join(f"{p:.6f}::die({i},{v})" for v, p in enumerate(row)) + f". next({i},{i + 1}).\n"
        for i, row in enumerate(chances)
    )
    text += "upto(0,S) :- die(0,S). upto(K,S) :- next(J,K), upto(J,R), die(K,D), S is R+D."
    answers, figures = by_tables(
        plp.parse(text + " query(upto(29,_))."),
        FORCED._replace(unasked_rows=0, rows_per_call=0, rows_per_fact=0),
    )
    expected = [1.0]
    for row in chances:
        expected = np.convolve(expected, row)
    assert figures["left"] == 0
    assert [answers[f"upto(29,{s})"] for s in range(91)] == pytest.approx(expected, rel=1e-9, abs=0)


VALUES = [
    *("0", "1", "1.0", "-3", "7", "2.5", "0.1", "0.3", "0.30000000000000004", "1.0e-20", "-2.5"),
    *("2251799813685247", "2251799813685248", "9007199254740993", "9007199254740992.0"),
    *("123456789012345678901234567890", "a", "'1'", "'New York'", "'x); drop table t; --'"),
]
GOALS = [
    *(f"Z is X {op} Y" for op in ("+", "-", "*", "/", "//", "mod")),
    *(f"X {op} Y, Z = X" for op in ("<", "=<", "=:=", "=\\=", "=", "==", "\\=", "\\==")),
    *("Z is min(X,Y)", "Z is abs(X) - -Y", "X * 3 >= Y + 0.2, Z = Y", "Z is truncate(X) + Y"),
    *("X is Y + 0, Z = X", "\\+ a(Y), Z = X", "\\+ pair(X,_), Z = Y", "pair(X,X), Z = Y"),
    *("pair(Z,1)", "not(pair(X,Y)), Z = 1", "w(X), Z = Y"),
]


def outcome(run):
    try:
        return run()
    except PlpError as error:
        return type(error), error.span and error.span.line


@pytest.mark.parametrize("in_columns", [False, True])
@pytest.mark.parametrize("goal", GOALS)
def test_numbers_repeats_and_errors_mean_what_they_do_row_by_row(goal, in_columns, monkeypatch):
    for seed in range(2 * in_columns, 2 * in_columns + 1 + in_columns):
        rng = random.Random(f"{goal}{seed}")
        pool = rng.choice([VALUES, VALUES[:16], ["1", "-3", "7", VALUES[11]], VALUES[5:11]])
        facts = [f"{label(rng)}::a({rng.choice(pool)})." for _ in range(4)]
        facts += (f"b({rng.choice(pool)})." for _ in range(3))
        facts += (
            f"{rng.choice(['0.5::', '1::', ''])}pair({rng.choice(pool)},{rng.choice(pool)})."
            for _ in range(5)
        )
        rng.shuffle(facts)
        text = "\n".join(facts) + f"\nP::w(P).\nq(Z) :- a(X), b(Y), {goal}.\nquery(q(_))."
        expected = outcome(lambda: plp.parse(text).query(compiler=ROW_BY_ROW))  # noqa: B023
        with monkeypatch.context() as patch:
            patch.setattr(plain, "COSTS", Costs(bytes_of_a_table=200 if in_columns else 10**6))
            model = plp.parse(text)
        assert hasattr(model.program.clauses, "parts") == in_columns
        assert list(model.program.clauses) == list(plp.parse(text).program.clauses)
        found = outcome(lambda: by_tables(model))  # noqa: B023
        again = outcome(lambda: model.query(compiler=ROW_BY_ROW))  # noqa: B023
        if isinstance(expected, dict):
            assert found[1], text
            assert found[0] == pytest.approx(expected), text
            assert again == pytest.approx(expected), text
        else:
            assert found == again == expected, text


@pytest.mark.parametrize(
    "rules",
    [
        "ok(X) :- \\+ bad(X). ok(X) :- e(X,Y), ok(Y). query(ok(1)).",
        "ok(X) :- \\+ bad(X). ok(X) :- e(X,_). query(ok(_)). query(ok(7)).",
        "ok(X) :- \\+ bad(X). fine(X) :- ok(X). q :- e(Z,_), fine(Y), e(Z,Y). query(q).",
        "ok(X) :- X \\== 2. p(1). p(Y) :- ok(X), p(X), e(X,Y). query(p(3)).",
        "0.3::a(X); 0.7::b(Y). q :- a(1), b(1). query(q).",
    ],
)
def test_rules_that_count_on_their_callers_mean_what_they_do_row_by_row(rules):
    model = plp.parse("0.4::e(1,2). 0.5::e(2,3). bad(3). " + rules)
    assert outcome(lambda: by_tables(model)[0]) == outcome(lambda: model.query(compiler=ROW_BY_ROW))


def test_a_rare_event_and_the_complement_of_a_common_one_keep_their_digits():
    text = "1.0e-30::f(1). 1.0e-30::f(2). 0.999::g(X) :- n(X). rare :- f(_). none :- \\+ g(_)."
    facts = "".join(f" n({i})." for i in range(20))
    answers, _ = by_tables(plp.parse(text + facts + " query(rare). query(none)."))
    assert answers == pytest.approx({"rare": 2e-30, "none": 1e-60}, rel=1e-9, abs=0)


def test_floats_are_rounded_as_terms_are():
    rng = np.random.default_rng(0)
    values = rng.normal(size=20_000) * 10.0 ** rng.integers(-25, 25, 20_000)
    edges = 10.0 ** np.arange(-20, 20)[:, None] * (1 + np.arange(-30, 30) * 2.0**-53)
    values = np.concatenate([values, values.round(4), edges.ravel(), [0, np.inf, 5e-324, 1.7e308]])
    assert to_15_digits(values).tolist() == list(map(rounded, values.tolist()))


def test_a_set_of_rows_numbers_them_as_a_dictionary_would():
    rng, rows, numbers = np.random.default_rng(0), RowSet(2), {}
    for size in (2000, 1, 0, 50, 9000, 3, 70_000):
        some = rng.integers(-100, 100, (2, size)) << 40
        some = np.unique(some, axis=1) if size in (2000, 9000) else some
        keys = list(zip(*some.tolist(), strict=True))
        assert rows.find(some).tolist() == [numbers.get(key, -1) for key in keys]
        assert rows.add(some).tolist() == [numbers.setdefault(key, len(numbers)) for key in keys]
