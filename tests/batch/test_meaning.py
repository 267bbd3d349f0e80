"""Cells and names that could be taken in two ways get the right one, or an error."""

import numpy as np
import pytest

import plp
from plp.scenarios import atoms, chunk, vocabulary

pytestmark = pytest.mark.filterwarnings("ignore::plp.errors.PlpWarning")
NUMBERS = "0.2::n(1); 0.3::n(2); 0.5::n(1000). query(n(1))."
OPEN = "0.5::f(_). q :- f(1), f(cat). query(q)."


def outcomes(program, scenarios):
    """For each scenario, the probability of the first query or the kind of the error."""
    results = plp.parse(program).batch(scenarios)
    return [
        results.errors[row].kind if row in results.errors else round(found[0], 9)
        for row, found in enumerate(results.probabilities.tolist())
    ]


def test_a_separator_that_could_mark_thousands(file):
    assert outcomes(NUMBERS, file("s.csv", "id;n\na;1,000\nb;1.000\nc;1,0\nd;2,000\n")) == [
        *("type", "type", 1, 0)
    ]


def test_true_is_not_the_value_or_the_probability_one():
    assert outcomes(NUMBERS, [{"n": True}, {"n": 1}]) == ["inconsistent-evidence", 1]
    rows = [{"P(n(1))": False}, {"P(n(1))": 0}]
    assert outcomes(NUMBERS, rows) == ["invalid-probability", 0]


def test_any_truth_value_names_a_state_such_as_yes():
    rows = [{"smokes": cell} for cell in (True, "WAHR", 0, "N", "", "often")]
    found = outcomes("0.3::smokes(yes); 0.7::smokes(no). query(smokes(yes)).", rows)
    assert found == [1, 1, 0, 0, 0.3, "unknown-predicate"]


def test_values_of_a_pattern_that_cannot_be_listed_are_matched_with_those_in_use(file):
    cells = [1, 1.0, "Cat", "dog", None, True, "false"]
    found = outcomes(OPEN, [{"f": cell} for cell in cells])
    assert found == [0.5, 0.5, 0.5, 0.25, 0.25, "nonground", "nonground"]
    assert outcomes(OPEN, file("s.ev", "evidence(f(_)).")) == ["nonground"]


def test_two_columns_cannot_give_one_fact_two_probabilities(file):
    table = file("s.csv", "P(f(1)),P(f(_))\n0.1,0.9\n0.1,\n,0.9\n0.9,0.9\n")
    found = outcomes("0.5::f(1). 0.5::f(2). query(f(1)).", table)
    assert found == ["type", 0.1, 0.9, 0.9]


def test_a_fact_that_a_subquery_reads_keeps_its_probability():
    program = "0.5::a. 0.5::b. q :- subquery(a, P), P > 0.4, b. query(q)."
    rows = [{"probabilities": {"a": 0.1}}, {"probabilities": {"b": 0.1}}]
    assert outcomes(program, rows) == ["unknown-predicate", 0.1]
    with pytest.raises(plp.PlpError, match="subquery"):
        plp.parse(program).compile().query(probabilities={"a": 0.1})


def test_evidence_against_a_misspelt_atom_is_pointed_out():
    with pytest.warns(plp.PlpWarning, match="can never hold"):
        plp.parse("0.5::c(ann). query(c(_)).").batch([{"evidence": {"c(an)": False}}])


@pytest.mark.parametrize("heading", ["Patient", "patient"])
def test_a_first_column_of_names_is_to_be_called_id(heading):
    with pytest.raises(plp.PlpError, match="call it `id`"):
        outcomes("0.5::a. query(a).", [{heading: "ann", "a": True}])


def test_a_key_that_stands_twice_in_json(file):
    lines = '{"evidence": {"a": true, "a": false}}\n{"evidence": {"a": NaN}}\n'
    assert outcomes("0.5::a. query(a).", file("s.jsonl", lines)) == ["syntax", 0.5]


