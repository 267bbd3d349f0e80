"""Decision diagrams: modules, rare events, and the large capacities that run in a child process."""

from math import expm1, log1p
from random import Random

import psutil
import pytest
from routes import counting_routes

import plp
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
    "costs",
    [Costs(trial_nodes=(5000,), most_nodes=5e4), Costs(trial_nodes=(5000,), stalled=0.01)],
    ids=["out of nodes", "stalled"],
)
def test_a_hopeless_diagram_is_refused(costs):
    before = psutil.Process().children()
    with pytest.raises(LimitError, match="too wide"):
        clauses(200, 500).query(compiler=Router(["bdd"], costs))
    assert psutil.Process().children() == before
