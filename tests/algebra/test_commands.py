from math import log

import pytest

TABLE = "0.1::w(0,0); 0.2::w(0,1); 0.3::w(1,0); 0.4::w(1,1). a :- w(1,_). b :- w(_,1)."
HAMMING = """
0.25::w([0,0,0,0]); 0.05::w([0,1,0,1]); 0.05::w([1,0,0,0]); 0.05::w([1,0,0,1]);
0.10::w([1,0,1,0]); 0.50::w([1,0,1,1]).
x(1) :- w([1,_,_,_]). x(2) :- w([_,1,_,_]). x(3) :- w([_,_,1,_]). x(4) :- w([_,_,_,1]).
"""


@pytest.mark.parametrize(
    ("kind", "text", "point", "value"),
    [
        ("likelihood", "0.1 + 0.1 x2 + 0.2 x1", "1,0", 0.3),
        ("generating", "0.1 + 0.2 x2 + 0.3 x1 + 0.4 x1 x2", "-1,2", -0.6),
        ("network", "0.1 ~x1 ~x2 + 0.2 ~x1 x2 + 0.3 x1 ~x2 + 0.4 x1 x2", "1,1,0,1", 0.7),
        ("fourier", "0.25 - 0.3 x2 - 0.35 x1 + 0.4 x1 x2", "1,0", -0.1),
    ],
)
def test_the_table_of_the_slides(cli, file, kind, text, point, value):
    words = "polynomial", file("m.pl", TABLE), "a", "b", "--kind", kind
    assert cli(*words).out == f"{text}\n% x1: a\n% x2: b\n"
    assert cli(*words, "--format", "json").json["polynomial"] == text
    assert cli(*words, "--at", point, "--format", "json").json == {"value": pytest.approx(value)}


def test_the_hamming_query_of_the_slides(cli, file):
    words = "count", file("m.pl", HAMMING), "x(_)", "-e", "x(1)", "-e", r"\+x(2)"
    report = cli(*words, "--format", "json").json
    assert report["counts"] == pytest.approx([0, 0.05 / 0.7, 0.15 / 0.7, 0.5 / 0.7, 0])
    given = cli(*words, "--given", 2, "--format", "json").json
    assert given["log_evidence"] == pytest.approx(log(0.15))
    assert given["answers"] == pytest.approx({"x(1)": 1, "x(2)": 0, "x(3)": 2 / 3, "x(4)": 1 / 3})


def test_counts_are_drawn(cli, file, tmp_path):
    pytest.importorskip("matplotlib")
    assert cli("count", file("m.pl", HAMMING), "x(_)", "--plot", "c.svg").status == 0
    assert "mean 1.95" in (tmp_path / "c.svg").read_text("utf-8")


def test_a_pattern_without_instances_counts_nothing(cli, file):
    result = cli("count", file("m.pl", TABLE), "w(7,_)", "--format", "json")
    assert result.json["counts"] == [1]
    assert "no atom matches `w(7,_)`" in result.err


def test_instances_stand_in_their_natural_order(cli, file):
    model = file("m.pl", "0.1::f(10). 0.2::f(9). 0.3::f(100).")
    report = cli("polynomial", model, "f(_)", "--format", "json").json
    assert report["atoms"] == ["f(9)", "f(10)", "f(100)"]


def test_an_infinite_divergence_is_valid_json(cli, file):
    report = cli("entropy", file("m.pl", "0.5::a."), "--against-evidence", "a", "--format", "json")
    assert report.json == {"kl": None, "cross_entropy": None, "entropy": pytest.approx(log(2))}


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        (["count", "f(_)", "--given", 21], "inconsistent-evidence"),
        (["count", "g(_)"], "unknown-predicate"),
        (["polynomial", "f(_)"], "limit"),
        (["polynomial", "f(_)", "--at", "1,2"], "type"),
        (["suggest", "--among", "f(_)"], "type"),
        *(
            ([*words, "-e", "f(1)", "-e", r"\+f(1)"], "inconsistent-evidence")
            for words in (
                ["count", "f(_)"],
                ["count", "f(_)", "--given", 1],
                ["polynomial", "f(2)"],
                ["suggest", "-q", "f(2)", "--among", "f(_)"],
                ["entropy"],
                ["utility"],
            )
        ),
    ],
)
def test_refusals(cli, file, words, kind):
    model = file("m.pl", "0.5::f(X) :- between(1, 20, X).")
    assert cli(words[0], model, *words[1:], "--format", "json").json["error"]["kind"] == kind
