"""The network of a program: its shape, and its distribution against all worlds."""

import json
from math import prod

import numpy as np
import pytest
from random_programs import ACYCLIC, acyclic, draw, network

import plp


def exported(text, **options):
    content = plp.parse(text).export_bn(**options).render("json")
    return {node["name"]: node for node in json.loads(content)["nodes"]}


def worlds(nodes):
    """The true atoms and the probability of each possible state of the whole network."""
    found = [({}, 1.0)]
    for name, node in nodes.items():
        sizes = [len(nodes[parent]["states"]) for parent in node["parents"]]
        table = np.reshape(node["table"], [*sizes, -1])
        assert table.sum(axis=-1) == pytest.approx(1, abs=1e-12)
        found = [
            (world | {name: state}, weight * chance)
            for world, weight in found
            for state, chance in enumerate(table[tuple(world[p] for p in node["parents"])])
            if chance
        ]
    return [({nodes[n]["atoms"][s] for n, s in world.items()}, weight) for world, weight in found]


def distribution(weighted, atoms):
    total = {}
    for true, weight in weighted:
        key = frozenset(atoms & true)
        total[key] = total.get(key, 0) + weight
    return total


@pytest.mark.parametrize("literal", [False, True])
@pytest.mark.parametrize("seed", range(60))
def test_the_joint_distribution_is_the_programs_whatever_the_evidence(seed, literal):
    program = draw(seed, (acyclic, network) if literal else ACYCLIC, most_worlds=200)
    nodes = exported(str(program), literal=literal)
    atoms = {atom for node in nodes.values() for atom in node["atoms"]}
    asked = {str(literal.atom) for literal in (*program.queries, *program.evidence)}
    assert asked <= atoms
    atoms &= asked.union(*(world.true for world in program.worlds))
    expected = distribution(((set(w.true), w.probability) for w in program.worlds), atoms)
    assert distribution(worlds(nodes), atoms) == pytest.approx(expected)


ALARM = """0.7::burglary. 0.2::earthquake. 0.9::a. 0.8::b. 0.1::c. neighbor(1). neighbor(2).
alarm :- burglary, earthquake, a. alarm :- burglary, not earthquake, b.
alarm :- not burglary, earthquake, c. calls(X) :- alarm, neighbor(X)."""


def test_the_literal_network_is_figure_1_of_the_paper():
    nodes = exported(ALARM, literal=True)
    assert {name: set(node["parents"]) for name, node in nodes.items()} == {
        **{fact: set() for fact in ("burglary", "earthquake", "a", "b", "c")},
        "alarm": {"burglary", "earthquake", "a", "b", "c"},
        "calls_1": {"alarm"},
        "calls_2": {"alarm"},
    }
    assert nodes["burglary"]["table"] == [[0.3, 0.7]]
    assert set(np.ravel(nodes["alarm"]["table"])) == {0, 1}


def test_probabilistic_rules_fold_into_their_head_unless_literal():
    text = "0.3::rain. 0.5::hose. 0.9::wet :- rain. 0.8::wet :- hose."
    nodes = exported(text)
    assert list(nodes) == ["rain", "hose", "wet"]
    assert (nodes["wet"]["states"], nodes["wet"]["parents"]) == (
        ["false", "true"],
        ["rain", "hose"],
    )
    assert nodes["wet"]["table"] == [[1, 0], [0.2, 0.8], [0.1, 0.9], [0.02, 0.98]]
    literal = exported(text, literal=True)
    assert len(literal) == 5
    assert all(set(np.ravel(n["table"])) == {0, 1} for n in literal.values() if n["parents"])


def test_a_disjunction_is_one_node_though_one_head_is_asked():
    (node,) = exported(
        "0.2::sky(1,blue); 0.3::sky(1,grey); 0.4::sky(1,red). query(sky(1,red))."
    ).values()
    assert (node["name"], node["states"]) == ("sky_1", ["blue", "grey", "red", "none"])
    assert node["table"] == [[0.2, 0.3, 0.4, 0.1]]


def test_heads_without_arguments_keep_their_names():
    nodes = exported("0.4::heads; 0.6::tails. 0.5::side(a); 0.5::side(b). side :- heads.")
    assert nodes["heads_or_tails"]["states"] == ["heads", "tails"]
    assert nodes["tails"]["table"] == [[1, 0], [0, 1]]
    assert nodes["side"]["states"] == ["false", "true"]


