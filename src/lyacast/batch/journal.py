"""Resuming: finished chunks are kept in one hidden file beside the output until the output is whole."""

from __future__ import annotations

import glob
import hashlib
import json
import struct
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from io import BytesIO
from pathlib import Path
from stat import S_ISDIR
from typing import Any, BinaryIO, Self

import numpy as np

from lyacast.batch.pool import WorkersError
from lyacast.batch.workers import Task, Workers, ordered_map
from lyacast.errors import InputError

Columns = dict[str, np.ndarray]

# Before each record: its place in the order, its length and its CRC-32.
_PREFIX = struct.Struct("<QQI")


def journal_path(output: str | Path) -> Path:
    return Path(output).with_name(f".{Path(output).name}.resume")


class Journal:
    """A context in which `map` can be resumed. Write the output inside it; success deletes the journal.

    The file is a line of JSON that describes the job, then a record of plain arrays for each
    finished task. A record that a kill cut short fails its checksum and is done again.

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
            self._path = journal_path(self._output)
            job = {**_flatten(meta), "input files": _fingerprint(map(Path, inputs))}
            self._header = json.dumps(job, default=str).encode() + b"\n"
            self.resumed = self._check_earlier_run()

    def __enter__(self) -> Self:
        if self.resumed and self._output is not None:
            # A killed run's half-written files all start with its process number.
            folder = self._output.parent
            for found in list(folder.glob(f".[0-9]*.partial.{glob.escape(self._output.name)}")):
                for half_written in folder.glob(f".{found.name.split('.')[1]}.partial.*"):
                    half_written.unlink(missing_ok=True)
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        self._cleanup.close()
        # Mending bad input changes the job, which a journal would then refuse.
        if error is None or (_is_bad_input(error) and not self.resumed):
            self.discard()

    def discard(self) -> None:
        """Forget the saved work."""
        if self._output is not None:
            with suppress(OSError):
                self._path.unlink()

    def map(
        self,
        function: Callable[[Task], Columns],
        tasks: Iterable[Task],
        workers: Workers | None = None,
        **limits: int,
    ) -> Iterator[Columns]:
        """`ordered_map`, giving saved outcomes in place of the tasks that an earlier run finished."""
        tasks = iter(tasks)
        # Closed on leaving the context, so that an error in the caller's loop stops the workers.
        fresh = self._cleanup.enter_context(closing(ordered_map(function, tasks, workers, **limits)))
        return self._map(tasks, fresh)

    def _map(self, tasks: Iterator[Task], fresh: Iterator[Columns]) -> Iterator[Columns]:
        """`fresh` is lazy, so it starts from whichever task the replay has reached."""
        done = 0
        if self.resumed:
            with closing(self._replay()) as saved:
                for outcome in saved:
                    next(tasks, None)
                    done, self.replaying = done + 1, True
                    yield outcome
        self.replaying = False
        for place, outcome in enumerate(fresh, done):
            if self._output is not None:
                self._append(place, outcome)
            yield outcome

    def _check_earlier_run(self) -> bool:
        try:
            with self._path.open("rb") as stream:
                earlier = json.loads(stream.readline())
        except (OSError, ValueError):
            return False
        now = json.loads(self._header)
        if changed := sorted(key for key in {*earlier, *now} if repr(earlier.get(key)) != repr(now.get(key))):
            raise InputError(
                f"An unfinished run for {self._output} differs from this one in: {', '.join(changed)}. "
                f"Repeat that run to finish it, choose another output, or delete {self._path} to start again."
            )
        return True

    def _replay(self) -> Generator[Columns]:
        with self._path.open("r+b") as stream:
            stream.readline()
            place, end = 0, stream.tell()
            while record := _read_record(stream, place):
                place, end = place + 1, stream.tell()
                yield _decode(record)
            stream.truncate(end)

    def _append(self, place: int, outcome: Columns) -> None:
        record = _encode(outcome)
        try:
            if place == 0:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._path.write_bytes(self._header)
            with self._path.open("ab") as stream:
                stream.write(_PREFIX.pack(place, len(record), zlib.crc32(record)))
                stream.write(record)
        except OSError as error:
            raise InputError(f"Cannot write {self._output}: {error.strerror or error}.") from error


def _is_bad_input(error: BaseException) -> bool:
    """As against a fault of the workers or the disk, or an interruption."""
    outside = isinstance(error, WorkersError) or isinstance(error.__cause__, OSError)
    return isinstance(error, InputError) and not outside


def _read_record(stream: BinaryIO, place: int) -> bytes | None:
    """The next record, if it is whole and is the one expected."""
    prefix = stream.read(_PREFIX.size)
    if len(prefix) < _PREFIX.size:
        return None
    its_place, length, checksum = _PREFIX.unpack(prefix)
    if its_place != place or length > Path(stream.name).stat().st_size:
        return None
    record = stream.read(length)
    return record if zlib.crc32(record) == checksum else None


def _encode(columns: Columns) -> memoryview:
    stream = BytesIO()
    for array in (np.array(list(columns), dtype=str), *columns.values()):
        np.save(stream, array, allow_pickle=False)
    return stream.getbuffer()


def _decode(record: bytes) -> Columns:
    stream = BytesIO(record)
    return {str(name): np.load(stream) for name in np.load(stream)}


def _flatten(meta: Mapping[str, Any]) -> dict[str, Any]:
    """Nested settings at one level, so that a refusal can name the one that changed."""
    flat: dict[str, Any] = {}
    for key, value in meta.items():
        nested = _flatten(value) if isinstance(value, Mapping) else {"": value}
        prefix = "" if key == "settings" else key
        flat |= {f"{prefix} {inner}".strip(): item for inner, item in nested.items()}
    return flat


def _fingerprint(inputs: Iterable[Path]) -> str:
    """A digest of each file's name, size and time of last change, in order."""
    digest = hashlib.sha256()
    for path in inputs:
        digest.update(repr((str(path.absolute()), _state(path))).encode())
    return digest.hexdigest()


def _state(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return None
    if S_ISDIR(status.st_mode):
        return _fingerprint(sorted(path.glob("[!.]*")))
    return status.st_size, status.st_mtime_ns
