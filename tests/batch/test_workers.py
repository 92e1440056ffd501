import os
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from itertools import count, islice

import numpy as np
import psutil
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from lyacast.batch import workers as workers_module
from lyacast.batch.workers import Workers, ordered_map
from lyacast.errors import InputError


def pool_processes():
    return [child for child in psutil.Process().children() if "LokyProcess" in " ".join(child.cmdline())]


def test_workers_keep_order_draw_few_tasks_ahead_and_leave_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    endless = count()
    outcomes = ordered_map(lambda n: (n * n, os.getpid()), endless, Workers(2))
    squares, pids = zip(*islice(outcomes, 20), strict=True)
    assert len(pool_processes()) == 2
    outcomes.close()
    assert squares == tuple(n * n for n in range(20))
    assert os.getpid() not in pids
    assert next(endless) <= 25
    assert not pool_processes() and not list(tmp_path.iterdir())


def test_a_short_job_stays_in_this_process_and_a_long_one_moves_out(monkeypatch):
    monkeypatch.setattr(workers_module, "cpu_count", lambda: 2)
    monkeypatch.setattr(workers_module, "IN_PROCESS_SECONDS", 1e9)
    assert set(ordered_map(lambda _: os.getpid(), range(9))) == {os.getpid()}
    assert list(ordered_map(lambda _: os.getpid(), [0], Workers(4))) == [os.getpid()]
    monkeypatch.setattr(workers_module, "IN_PROCESS_SECONDS", 0)
    numbers, pids = zip(*ordered_map(lambda n: (n, os.getpid()), range(9)), strict=True)
    assert numbers == tuple(range(9))
    assert [pid == os.getpid() for pid in pids] == [True] + 8 * [False]


@pytest.mark.parametrize("workers", [Workers(1), Workers(2)])
def test_linear_algebra_gets_one_thread(workers, monkeypatch):
    def threads(_):
        np.eye(2) @ np.eye(2)
        return max(library["num_threads"] for library in threadpool_info())

    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    with threadpool_limits(2):
        assert list(ordered_map(threads, range(2), workers)) == [1, 1]
        assert threads(None) == 2


def test_a_killed_worker_costs_no_task(tmp_path):
    def die_once(n):
        if n == 3 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return n

    assert list(ordered_map(die_once, range(12), Workers(2))) == list(range(12))
    assert (tmp_path / "died").exists()


def test_a_worker_killed_while_large_messages_travel_costs_no_task():
    def kill_one():
        with suppress(IndexError, psutil.Error):
            pool_processes()[0].kill()

    tasks, sums = (np.full(10**6, n) for n in range(24)), []
    for outcome in ordered_map(np.negative, tasks, Workers(2)):
        sums.append(outcome[-1])
        if len(sums) % 8 == 1:
            threading.Timer(0.001 * len(sums), kill_one).start()
    assert sums == [-n for n in range(24)]


def test_a_task_that_always_kills_its_worker_stops_the_job(monkeypatch):
    monkeypatch.setattr(workers_module, "RESTARTS_FOR_ONE_TASK", 1)
    with pytest.raises(InputError, match="keep dying"):
        list(ordered_map(lambda _: os._exit(1), range(3), Workers(2)))
    assert not pool_processes()


def test_bad_input_in_a_worker_keeps_its_message():
    def refuse(n):
        raise InputError(f"Row {n} is wrong.")

    with pytest.raises(InputError, match=r"^Row 0 is wrong\.$"):
        list(ordered_map(refuse, range(3), Workers(2)))


def test_workers_die_with_their_parent(tmp_path):
    script = """
import os, time
from lyacast.batch.workers import Workers, ordered_map
def wait(_):
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(600)
list(ordered_map(wait, range(4), Workers(2)))
"""
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, env=environment) as parent:
        busy = {int(parent.stdout.readline()) for _ in range(2)}
        assert busy <= {child.pid for child in psutil.Process(parent.pid).children()}
        parent.kill()
        parent.communicate(timeout=60)  # The pipe ends only when every process that holds it has.
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("settings", [{"count": 0}, {"count": 2, "scheduler": "tcp://127.0.0.1:1"}])
def test_contradictory_workers_are_refused(settings):
    with pytest.raises(InputError):
        Workers(**settings)
