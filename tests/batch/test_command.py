"""`plp batch` on files as people save them, and on files that are wrong."""

import csv
import io
import json
import re
from random import Random

import pytest

MODEL = """
0.2::flu.
0.5::weather(rain); 0.3::weather(sun); 0.2::weather(none).
0.9::fever :- flu.  0.1::fever.
0.7::wet(a,b) :- weather(rain).  0.2::wet(a,b) :- flu.
query(flu).
"""
CLEAN = 'id,fever,"wet(a,b)",weather(_),P(flu)\nann,true,false,rain,0.25\nbob,,true,,\n'
SAME = {
    "excel": "\ufeffid;fever;wet(a,b);weather(_);P(flu)\r\nann;WAHR;0;rain;0,25\r\nbob;;1;;\r\n",
    "title": "Patients, May 2026,,,,\n,,,,\n" + CLEAN + ",,,,\n\n",
    "dashes": CLEAN.replace("ann,", ",-,-,-,-\nann,"),
    "sep": "sep=,\n" + CLEAN,
    "tabs": "ID\tFever\twet(a, b)\tWeather\tp(flu)\nann\tYes\tNo\tRAIN\t25%\nbob\tNA\tT\t?\t\n",
    "typed": "id, fever, wet(a,b), weather(X), P(flu)\nann, y, n, rain , .25\n\nbob, , y, ,",
    "trailing": CLEAN.replace("\n", ",,\n"),
    "index": CLEAN.removeprefix("id"),
    "shouted": CLEAN.partition("\n")[0].upper() + "\n" + CLEAN.partition("\n")[2],
    "mac": CLEAN.replace("\n", "\r"),
    "negated": CLEAN.replace("fever", "\\+fever").replace("ann,true", "ann,false"),
}


@pytest.fixture
def batch(cli, file):
    def run(name, content, *options):
        return cli("batch", file("m.pl", MODEL), file(name, content), *options)

    return run


def reports(outcome):
    return [json.loads(line) for line in outcome.out.splitlines()]


def test_csv_has_a_row_for_each_scenario(batch):
    outcome = batch("s.csv", CLEAN)
    header, ann, bob = csv.reader(io.StringIO(outcome.out))
    assert (outcome.status, header) == (0, ["id", "flu", "log_evidence", "error"])
    ill, well = 0.25 * 0.91 * 0.3 * 0.8, 0.75 * 0.1 * 0.3
    assert (ann[0], float(ann[1]), ann[3]) == ("ann", pytest.approx(ill / (ill + well)), "")
    ill, well = 0.2 * (1 - 0.65 * 0.8), 0.8 * 0.35
    assert float(bob[1]) == pytest.approx(ill / (ill + well))


@pytest.mark.parametrize("variant", SAME)
def test_a_file_as_people_save_it_gives_the_same_result(batch, variant):
    assert batch("s.csv", SAME[variant]) == batch("s.csv", CLEAN)


def test_a_value_that_looks_like_a_missing_one_is_the_value(batch):
    outcome = batch("s.csv", "weather(_)\nnone\nNA\n", "-q", "weather(none)", "--format", "jsonl")
    found = [report["answers"]["weather(none)"] for report in reports(outcome)]
    assert found == pytest.approx([1, 0.2])


def test_a_value_column_for_a_pattern_that_cannot_be_listed(cli, file):
    model = file("m.pl", "0.4::seen(_). 0.5::a :- seen(cat). query(a).")
    outcome = cli("batch", model, file("s.csv", "seen(_)\ncat\ndog\n"), "--format", "jsonl")
    assert [report["answers"]["a"] for report in reports(outcome)] == pytest.approx([0.5, 0.2])


def test_a_row_of_empty_cells_without_ids_is_a_scenario(batch):
    outcome = batch("s.csv", "fever,flu\n,\n\n1,\n", "--format", "jsonl")
    assert [report["id"] for report in reports(outcome)] == [1, 2]
    assert "s.csv:2:1: warning" in outcome.err


