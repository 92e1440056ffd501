"""Workers on a Dask cluster."""

import logging
import pickle
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any

from threadpoolctl import threadpool_limits

from lyacast.batch.pool import WorkerLostError, WorkersError
from lyacast.version import __version__

CONNECT_SECONDS = 10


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
        try:
            self._function = self._send(cloudpickle.dumps(function))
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
            log = logging.getLogger("distributed.client")
            log.disabled = True  # It would print tracebacks over a lost scheduler.
            self._client.close()
            log.disabled = False

    def _send(self, function: bytes) -> Any:
        """Check the cluster, and load the function in a task, which Dask can redo if a worker is lost."""
        with self._faults():
            if not self._client.nthreads():
                print("Waiting for the cluster's first worker.", file=sys.stderr)
            # Through the standard library alone: a worker that cannot unpickle a task just exits.
            version = self._submit(resolve_name, "lyacast.version:__version__")
            fault = version.exception()
            if not fault and version.result() != __version__:
                fault = f"it has lyacast {version.result()}"
            if not fault:
                loaded = self._submit(_load_on_cluster, function)
                fault = loaded.exception()
        if fault:
            cause = " ".join(str(getattr(fault, "__cause__", None) or fault).split())[:200]
            raise WorkersError(
                f"The cluster cannot run this job ({cause}). Start its scheduler and workers from an "
                f"environment with lyacast {__version__}."
            )
        return loaded

    def _submit(self, *call: Any) -> Any:
        from dask import config

        with self._faults(), config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}):
            return self._client.submit(*call, pure=False)

    @contextmanager
    def _faults(self) -> Iterator[None]:
        from distributed import KilledWorker

        try:
            yield
        except KilledWorker as error:
            raise WorkerLostError from error
        except Exception as error:
            if isinstance(error, CancelledError) or self._client.status != "running":
                raise WorkersError("The Dask scheduler went away. Start it again.") from error
            raise


def _load_on_cluster(function: bytes) -> Any:
    return pickle.loads(function)


def _run_on_cluster(function: Callable[[Any], Any], task: bytes) -> Any:
    threadpool_limits(1)  # Not restored afterwards, since the worker's other threads share the setting.
    return function(pickle.loads(task))
