"""The shell through a pipe and in a pseudo-terminal, and the cell in a kernel."""

import os
import subprocess
import sys

import pytest

SHELL = [sys.executable, "-m", "plp", "shell"]
WET = "0.3::rain. 0.5::hose. wet :- rain. wet :- hose. query(wet)."


def piped(text, *words):
    done = subprocess.run([*SHELL, *words], input=text, text=True, capture_output=True, timeout=60)
    return done.returncode, [" ".join(x.split()) for x in done.stdout.splitlines()], done.stderr


def test_a_session(file):
    text = r"""
        :query
        :observe wet, \+hose.   % a comment
        rain
        :forget hose
        ?- rain.
        :forget
        0.5::slip :-
            wet,   /* over
            lines */ \+hose.
        query(slip).
        :add tag('100%'). tag(b)
        tag(X), rain.
        evidence(rain, false).
        :list
        :undo
        :explain slip
        halt.
        rain.
    """
    status, lines, errors = piped("\ufeff" + text.replace("\n", "\r\n"), file("wet.pl", WET))
    assert (status, errors) == (0, "")
    assert lines[:8] == [
        "wet: 0.65",
        "% the evidence has probability 0.15",
        "rain: 1",
        "rain: 0.46153846",
        "slip: 0.075",
        "tag('100%'), rain: 0.3",
        "tag(b), rain: 0.3",
        "% the evidence has probability 0.7",
    ]
    assert lines[lines.index("evidence(rain,false).") + 1] == "slip: 0.075"
    assert "proof 1, with probability 0.075" in lines
    assert "rain: 0.3" not in lines


def test_no_error_ends_it_or_leaves_a_trace():
    mistakes = ["a(]", "nothing", ":what", ":observe a, \\+b", ":forget a", ":load none.pl", "n(X)"]
    mistakes += [":- use_module(library(none)).", ":load 'open", "X"]
    text = "\n".join(["0.5::a. b :- a. n(0). n(Y) :- n(X), Y is X + 1.", *mistakes, "b"])
    status, lines, errors = piped(text, "--max-grounding", "1000")
    assert (status, lines) == (1, ["b: 0.5"])
    assert errors.count(": error: ") == len(mistakes)
    assert "own account" not in errors


def test_in_a_terminal(file, tmp_path):
    pexpect = pytest.importorskip("pexpect")
    pytest.importorskip("readline")
    path = file("wet.pl", "broken (")
    env = os.environ | {"PLP_HISTORY": str(tmp_path / "history"), "TERM": "xterm"}
    words = [*SHELL[1:], str(path), "--max-grounding", "1e12"]

    def type_in(keys, expected=""):
        shell.send(keys)
        shell.expect_exact(expected)
        shell.expect_exact("?- ")

    with pexpect.spawn(SHELL[0], words, env=env, encoding="utf-8", timeout=60) as shell:
        type_in("", "error")
        path.write_text(WET)
        type_in(":rel\t\r", ":reload")
        type_in("ho\t\r", "hose:\t0.5")
        type_in("0.5::hose.\r", "\n")
        type_in("\x1b[A\x1b[A\r", "hose:\t0.75")
        path.write_text(WET.replace("0.5", "0.2"))
        type_in(":reload\r", "\n")
        type_in("hose\r", "hose:\t0.6")
        shell.send("between(1, 10000000000, X), X < 0\r")
        shell.expect_exact("ground")  # the progress line
        type_in("\x03", "interrupted")
        shell.send("half a li")
        shell.expect_exact("half a li")
        type_in("\x03", "\n")
        type_in("rain\r", "rain:\t0.3")
        shell.sendeof()
        shell.expect(pexpect.EOF)
        assert shell.wait() == 0
    with pexpect.spawn(SHELL[0], words, env=env, encoding="utf-8", timeout=60) as shell:
        type_in("")
        type_in("\x1b[A\r", "rain:\t0.3")


def test_the_cell_in_a_kernel(tmp_path, monkeypatch):
    pytest.importorskip("ipykernel")
    from jupyter_client.manager import KernelManager

    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setenv("JUPYTER_RUNTIME_DIR", str(tmp_path))
    manager = KernelManager()
    manager.start_kernel()
    client = manager.blocking_client()

    def run(cell):
        shown = {}
        client.execute_interactive(
            cell, timeout=60, output_hook=lambda x: shown.update(x["content"])
        )
        return shown.get("data") or shown.get("traceback") or shown.get("text")

    try:
        client.start_channels()
        client.wait_for_ready(60)
        assert run("%load_ext plp") is None
        assert "<td>0.65</td>" in run(f"%%plp garden\n{WET}")["text/html"]
        more = run("%%plp --with garden -q slip -e '\\+hose'\n0.5::slip :- wet.")
        assert more["text/plain"] == "{'wet': 0.3, 'slip': 0.15}"
        assert run("garden.query('rain')['rain']")["text/plain"] == "0.3"
        assert run("%%plp quiet\n0.5::a.") is None
        place, line, *_ = run("%%plp\na.\nquery(b).")
        assert ":2:7: error:" in place
        assert line == "  query(b)."
        assert "holds no model" in run("%%plp --with nothing\na.")[0]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
