"""The programs of the examples mean what their data does."""

import runpy
from pathlib import Path

import pytest

import plp

torch = pytest.importorskip("torch")
EXAMPLES = Path(__file__).parents[2] / "examples"


def test_going_cell_by_cell_finds_every_linked_pair():
    text = runpy.run_path(EXAMPLES / "linked_cells.py")["PROGRAM"]
    text = text.replace("nn(dots, [cell(N)])", "0.2").replace("nn(dashes, [gap(A,N)])", "0.6")
    answers = plp.parse(rf"""{text} side(3).
        cell(N) :- between(0, 8, N).
        step(A,B) :- cell(A), cell(B), (dash(A,B) ; dash(B,A)).
        way(A,B) :- step(A,B) ; way(A,C), step(C,B).
        pair :- way(A,B), A < B, dot(A), dot(B).
    """).query(["linked", "pair"])
    assert answers["linked"] == pytest.approx(answers["pair"])


def test_a_formula_multiplies_first():
    pytest.importorskip("sklearn")
    model = plp.parse(runpy.run_path(EXAMPLES / "formulas.py")["PROGRAM"])
    program = model.to_torch(networks=dict.fromkeys(["digits", "operators"], torch.nn.Identity()))
    digit, (_, minus, times) = torch.eye(10), torch.eye(3)
    tensors = dict(zip("abcde", [digit[7], minus, digit[2], times, digit[5]], strict=True))
    sample = {"query": "value([a,b,c,d,e], -3)", "tensors": tensors}
    assert program.log_probability([sample]).item() == pytest.approx(0)
