"""Limits hold in a container, and for a child process that a launcher starts."""

import sys

import psutil
import pytest

import plp
from plp.compile import child
from plp.limits import machine_memory


@pytest.mark.parametrize(
    ("group", "limits", "expected"),
    [
        ("0::/", {"memory.max": 5000}, 5000),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": 7000}, 7000),
        ("4:memory:/docker/x\n0::/", {"memory/memory.limit_in_bytes": 9000}, 9000),
        ("4:memory:/", {"memory/memory.limit_in_bytes": 2**63 - 4096}, None),
        ("0::/", {}, None),
    ],
)
def test_memory_is_that_of_the_container(tmp_path, group, limits, expected):
    files = {f"sys/fs/cgroup/{name}": value for name, value in limits.items()}
    for name, value in {"proc/self/cgroup": group, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    assert machine_memory(str(tmp_path)) == (expected or psutil.virtual_memory().total)


@pytest.mark.skipif(sys.platform == "win32", reason="the launcher here is a shell script")
def test_the_sdd_is_held_to_its_allowance_behind_a_launcher(file, monkeypatch):
    launcher = file("python", f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
    launcher.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(launcher))
    monkeypatch.setattr(child, "__file__", str(file("endless.py", "while True: pass")))
    with plp.limited(timeout=30) as monitor:
        assert child.run(print, monitor, child.Allowance(seconds=0.1)) is None
