import doctest
import math
import pickle
from pathlib import Path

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


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: plp.load(), "needs the path"),
        (lambda model: plp.parse(Path("wet.pl")), "plp.load reads a file"),
        (lambda model: plp.parse(WET, output=None), "no argument `output`"),
        (lambda model: plp.Model("wet.pl"), "plp.load"),
        (lambda model: model.sample(10), "an atom is given as text"),
        (lambda model: model.query("rain", True), "an atom is given as text"),
        (lambda model: model.sample(seed="x"), "seed must be"),
        (lambda model: model.with_facts("edge", "edges.csv"), "not a str"),
        (lambda model: model.with_facts("edge", [(1, 2)], 0.5), "a number for each row"),
        (lambda model: model.with_virtual_evidence([0.9, 0.2]), "as a dict"),
        (lambda model: model.compile("wet").query(probabilities=[0.2]), "as a dict"),
        (lambda model: model.divergence("other.pl"), "is a model"),
        (lambda model: plp.limited(max_memory="8G").__enter__(), "number of bytes"),
    ],
)
def test_a_wrong_argument_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(plp.parse(WET))


def test_a_row_of_a_data_frame_is_evidence():
    pandas = pytest.importorskip("pandas")
    row = pandas.Series({"wet": True, "sprinkler": np.nan})
    model = plp.parse(WET + " query(rain).")
    for asked in (model, model.compile(observable=["wet", "sprinkler"])):
        assert asked.query(evidence=row) == pytest.approx({"rain": 0.3 / 0.65})


def test_evidence_from_an_iterator_survives_grounding_twice():
    model = plp.parse(WET)
    assert model.divergence(None, "rain", iter(["wet"])) == model.divergence(None, "rain", ["wet"])
    assert model.bounds(iter(["rain"]), iter(["wet"])) == model.bounds("rain", "wet")


@pytest.mark.parametrize("task", ["query", "bounds", "map", "explain", "approximate"])
def test_a_warning_points_at_the_callers_line(task):
    with pytest.warns(plp.PlpWarning, match="no query") as caught:
        getattr(plp.parse(WET), task)()
    assert [warning.filename for warning in caught] == [__file__]
