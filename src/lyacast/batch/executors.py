"""Executors for a job's tasks: processes on this machine through loky, or a Dask cluster."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from pkgutil import resolve_name
from shutil import rmtree
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from loky import ProcessPoolExecutor

from lyacast.errors import InputError, Refusal
from lyacast.version import __version__

CONNECT_SECONDS = 10
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


class Pool(NamedTuple):
    """An executor, how many tasks it can run just now, and a folder that it shares with this process."""

    executor: Executor
    size: Callable[[], int]
    scratch: str | None


@contextmanager
def local_pool(count: int) -> Iterator[Pool]:
    """Processes on this machine, which never outlive this one."""
    lifeline, held_end = Pipe(duplex=False)
    with lifeline, held_end, TemporaryDirectory(prefix="lyacast-", ignore_cleanup_errors=True) as scratch:
        executor = ProcessPoolExecutor(
            count, initializer=_start, initargs=(lifeline, scratch), env=_ONE_THREAD
        )
        try:
            yield Pool(executor, lambda: count, scratch)
        finally:
            executor.shutdown(kill_workers=True)


def _start(lifeline: Connection, scratch: str) -> None:
    def exit_with_parent() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()  # Nothing is ever sent: this ends when the parent does.
        rmtree(scratch, ignore_errors=True)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    threading.Thread(target=exit_with_parent, daemon=True).start()


@contextmanager
def cluster_pool(scheduler: Any) -> Iterator[Pool]:
    """A Dask cluster, by its address or its client. Workers may come and go."""
    try:
        from dask import config
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError as error:
        raise InputError("`Workers(scheduler=)` needs Dask: pip install 'lyacast[dask]'.") from error

    with ExitStack() as cleanup:
        cleanup.enter_context(config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}))
        client = scheduler
        if not isinstance(scheduler, Client):
            try:
                client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError) as error:
                advice = "Give the address that it printed on starting, such as tcp://HOST:8786."
                raise InputError(
                    f"No Dask scheduler answers at {scheduler}. {advice}", Refusal.SYSTEM
                ) from error
            log = logging.getLogger("distributed.client")
            log.disabled = True  # It would print tracebacks over a lost scheduler.
            cleanup.callback(setattr, log, "disabled", False)
            cleanup.callback(client.close)
        executor = client.get_executor(pure=False)
        try:
            _check_release(client)
            yield Pool(executor, lambda: max(1, sum(client.nthreads().values())), None)
        except KilledWorker as error:
            raise BrokenExecutor from error
        except Exception as error:
            if isinstance(error, CancelledError | CommClosedError) or client.status != "running":
                raise InputError("The Dask scheduler went away. Start it again.", Refusal.SYSTEM) from error
            raise
        finally:
            with suppress(Exception):  # There is nothing to cancel on a scheduler that is gone.
                executor.shutdown(wait=False)


def _check_release(client: Any) -> None:
    if not client.nthreads():
        print("Waiting for the cluster's first worker.", file=sys.stderr)
    # Through the standard library alone: a worker that cannot unpickle a task just exits.
    asked = client.submit(resolve_name, "lyacast.version:__version__", pure=False)
    if asked.exception() or asked.result() != __version__:
        raise InputError(
            f"The cluster cannot run this job ({asked.exception() or 'it has lyacast ' + asked.result()}). "
            f"Start its scheduler and workers from an environment with lyacast {__version__}.",
            Refusal.SYSTEM,
        )
