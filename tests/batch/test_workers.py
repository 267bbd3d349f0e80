"""Local processes and a Dask cluster on loopback give the same bytes as one process."""

import json
import os
import signal
import subprocess
import sys
import time
from random import Random

import psutil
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


@pytest.mark.skipif(sys.platform == "win32", reason="it sends signals to a process group")
@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_a_signal_or_a_dead_worker_ends_the_run_and_leaves_nothing(file, tmp_path, ending):
    file("m.pl", MODEL), file("s.csv", "id,f(0),f(1)\n" + "x,1,0\n" * 1_000_000)
    words = "-m plp batch m.pl s.csv -q d(_) --jobs 2 -o out.csv"
    with psutil.Popen(
        [sys.executable, *words.split()],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: [signal.signal(n, signal.SIG_DFL) for n in (1, 2)],
    ) as run:
        try:
            while run.poll() is None and not list(tmp_path.glob(".plp-*")):
                time.sleep(0.01)
            if ending == "SIGKILL":
                max(run.children(), key=lambda child: child.memory_info().rss).kill()
            else:
                os.killpg(run.pid, getattr(signal, ending))
            said = run.communicate(timeout=30)[1]  # the pipe closes when the workers are gone too
        finally:
            if run.poll() is None:
                run.kill()
    assert run.returncode == (1 if ending == "SIGKILL" else 130)
    assert b"a worker process ended" in said if ending == "SIGKILL" else not said
    assert sorted(os.listdir(tmp_path)) == ["m.pl", "s.csv"]


def test_a_cluster_without_plp_is_told_apart_from_a_bug(cli, file, scenarios, cluster):
    from distributed import Client

    command = "batch", file("m.pl", MODEL), scenarios, "--scheduler", cluster.scheduler_address
    with Client(cluster) as client:
        client.run(exec, "import sys, plp; sys.kept, sys.modules['plp'] = plp, None", {})
        outcome = cli(*command)
        client.run(exec, "import sys; sys.modules['plp'] = sys.kept", {})
    assert outcome.status == 1
    assert "lacks `plp`" in outcome.err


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
