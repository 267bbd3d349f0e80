"""Each NAME.pl here has its answers, or the kind of its error, in NAME.json."""

import json
from pathlib import Path

import pytest

import plp

pytestmark = pytest.mark.filterwarnings("ignore::plp.PlpWarning")
CASES = sorted(Path(__file__).parent.glob("*/*.pl"))


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_case(path):
    expected = json.loads(path.with_suffix(".json").read_text("utf-8"))
    if "error" in expected:
        with pytest.raises(plp.PlpError) as raised:
            plp.load(path).query()
        assert raised.value.kind == expected["error"]
        return
    found = {atom: p for atom, p in plp.load(path).query().items() if p}
    wanted = {atom: p for atom, p in expected["answers"].items() if p}
    assert found == pytest.approx(wanted, rel=1e-6)
