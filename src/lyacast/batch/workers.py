"""One function over many tasks, in order: here, on this machine's cores, or on a Dask cluster."""

import os
import pickle
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle
from loky import cpu_count
from threadpoolctl import threadpool_limits

from lyacast.batch.executors import Pool, cluster_pool, local_pool
from lyacast.errors import InputError, Refusal

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

# About what starting workers costs, so a job that ends sooner is better done without them.
IN_PROCESS_SECONDS = 1.0
RESTARTS_FOR_ONE_TASK = 2


@dataclass(frozen=True)
class Workers:
    """Where work runs. The default is every core, once a job proves long enough to need them.

    Attributes:
        count: the number of local processes; 1 works in this process.
        scheduler: a Dask scheduler's address, or a `distributed.Client`.

    Example:
        >>> import lyacast
        >>> lyacast.Workers(2)
        Workers(count=2, scheduler=None)
    """

    count: int | None = None
    scheduler: Any = None

    def __post_init__(self) -> None:
        if self.count is not None and self.scheduler is not None:
            raise InputError("Give `count=` or `scheduler=`, not both: a cluster brings its own workers.")
        if self.count is not None and self.count < 1:
            raise InputError(f"The number of workers must be at least 1, not {self.count}.")


def ordered_map(
    function: Callable[[Task], Outcome],
    tasks: Iterable[Task],
    workers: Workers | None = None,
    *,
    most_workers: int = sys.maxsize,
) -> Generator[Outcome]:
    """Like `map`, in parallel. It draws only a few tasks ahead, so memory stays flat.

    Linear algebra gets one thread wherever it runs, so that the place cannot change a result.
    `most_workers` bounds the memory of large tasks, however large the machine or cluster.
    """
    workers, tasks = workers or Workers(), iter(tasks)
    if workers.scheduler is not None:
        yield from _map_in_pool(partial(cluster_pool, workers.scheduler), function, tasks, most_workers)
        return
    count = min(workers.count or cpu_count(), most_workers)
    if workers.count is None or count == 1:
        yield from _map_here(function, tasks, IN_PROCESS_SECONDS if count > 1 else float("inf"))
    next_two = deque(islice(tasks, 2))
    if len(next_two) < 2:
        yield from _map_here(function, iter(next_two), float("inf"))
    else:
        tasks = chain((next_two.popleft() for _ in range(2)), tasks)
        yield from _map_in_pool(partial(local_pool, count), function, tasks, count)


def _map_here(
    function: Callable[[Task], Outcome], tasks: Iterator[Task], seconds: float
) -> Iterator[Outcome]:
    """Work in this process until the tasks have taken this long."""
    for task in tasks:
        start = time.perf_counter()
        with threadpool_limits(1):
            outcome = function(task)
        seconds -= time.perf_counter() - start
        yield outcome
        if seconds < 0:
            return


def _map_in_pool(
    start_pool: Callable[[], AbstractContextManager[Pool]],
    function: Callable[[Any], Any],
    tasks: Iterator[Any],
    most_workers: int,
) -> Iterator[Any]:
    """Keep a pool busy. If it loses a worker, give the unfinished tasks to a new one."""
    # As bytes, since Dask would search a task's lists and tuples for its own keys.
    packed, packed_tasks = cloudpickle.dumps(function), (pickle.dumps(task, 5) for task in tasks)
    unfinished: deque[bytes] = deque()
    restarts = 0
    while True:
        try:
            with start_pool() as pool:
                futures: deque[Future[bytes | Path]] = deque()
                while True:
                    ahead = 2 * min(pool.size(), most_workers) + 1
                    unfinished.extend(islice(packed_tasks, max(0, ahead - len(unfinished))))
                    for task in list(unfinished)[len(futures) :]:
                        futures.append(pool.executor.submit(_run, packed, task, pool.scratch))
                    if not futures:
                        return
                    outcome = _collected(futures.popleft().result())
                    unfinished.popleft()
                    restarts = 0
                    yield outcome
        except BrokenExecutor as error:
            restarts += 1
            if restarts > RESTARTS_FOR_ONE_TASK:
                message = "Workers keep dying, perhaps for lack of memory. Try again with fewer of them."
                raise InputError(message, Refusal.SYSTEM) from error


_unpacked = lru_cache(maxsize=1)(pickle.loads)


def _run(function: bytes, task: bytes, scratch: str | None) -> bytes | Path:
    """A local worker answers through a file: killed in the middle of a message, it would block the pipe."""
    work = _unpacked(function)
    threadpool_limits(1)  # Not restored afterwards, since a cluster worker's other threads share the setting.
    outcome = pickle.dumps(work(pickle.loads(task)), 5)
    if scratch is None:
        return outcome
    try:
        handle, name = tempfile.mkstemp(dir=scratch)
        with os.fdopen(handle, "wb") as parcel:
            parcel.write(outcome)
    except OSError as error:
        message = f"Cannot write to the temporary folder: {error.strerror}. Make room, or set TMPDIR."
        raise InputError(message, Refusal.SYSTEM) from error
    return Path(name)


def _collected(answer: bytes | Path) -> Any:
    if isinstance(answer, bytes):
        return pickle.loads(answer)
    outcome = pickle.loads(answer.read_bytes())
    answer.unlink()
    return outcome
