"""The two kinds of worker pool behind `ordered_map`: loky's processes and Dask's cluster."""

from __future__ import annotations

import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from threadpoolctl import threadpool_limits

from lyacast.errors import InputError
from lyacast.version import __version__

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
CONNECT_SECONDS = 10


class WorkerLostError(Exception):
    """A worker died and took a task with it."""


class WorkersError(InputError):
    """The workers failed, not the input, so the same job may yet succeed."""


class Pool(Protocol):
    """Workers that all hold one function."""

    def size(self) -> int:
        """How many tasks can run at once, just now."""

    def submit(self, task: Any) -> Callable[[], Any]:
        """Start a task. Calling the result waits for its outcome."""

    def close(self) -> None:
        """Stop at once, abandoning unfinished tasks."""


def available_cores() -> int:
    """The cores that this process may use, within any container's or batch system's limit."""
    from loky import cpu_count

    return cpu_count()


class LocalPool:
    """Processes on this machine, which never outlive this one.

    Tasks and outcomes travel through files: a worker killed halfway through a long message
    would leave the pool waiting on its pipe for ever.
    """

    def __init__(self, function: Callable[[Any], Any], count: int) -> None:
        from multiprocessing import Pipe
        from tempfile import TemporaryDirectory

        import cloudpickle
        from loky import ProcessPoolExecutor

        self._count, self._submitted = count, 0
        with self._faults(), ExitStack() as cleanup:
            scratch = TemporaryDirectory(prefix="lyacast-", ignore_cleanup_errors=True)
            self._folder = Path(cleanup.enter_context(scratch))
            (self._folder / "function").write_bytes(cloudpickle.dumps(function))
            lifeline, _ = (cleanup.enter_context(end) for end in Pipe(duplex=False))
            self._executor = ProcessPoolExecutor(
                count, initializer=_start_local_worker, initargs=(lifeline, self._folder), env=ONE_THREAD
            )
            cleanup.callback(self._executor.shutdown, kill_workers=True)
            self._cleanup = cleanup.pop_all()

    def size(self) -> int:
        return self._count

    def submit(self, task: Any) -> Callable[[], Any]:
        self._submitted += 1
        parcel = self._folder / str(self._submitted)
        with self._faults():
            _pack(task, parcel)
            future = self._executor.submit(_run_parcel, parcel)

        def outcome() -> Any:
            with self._faults():
                future.result()
                return _unpack(parcel)

        return outcome

    def close(self) -> None:
        self._cleanup.close()

    @contextmanager
    def _faults(self) -> Iterator[None]:
        from errno import EDQUOT, ENOSPC

        from loky.process_executor import TerminatedWorkerError

        try:
            yield
        except TerminatedWorkerError as error:
            raise WorkerLostError from error
        except OSError as error:
            if error.errno not in (ENOSPC, EDQUOT):
                raise
            raise WorkersError(
                "The temporary folder is full. Make room, or set TMPDIR to another."
            ) from error


def _pack(value: Any, parcel: Path) -> None:
    with parcel.open("wb") as stream:
        pickle.dump(value, stream, pickle.HIGHEST_PROTOCOL)


def _unpack(parcel: Path) -> Any:
    with parcel.open("rb") as stream:
        value = pickle.load(stream)
    parcel.unlink()
    return value


@cache
def _function_in(folder: Path) -> Callable[[Any], Any]:
    return pickle.loads((folder / "function").read_bytes())


def _run_parcel(parcel: Path) -> None:
    _pack(_function_in(parcel.parent)(_unpack(parcel)), parcel)


def _start_local_worker(lifeline: Connection, folder: Path) -> None:
    from shutil import rmtree

    def exit_with_parent() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()  # Nothing is ever sent: this ends when the parent does.
        rmtree(folder, ignore_errors=True)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    threading.Thread(target=exit_with_parent, daemon=True).start()


class DaskPool:
    """A Dask cluster, whose workers may come and go."""

    def __init__(self, function: Callable[[Any], Any], scheduler: Any) -> None:
        try:
            import cloudpickle
            from distributed import Client
        except ImportError as error:
            raise WorkersError("--scheduler needs Dask: pip install 'lyacast[dask]'.") from error

        self._owns_client = not isinstance(scheduler, Client)
        try:
            self._client = (
                Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
                if self._owns_client
                else scheduler
            )
        except (OSError, ValueError) as error:
            raise WorkersError(
                f"No Dask scheduler answers at {scheduler}. Give the address that it printed on starting, "
                "such as tcp://HOST:8786."
            ) from error
        self._size, self._size_time = 1, -float("inf")
        # A task, unlike scattered data, can be run again when the worker that held it is lost.
        self._function = self._submit(_load_on_cluster, cloudpickle.dumps(function), __version__)
        try:
            self._await_function()
        except BaseException:
            self.close()
            raise

    def size(self) -> int:
        if time.monotonic() > self._size_time + 1:
            with self._faults():
                self._size, self._size_time = max(1, sum(self._client.nthreads().values())), time.monotonic()
        return self._size

    def submit(self, task: Any) -> Callable[[], Any]:
        # As bytes, since Dask would search a task's lists and tuples for its own keys.
        future = self._submit(_run_on_cluster, self._function, pickle.dumps(task, pickle.HIGHEST_PROTOCOL))

        def outcome() -> Any:
            with self._faults():
                return future.result()

        return outcome

    def close(self) -> None:
        if self._owns_client:
            self._client.close()

    def _await_function(self) -> None:
        with self._faults():
            if not self._client.nthreads():
                print("Waiting for the cluster's first worker.", file=sys.stderr)
            error = self._function.exception()
        if error is not None:
            cause = " ".join(str(error.__cause__ or error).split())[:200]
            raise WorkersError(
                f"The cluster cannot run this job ({cause}). Start its scheduler and workers from an "
                f"environment with lyacast {__version__}."
            )

    def _submit(self, *call: Any) -> Any:
        from dask import config

        with self._faults(), config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}):
            return self._client.submit(*call, pure=False)

    @contextmanager
    def _faults(self) -> Iterator[None]:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        try:
            yield
        except KilledWorker as error:
            raise WorkerLostError from error
        except Exception as error:
            if isinstance(error, CancelledError) or self._client.status != "running":
                raise WorkersError("The Dask scheduler went away. Start it again.") from error
            raise


def _load_on_cluster(function: bytes, version: str) -> Any:
    if version != __version__:
        raise RuntimeError(f"it has lyacast {__version__}")
    return pickle.loads(function)


def _run_on_cluster(function: Callable[[Any], Any], task: bytes) -> Any:
    threadpool_limits(1)  # Not restored afterwards, since the worker's other threads share the setting.
    return function(pickle.loads(task))
