"""Resuming: each finished chunk is kept in a hidden folder beside the output until the output is whole."""

import glob
import hashlib
import json
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np

from lyacast.batch.workers import Task, Workers, ordered_map
from lyacast.errors import InputError, Refusal
from lyacast.io.atomic import atomic_path
from lyacast.io.tables.read import files_of

Arrays = dict[str, np.ndarray]
# So many of a job's files, if small, are compared byte for byte: an edit can keep a file's size and time.
_COMPARED_FILES, _COMPARED_BYTES = 8, 2**24


def journal_path(output: str | Path) -> Path:
    return Path(output).with_name(f".{Path(output).name}.resume")


class Journal:
    """A context in which `map` can be resumed. Write the output inside it; success deletes the journal.

    Only one run at a time can enter it for an output.

    Args:
        output: the file that the job makes. With None, nothing is saved.
        meta: every setting that changes a result or where one task ends and the next begins.
        inputs: every file or folder that the job reads, with those that options name last.

    Attributes:
        resumed: whether an earlier run left work.
        replaying: whether the latest outcome came from that run.
    """

    def __init__(
        self, output: str | Path | None, *, meta: Mapping[str, Any], inputs: Iterable[str | Path]
    ) -> None:
        self._output = None if output is None else Path(output)
        self._cleanup, self._lock = ExitStack(), ExitStack()
        self.resumed = self.replaying = False
        if self._output is not None:
            self._folder = journal_path(self._output)
            self._job = {key: json.dumps(value, default=str) for key, value in _flattened(meta).items()}
            files = [file for source in inputs for file in files_of(source)]
            self._job["input files"] = _fingerprint(files)
            self._job |= {f"the content of {file.name}": _content(file) for file in files[-_COMPARED_FILES:]}

    def __enter__(self) -> Self:
        if self._output is not None:
            with ExitStack() as lock:
                lock.enter_context(_locked(self._output))
                self.resumed = self._continues_earlier_run(self._output)
                self._lock = lock.pop_all()
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        with self._lock:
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
        # A killed run's half-written files all start with its process number.
        for found in list(output.parent.glob(f".[0-9]*.partial.{glob.escape(output.name)}")):
            for half_written in output.parent.glob(f".{found.name.split('.')[1]}.partial.*"):
                half_written.unlink(missing_ok=True)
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


@contextmanager
def _locked(output: Path) -> Iterator[None]:
    """Refuse a second live run. The system frees a killed run's lock, so its file blocks nothing."""
    from filelock import FileLock, Timeout

    path = output.with_name(f".{output.name}.lock")
    with ExitStack() as held:
        try:
            held.enter_context(FileLock(path, blocking=False))
        except Timeout:
            message = f"Another run is writing {output}. Wait for it, stop it, or choose another output."
            raise InputError(message, Refusal.OUTPUT_TAKEN) from None
        except OSError:
            pass  # Some clusters' disks have no locks. If this one cannot be written, writing will say so.
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()  # While it is held, or it could be the next run's.


def _flattened(meta: Mapping[str, Any]) -> dict[str, Any]:
    """Nested settings at one level, so that a refusal can name the one that changed."""
    flat: dict[str, Any] = {}
    for key, value in meta.items():
        nested = _flattened(value) if isinstance(value, Mapping) else {"": value}
        prefix = "" if key == "settings" else key
        flat |= {f"{prefix} {inner}".strip(): item for inner, item in nested.items()}
    return flat


def _content(path: Path) -> str:
    with suppress(OSError):
        if path.is_file() and path.stat().st_size <= _COMPARED_BYTES:
            return hashlib.sha256(path.read_bytes()).hexdigest()
    return ""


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
