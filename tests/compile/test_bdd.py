"""Decision diagrams: modules, rare events, and the large capacities that run in a child process."""

import subprocess
import sys
from math import expm1, inf, log1p
from random import Random

import numpy as np
import psutil
import pytest
from random_programs import draw
from routes import counting_routes

import plp
from plp.compile.bdd import tournament
from plp.compile.bdd.build import Postponing
from plp.compile.router import Router
from plp.costs import Costs
from plp.errors import LimitError


def fault_tree(seed, events, gates):
    """Most inputs are used once, so there are modules, also inside others."""
    rng = Random(seed)
    lines = [f"{rng.uniform(0.05, 0.95):.2f}::g({i})." for i in range(events)]
    unused = list(range(events))
    for gate in range(events, events + gates):
        inputs = [unused.pop(rng.randrange(len(unused))) for _ in range(min(2, len(unused)))]
        inputs += rng.sample(range(gate), rng.random() < 0.3)
        literals = [rng.choice(("", "", "\\+")) + f"g({i})" for i in inputs]
        lines.append(f"g({gate}) :- {rng.choice(',;').join(f' {x}' for x in literals)}.")
        unused.append(gate)
    return "\n".join(lines), f"g({events + gates - 1})"


@pytest.mark.parametrize("seed", range(12))
def test_observing_events_inside_modules(seed):
    text, top = fault_tree(seed, 14, 13)
    model, observable = plp.parse(text), ["g(0)", "g(5)", "g(15)"]
    compiled = model.compile([top, "g(1)"], observable=observable, compiler="bdd")
    for evidence in ({}, {"g(0)": True}, {"g(5)": False}, {"g(15)": True}):
        expected = model.query([top, "g(1)"], evidence, compiler="tables")
        found = compiled.query(evidence=evidence)
        assert found == pytest.approx(expected)
        assert found.log_evidence == pytest.approx(expected.log_evidence)


def test_a_rare_event_and_its_complement_keep_their_digits():
    model = plp.parse(
        "1e-12::e(I) :- between(1,30,I). pair(I) :- between(1,29,I), J is I+1, e(I), e(J). "
        r"fails :- pair(_). works :- \+fails. broken :- \+works. any :- e(_)."
    )
    answers = model.query(["broken", "any"], compiler="bdd")
    expected = {"broken": 29e-24, "any": -expm1(30 * log1p(-1e-12))}
    assert answers == pytest.approx(expected, rel=1e-9, abs=0)


def clauses(variables, count):
    rng = Random(0)
    lines = [f"0.5::x({i})." for i in range(variables)]
    for _ in range(count):
        picks = rng.sample(range(variables), 3)
        body = ", ".join(rng.choice(("", "\\+")) + f"x({i})" for i in picks)
        lines.append(f"broken :- {body}.")
    return plp.parse("\n".join([*lines, r"query(\+broken)."]))


def test_a_large_diagram_is_built_in_a_child():
    router = Router(["bdd"], Costs(trial_nodes=(1200,), final_nodes=1e6))
    with counting_routes() as taken:
        found = clauses(22, 45).query(compiler=router)
    assert found == pytest.approx(clauses(22, 45).query(compiler="tables"))
    assert taken == {"bdd": 1}


@pytest.mark.parametrize(
    "limit",
    [{"most_nodes": 5e4}, {"stalled": 0.01}],
    ids=["out of nodes", "stalled"],
)
def test_a_hopeless_diagram_is_refused(limit):
    costs = Costs(trial_nodes=(5000,), hopeless_doublings=inf, **limit)
    before = psutil.Process().children()
    with pytest.raises(LimitError, match="too wide"):
        clauses(200, 500).query(compiler=Router(["bdd"], costs))
    assert psutil.Process().children() == before


def test_steady_growth_is_refused_without_a_large_capacity(monkeypatch):
    monkeypatch.setattr(tournament.child, "run", lambda *_: pytest.fail("a child was started"))
    with pytest.raises(LimitError, match="too wide"):
        clauses(150, 400).query(compiler=Router(["bdd"], Costs(trial_nodes=(200_000,))))


