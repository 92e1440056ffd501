"""What any pool of workers provides, and how it can fail."""

from collections.abc import Callable
from typing import Any, Protocol

from lyacast.errors import InputError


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