def test_exclusive_results_of_plain_rules_are_one_node():
    nodes = exported(
        "1/3::d(N,1); 1/3::d(N,2); 1/3::d(N,3) :- between(1,2,N). "
        "sum(S) :- d(1,A), d(2,B), S is A+B."
    )
    assert nodes["sum"]["states"] == ["2", "3", "4", "5", "6"]
    assert nodes["sum"]["parents"] == ["d_1", "d_2"]


def test_a_row_that_cannot_apply_adds_no_state():
    nodes = exported("1.0::on. 0.5::c(a); 0.5::c(b) :- on.")
    assert nodes["c"]["states"] == ["a", "b"]


def test_an_atom_called_in_two_ways_is_one_node():
    text = """0.5::c(a); 0.5::c(b). other(X) :- c(Y), flip(Y, X). flip(a, b). flip(b, a).
    seen(X) :- other(Y), same(Y, X). same(X, X) :- X \\= z. evidence(seen(a)). query(seen(_))."""
    assert list(exported(text)) == ["c", "other", "seen"]


def chance(nodes, name):
    """Of a node's last state, in a network without loops."""
    marginals = {}
    for own, node in nodes.items():
        rows = np.ones(1)
        for parent in node["parents"]:
            rows = np.outer(rows, marginals[parent]).ravel()
        marginals[own] = rows @ node["table"]
    return marginals[name][-1]


FACTS = "".join(f"0.99::f({i}). " for i in range(300))
ALL = ", ".join(f"f({i})" for i in range(300))


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("0.01::q :- f(_).", 1 - (1 - 0.0099) ** 300),
        (f"0.5::q :- {ALL}.", 0.5 * 0.99**300),
        (f"0.5::r(a); 0.25::r(b) :- {ALL}. q :- r(b).", 0.25 * 0.99**300),
        ("0.002::r(a); 0.001::r(b) :- f(_). q :- r(b). query(q).", 1 - (1 - 0.00099) ** 300),
    ],
    ids=["or", "and", "guard", "disjunctions"],
)
def test_a_node_with_very_many_parents_is_split(rule, expected):
    nodes = exported(FACTS + rule)
    sizes = [prod(np.shape(node["table"])) for node in nodes.values()]
    assert max(sizes) <= 1024 and len(sizes) < 1500
    assert chance(nodes, "q") == pytest.approx(expected)


def test_a_literal_table_past_the_limit_is_refused():
    with pytest.raises(plp.PlpError, match="leave out `literal=True`") as error:
        exported(FACTS + "q :- f(_).", literal=True)
    assert error.value.kind == "limit"


@pytest.mark.parametrize("rules", ["a :- b. b :- a.", "a :- \\+b. b :- \\+a, c."])
def test_a_cycle_is_refused_with_a_pointer_to_the_chain_graph(cli, file, rules):
    outcome = cli("export", "bn", file("m.pl", f"0.5::c. a :- c.\n{rules}"))
    assert outcome.status == 1
    assert "m.pl:2:" in outcome.err and "`a`" in outcome.err and "chain-graph" in outcome.err


def test_the_whole_program_leaves_out_helpers_that_cannot_be_listed():
    text = """nat(0). nat(N) :- nat(M), N is M+1. 0.5::coin(_). sure.
    0.2::big(N) :- N > 1. both :- coin(1), coin(2), big(3)."""
    assert set(exported(text)) == {"coin_1", "coin_2", "big_3", "both", "sure"}
    with pytest.warns(plp.PlpWarning, match="coin/1"):
        assert set(exported("0.5::coin(_). 0.5::a.")) == {"a"}


def test_an_infinite_program_needs_a_query():
    text = "0.5::up(0). 0.5::up(N) :- up(M), N is M+1."
    with plp.limited(max_grounding=5000), pytest.raises(plp.PlpError, match="queries="):
        exported(text)


@pytest.mark.parametrize(
    ("name", "start"),
    [("n.bif", "network"), ("n.XML", "<?xml"), ("n.net", "net {"), ("n.uai", "BAYES")],
)
def test_the_format_follows_the_extension(cli, file, tmp_path, name, start):
    assert cli("export", "bn", file("m.pl", ALARM), "-o", name).status == 0
    plp.parse(ALARM).export_bn().save(tmp_path / f"python-{name}")
    assert (tmp_path / name).read_text().startswith(start)
    assert (tmp_path / name).read_text() == (tmp_path / f"python-{name}").read_text()
