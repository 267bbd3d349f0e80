import json
from typing import NamedTuple

import pytest


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Runs `plp WORDS...` in this process, in the test's own folder."""
    from plp.cli.main import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PLP_DEBUG", raising=False)

    def run(*words):
        capfd.readouterr()
        status = main([str(word) for word in words])
        return Outcome(status, *capfd.readouterr())

    return run


@pytest.fixture
def file(tmp_path):
    """Writes text or bytes, exactly as given, to a file in the test's own folder."""

    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
