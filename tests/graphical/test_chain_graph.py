"""Chain graphs: the paper's examples, and the factorisation against enumeration."""

from collections import defaultdict
from dataclasses import replace
from importlib.resources import files
from itertools import combinations

import numpy as np
import pytest
from random_programs import draw

import plp
from plp.errors import LimitError, NegativeCycleError
from plp.theory import formulas


def example(name):
    return plp.parse(files("plp.programs").joinpath(name).read_text("utf-8")).export_chain_graph()


def loop_formulas(graph):
    return {entry["formula"] for entry in graph.constraints if entry["kind"] == "loop"}


def test_example_6():
    graph = example("influence.pl")
    facts, atoms = ("influences(a,b)", "influences(b,a)", "stress(b)"), ("smokes(a)", "smokes(b)")
    assert set(graph.directed) == {(fact, atom) for fact in facts for atom in atoms}
    assert [set(edge) for edge in graph.undirected] == [set(atoms)]
    assert sorted(map(sorted, graph.components)) == sorted([*([f] for f in facts), list(atoms)])
    assert loop_formulas(graph) == {"~stress(b) => ~smokes(a) & ~smokes(b)"}


def test_example_7():
    graph = example("strata.pl")
    assert loop_formulas(graph) == {
        "~b & ~f & ~g",
        "~b & ~f",
        "b => ~c & ~h & ~i & ~j",
        "c => ~d & ~k",
    }
    assert set(graph.directed) == {("a", "b"), ("a", "f"), ("e", "k"), ("e", "l")}
    cliques = (combinations(atoms, 2) for atoms in ("bfg", "bchij", "cdk", "kl"))
    assert set(map(frozenset, graph.undirected)) == {frozenset(e) for c in cliques for e in c}


def small_graph(seed):
    """With few enough nodes for its joint distribution to be listed."""
    for attempt in range(seed, seed + 7000, 7):
        program = replace(draw(attempt, most_worlds=100), evidence=())
        graph = plp.parse(str(program)).export_chain_graph()
        if 1 < np.prod([float(len(node.states)) for node in graph.nodes]) <= 1 << 18:
            return program, graph
    raise AssertionError("no small program")


def read_uai(text):
    words = iter(text.split())
    assert next(words) == "MARKOV"

    def listed(kind):
        return [kind(next(words)) for _ in range(int(next(words)))]

    sizes = listed(int)
    scopes = [listed(int) for _ in range(int(next(words)))]
    return sizes, [(s, np.reshape(listed(float), [sizes[v] for v in s])) for s in scopes]


@pytest.mark.parametrize("seed", range(0, 70 * 211, 211))
def test_the_lwf_factorisation_is_the_distribution(seed, monkeypatch):
    if seed % 3:
        monkeypatch.setattr(formulas, "_MOST_ATOMS_FOR_ALL_LOOPS", 0)
        monkeypatch.setattr("plp.theory.cnf.loops.MOST_LOOPS_WRITTEN", 100 if seed % 3 == 1 else 0)
    program, graph = small_graph(seed)
    number = {node.name: place for place, node in enumerate(graph.nodes)}
    component_of = {number[name]: i for i, names in enumerate(graph.components) for name in names}
    sizes, factors = read_uai(graph.uai())
    edges = {frozenset(map(number.get, edge)) for edge in (*graph.directed, *graph.undirected)}
    facts = {place for place, node in enumerate(graph.nodes) if node.probabilities}

    assert all(component_of[number[a]] < component_of[number[b]] for a, b in graph.directed)
    assert all(component_of[number[a]] == component_of[number[b]] for a, b in graph.undirected)
    assert not any(edge <= facts for edge in edges)

    potentials = defaultdict(lambda: np.ones(sizes))
    for scope, table in factors:
        assert all({*pair} in edges or {*pair} <= facts for pair in combinations(scope, 2))
        spread = table.reshape([size if v in scope else 1 for v, size in enumerate(sizes)])
        potentials[max(map(component_of.get, scope))] *= spread
    joint = np.ones(sizes)
    for component, potential in potentials.items():
        own = tuple(node for node in component_of if component_of[node] == component)
        joint *= potential / potential.sum(axis=own, keepdims=True)

    states = {
        node.name if state == "true" else state: (place, nth)
        for place, node in enumerate(graph.nodes)
        for nth, state in enumerate(node.states)
    }
    asked = [x._replace(positive=True) for x in program.queries if str(x.atom) in states][:6]
    grid = np.indices(sizes, sparse=True)
    for literals in (*combinations(asked, 1), *combinations(asked, 2)):
        chosen = joint
        for place, nth in (states[str(literal)] for literal in literals):
            chosen = chosen * (grid[place] == nth)
        assert chosen.sum() == pytest.approx(program.probability(*literals))
    assert joint.sum() == pytest.approx(1)


def test_a_disjunction_is_one_node():
    report = plp.parse("0.2::a; 0.3::b. c :- a. c :- \\+b.").export_chain_graph().as_dict()
    assert report["directed"] == [("a; b", "c")]
    assert report["facts"] == {"a; b": pytest.approx({"no head": 0.5, "a": 0.2, "b": 0.3})}


def test_a_wide_constraint_has_edges_but_no_table():
    graph = plp.parse("0.1::f(I) :- between(1,40,I). some :- f(_).").export_chain_graph()
    assert len(graph.directed) == 40
    with pytest.raises(LimitError, match="`some` ties 41 nodes"):
        graph.uai()


def test_an_undefined_world_is_refused():
    with pytest.raises(NegativeCycleError):
        plp.parse("0.5::x. a :- x, \\+b. b :- \\+a.").export_chain_graph()


def test_the_command(cli, file):
    path = file("m.pl", "0.5::'<x>'. 0.5::y. a :- '<x>', y. b :- a.")
    report = cli("export", "chain-graph", path, "--format", "json").json
    assert sorted(report["nodes"]) == ["'<x>'", "a", "b", "y"]
    assert sorted(report["directed"]) == [["'<x>'", "a"], ["y", "a"]]
    assert report["undirected"] == [["a", "b"]]
    assert cli("export", "chain-graph", path).out.count("dir=none") == 1
    assert "0.25" in cli("export", "chain-graph", path, "--marginals").out
    assert cli("export", "chain-graph", path, "--format", "uai").out.startswith("MARKOV\n4\n")
