"""An exported network keeps the program's evidence."""

import json

import pytest
from random_programs import ACYCLIC, draw

import plp
from plp.errors import InconsistentEvidenceError

FORMATS = ["bif", "xmlbif", "net", "xdsl", "uai", "xdsl-agrum", "uai-agrum"]
LAWN = """0.5::sky(clear); 0.3::sky(cloudy); 0.1::sky(storm). 0.4::hose. sure.
wet :- sky(storm). 0.3::wet :- sky(cloudy). 0.9::wet :- hose. query(sky(_)). query(hose)."""
SEEN = [
    "evidence(wet).",
    "evidence(sky(clear), false). evidence(sure).",
    "virtual_evidence(wet, 0.9, 0.2). virtual_evidence(wet, 0.9, 0.2).",
    "virtual_evidence(sky(storm), 30, 2). virtual_evidence(sure, 7, 1). evidence(hose, false).",
    "evidence(wet). evidence(hose, false). evidence(sky(clear)).",
    "evidence(hose). evidence(hose, false).",
    "evidence(sure, false).",
]
PROGRAMS = [f"{LAWN} {x}" for x in SEEN] + [str(draw(s, ACYCLIC, most_worlds=99)) for s in range(9)]


@pytest.mark.filterwarnings("ignore::plp.PlpWarning")
@pytest.mark.parametrize("literal", [False, True])
@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("number", range(len(PROGRAMS)))
def test_the_file_gives_the_programs_answers(file, number, format, literal):
    model = plp.parse(PROGRAMS[number])
    export = model.export_bn(literal=literal)
    path = file(f"n.{format.removesuffix('-agrum')}", export.render(format))
    readings = plp.load(path), plp.parse(plp.import_network(path))
    try:
        expected = model.query()
    except InconsistentEvidenceError:
        for reading in readings:
            with pytest.raises(InconsistentEvidenceError):
                reading.query()
        return
    states = {
        atom: f"v{i}({j})" if "uai" in format else f"{node['name']}({node['states'][j]})"
        for i, node in enumerate(json.loads(export.render("json"))["nodes"])
        for j, atom in enumerate(node["atoms"])
        if atom in expected
    }
    for found in (reading.query() for reading in readings):
        assert found.log_evidence == pytest.approx(expected.log_evidence)
        assert [found[x] for x in states.values()] == pytest.approx([expected[x] for x in states])


def test_evidence_on_a_state_that_the_network_lacks_is_an_error(file):
    content = plp.parse(LAWN).export_bn().render("bif") + b"// plp evidence: sky = green"
    with pytest.raises(plp.PlpError, match="`sky = green` does not fit"):
        plp.load(file("n.bif", content))
