import json
import pickle
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

import numpy as np
import pytest

import plp
from plp.errors import FileError, InconsistentEvidenceError, PlpError, UnknownPredicateError

STORED = Path(__file__).with_name("version-1.plpc")
MODEL = """
0.1::burglary. 0.2::quake. 0.3::time(day); 0.7::time(night).
0.9::alarm :- burglary.  0.5::alarm :- quake, time(night).
0.8::calls(N) :- between(1, 2, N), alarm.
"""
BURGLARY_IF_ALARM = 0.1 * (1 - 0.1 * 0.93) / (1 - 0.91 * 0.93)


@pytest.fixture(scope="module")
def compiled():
    return plp.parse(MODEL).compile("burglary", ["calls(_)", "alarm"])


def test_evidence_in_any_spelling(compiled):
    for evidence in [{"calls(1)": True}, {"calls( 1 )": 1}, "calls(2)", {"calls(_)": True}]:
        assert compiled.query(evidence=evidence) == pytest.approx({"burglary": BURGLARY_IF_ALARM})


def test_atoms_that_differ_only_in_case_or_quotes_stay_apart():
    model = plp.parse("0.1::p(ann). 0.2::p('Ann'). 0.3::q(1). 0.4::q('1').")
    compiled = model.compile(observable=["p(_)", "q(_)"])
    results = compiled.batch([{atom: True} for atom in ("p(ann)", "p('Ann')", "q(1)", "q('1')")])
    assert np.exp(results.log_evidence) == pytest.approx([0.1, 0.2, 0.3, 0.4])


def test_evidence_is_not_taken_for_queries(compiled):
    with pytest.raises(TypeError, match="evidence="):
        compiled.query({"alarm": True})


def test_what_was_not_compiled_in_is_an_error(compiled):
    with pytest.raises(UnknownPredicateError, match="observable='quake'"):
        compiled.query(evidence={"quake": True})
    with pytest.raises(UnknownPredicateError, match="observable='quake'"):
        compiled.batch([{"quake": True}])
    with pytest.raises(UnknownPredicateError, match="queries='quake'"):
        compiled.query("quake")
    with pytest.raises(UnknownPredicateError, match="probabilistic fact"):
        compiled.query(probabilities={"alarm": 0.5})


def test_evidence_on_every_instance_needs_every_instance_compiled_in():
    with pytest.raises(UnknownPredicateError):
        plp.parse(MODEL).compile("burglary", "calls(1)").query(evidence={"calls(_)": False})


def test_impossible_evidence_names_just_the_conflict(compiled):
    with pytest.raises(InconsistentEvidenceError) as caught:
        compiled.query(evidence={"calls(1)": False, "calls(2)": True, "alarm": False})
    assert caught.value.hint == "no world has `calls(2)`, `\\+alarm`"


def test_a_disjunction_keeps_its_sum_unless_it_is_adjustable(compiled):
    swapped = compiled.query("alarm", probabilities={"time(day)": 0.7, "time(night)": 0.3})
    assert swapped["alarm"] == pytest.approx(1 - 0.91 * 0.97)
    with pytest.raises(PlpError, match="adjustable="):
        compiled.query(probabilities={"time(night)": 0.3})
    free = plp.parse(MODEL).compile("alarm", adjustable="time(_)")
    assert free.query(probabilities={"time(night)": 0.3})["alarm"] == pytest.approx(1 - 0.91 * 0.97)


def test_a_tiny_complement_is_not_rounded_to_zero():
    compiled = plp.parse("1.0e-30::b. a :- \\+b.").compile("a")
    assert compiled.query("\\+a")["\\+a"] == pytest.approx(1e-30, abs=0)


def test_results_by_row_by_column_and_as_a_frame(compiled):
    with pytest.warns(plp.PlpWarning, match="1 of 3 scenarios"):
        results = compiled.batch(
            np.array([[1, -1], [-1, -1], [1, 0]]), columns=["calls(1)", "alarm"]
        )
    assert results["burglary"] == pytest.approx([BURGLARY_IF_ALARM, 0.1, np.nan], nan_ok=True)
    assert results[-2] == pytest.approx({"burglary": 0.1})
    with pytest.raises(InconsistentEvidenceError):
        results[2]
    assert "probability zero" in results._repr_html_()
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"alarm": pandas.array([True, None], "boolean")}, index=["x", "y"])
    found = compiled.batch(frame).to_pandas()["burglary"].to_dict()
    assert found == pytest.approx({"x": BURGLARY_IF_ALARM, "y": 0.1})


