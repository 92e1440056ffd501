"""Workers on this machine, through loky."""

import os
import pickle
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from errno import EDQUOT, ENOSPC
from functools import cache
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from shutil import rmtree
from tempfile import TemporaryDirectory
from typing import Any

import cloudpickle
from loky import ProcessPoolExecutor
from loky.process_executor import TerminatedWorkerError

from lyacast.batch.pool import WorkerLostError, WorkersError

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


class LocalPool:
    """Processes on this machine, which never outlive this one.

    Tasks and outcomes travel through files: a worker killed halfway through a long message
    would leave the pool waiting on its pipe for ever.
    """

    def __init__(self, function: Callable[[Any], Any], count: int) -> None:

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

    def exit_with_parent() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()  # Nothing is ever sent: this ends when the parent does.
        rmtree(folder, ignore_errors=True)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    threading.Thread(target=exit_with_parent, daemon=True).start()
