"""A scenario is data: it may ask, and do nothing else."""

import json

import pytest

import plp

MODEL = """
:- dynamic(seen/1).  :- assertz(seen(start)).
0.2::ill.
ill :- seen(row).
remember(X) :- assertz(seen(X)).
run(G) :- call(G).
query(ill).
"""
GOALS = [
    "assertz(seen(row))",
    "retractall(seen(_))",
    "remember(row)",
    "run(assertz(ill))",
    "G =.. [assertz, ill], G",
    "findall(X, (member(X, [row]), remember(X)), _)",
    "forall(member(X, [row]), assertz(seen(X)))",
    "maplist(assertz, [ill])",
    "\\+ \\+ assertz(ill), true",
    "subquery(assertz(ill), _)",
    "user:assertz(ill)",
    "record:recorda(k, v)",
    "csv_load('private.csv', s), s(X)",
    "sqlite_load('private.db')",
    "unknown(fail)",
    "writeln(classified)",
    "nl",
]


@pytest.mark.parametrize("section", ["queries", "evidence", "probabilities"])
@pytest.mark.parametrize("goal", GOALS)
def test_a_goal_with_an_effect_gets_an_error_row(cli, file, section, goal):
    file("private.csv", "word\nclassified\n")
    row = {section: {goal: 1} if section == "probabilities" else [goal]}
    rows = file("s.jsonl", json.dumps(row) + '\n{"queries": ["seen(_)"]}')
    outcome = cli("batch", file("m.pl", MODEL), rows, "--format", "jsonl")
    bad, good = map(json.loads, outcome.out.splitlines())
    assert "may only ask" in bad["error"]["message"]
    assert good["answers"] == pytest.approx({"ill": 0.2, "seen(start)": 1})
    assert "classified" not in outcome.out + outcome.err


def test_a_compiled_model_runs_no_goal_of_a_scenario():
    compiled = plp.parse(MODEL).compile()
    with pytest.warns(plp.PlpWarning, match="not compiled in"):
        results = compiled.batch([{"queries": ["remember(row)"]}, {}])
    assert (list(results.errors), results[1]) == ([0], pytest.approx({"ill": 0.2}))


def test_the_queries_of_the_caller_may_have_effects():
    assert plp.parse(MODEL).batch([{}], "remember(x)")[0]["remember(x)"] == 1


def test_a_heading_and_an_example_may_only_ask():
    with pytest.raises(plp.PlpError, match="may only ask"):
        plp.parse(MODEL).batch([{"remember(row)": True}])
    with pytest.raises(plp.PlpError, match="may only ask"):
        plp.parse(MODEL + "t(_)::a.").learn([{"a": True, "remember(row)": True}])