def shared_tree(seed, events=12, gates=40):
    """Return a tree in which inputs are shared, and its probability by a table of all worlds."""
    rng, worlds = Random(seed), np.arange(1 << events)
    chances = [round(rng.uniform(0.05, 0.95), 2) for _ in range(events)]
    lines = [f"{chance}::g({i})." for i, chance in enumerate(chances)]
    values = [worlds >> i & 1 == 1 for i in range(events)]
    weights = np.prod([np.where(x, p, 1 - p) for x, p in zip(values, chances, strict=True)], axis=0)
    for gate in range(events, events + gates):
        pool = [gate - 1, *rng.sample(range(gate - 1), 4)]
        values.append(np.zeros(len(worlds), bool))
        for _ in range(rng.randint(2, 4)):
            body = [(i, rng.random() < 0.7) for i in rng.sample(pool, rng.randint(2, 3))]
            goals = (("" if holds else "\\+") + f"g({i})" for i, holds in body)
            lines.append(f"g({gate}) :- {', '.join(goals)}.")
            values[gate] |= np.all([values[i] == holds for i, holds in body], axis=0)
    lines += [f"top :- g({gate}), g({gate - 7})." for gate in range(len(values) - 20, len(values))]
    top = np.any([values[-i] & values[-i - 7] for i in range(1, 21)], axis=0)
    return "\n".join([*lines, "query(top)."]), weights[top].sum()


@pytest.mark.parametrize("counted_nodes", [0, 10**5], ids=["circuit", "counted"])
@pytest.mark.parametrize("seed", range(8))
def test_shared_inputs_are_factored_out(seed, counted_nodes):
    text, expected = shared_tree(seed)
    router = Router(["bdd"], Costs(counted_nodes=counted_nodes))
    assert plp.parse(text).query(compiler=router) == pytest.approx({"top": expected})


@pytest.mark.parametrize("seed", range(60))
def test_postponed_gates_match_the_sum_over_worlds(seed, monkeypatch):
    monkeypatch.setattr(tournament, "Postponing", lambda: Postponing(1, 2 + seed % 20))
    if (program := draw(seed)).evidence_probability:
        answers = plp.parse(str(program)).query(compiler="bdd")
        assert answers == pytest.approx(program.answers(), rel=1e-9, abs=0), str(program)


def test_a_child_leaves_its_last_gates_to_numpy():
    text, expected = shared_tree(1, events=16)
    costs = Costs(trial_nodes=(1200,), postponed_pairs=1, most_postponed=60)
    found = plp.parse(text).query(compiler=Router(["bdd"], costs))
    assert found == pytest.approx({"top": expected})


def test_a_weight_that_underflows_is_left_to_a_circuit():
    model = plp.parse(
        "1e-200::a. 1e-200::b. 1e-200::c. 3e-200::d. x :- a, b. y :- c, d. both :- x. both :- y. "
        "evidence(both). query(x)."
    )
    assert model.query(compiler="bdd") == pytest.approx({"x": 0.25})


def test_a_small_fault_tree_needs_neither_a_plan_nor_numpy():
    text, expected = shared_tree(0, gates=80)
    script = "import sys, plp; print(plp.parse(input()).query()['top'], 'numpy' in sys.modules)"
    command = [sys.executable, "-c", script]
    output = subprocess.check_output(command, input=text.replace("\n", " "), text=True).split()
    assert (float(output[0]), output[1]) == (pytest.approx(expected), "False")


def test_many_levels_are_refused_only_if_they_are_in_one_diagram(monkeypatch):
    monkeypatch.setattr(tournament, "_MOST_LEVELS", 9)
    facts = "0.5::x(I) :- between(1,12,I). query(top). top :- between(1,11,I), x(I), J is I+1, x(J)"
    apart = plp.parse(f"{facts}, I mod 3 > 0.").query(compiler=Router(["bdd"]))
    assert apart == pytest.approx({"top": 1 - (5 / 8) ** 4})
    with pytest.raises(LimitError, match="too wide"):
        plp.parse(f"{facts}.").query(compiler=Router(["bdd"]))
