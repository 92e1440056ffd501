"""A real Dask scheduler with two worker processes, on loopback."""

import os
import shutil
import signal
import socket
from pathlib import Path

import pytest

from lyacast.batch import executors
from lyacast.batch.workers import Workers, ordered_map
from lyacast.errors import InputError

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=str(tmp_path_factory.mktemp("dask")),
    ) as cluster:
        yield cluster


def test_a_cluster_writes_the_same_bytes_from_relative_paths(run, cluster, spectra, galaxies):
    shutil.copytree(spectra, "spectra")
    Path("redshifts.csv").write_text("id,z\n" + "".join(f"q{n:02d},{2.2 + n / 10}\n" for n in range(11)))
    for words, chunking in (
        (["quasar", "predict", "spectra", "--catalog", "redshifts.csv"], ["--chunk-size", 2]),
        (["galaxy", "predict", galaxies], ["--chunk-rows", 130]),
    ):
        here = run(*words, "-o", "here.fits", "--overwrite", "--workers", 1)
        there = run(
            *words, "-o", "there.fits", "--overwrite", "--scheduler", cluster.scheduler_address, *chunking
        )
        assert here.exit_code == there.exit_code == 1
        assert Path("here.fits").read_bytes() == Path("there.fits").read_bytes()


def test_tasks_run_on_the_cluster_and_outlast_a_killed_worker(cluster, tmp_path):
    def die_once(n):
        if n == 3 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return n, os.getpid()

    with distributed.Client(cluster, set_as_default=False) as client:
        numbers, pids = zip(*ordered_map(die_once, range(12), Workers(scheduler=client)), strict=True)
        assert client.status == "running"
    assert numbers == tuple(range(12)) and os.getpid() not in pids and (tmp_path / "died").exists()


def test_a_large_cluster_cannot_draw_a_whole_table_into_memory(cluster, monkeypatch):
    monkeypatch.setattr(distributed.Client, "nthreads", lambda _: {"a large node": 1000})
    tasks = iter(range(100))
    outcomes = ordered_map(abs, tasks, Workers(scheduler=cluster.scheduler_address), most_workers=2)
    assert (next(outcomes), next(tasks)) == (0, 5)
    outcomes.close()


def test_a_cluster_with_another_release_is_refused(cluster, monkeypatch):
    monkeypatch.setattr(executors, "__version__", "0.0.0")
    with pytest.raises(InputError, match=r"it has lyacast .* with lyacast 0\.0\.0"):
        list(ordered_map(abs, [1], Workers(scheduler=cluster.scheduler_address)))


def test_a_scheduler_that_does_not_answer_gets_one_message(run, spectra, monkeypatch):
    monkeypatch.setattr(executors, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        result = run("quasar", "predict", spectra, "-o", "out.fits", "--scheduler", address)
    assert result.exit_code == 2 and f"No Dask scheduler answers at {address}" in result.stderr
    assert not Path("out.fits").exists()


def test_a_scheduler_that_goes_away_gets_one_message_that_is_not_about_the_output(monkeypatch):
    monkeypatch.setattr(executors, "CONNECT_SECONDS", 2)
    settings = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=1, processes=False, host="127.0.0.1", protocol="tcp", scheduler_kwargs=settings
    ) as doomed:
        outcomes = ordered_map(abs, range(10**6), Workers(scheduler=doomed.scheduler_address))
        next(outcomes)
    with pytest.raises(InputError, match="scheduler went away") as caught:
        list(outcomes)
    assert caught.value.kind == "system"