def test_threads_share_a_compiled_model(compiled):
    def ask(prior):
        return compiled.query("alarm", {"calls(1)": prior > 0.5}, {"burglary": prior})

    priors = np.linspace(0.01, 0.99, 200).tolist()
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, priors)) == list(map(ask, priors))


def test_a_compiled_model_can_be_pickled(compiled):
    assert pickle.loads(pickle.dumps(compiled)).query((), "alarm") == compiled.query((), "alarm")


def test_facts_from_data_stay_data():
    model = plp.parse("path(X, Y) :- edge(X, Y).  path(X, Z) :- edge(X, Y), path(Y, Z).")
    odd = "B'). query(x"
    linked = model.with_facts("edge", [("a", odd), (odd, 3)], np.array([0.5, 0.25]))
    assert linked.query("path(a, 3)") == {"path(a,3)": 0.125}
    assert linked.with_facts("node", ["a", 2]).query("node(_)") == {"node(a)": 1, "node(2)": 1}
    with pytest.raises(UnknownPredicateError):
        model.query("path(a, 3)")


def test_the_commands_take_a_stored_circuit(cli, file):
    model, cases = file("m.pl", MODEL + "query(burglary)."), file("s.csv", "calls(1)\n1\n0\n")
    assert cli("compile", model, "--observable", "calls(_)", "-o", "m.plpc") == (0, "", "")
    assert cli("query", "m.plpc", "-e", "calls(1)") == cli("query", model, "-e", "calls(1)")
    text = "--format", "text"
    assert cli("batch", "m.plpc", cases, *text) == cli("batch", model, cases, *text)
    assert "needs the program" in cli("export", "cnf", "m.plpc").err
    assert cli("query", "m.plpc", model).status == 1


def test_a_file_of_version_1_opens():
    """Never make this file again: it stands for those that users keep."""
    compiled = plp.load(STORED)
    assert compiled.query((), "calls(_)")["burglary"] == pytest.approx(BURGLARY_IF_ALARM)
    answers = compiled.query("alarm", probabilities={"time(night)": 0.3, "burglary": 0.5})
    assert answers["alarm"] == pytest.approx(1 - 0.55 * 0.97)
    assert answers["chain(30)"] == pytest.approx(0.25 + 0.25 * 0.6**30)
    assert (answers["r(1)"], answers["tree"]) == pytest.approx((0.625, 0.75))


def rewritten(path, change):
    with zipfile.ZipFile(STORED) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return path


def test_a_newer_file_says_so(tmp_path):
    def newer(name, content):
        return json.dumps(json.loads(content) | {"version": 99}) if "manifest" in name else content

    with pytest.raises(FileError, match="newer plp"):
        plp.load(rewritten(tmp_path / "m.plpc", newer))


def test_a_damaged_file_is_refused_or_unharmed(file):
    whole, rng, expected = STORED.read_bytes(), Random(0), plp.load(STORED).query()
    for size in (0, 3, len(whole) // 2, len(whole) - 1):
        with pytest.raises(FileError, match="damaged"):
            plp.load(file("m.plpc", whole[:size]))
    for _ in range(80):
        flipped = bytearray(whole)
        flipped[rng.randrange(len(whole))] ^= 1 << rng.randrange(8)
        try:
            assert plp.load(file("m.plpc", bytes(flipped))).query() == expected
        except PlpError as error:
            assert error.kind in ("io", "limit")


def test_a_file_with_wrong_numbers_in_it_raises_nothing_but_plp_errors(tmp_path):
    rng, refused = Random(0), 0
    members = [m.filename for m in zipfile.ZipFile(STORED).infolist() if m.filename.endswith("i4")]
    for victim in members * 8:

        def garble(name, content, victim=victim):
            if name != victim or not content:
                return content
            numbers = np.frombuffer(content, "<i4").copy()
            numbers[rng.randrange(len(numbers))] = rng.choice([-1, 0, 1, 2, 7, 100_000])
            return numbers.tobytes()

        try:
            plp.load(rewritten(tmp_path / "m.plpc", garble)).query((), "alarm")
        except PlpError:
            refused += 1
    assert refused > len(members) * 4


def test_a_conflict_is_found_among_many_observations():
    model = plp.parse("0.5::f(I) :- between(1,300,I). a :- f(70) ; f(290). evidence(a).")
    seen = {f"f({i})": False for i in range(1, 301)}
    with pytest.raises(plp.PlpError, match=r"no world has `..f\(70\)`, `..f\(290\)`$"):
        model.compile("a", observable="f(_)").query(evidence=seen)
