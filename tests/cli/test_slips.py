"""A newcomer's slips get a message that says what to write."""

import pytest


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("batch cases.csv m.pl", 1, "`cases.csv` is data, not a program"),
        ("query m.pl -q Rain", 1, "as `rain`"),
        ("query m.pl -e wet=false", 1, r"`\+wet` if it is false"),
        ("query 0.5::a.", 1, "the text of a program"),
        ("batch m.pl cases.csv -o out.xlsx", 2, "writes no .xlsx file"),
        ("learn m.pl cases.csv -o out.bif", 2, "writes no .bif file"),
        ("export m.pl", 2, "export bn"),
        ("query m.pl --json", 2, "`plp query --help`"),
        ("entropy m.pl --against other.pl -o other.pl", 1, "would replace the input"),
    ],
)
def test_slip(cli, file, tmp_path, words, status, message):
    for name in ("m.pl", "other.pl"):
        file(name, "0.5::rain. 0.5::wet :- rain. query(rain).")
    file("cases.csv", "wet\nyes\n")
    outcome = cli(*words.split())
    assert outcome.status == status
    assert message in outcome.err
    assert not list(tmp_path.glob("out.*"))


def test_evidence_applies_to_every_scenario_of_a_batch(cli, file):
    model = file("m.pl", "0.5::a. 0.5::b. c :- a ; b. query(a).")
    outcome = cli("batch", model, file("cases.csv", "b\nno\n"), "-e", "c", "--format", "jsonl")
    assert outcome.json["answers"] == pytest.approx({"a": 1})


def test_the_number_of_samples_is_spelt_alike(cli, file):
    model = file("m.pl", "0.5::a. query(a).")
    for flag in ("-n", "--samples"):
        assert len(cli("sample", model, flag, "3").out.splitlines()) == 4
        assert cli("query", model, "--approximate", flag, "1000").status == 0


def test_a_column_of_percentages_holds_probabilities(cli, file):
    file("t.csv", "part;risk\na;80%\nb;12,5 %\nc;\n")
    model = file("m.pl", ":- csv_load('t.csv', row). P::f(X) :- row(X, P), number(P). query(f(_)).")
    assert cli("query", model, "--format", "json").json["answers"] == {"f(a)": 0.8, "f(b)": 0.125}
