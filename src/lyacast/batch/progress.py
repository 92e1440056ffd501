"""Progress on standard error: a bar in a terminal, a line now and then in a log, nothing for a short job."""

import time
from typing import Self

from rich import progress
from rich.console import Console

QUIET_SECONDS = 1.0
LOG_EVERY_SECONDS = 30.0


class Progress:
    """Counts finished objects, and shows their rate and the time left.

    Args:
        total: the size of the job, in the measure of `advance`'s `share`; None if unknown.
        unit: what is counted, in the plural; "" for work that has only a share.
        show: False keeps it silent.
    """

    def __init__(self, total: float | None, unit: str, *, show: bool = True) -> None:
        console = Console(stderr=True, quiet=not show)
        self._bar = progress.Progress(
            *([progress.BarColumn()] if console.is_terminal else []),
            progress.TaskProgressColumn(),
            "{task.description}",
            progress.TimeRemainingColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
            speed_estimate_period=300,
            get_time=time.monotonic,
        )
        self._task, self._unit, self._count = self._bar.add_task("", total=total), unit, 0
        self._show_after = time.monotonic() + (QUIET_SECONDS if console.is_terminal else LOG_EVERY_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.live.stop()

    def advance(self, count: int, share: float | None = None, *, replayed: bool = False) -> None:
        """Add `count` objects, which are `share` of the total (by default, their number).

        Work `replayed` from an earlier run does not count towards the rate.
        """
        self._count += count
        self._bar.advance(self._task, count if share is None else share)
        task = self._bar.tasks[0]
        if replayed:
            self._bar.reset(self._task, completed=int(task.completed))
        if self._unit and task.speed:
            rate = task.speed * self._count / task.completed
            self._bar.update(self._task, description=f"{self._count:,} {self._unit}, {rate:,.1f} a second")
        if time.monotonic() < self._show_after:
            return
        if self._bar.console.is_terminal:
            self._bar.start()
        else:
            self._bar.console.print(self._bar.get_renderable())
            self._show_after = time.monotonic() + LOG_EVERY_SECONDS
