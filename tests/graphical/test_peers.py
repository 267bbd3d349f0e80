"""pyAgrum and pgmpy read what plp writes, and plp reads what they write."""

import json
import re
from importlib.resources import files

import numpy as np
import pytest
from random_programs import ACYCLIC, draw

import plp

ODD = r"""
0.1::'it''s'. 0.2::'a<b'. 0.3::'a>b'. 0.4::'a b'. 0.45::a_b. 0.5::'雨'. 0.55::'雪'. 0.6::'é'.
0.65::'A_b'. 0.7::'"; }\n]]>--><!--&amp;\\N%'. 0.75::variable. 0.8::node. 0.85::'table'. 0.9::''.
0.1::v('<5'); 0.2::v('>5'); 0.3::v('a b'); 0.15::v(5); 0.05::v('5'); 0.1::v(none).
0.25::'node x'('data = 1') :- 'a<b', \+'a>b', v('<5').
"""
NOISY = "\n0.5::noisy. virtual_evidence(noisy, 3, 1). evidence(noisy).\n"
EXAMPLES = "alarm birds blood_type clinic diagnosis dice grammar monty_hall umbrella wet_grass"
PROGRAMS = {
    "odd": ODD,
    **{
        name: (files("plp.programs") / f"{name}.pl").read_text("utf-8") for name in EXAMPLES.split()
    },
    **{f"random-{seed}": str(draw(seed, ACYCLIC, most_worlds=100)) for seed in range(9)},
}


def check(text, format, path, marginals, tolerance):
    """`marginals` gives a peer's answers for the nodes, in the order of the file."""
    model = plp.parse(text.replace("evidence(", "seen("))
    export = plp.parse(text + NOISY).export_bn()  # a peer skips the evidence
    export.save(path, format)
    nodes = json.loads(export.render("json"))["nodes"]
    by_peer = marginals(str(path), [node["name"] for node in nodes])
    found = {
        atom: chance
        for node, chances in zip(nodes, by_peer, strict=True)
        for atom, chance in zip(node["atoms"], chances, strict=True)
        if atom and not re.match(r"choice\(|aux\(|noisy|virtual_evidence\(", atom)
    }
    expected = model.query(found, own_queries=False)
    assert found and found == pytest.approx(expected, abs=tolerance)


def spelt(name, names):
    """A keyword of the format gets a suffix."""
    return name if name in names else f"{name}_2"


@pytest.mark.parametrize("format", ["bif", "xmlbif", "net", "xdsl-agrum", "uai-agrum"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_pyagrum_finds_the_same_marginals(name, format, tmp_path):
    agrum = pytest.importorskip("pyagrum")

    def marginals(path, names):
        network = agrum.loadBN(path)
        inference = agrum.LazyPropagation(network)
        nodes = range(len(names)) if "uai" in format else [spelt(n, network.names()) for n in names]
        return [inference.posterior(node).tolist() for node in nodes]

    extension = format.removesuffix("-agrum").replace("xmlbif", "bifxml")
    check(PROGRAMS[name], format, tmp_path / f"n.{extension}", marginals, 1e-6)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", ["bif", "xmlbif", "net", "xdsl"])
@pytest.mark.parametrize("name", ["odd", "blood_type", "umbrella", "random-0", "random-1"])
def test_pgmpy_finds_the_same_marginals(name, format, tmp_path):
    readwrite = pytest.importorskip("pgmpy.readwrite")
    from pgmpy.inference import VariableElimination

    def marginals(path, names):
        network = getattr(readwrite, f"{format.upper()}Reader")(path).get_model()
        ask = VariableElimination(network).query
        return [ask([spelt(name, network)], show_progress=False).values for name in names]

    check(PROGRAMS[name], format, tmp_path / f"n.{format}", marginals, 1e-12)


@pytest.mark.filterwarnings("error::plp.PlpWarning")
@pytest.mark.parametrize("format", ["xdsl", "uai"])
def test_a_standard_file_comes_with_a_warning_just_if_pyagrum_misreads_it(format, tmp_path):
    agrum, path = pytest.importorskip("pyagrum"), str(tmp_path / f"n.{format}")

    def by_agrum(rule):
        plp.parse(f"0.1::a. 0.6::b. {rule}").export_bn("c").save(path)
        network = agrum.loadBN(path)
        return agrum.getPosterior(network, target=2, evs={})[1]

    assert by_agrum("c :- a, b.") == pytest.approx(0.1 * 0.6)
    with pytest.warns(plp.PlpWarning, match="pyAgrum misreads"):
        assert by_agrum("c :- \\+a, b.") == pytest.approx(0.1 * 0.4)  # and not 0.9 * 0.6


@pytest.fixture
def agrum_network():
    agrum = pytest.importorskip("pyagrum")
    agrum.initRandom(1)
    return agrum, agrum.fastBN("a{x|y|z}->c{t|f}<-b{u|v};c->d{p|q|r}<-a;b->d")


@pytest.mark.parametrize("extension", ["bif", "bifxml", "net", "xdsl", "uai"])
def test_what_pyagrum_writes_gives_its_marginals(agrum_network, extension, tmp_path):
    agrum, network = agrum_network
    path = str(tmp_path / f"n.{extension}")
    agrum.saveBN(network, path)
    if extension == "uai":
        with open(path, "a") as stream:
            stream.write("# order: pyagrum")
    answers = plp.load(path).query()
    for node in network.nodes():
        name, states = network.variable(node).name(), network.variable(node).labels()
        if extension == "uai":
            name, states = f"v{node}", range(len(states))
        expected = agrum.getPosterior(network, target=node, evs={}).tolist()
        assert [answers[f"{name}({s})"] for s in states] == pytest.approx(expected, abs=1e-5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", ["bif", "xmlbif", "net", "xdsl", "uai"])
def test_what_pgmpy_writes_gives_its_marginals(agrum_network, format, tmp_path):
    readwrite = pytest.importorskip("pgmpy.readwrite")
    agrum, network = agrum_network
    agrum.saveBN(network, str(tmp_path / "first.bif"))
    model = readwrite.BIFReader(str(tmp_path / "first.bif")).get_model()
    getattr(readwrite, f"{format.upper()}Writer")(model).write(str(tmp_path / f"n.{format}"))
    found = plp.load(tmp_path / f"n.{format}").query().values()
    expected = [agrum.getPosterior(network, target=n, evs={}).tolist() for n in network.nodes()]
    assert sorted(found) == pytest.approx(np.sort(np.concatenate(expected)), abs=1e-6)
