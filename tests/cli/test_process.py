"""What only a real process shows: signals, pipes, terminals and encodings."""

import os
import signal
import subprocess
import sys
from subprocess import PIPE

import pytest

pty = pytest.importorskip("pty")

PLP = [sys.executable, "-m", "plp"]
SLEEPER = """
import time
import plp

@plp.predicate
def sleeps() -> bool:
    time.sleep(60)
    return True
"""


def plp(*words, **options):
    options = {"stdout": PIPE, "stderr": PIPE, "timeout": 60} | options
    return subprocess.run([*PLP, *words], **options)


def test_standard_input_is_read_and_utf8_is_written_in_any_locale():
    program = "\ufeff0.5::'süß☃'.\r\nquery('süß☃').".encode()
    done = plp("query", "-", input=program, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert done.stdout.decode().split() == ["'süß☃':", "0.5"]


def test_an_error_survives_a_terminal_that_cannot_show_it():
    done = plp("query", "-", "-q", "'☃'", input=b"", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 1
    assert rb"\u2603" in done.stderr


def test_a_closed_pipe_ends_the_run_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    done = plp("query", "-", input=b"a. query(a).", stdout=writing)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


def test_output_to_dev_stdout_keeps_what_the_shell_appends_to(file):
    log = file("log", "before\n")
    with log.open("ab") as stream:
        plp("query", "-", "-o", "/dev/stdout", input=b"a. query(a).", stdout=stream)
    assert log.read_text().split() == ["before", "a:", "1"]


def test_a_terminal_shows_progress_and_ctrl_c_ends_the_run(file):
    file("sleeper.py", SLEEPER)
    program = file("m.pl", ":- use_module('sleeper.py'). query(sleeps).")
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [*PLP, "query", program, "--allow-python"],
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(terminal)
        shown = b""  # on a busy machine, an earlier stage is shown first
        while b"\r\x1b[Kground" not in shown and (more := os.read(screen, 1000)):
            shown += more
        process.send_signal(signal.SIGINT)
    os.close(screen)
    assert b"\r\x1b[Kground" in shown
    assert process.returncode == -signal.SIGINT


def test_the_timeout_ends_a_run_that_is_stuck_in_a_call():
    command = [*PLP, "query", "-", "--timeout", "0.1"]
    with subprocess.Popen(command, stdin=PIPE, stderr=PIPE) as process:
        assert process.wait(30) == 1
        assert b"--timeout" in process.stderr.read()
