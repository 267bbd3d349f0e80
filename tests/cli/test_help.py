"""Every command's --help ends in examples, which work as they stand."""

import shlex
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest

from plp.cli.commands import COMMANDS

PROGRAMS = Path(__file__).parents[2] / "programs"


def can_run(words):
    if "--plot" in words:
        return find_spec("matplotlib")
    return shutil.which("dot") or not words[-1].endswith(".svg")


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_the_examples_run_without_a_warning(cli, tmp_path, command):
    shutil.copytree(PROGRAMS, tmp_path / "programs")
    lines = cli(*command.split(), "--help").out.splitlines()
    examples = [line for line in lines if line.startswith("  plp ")]
    assert any(line.startswith(f"  plp {command}") for line in examples)
    for _, *words in filter(can_run, map(shlex.split, examples)):
        outcome = cli(*words)
        assert outcome.status == 0, outcome.err
        assert "warning" not in outcome.err
        assert outcome.out or Path(words[-1]).stat().st_size
