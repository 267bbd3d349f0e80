import os

import pytest

from plp import Model

GOOD = "0.5::a. query(a)."


def test_an_error_shows_its_place_line_caret_and_hint(cli, file):
    file("m.pl", "0.5::burglary.\nalarm :-\tburglery.\nquery(alarm).\n")
    outcome = cli("query", "m.pl")
    assert (outcome.status, outcome.out) == (1, "")
    place, line, caret, hint = outcome.err.splitlines()
    assert place.startswith("m.pl:2:10: error: ")
    assert (line, caret) == ("  alarm :-\tburglery.", "          \t^")
    assert "burglary" in hint


def test_json_holds_the_error(cli, file):
    file("m.pl", "a :- b.\nquery(a).")
    error = cli("query", "m.pl", "--format", "json").json["error"]
    place = {key: error[key] for key in ("kind", "file", "line", "column")}
    assert place == {"kind": "unknown-predicate", "file": "m.pl", "line": 1, "column": 6}
    assert cli("query", "absent.pl", "--format", "json").json["error"]["kind"] == "io"


def test_a_long_line_is_cut_around_the_caret(cli, file):
    err = cli("query", file("m.pl", "f(1). " * 500 + "a :- b. " + "f(2). " * 500), "-q", "a").err
    line, caret = err.splitlines()[1:3]
    assert len(line) < 160
    assert line[caret.index("^")] == "b"


def test_control_characters_do_not_reach_the_terminal(cli, file):
    assert "\x1b" not in cli("query", file("m.pl", "a :- '\x1b[2J'. query(a).")).err


@pytest.mark.parametrize(
    ("error", "kind"), [(MemoryError, "limit"), (RecursionError, "limit"), (KeyError, "internal")]
)
def test_no_exception_shows_a_traceback(cli, file, monkeypatch, error, kind):
    def fail(*args, **options):
        raise error

    monkeypatch.setattr(Model, "query", fail)
    outcome = cli("query", file("m.pl", GOOD), "--format", "json")
    assert (outcome.status, outcome.json["error"]["kind"]) == (1, kind)
    assert "Traceback" not in outcome.err


@pytest.mark.parametrize("limit", ["--max-grounding=1000", "--timeout=0.2", "--max-memory=1M"])
def test_endless_grounding_stops_at_a_limit(cli, file, limit):
    model = file("m.pl", "n(0). n(Y) :- n(X), Y is X + 1, sin(Y) < 2. query(n(_)).")
    error = cli("query", model, limit, "--format", "json").json["error"]
    assert error["kind"] == "limit"
    assert limit.partition("=")[0] in error["hint"]


def test_a_failed_run_leaves_the_output_file_intact(cli, file, tmp_path):
    out = file("out.txt", "before")
    assert cli("query", file("m.pl", "query(a"), "-o", out).status == 1
    assert out.read_text() == "before"
    assert sorted(os.listdir(tmp_path)) == ["m.pl", "out.txt"]


def test_the_output_never_replaces_an_input(cli, file):
    model = file("m.pl", GOOD)
    assert cli("export", "ground", model, "-o", "./m.pl").status == 1
    assert model.read_text() == GOOD


@pytest.mark.parametrize("out", ["absent/out.txt", ".", "/dev/full"])
def test_an_output_that_cannot_be_written_is_an_io_error(cli, file, out):
    if out == "/dev/full" and not os.path.exists(out):
        pytest.skip("this system has no device that is always full")
    outcome = cli("query", file("m.pl", GOOD), "-o", out, "--format", "json")
    assert (outcome.status, outcome.json["error"]["kind"]) == (1, "io")
