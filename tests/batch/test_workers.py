"""Local processes and a Dask cluster on loopback give the same bytes as one process."""

import json
import os
import signal
from random import Random

import pytest

import plp
from plp.batch import planning
from plp.cli.batch_formats import WRITERS

MODEL = "0.2::d(D) :- between(0, 5, D). 0.8::f(F) :- between(0, 4, F), N is F + 1, (d(F) ; d(N))."


@pytest.fixture
def scenarios(file, monkeypatch):
    monkeypatch.setattr("plp.scenarios.chunk._ROWS_PER_CHUNK", 20)
    rng = Random(0)
    cells = ["true", "false", ""] * 9 + ["malformed"]
    rows = (",".join([str(row), *rng.choices(cells, k=5)]) + "\n" for row in range(600))
    return file("s.csv", "id,f(0),f(1),f(2),f(3),f(4)\n" + "".join(rows))


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        host="127.0.0.1",
        n_workers=2,
        threads_per_worker=1,
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
    ) as cluster:
        yield cluster


def test_local_processes(cli, file, scenarios):
    command = "batch", file("m.pl", MODEL), scenarios, "-q", "d(_)"
    alone = cli(*command)
    assert (alone.status, len(alone.out.splitlines())) == (1, 601)
    assert cli(*command, "--jobs", 2) == alone


def test_groups_are_compiled_on_the_cluster(cli, file, cluster, monkeypatch):
    monkeypatch.setattr(planning.Groups, "best_answerer", lambda groups, *_: groups)
    lines = [json.dumps({"evidence": {f"f({row % 5})": row % 2}}) for row in range(12)]
    command = "batch", file("m.pl", MODEL), file("s.jsonl", "\n".join(lines)), "-q", "d(_)"
    assert cli(*command, "--scheduler", cluster.scheduler_address)[:2] == (0, cli(*command).out)


def test_the_output_is_the_same_when_a_worker_is_killed_in_the_middle(scenarios, cluster):
    model, write = plp.parse(MODEL), WRITERS["csv"]
    expected = [piece.text for piece in model.stream(scenarios, write, "d(_)")]
    texts = []
    for piece in model.stream(scenarios, write, "d(_)", scheduler=cluster.scheduler_address):
        texts.append(piece.text)
        if len(texts) == 5:
            os.kill(cluster.workers[0].pid, signal.SIGKILL)
    assert texts == expected
