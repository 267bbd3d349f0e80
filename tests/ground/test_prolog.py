"""Deterministic Prolog, held to SWI-Prolog's solutions."""

import io
import shutil
import subprocess
from pathlib import Path

import pytest

from plp.errors import Source
from plp.ground.engine import Options
from plp.ground.grounder import Grounder
from plp.limits import Monitor
from plp.syntax.operators import Operators
from plp.syntax.reader import read_program, read_source, read_term
from plp.syntax.writer import write_term

PROGRAM = Path(__file__).with_name("prolog.pl")
EXPECTED = PROGRAM.with_suffix(".expected")
RUN = "forall(t(G), (findall(G, G, L), writeq(L), nl))"


def solutions(text):
    """Each line's term, in one spelling."""
    operators = Operators([(700, "xfx", "likes"), (200, "xf", "squared")])
    return [write_term(read_term(Source("line", line), operators)) for line in text.splitlines()]


def test_solutions_and_their_order_are_prologs():
    sources = [read_source(PROGRAM), Source("run", f":- {RUN}.")]
    output = io.StringIO()
    Grounder(read_program(sources, Monitor()), Monitor(), Options(output=output)).add_own()
    found, expected = solutions(output.getvalue()), solutions(EXPECTED.read_text("utf-8"))
    assert len(found) == len(expected) > 200
    assert [pair for pair in zip(found, expected, strict=True) if pair[0] != pair[1]] == []


@pytest.mark.skipif(not shutil.which("swipl"), reason="needs SWI-Prolog")
def test_the_expected_solutions_are_swi_prologs():
    command = ["swipl", "-q", "-g", RUN, "-t", "halt", PROGRAM]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert solutions(printed) == solutions(EXPECTED.read_text("utf-8"))
