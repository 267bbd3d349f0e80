"""Trees over a wide choice, and long chains, stay linear in size."""

import pytest

import plp

PICK = "0.5::ok(_). p(X) :- findall((I,I), between(1,{},I), L), select_weighted(i,L,X,_), ok(X)."


@pytest.mark.parametrize("size", [3, 16, 17, 257, 300])
def test_each_outcome_of_a_wide_choice(size):
    expected = {f"p({i})": i / size / (size + 1) for i in range(1, size + 1)}
    assert plp.parse(PICK.format(size)).query("p(_)") == pytest.approx(expected)


def test_a_wide_choice_is_not_copied_for_each_outcome():
    assert sum(plp.parse(PICK.format(2000)).compile("p(_)").compiled.circuit.sizes) < 50_000


@pytest.mark.parametrize("rereads", [False, True])
def test_a_long_chain(rereads):
    text = r"""0.001::o(I) :- between(1,2000,I). 0.5::a. 0.5::b.
        none(0) :- a ; b. none(I) :- I > 0, J is I-1, none(J), \+o(I).
        first(I) :- o(I), J is I-1, none(J). query(first(_))."""
    with plp.limited() as monitor:
        found = plp.parse(text + " both :- first(2000), a. query(both)." * rereads).query(
            compiler="tables"
        )
    assert monitor.stages["route"].figures["read-once"] == 1
    assert found["first(2000)"] == pytest.approx(0.75 * 0.001 * 0.999**1999)
    assert not rereads or found["both"] == pytest.approx(0.5 * 0.001 * 0.999**1999)
