"""Saved parameters find their labels by name."""

from pathlib import Path

import pytest

import plp

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.usefixtures("seeded_torch")

RELEASED = Path(__file__).parent / "released" / "state_dicts.pt"
"""Saved without names, by the first release."""
LABELS = r"0.5::y(3). 0.5::y(1). 0.5::y(2). bad :- y(1), y(2). evidence(\+bad)."


def test_labels_are_loaded_by_name():
    saved = plp.parse("t(0.9)::a. t(0.2,X)::b(X). t(0.3)::a.").to_torch(["a", "b(1)"]).state_dict()
    moved = plp.parse("t(_,Y)::b(Y). t(_)::a. t(_)::a.").to_torch(["b(1)", "a"])
    moved.load_state_dict(saved)
    assert [p for _, p in moved.learnt()] == pytest.approx([0.2, 0.9, 0.3])
    other = plp.parse("t(0.6,X)::b(X). t(_)::a. t(_)::a.").to_torch(["a", "b(2)"])
    with pytest.raises(RuntimeError, match=r"b\(2\)"):
        other.load_state_dict(saved)
    other.load_state_dict(saved, strict=False)
    assert [p for _, p in other.learnt()] == pytest.approx([0.6, 0.9, 0.3])


def test_a_program_saved_without_names_loads_whole():
    model = plp.parse("t(_)::side(l); t(_)::side(r). t(0.9)::a. t(_,X)::h(X) :- (X = 2 ; X = 1).")
    program = model.to_torch(["side(_)", "a", "h(_)"])
    program.load_state_dict(torch.load(RELEASED)["program"])
    expected = {"side(l)": 0.2, "side(r)": 0.5, "a": 0.7, "h(1)": 0.1, "h(2)": 0.6}
    assert dict(zip(program.outputs, program().tolist(), strict=True)) == pytest.approx(expected)


def test_a_gate_follows_its_labels():
    one, other, fewer = (
        plp.parse(LABELS).compile(observable=[f"y({i})" for i in order]).semantic_layer(2, rank=2)
        for order in ([1, 2, 3], [3, 1, 2], [1, 2])
    )
    features, labels = torch.randn(2), torch.tensor([1.0, 0, 0])
    expected = one(features, labels)
    other.load_state_dict(one.state_dict())
    one.load_state_dict(other.state_dict())
    torch.testing.assert_close(other(features, labels.roll(1)), expected)
    torch.testing.assert_close(one(features, labels), expected)
    with pytest.raises(RuntimeError, match="other labels"):
        fewer.load_state_dict(one.state_dict())


def test_a_gate_saved_without_names_has_the_order_of_grounding():
    head = plp.parse(LABELS).compile(observable="y(_)").semantic_layer(2, rank=2)
    head.load_state_dict(torch.load(RELEASED)["head"])
    assert head.labels == ("y(1)", "y(2)", "y(3)")
    assert head(torch.ones(2), torch.tensor([1.0, 0, 0])).item() == pytest.approx(-2.365122)
