"""The exported arrays, read as the manual says; and what happens without the extras."""

from itertools import pairwise

import numpy as np
import pytest
from random_programs import draw

import plp


def evaluate(arrays, sources):
    values, starts = sources, arrays["starts"]
    for low, high in pairwise(arrays["layers"]):
        span = slice(starts[low], starts[high])
        products = values[arrays["left"][span]] * values[arrays["right"][span]]
        values = np.append(values, np.add.reduceat(products, starts[low:high] - starts[low]))
    answers = values[arrays["numerators"]] / values[arrays["denominators"]]
    return dict(zip(arrays["outputs"].tolist(), answers, strict=True)), values[arrays["evidence"]]


@pytest.mark.parametrize(("start", "compiler"), [(300, "tables"), (315, "bdd"), (330, "sdd")])
def test_the_layers_match_all_worlds(start, compiler):
    for program in map(draw, range(start, start + 15)):
        if program.evidence_probability:
            arrays = plp.parse(str(program)).compile(compiler=compiler).export_circuit()
            answers, evidence = evaluate(arrays, arrays["sources"])
            assert answers == pytest.approx(program.answers()), str(program)
            assert evidence == pytest.approx(program.evidence_probability)


def test_the_command_writes_inputs_for_facts_and_evidence(cli, file, tmp_path):
    path = file("m.pl", "0.1::a. 0.2::b; 0.3::c. 0.9::d :- a ; c. query(a). query(b).")
    assert cli("export", "circuit", path, "--observable", "d", "-o", "m.npz").status == 0
    arrays = np.load(tmp_path / "m.npz")
    sources, c = arrays["sources"], arrays["inputs"].tolist().index("c")
    sources[arrays["input_nodes"][c]], sources[arrays["rest_nodes"][c]] = 0.7, 0.1
    sources[arrays["false_nodes"][0]] = 0
    expected = plp.load(path).compile(observable="d").query((), "d", {"c": 0.7})
    assert evaluate(arrays, sources)[0] == pytest.approx(expected)
    assert cli("compile", path, "--observable", "d", "-o", "m.plpc").status == 0
    assert cli("export", "circuit", "m.plpc", "-o", "stored.npz").status == 0
    assert np.array_equal(np.load(tmp_path / "stored.npz")["left"], arrays["left"])
    assert cli("export", "circuit", "m.plpc", "-q", "d", "-o", "other.npz").status == 2


@pytest.mark.parametrize(("method", "extra"), [("to_torch", "torch"), ("to_cirkit", "cirkit")])
def test_a_missing_extra_gets_a_hint(monkeypatch, method, extra):
    compiled = plp.parse("0.5::a.").compile(observable="a")
    monkeypatch.setattr("plp.extras.find_spec", lambda module: None)
    with pytest.raises(ImportError, match=rf"pip install '.\[{extra}\]'"):
        getattr(compiled, method)()
