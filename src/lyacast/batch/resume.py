"""Resuming: each finished chunk is kept in a hidden folder beside the output until the output is whole."""

import glob
import hashlib
import json
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np

from lyacast.batch.workers import Task, Workers, ordered_map
from lyacast.errors import InputError, Refusal
from lyacast.io.atomic import atomic_path

Arrays = dict[str, np.ndarray]


def journal_path(output: str | Path) -> Path:
    return Path(output).with_name(f".{Path(output).name}.resume")


class Journal:
    """A context in which `map` can be resumed. Write the output inside it; success deletes the journal.

    Args:
        output: the file that the job makes. With None, nothing is saved.
        meta: every setting that changes a result or where one task ends and the next begins.
        inputs: the files or folders that the job reads.

    Attributes:
        resumed: whether an earlier run left work.
        replaying: whether the latest outcome came from that run.
    """

    def __init__(self, output: str | Path | None, *, meta: Mapping[str, Any], inputs: Iterable[Path]) -> None:
        self._output = None if output is None else Path(output)
        self._cleanup = ExitStack()
        self.resumed = self.replaying = False
        if self._output is not None:
            self._folder = journal_path(self._output)
            self._job = {key: json.dumps(value, default=str) for key, value in _flattened(meta).items()}
            self._job["input files"] = _fingerprint(inputs)
            self.resumed = self._continues_earlier_run(self._output)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        self._cleanup.close()
        # Mending bad input changes the job, which a journal would then refuse.
        is_bad_input = isinstance(error, InputError) and error.kind is not Refusal.SYSTEM
        if error is None or (is_bad_input and not self.resumed):
            self.discard()

    def discard(self) -> None:
        if self._output is not None:
            shutil.rmtree(self._folder, ignore_errors=True)

    def map(
        self,
        function: Callable[[Task], Arrays],
        tasks: Iterable[Task],
        workers: Workers | None = None,
        *,
        most_workers: int = sys.maxsize,
    ) -> Iterator[Arrays]:
        """`ordered_map`, giving saved outcomes in place of the tasks that an earlier run finished."""
        tasks, done = iter(tasks), 0
        while self.resumed and (saved := self._load(done)) is not None:
            next(tasks, None)
            done, self.replaying = done + 1, True
            yield saved
        self.replaying = False
        # Closed on leaving the context, so that an error in the caller's loop stops the workers.
        fresh = ordered_map(function, tasks, workers, most_workers=most_workers)
        for place, outcome in enumerate(self._cleanup.enter_context(closing(fresh)), done):
            if self._output is not None:
                self._save(place, outcome)
            yield outcome

    def _continues_earlier_run(self, output: Path) -> bool:
        try:
            earlier = json.loads((self._folder / "job.json").read_text())
        except (OSError, ValueError):
            self.discard()  # Chunks of an unknown job.
            return False
        if changed := sorted(key for key in earlier | self._job if earlier.get(key) != self._job.get(key)):
            raise InputError(
                f"An unfinished run for {output} differs from this one in: {', '.join(changed)}. Repeat that "
                f"run to finish it, choose another output, or delete {self._folder} to start again.",
                Refusal.OUTPUT_TAKEN,
            )
        # A killed run's half-written files all start with its process number.
        for found in list(output.parent.glob(f".[0-9]*.partial.{glob.escape(output.name)}")):
            for half_written in output.parent.glob(f".{found.name.split('.')[1]}.partial.*"):
                half_written.unlink(missing_ok=True)
        return True

    def _load(self, place: int) -> Arrays | None:
        """A chunk that is missing, or that fails its checksum, is done again with all after it."""
        try:
            with (self._folder / f"{place}.npz").open("rb") as file, np.load(file) as saved:
                return {name: saved[f"arr_{number}"] for number, name in enumerate(saved["names"].tolist())}
        except (OSError, ValueError, LookupError, EOFError, RuntimeError, BadZipFile):
            return None

    def _save(self, place: int, outcome: Arrays) -> None:
        if place == 0:
            with atomic_path(self._folder / "job.json") as scratch:
                scratch.write_text(json.dumps(self._job, indent=2))
        with atomic_path(self._folder / f"{place}.npz") as scratch:
            np.savez(scratch, *outcome.values(), names=list(outcome))


def _flattened(meta: Mapping[str, Any]) -> dict[str, Any]:
    """Nested settings at one level, so that a refusal can name the one that changed."""
    flat: dict[str, Any] = {}
    for key, value in meta.items():
        nested = _flattened(value) if isinstance(value, Mapping) else {"": value}
        prefix = "" if key == "settings" else key
        flat |= {f"{prefix} {inner}".strip(): item for inner, item in nested.items()}
    return flat


def _fingerprint(inputs: Iterable[Path]) -> str:
    """A digest of each file's name, size and time of last change, in order."""
    digest = hashlib.sha256()
    for path in inputs:
        if path.is_file():
            status = path.stat()
            digest.update(repr((str(path.absolute()), status.st_size, status.st_mtime_ns)).encode())
        else:
            digest.update(f"{path.absolute()}{_fingerprint(sorted(path.glob('[!.]*')))}".encode())
    return digest.hexdigest()
