"""The DOT text of graphs, and what Graphviz makes of it."""

import re
import shutil
from xml.etree import ElementTree

import pytest

import plp

needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
PROGRAM = """0.3::rain. 0.5::hose. 0.9::wet :- rain. wet :- hose, \\+rain. wet :- mud. mud :- wet.
evidence(mud). query(rain)."""


def parsed(dot):
    """The attributes of each vertex by its label, and of each edge by its ends' labels."""
    vertices = re.findall(r'^  (n\d+) \[label="(.*?)", (.*)\];', dot, re.MULTILINE)
    label = {name: text for name, text, _ in vertices}
    edges = re.findall(r"(n\d+) -> (n\d+)(.*);", dot)
    return {x: rest for _, x, rest in vertices}, {(label[a], label[b]): x for a, b, x in edges}


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_the_dependency_graph_tells_its_atoms_and_edges_apart(cli, file):
    dot = cli("export", "graph", file("m.pl", PROGRAM)).out
    vertices, edges = parsed(dot)
    assert set(vertices) == {"rain", "hose", "wet", "mud = true"}
    assert len(set(vertices.values())) == 4
    assert len(edges) == 4 and dot.count(" -> ") == 5
    assert dot.count("arrowhead=tee") == dot.count("subgraph cluster") == dot.count("0.9") == 1


def test_a_network_marks_a_parent_that_only_inhibits():
    export = plp.parse("0.3::a. 0.5::b. c :- a, \\+b.").export_bn()
    _, edges = parsed(export.render("dot").decode())
    assert "tee" in edges["b", "c"] and "tee" not in edges["a", "c"]


def test_a_certain_query_is_drawn_too():
    vertices, _ = parsed(plp.parse("a. b :- \\+a. query(a). query(b).").export_graph().dot())
    assert {"a", "b"} <= set(vertices)


@needs_graphviz
def test_marginals_are_given_the_evidence():
    model = plp.parse("0.2::s(a); 0.3::s(b). 0.5::e :- s(a). 0.1::e. evidence(e).")
    shown = texts(model.export_bn(marginals=True)._repr_svg_())
    start = shown.index("a")
    assert shown[start : start + 6] == ["a", "0.579", "b", "0.158", "none", "0.263"]
    assert "0.579" in texts(model.export_graph(marginals=True)._repr_svg_())


@needs_graphviz
@pytest.mark.parametrize("marginals", [False, True])
def test_names_stay_text(marginals):
    atoms = [
        "'a\"];x->y;[\"'",
        "'<b>&amp;</b>'",
        "'\\\\N\\\\l'",
        "'two\\nlines'",
        "'Ωμέγα'",
        "'a-b'",
    ]
    model = plp.parse("".join(f"0.5::{atom}. " for atom in atoms))
    for graph in (model.export_graph(marginals=marginals), model.export_bn(marginals=marginals)):
        assert {text.strip() for text in texts(graph.render("svg"))} - {"0.5"} == set(atoms)


@needs_graphviz
def test_the_extension_chooses_the_picture(cli, file, tmp_path):
    assert cli("export", "graph", file("m.pl", PROGRAM), "--marginals", "-o", "g.png").status == 0
    assert (tmp_path / "g.png").read_bytes().startswith(b"\x89PNG")


def test_without_graphviz_only_pictures_fail(cli, file, monkeypatch):
    monkeypatch.setenv("PATH", "")
    outcome = cli("export", "graph", file("m.pl", PROGRAM), "-o", "g.svg")
    assert outcome.status == 1 and "install graphviz" in outcome.err
    assert plp.parse(PROGRAM).export_graph()._repr_svg_() is None


def test_marginals_need_a_picture(cli, file):
    assert cli("export", "bn", file("m.pl", "0.5::a."), "--marginals").status == 2
