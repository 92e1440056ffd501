"""Progress on standard error: a bar in a terminal, a line now and then in a log, nothing for a short job."""

import sys
import time
from datetime import timedelta
from typing import Any, Self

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
        self._total, self._unit, self._show = total, unit, show
        self._count, self._share = 0, 0.0
        self._started = self._logged = time.monotonic()
        self._origin = (self._started, 0, 0.0)
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.stop()

    def advance(self, count: int, share: float | None = None, *, replayed: bool = False) -> None:
        """Add `count` objects, which are `share` of the total (by default, their number).

        Work `replayed` from an earlier run does not count towards the rate.
        """
        self._count += count
        self._share += count if share is None else share
        now = time.monotonic()
        if replayed:
            self._origin = (now, self._count, self._share)
        if not self._show or now < self._started + QUIET_SECONDS:
            return
        if sys.stderr.isatty():
            self._draw(self.describe())
        elif now > self._logged + LOG_EVERY_SECONDS:
            self._logged = now
            print(self.describe(), file=sys.stderr, flush=True)

    def describe(self) -> str:
        """Such as "12,800 spectra, 43%, 1,950 a second, 0:00:09 left"."""
        then, count, share = self._origin
        seconds = time.monotonic() - then
        parts = [f"{self._count:,} {self._unit}"] if self._unit else []
        if self._total:
            parts.append(f"{self._share / self._total:.0%}")
        if self._count > count and seconds > 0:
            rate = (self._count - count) / seconds
            parts.append(f"{rate:,.{0 if rate >= 10 else 2}f} a second")
        if self._total and self._share > share:
            left = seconds * max(0.0, self._total - self._share) / (self._share - share)
            parts.append(f"{timedelta(seconds=round(left))} left")
        return ", ".join(parts)

    def _draw(self, text: str) -> None:
        if self._bar is None:
            from rich import console, progress

            self._bar = progress.Progress(
                progress.BarColumn(),
                "{task.description}",
                console=console.Console(stderr=True),
                transient=True,
                redirect_stdout=False,
                refresh_per_second=4,
            )
            self._bar.add_task(text, total=self._total)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], description=text, completed=self._share)
