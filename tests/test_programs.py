"""Each example gives the answers that stand at its end. ProbLog 2.3.0 gives the same."""

from pathlib import Path

import pytest

import plp

FOLDER = Path(__file__).parents[1] / "programs"
HEADING = "% Answers:\n"
EXAMPLES = [path for path in sorted(FOLDER.glob("*.pl")) if HEADING in path.read_text("utf-8")]


@pytest.mark.parametrize("compiler", ["auto", "tables", "bdd", "sdd"])
@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_example_gives_its_answers(path, compiler):
    lines = path.read_text("utf-8").partition(HEADING)[2].splitlines()
    rows = [line.lstrip("% ").rpartition(": ") for line in lines]
    expected = {atom: float(value) for atom, _, value in rows}
    assert plp.load(path).query(compiler=compiler) == pytest.approx(expected, rel=1e-7)