@pytest.mark.parametrize(
    ("heading", "near"),
    [
        ("fevr", "fever"),
        ("Fevr", "fever"),
        ("weather(rian)", "weather(rain)"),
        ("wether(_)", "weather"),
        ("P(flue)", "flu"),
        ("L(fevr)", "fever"),
    ],
)
def test_a_column_that_names_no_atom_is_an_error_even_if_it_is_empty(batch, heading, near):
    outcome = batch("s.csv", f"id,{heading}\nann,\n")
    assert (outcome.status, outcome.out) == (1, "")
    assert "s.csv:1:1: error" in outcome.err
    assert near in outcome.err.partition("hint")[2]


@pytest.mark.parametrize(
    ("row", "kind"),
    [
        ("maybe,,,", "type"),
        (",,snow,", "unknown-predicate"),
        (",,,1.5", "invalid-probability"),
        (",,,many", "invalid-probability"),
        (",true,sun,0", "inconsistent-evidence"),
        ("true", "syntax"),
        (",,,,true", "syntax"),
        ('"tr"ue,,,', "syntax"),
    ],
)
def test_a_bad_row_gets_an_error_and_the_others_their_answers(batch, row, kind):
    text = CLEAN.replace("bob", f"bad,{row}\nbob")
    outcome = batch("s.csv", text, "--format", "jsonl")
    ann, bad, bob = reports(outcome)
    assert (outcome.status, bad["error"]["kind"], bad["error"]["line"]) == (1, kind, 3)
    clean = reports(batch("s.csv", CLEAN, "--format", "jsonl"))
    assert [ann["answers"], bob["answers"]] == [pytest.approx(r["answers"]) for r in clean]
    assert "line 3: " in batch("s.csv", text).out.splitlines()[2]


@pytest.mark.parametrize(
    "line",
    [
        "{",
        "[1]",
        "[" * 100_000,
        '{"evidnce": {}}',
        '{"evidence": 1}',
        '{"evidence": {"fevr": true}}',
        '{"evidence": {"fever(": true}}',
        '{"evidence": {"fever": [true]}}',
        '{"evidence": {"weather(Rain)": false}}',
        '{"queries": ["flue"]}',
        '{"queries": [1]}',
        '{"probabilities": {"flu": -1}}',
        '{"probabilities": {"wet(a,b)": 0.5}}',
        '{"probabilities": {"weather(rain)": 0.6}}',
        '{"virtual_evidence": {"fever": [1]}}',
    ],
    ids=lambda line: line[:40],
)
def test_a_bad_line_of_json_spoils_no_other(batch, line):
    outcome = batch("s.jsonl", f'{{"id": "a"}}\n\n{line}\n{{}}\n', "--format", "jsonl")
    first, bad, last = reports(outcome)
    assert (outcome.status, bad["error"]["line"]) == (1, 3)
    assert first == {"id": "a", "answers": {"flu": pytest.approx(0.2)}, "log_evidence": 0}
    assert last == first | {"id": 3}


def test_a_query_file(batch):
    text = (
        "% patients\nevidence(fever,\n  false).\n-----\n/* query(flue).\n*/ query(weather(_)).\n"
        "---\nevidence(flu).\nevidence(fever, ture).\n---\n:- consult('m.pl').\n---\n"
    )
    first, second, third, fourth = reports(batch("s.ev", text, "--format", "jsonl"))
    assert first["answers"] == pytest.approx({"flu": 0.2 * 0.09 / (0.2 * 0.09 + 0.8 * 0.9)})
    assert set(second["answers"]) == {"flu", "weather(rain)", "weather(sun)", "weather(none)"}
    assert (third["error"]["line"], fourth["error"]["line"]) == (9, 11)


