import doctest
import math
import pickle

import numpy as np
import pytest

import plp
from plp.errors import LimitError, TermTypeError

WET = "0.3::rain. 0.5::sprinkler. wet :- rain ; sprinkler."


def test_the_example_in_the_package_docstring():
    assert doctest.testmod(plp) == (0, 2)


def test_every_public_name_exists():
    assert all(getattr(plp, name) for name in plp.__all__)


@pytest.mark.parametrize(
    "evidence", [{"wet": True}, {"wet": np.True_, "rain": None}, {r"\+wet": 0}, ["wet"], "wet"]
)
def test_forms_of_evidence(evidence):
    answers = plp.parse(WET).query("rain", evidence=evidence)
    assert answers == pytest.approx({"rain": 0.3 / 0.65})
    assert answers.log_evidence == pytest.approx(math.log(0.65))


def test_text_is_not_taken_for_a_truth_value():
    with pytest.raises(TermTypeError, match="wet"):
        plp.parse(WET).query("rain", evidence={"wet": "false"})


def test_queries_add_to_the_programs_own_and_leave_the_model_unchanged():
    model = plp.parse(WET + " query(wet).")
    assert set(model.query("rain")) == {"rain", "wet"}
    assert set(model.query("rain", own_queries=False)) == {"rain"}
    assert set(model.query()) == {"wet"}


def test_answers_are_found_under_any_spelling_of_the_atom():
    answers = plp.parse("0.5::edge(a, b).").query("edge(_, _)")
    assert answers["edge(a, 'b')"] == answers["edge(a,b)"] == 0.5
    with pytest.raises(KeyError):
        answers["edge(a"]


def test_answers_can_be_pickled():
    copy = pickle.loads(pickle.dumps(plp.parse("0.5::a.").query("a", "a")))
    assert (copy, copy.log_evidence) == ({"a": 1}, pytest.approx(math.log(0.5)))


def test_a_notebook_shows_atoms_as_text():
    html = plp.parse("0.5::'<b>'.").query("'<b>'")._repr_html_()
    assert "&lt;b&gt;" in html
    assert "width:50.0%" in html


def test_limits_hold_inside_their_block_only():
    model = plp.parse("n(X) :- between(1, 5000, X).")
    with pytest.raises(LimitError), plp.limited(max_grounding=100):
        model.query("n(_)")
    assert len(model.query("n(_)")) == 5000
