"""Side-by-side timing."""

import importlib
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Comparison:
    """One job done by lyacast and by a baseline. `target` is the least ratio that we aim for."""

    job: str
    baseline: str
    ours_seconds: float
    baseline_seconds: float
    target: float | None = None
    note: str = ""

    @property
    def ratio(self) -> float:
        return self.baseline_seconds / self.ours_seconds


def measured(topic: str) -> list[Comparison]:
    return list(importlib.import_module(f"benchmarks.{topic}").measure())


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest wall-clock time of several runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)