@pytest.mark.parametrize("size", [1, 2, 3, 100])
def test_a_stray_quote_spoils_only_its_own_row(file, size, monkeypatch):
    monkeypatch.setattr(chunk, "_ROWS_PER_CHUNK", size)
    table = file("s.csv", 'id,a\n"two\nlines",1\n"ann,0\nbob,1\n"cat,0\ndan,0\neve,x\n')
    results = plp.parse("0.5::a. query(a).").batch(table)
    assert results.ids == ["two\nlines", "", "bob", "", "dan", "eve"]
    assert [results.errors[row].span.line for row in sorted(results.errors)] == [4, 6, 8]
    assert results["a"][[0, 2, 4]].tolist() == [1, 1, 0]


@pytest.mark.parametrize("text", ['"a\n', "\n" * 60 + "a\n1\n"])
def test_a_table_whose_header_is_not_found_is_not_taken_for_empty(file, text):
    with pytest.raises(plp.PlpError, match=r"is a header|stray quote"):
        outcomes("0.5::a. query(a).", file("s.csv", text))


def test_a_query_file_may_use_the_operators_of_the_model(file):
    program = ":- op(700, xfx, likes). 0.5::a likes b. query(a likes b)."
    assert outcomes(program, file("s.ev", "evidence(a likes b).")) == [1]


def test_columns_name_only_those_of_an_array():
    model = plp.parse("0.5::a. 0.5::b. query(a).")
    assert model.batch(np.array([[1, 0]]), columns=np.array(["b", "a"]))["a"].tolist() == [0]
    with pytest.raises(plp.PlpError, match="only for an array"):
        model.batch([{"b": True}], columns=["a"])


def test_oversized_lines_and_names_are_refused(file, monkeypatch):
    model = plp.parse("0.5::a. query(a).")
    assert outcomes("0.5::a. query(a).", [{"queries": ["a" + "(" * 200_000]}]) == ["limit"]
    monkeypatch.setattr("plp.syntax.spreadsheets._LONGEST_LINE", 100)
    with pytest.raises(plp.PlpError) as caught:
        model.batch(file("s.csv", "a\n1\n" + " " * 101))
    assert (caught.value.kind, caught.value.span.line) == ("limit", 3)


def test_each_column_is_matched_only_with_its_own_atoms(monkeypatch):
    tried, match = [], atoms.Pattern.match
    monkeypatch.setattr(atoms.Pattern, "match", lambda *pair: tried.append(1) or match(*pair))
    program = "0.4::s(T,a); 0.6::s(T,b) :- between(1, 100, T). query(s(7,a))."
    assert outcomes(program, [{f"s({t},_)": "a" for t in range(1, 101)}]) == [1]
    assert len(tried) < 1000


def test_instances_of_patterns_that_are_operators_or_have_quotes():
    literals = ["a-b", "f(a)-b", "f(a)", "\\+f(b)", "'f('(a)", "f(a,b)", "f"]

    def instances(text):
        return [found.literal for found, _ in atoms.read_pattern(text).instances(literals)]

    assert instances("_-b") == ["a-b", "f(a)-b"]
    assert instances("f(_)") == ["f(a)", "\\+f(b)"]
    assert instances("'f('(_)") == ["'f('(a)"]


@pytest.mark.parametrize(
    "scenario",
    [
        lambda n: {"evidence": {f"f({n})": True}},
        lambda n: {"evidence": {"f(_)": n}, "probabilities": {f"f({n})": 0.1}},
        lambda n: {f"f({n})": True},
        lambda n: {"f": n},
    ],
)
def test_the_ground_program_does_not_grow_with_the_stream(scenario, monkeypatch):
    monkeypatch.setattr(chunk, "_ROWS_PER_CHUNK", 4)
    monkeypatch.setattr(vocabulary, "_NAMES_KEPT", 8)
    sizes, adopt = [], vocabulary.ProgramVocabulary._adopt

    def counting(self, ground):
        sizes.append(len(ground.choices))
        adopt(self, ground)

    monkeypatch.setattr(vocabulary.ProgramVocabulary, "_adopt", counting)
    found = outcomes("0.5::f(_). query(f(50)).", [scenario(n) for n in range(60)])
    assert found == [0.5] * 50 + [1] + [0.5] * 9
    assert max(sizes) < 20
