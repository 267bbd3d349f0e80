"""A hint is advice that its reader can follow."""

import pickle
import re
from pathlib import Path

import pytest

import plp
from plp.api.model import Model
from plp.errors import LimitError
from plp.hints import Hint
from plp.limits import TooWideError, machine_memory


@pytest.mark.parametrize(
    ("words", "can_estimate"),
    [("query", True), ("mpe", False), ("query --semantics credal", False)],
)
def test_a_command_is_advised_only_of_its_own_options(cli, file, monkeypatch, words, can_estimate):
    def fail(*_, **__):
        raise TooWideError("too wide", needs=1000)

    for method in ("query", "mpe", "bounds"):
        monkeypatch.setattr(Model, method, fail)
    outcome = cli(*words.split(), file("m.pl", "0.5::a. query(a)."), "--format", "json")
    hint = outcome.json["error"]["hint"]
    assert hint in outcome.err
    assert "raise --max-memory" in hint
    assert ("approximate" in hint) == can_estimate


def test_python_is_advised_in_python():
    endless = plp.parse("n(0). n(Y) :- n(X), Y is X + 1. query(n(_)).")
    with pytest.raises(LimitError) as error, plp.limited(timeout=0):
        endless.query()
    assert error.value.hint == "raise `plp.limited(timeout=...)`"


def test_more_memory_is_advised_only_where_there_is_that_much():
    assert "max_memory" not in TooWideError("", needs=2 * machine_memory()).hint
    assert "memory" not in TooWideError("", needs=4e24).hint


def test_a_hint_comes_back_whole_from_a_worker():
    hint = pickle.loads(
        pickle.dumps(Hint("raise {samples}", "compile with {observable=p('{at}')}"))
    )
    assert hint == """raise `samples=`, or compile with `observable="p('{at}')"`"""
    assert hint.for_command(()) == r"compile with --observable 'p('\''{at}'\'')'"


def test_no_hint_of_the_library_spells_out_a_flag():
    root = Path(plp.__file__).parent
    library = {*root.rglob("*.py")} - {*root.glob("cli/**/*.py"), root / "hints.py"}
    flag = re.compile(r'"(?!--)[^"`\n]*\w --[a-z{]')
    assert [path.name for path in library if flag.search(path.read_text("utf-8"))] == []