def test_virtual_evidence_in_every_format(batch):
    ill, well = 0.2 * (0.91 * 0.8 + 0.09 * 0.1), 0.8 * (0.1 * 0.8 + 0.9 * 0.1)
    for name, text in [
        ("s.csv", "L(fever)\n0.8 0.1\n"),
        ("s.jsonl", '{"virtual_evidence": {"fever": [0.8, 0.1]}}'),
        ("s.ev", "virtual_evidence(fever, 0.8, 0.1)."),
    ]:
        (report,) = reports(batch(name, text, "--format", "jsonl"))
        assert report["answers"]["flu"] == pytest.approx(ill / (ill + well))


def test_csv_has_a_column_for_a_query_that_only_a_late_scenario_asks(batch, monkeypatch):
    monkeypatch.setattr("plp.scenarios.chunk._ROWS_PER_CHUNK", 1)
    rows = list(csv.DictReader(io.StringIO(batch("s", '{}\n{"queries": ["fever"]}').out)))
    assert (rows[0]["fever"], float(rows[1]["fever"])) == ("", pytest.approx(0.262))


def test_no_id_runs_as_a_formula(batch):
    ids = ["=1+1", "@x", "+1", " -a", "a;=1", 'say "b",\nc', "-5"]
    out = batch("s.jsonl", "\n".join(json.dumps({"id": name}) for name in ids)).out
    written = [row["id"] for row in csv.DictReader(io.StringIO(out))]
    assert written == ["'=1+1", "'@x", "'+1", "' -a", "a;=1", 'say "b",\nc', "-5"]
    assert '"a;=1"' in out


def test_a_file_in_which_every_row_is_bad(batch):
    outcome = batch("s.csv", "fever,flu\nx,1\nz,0\n", "--format", "jsonl")
    assert [report["error"]["line"] for report in reports(outcome)] == [2, 3]


def test_text_output(batch):
    assert (
        batch("s.csv", "id,flu\nann,1\n", "--format", "text").out == "--- ann\nflu:\t1         \n"
    )


def test_a_file_without_scenarios_gives_just_the_header(batch):
    outcome = batch("s.csv", "id,fever\n")
    assert outcome[:2] == (0, "id,flu,log_evidence,error\n")
    assert "holds no scenario" in outcome.err


def test_a_file_that_cannot_be_read_leaves_the_output_intact(batch, file):
    out = file("out.csv", "before")
    outcome = batch("s.csv", b"\x00\x01\xff\x81", "-o", out)
    assert (outcome.status, out.read_text()) == (1, "before")
    assert "UTF-8" in outcome.err


MUTATED = {
    "s.csv": CLEAN.replace("P(flu)", "P(flu),L(fever)").replace("0.25", "0.25,1 2")
    + "cat,1,,,1,\n",
    "s.jsonl": '{"id": 1, "evidence": {"fever": true, "weather(_)": "sun"}, "queries": ["flu"],'
    ' "probabilities": {"flu": 0.5}, "virtual_evidence": {"flu": [1, 2]}}\n{"evidence": ["flu"]}',
    "s.ev": "evidence(fever, true). query(\\+wet(_,_)).\n---\n0.5::flu. virtual_evidence(flu,1,2).",
}
SPLINTERS = [
    *"\"'(),;._\n\0\\[]{}:=-XéP",
    *["\\+", "not ", "1e999", "9" * 400, "nan", "null", "true", "[]", "{}", "\\ud800", "---\n"],
]


@pytest.mark.parametrize("name", MUTATED)
def test_a_mangled_file_gives_answers_or_errors_of_a_known_kind(batch, name):
    rng = Random(0)
    for _ in range(30):
        tokens = re.findall(r"[\w.]+|\W", MUTATED[name])
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(tokens))
            tokens[at : at + rng.randint(0, 2)] = rng.choices(
                SPLINTERS + tokens, k=rng.randint(0, 2)
            )
        text = "".join(tokens)
        outcome = batch(name, text, "--format", rng.choice(["csv", "jsonl"]))
        assert "on its own account" not in outcome.err, text
        assert outcome.status == 0 or f"{name}:" in outcome.err, text
        assert not re.search(r'":null|": nan', outcome.out), text
