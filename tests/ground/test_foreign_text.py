"""What means something in another system is honoured or refused."""

import pytest

import plp

INSURANCE = r"0.2::theft. ?::insure. loss :- theft, \+insure. loss => -50. insure => -3."


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (":- a, b.", "only tests uncertain goals"),
        (r":- a, \+b.", "only tests uncertain goals"),
        ("?- a.", "only tests uncertain goals"),
        ("evidence(b). :- evidence(a).", "write it as a fact"),
        (":- set_pita(depth_bound, true).", "depth_bound"),
        (":- set_mc(depth_bound, true).", "depth_bound"),
        (":- set_pita(single_var, true).", "single_var"),
        (":- set_prolog_flag(prefer_rationals, true).", "prefer_rationals"),
        (":- unknown(fail). :- if(fail). a. :- endif.", "conditional compilation"),
        ("term_expansion(c, a). c.", "term_expansion/2"),
        ("a:0.3.", "not read as a probability"),
        (":- subquery(a, _, [], symbolic, ddnnf).", "semiring"),
    ],
)
def test_refused(text, message):
    with pytest.raises(plp.PlpError, match=message):
        plp.parse("0.5::a. 0.5::b. " + text).query("a")


@pytest.mark.parametrize(
    "text",
    [
        ":- a, writeln(reached).",
        "c. :- c.",
        ":- a, fail.",
        ":- set_pita(depth_bound, false). :- set_pita(depth, 5).",
        "price:0.3. rain => wet.",
    ],
)
def test_harmless_text_is_accepted(text):
    assert plp.parse("0.5::a. " + text).query("a") == {"a": 0.5}


@pytest.mark.parametrize(("more", "utility"), [("", -3), (r"\+insure => 8.", -2)])
def test_arrows_are_utilities_in_an_lpad_section(more, utility):
    model = plp.parse(f":- begin_lpad. {INSURANCE} {more} :- end_lpad.")
    assert model.decide().utility == pytest.approx(utility)


def test_decide_refuses_arrows_elsewhere():
    with pytest.raises(plp.PlpError, match="begin_lpad"):
        plp.parse(INSURANCE).decide()
