"""One function over many tasks, in order: here, on this machine's cores, or on a Dask cluster."""

from __future__ import annotations

import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from lyacast.batch.pool import Pool, WorkerLostError, WorkersError
from lyacast.errors import InputError

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

# About what starting workers costs, so a job that ends sooner is better done without them.
IN_PROCESS_SECONDS = 0.5
RESTARTS_FOR_ONE_TASK = 2
# One process reads a table for all the workers and cannot feed more; they would only cost memory.
MOST_TABLE_WORKERS = 4


@dataclass(frozen=True)
class Workers:
    """Where work runs. The default is every core, once a job proves long enough to need them.

    Attributes:
        count: the number of local processes; 1 works in this process.
        scheduler: a Dask scheduler's address, or a `distributed.Client`.
    """

    count: int | None = None
    scheduler: Any = None

    def __post_init__(self) -> None:
        if self.count is not None and self.scheduler is not None:
            raise InputError("Give --workers or --scheduler, not both: a cluster brings its own workers.")
        if self.count is not None and self.count < 1:
            raise InputError(f"The number of workers must be at least 1, not {self.count}.")


def ordered_map(
    function: Callable[[Task], Outcome],
    tasks: Iterable[Task],
    workers: Workers | None = None,
    *,
    most_workers: int = sys.maxsize,
) -> Generator[Outcome]:
    """Like `map`, in parallel. It draws only a few tasks ahead, and sends `function` once a worker.

    Linear algebra gets one thread wherever it runs, so that the place cannot change a result.
    `most_workers` bounds the memory of large tasks, however large the machine or cluster.
    """
    workers, tasks = workers or Workers(), iter(tasks)
    if workers.scheduler is not None:
        from lyacast.batch.dask_pool import DaskPool

        yield from _map_in_pool(lambda: DaskPool(function, workers.scheduler), tasks, most_workers)
        return
    if workers.count is None:
        yield from _map_briefly(function, tasks)
    next_two = [] if workers.count == 1 else list(islice(tasks, 2))
    count = min(workers.count or available_cores(), most_workers) if len(next_two) == 2 else 1
    tasks = chain(iter(next_two), tasks)
    del next_two  # Or they would stay in memory for the whole job.
    if count == 1:
        yield from (_run_here(function, task) for task in tasks)
    else:
        from lyacast.batch.local_pool import LocalPool

        yield from _map_in_pool(lambda: LocalPool(function, count), tasks, count)


def available_cores() -> int:
    """The cores that this process may use, within any container's or batch system's limit."""
    from loky import cpu_count

    return cpu_count()


def _run_here(function: Callable[[Task], Outcome], task: Task) -> Outcome:
    with threadpool_limits(1):
        return function(task)


def _map_briefly(function: Callable[[Task], Outcome], tasks: Iterator[Task]) -> Iterator[Outcome]:
    """Work in this process until the tasks have taken long enough to be worth starting workers."""
    spent = 0.0
    for task in tasks:
        start = time.perf_counter()
        outcome = _run_here(function, task)
        spent += time.perf_counter() - start
        yield outcome
        if spent > IN_PROCESS_SECONDS:
            return


def _map_in_pool(start_pool: Callable[[], Pool], tasks: Iterator[Any], most_workers: int) -> Iterator[Any]:
    """Keep a pool busy. If it loses a worker, give the unfinished tasks to a new one."""
    unfinished: deque[Any] = deque()
    restarts = 0
    while True:
        try:
            with closing(start_pool()) as pool:
                results = deque(pool.submit(task) for task in unfinished)
                while True:
                    ahead = 2 * min(pool.size(), most_workers) + 1
                    for task in islice(tasks, max(0, ahead - len(unfinished))):
                        unfinished.append(task)
                        results.append(pool.submit(task))
                    if not results:
                        return
                    outcome = results.popleft()()
                    unfinished.popleft()
                    restarts = 0
                    yield outcome
        except WorkerLostError as error:
            restarts += 1
            if restarts > RESTARTS_FOR_ONE_TASK:
                raise WorkersError(
                    "Workers keep dying, perhaps for lack of memory. Try again with fewer of them."
                ) from error
