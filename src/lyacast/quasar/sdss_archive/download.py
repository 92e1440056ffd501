"""Downloading SDSS spectra from the Science Archive Server."""

import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lyacast.errors import InputError
from lyacast.io.atomic import atomic_path
from lyacast.io.fits import open_fits
from lyacast.io.spectra.sdss import is_spec, parse_sdss_name, sdss_name
from lyacast.limits import check_size

ARCHIVE = "https://data.sdss.org/sas"
# The BOSS reduction in each release. The earlier plates are in reductions 26, 103 and 104 of them all.
RELEASES = {"dr14": "v5_10_0", "dr16": "v5_13_0", "dr17": "v5_13_2"}
MAX_CONNECTIONS = 16
_FIRST_BOSS_PLATE = 3500
_MAX_FILE_BYTES = 2**26
_TIMEOUT_SECONDS = 30
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 1.0, 60.0
_UNANSWERED_IN_A_ROW = 8


@dataclass(frozen=True)
class Fetched:
    """The outcome of a download.

    Attributes:
        paths: the spectra now on disk, in the order asked for.
        cached: how many of them were there already.
        failed: the reason for each plate-MJD-fibre that is missing.
    """

    paths: tuple[Path, ...]
    cached: int
    failed: dict[str, str]


def sdss_urls(name: str, *, release: str = "dr17", archive: str = ARCHIVE) -> list[str]:
    """Where the archive may keep a spectrum's "lite" file, which lacks only the single exposures."""
    if release not in RELEASES:
        raise InputError(f"The release must be one of {', '.join(RELEASES)}, not {release}.")
    if not archive.startswith(("http://", "https://")):
        raise InputError(f"The archive must be an address such as {ARCHIVE}, not {archive}.")
    plate, mjd, fiber = _plate_mjd_fiber(name)
    runs = (
        [("eboss", RELEASES[release])]
        if plate >= _FIRST_BOSS_PLATE
        else [("sdss", run) for run in (26, 103, 104)]
    )
    file = f"{plate:04d}/spec-{sdss_name(plate, mjd, fiber)}.fits"
    return [
        f"{archive.rstrip('/')}/{release}/{survey}/spectro/redux/{run}/spectra/lite/{file}"
        for survey, run in runs
    ]


def fetch_sdss(
    names: str | Iterable[str],
    folder: str | Path,
    *,
    release: str = "dr17",
    archive: str = ARCHIVE,
    connections: int = 4,
    retries: int = 4,
    progress: Callable[[float], object] | None = None,
) -> Fetched:
    """Download spectra named as "7102-56666-0129" into a folder, skipping those that it already holds whole.

    A file appears only once it is complete and reads as an SDSS spectrum, so an interrupted run is resumed by
    repeating it. Passing failures are retried after growing pauses. `progress` gets the fraction done.
    """
    check_size(connections, MAX_CONNECTIONS, "connections")
    wanted = list(
        dict.fromkeys(sdss_name(*_plate_mjd_fiber(n)) for n in ([names] if isinstance(names, str) else names))
    )
    urls = {name: sdss_urls(name, release=release, archive=archive) for name in wanted}
    paths = {name: Path(folder).expanduser() / f"spec-{name}.fits" for name in wanted}
    missing = [name for name in wanted if not _is_whole(paths[name])]

    failed = {}
    client, pool = _Client(max(retries, 0)), ThreadPoolExecutor(connections)
    try:
        reasons = pool.map(lambda name: client.download(urls[name], paths[name]), missing)
        for done, (name, reason) in enumerate(zip(missing, reasons, strict=True), 1):
            if reason:
                failed[name] = reason
            if progress:
                progress(done / len(missing))
    finally:
        client.stopped.set()
        pool.shutdown(cancel_futures=True)
        client.close()
    return Fetched(
        tuple(paths[name] for name in wanted if name not in failed), len(wanted) - len(missing), failed
    )


def _plate_mjd_fiber(name: str) -> tuple[int, int, int]:
    if numbers := parse_sdss_name(str(name)):
        return numbers
    raise InputError(f"'{name}' is not a plate-MJD-fibre such as 7102-56666-0129.")


def _is_whole(path: Path) -> bool:
    try:
        file = open_fits(path)
        return file is not None and file.find(2) is not None and is_spec(file)
    except (OSError, ValueError, TypeError, LookupError):
        return False


class _Passing(Exception):
    """A failure that another try may not meet."""

    def __init__(self, reason: str, pause: float = 0.0) -> None:
        super().__init__(reason)
        self.pause = pause


class _Client:
    """One kept-alive connection a thread. It stops asking once the archive has plainly stopped answering."""

    def __init__(self, retries: int) -> None:
        self._retries, self._unanswered = retries, 0
        self._sessions: dict[int, Any] = {}
        self.stopped = threading.Event()

    def download(self, urls: list[str], path: Path) -> str:
        """The reason for failing, or an empty string."""
        reason = "not tried, since the archive had stopped answering"
        for attempt in range(self._retries + 1):
            if self.stopped.is_set():
                return reason
            try:
                reason = self._try(urls, path)
            except _Passing as failure:
                reason, pause = str(failure), max(failure.pause, _FIRST_PAUSE_SECONDS * 2**attempt)
                self.stopped.wait(min(pause, _LONGEST_PAUSE_SECONDS) if attempt < self._retries else 0)
            else:
                self._unanswered = 0
                return reason
        self._unanswered += 1
        if self._unanswered >= _UNANSWERED_IN_A_ROW:
            self.stopped.set()
        return reason

    def _try(self, urls: list[str], path: Path) -> str:
        for url in urls:
            status, content = self._get(url)
            if status == 200:
                with atomic_path(path) as scratch:
                    scratch.write_bytes(content)
                    if not _is_whole(scratch):
                        raise _Passing(f"{url} is not a whole SDSS spectrum")
                return ""
            if status != 404:
                return f"the archive answered {status} for {url}"
        return "not in this release of the archive; check the plate, MJD and fibre"

    def _get(self, url: str) -> tuple[int, bytes]:
        import requests

        if (thread := threading.get_ident()) not in self._sessions:
            self._sessions[thread] = requests.Session()
        content, deadline = bytearray(), time.monotonic() + 10 * _TIMEOUT_SECONDS
        try:
            with self._sessions[thread].get(url, timeout=_TIMEOUT_SECONDS, stream=True) as response:
                if response.status_code in (408, 429) or response.status_code >= 500:
                    asked = response.headers.get("Retry-After", "")
                    pause = float(asked) if asked.isdecimal() else 0.0
                    raise _Passing(f"the archive answered {response.status_code} for {url}", pause)
                for chunk in response.iter_content(2**16):
                    content += chunk
                    if len(content) > _MAX_FILE_BYTES or time.monotonic() > deadline:
                        raise _Passing(f"{url} is far too large or slow for a spectrum")
                return response.status_code, bytes(content)
        except requests.RequestException as error:
            raise _Passing(
                f"no whole answer from {url} ({type(error).__name__}); check the connection"
            ) from error

    def close(self) -> None:
        for session in self._sessions.values():
            session.close()
