"""Downloading SDSS spectra from the Science Archive Server."""

import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import requests
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader, MaxRetryError

from lyacast.errors import InputError
from lyacast.io.atomic import atomic_path
from lyacast.io.spectra.formats.hdus import is_fits
from lyacast.io.spectra.sources import parse_sdss_name, sdss_name
from lyacast.io.spectra.surveys.sdss_spec import read_spec_tables
from lyacast.limits import check_size

ARCHIVE = "https://data.sdss.org/sas"
# The BOSS reduction in each release. The earlier plates are in reductions 26, 103 and 104 of them all.
RELEASES = {"dr14": "v5_10_0", "dr16": "v5_13_0", "dr17": "v5_13_2"}
MAX_CONNECTIONS = 16
_FIRST_BOSS_PLATE = 3500
_MAX_FILE_BYTES = 2**26
_TIMEOUT_SECONDS = 30
_BACKOFF_SECONDS, _LONGEST_PAUSE_SECONDS = 1.0, 60.0
_PASSING_STATUSES = (408, 429, *range(500, 600))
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
    """Download SDSS spectra into a folder, skipping those that it already holds whole.

    A file appears only once it is complete and reads as an SDSS spectrum, so an interrupted run is resumed by
    repeating it.

    Args:
        names: plate-MJD-fibres such as "7102-56666-0129", or the `names` that `select_sdss` gives.
        folder: where the files go. It is made if need be.
        release: the data release, "dr14", "dr16" or "dr17".
        archive: the address of the archive, or of a mirror.
        connections: how many downloads run at a time, up to 16.
        retries: further tries after a timeout, a server error or a broken transfer. The pauses between them
            grow, and follow the server's Retry-After up to a minute.
        progress: called with the fraction done, from 0 to 1, after each download.

    Returns:
        `paths`, the files in the order asked for; `cached`, how many were there already; and `failed`, the
        reason for each name that is missing.

    Raises:
        InputError: for a name, release or address of the wrong form, or a folder that cannot be written.

    Example:
        >>> import lyacast
        >>> lyacast.fetch_sdss([], "spectra")  # Give names such as "7102-56666-0129".
        Fetched(paths=(), cached=0, failed={})
    """
    check_size(connections, MAX_CONNECTIONS, "connections")
    wanted = list(
        dict.fromkeys(sdss_name(*_plate_mjd_fiber(n)) for n in ([names] if isinstance(names, str) else names))
    )
    urls = {name: sdss_urls(name, release=release, archive=archive) for name in wanted}
    paths = {name: Path(folder).expanduser() / f"spec-{name}.fits" for name in wanted}
    missing = [name for name in wanted if not _is_whole(paths[name])]

    failed = {}
    client, pool = _Client(connections, retries), ThreadPoolExecutor(connections)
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
        client.session.close()
    return Fetched(
        tuple(paths[name] for name in wanted if name not in failed), len(wanted) - len(missing), failed
    )


def _plate_mjd_fiber(name: str) -> tuple[int, int, int]:
    if numbers := parse_sdss_name(str(name)):
        return numbers
    raise InputError(f"'{name}' is not a plate-MJD-fibre such as 7102-56666-0129.")


def _is_whole(path: Path) -> bool:
    try:
        return is_fits(path) and len(read_spec_tables(path)) == 2
    except (OSError, InputError):
        return False


class _Passing(Exception):
    """A failure that another try may not meet."""

    def __init__(self, reason: str, retry_after: str = "0") -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class _Client:
    """Kept-alive connections to the archive. It stops asking once that has plainly stopped answering."""

    def __init__(self, connections: int, retries: int) -> None:
        self._retry = Retry(max(retries, 0), backoff_factor=_BACKOFF_SECONDS)
        self._unanswered, self.stopped, self.session = 0, threading.Event(), requests.Session()
        for scheme in ("http://", "https://"):
            self.session.mount(scheme, requests.adapters.HTTPAdapter(pool_maxsize=connections))

    def download(self, urls: list[str], path: Path) -> str:
        """The reason for failing, or an empty string.

        The Retry is stepped here and not inside the session, which would miss a body that breaks off or is no
        spectrum, and whose pauses Ctrl-C could not end.
        """
        retry, reason = self._retry, "not tried, since the archive had stopped answering"
        with suppress(MaxRetryError):
            while not self.stopped.is_set():
                try:
                    reason = self._try(urls, path)
                except _Passing as failure:
                    reason = str(failure)
                    retry = retry.increment()
                    self._pause(retry, failure.retry_after)
                else:
                    self._unanswered = 0
                    return reason
        self._unanswered += 1
        if self._unanswered >= _UNANSWERED_IN_A_ROW:
            self.stopped.set()
        return reason

    def _pause(self, retry: Retry, retry_after: str) -> None:
        seconds = retry.get_backoff_time()
        with suppress(InvalidHeader):
            seconds = max(seconds, retry.parse_retry_after(retry_after))
        self.stopped.wait(min(seconds, _LONGEST_PAUSE_SECONDS))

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
        content, deadline = bytearray(), time.monotonic() + 10 * _TIMEOUT_SECONDS
        try:
            with self.session.get(url, timeout=_TIMEOUT_SECONDS, stream=True) as response:
                if response.status_code in _PASSING_STATUSES:
                    reason = f"the archive answered {response.status_code} for {url}"
                    raise _Passing(reason, response.headers.get("Retry-After", "0"))
                for chunk in response.iter_content(2**16):
                    content += chunk
                    if len(content) > _MAX_FILE_BYTES or time.monotonic() > deadline:
                        raise _Passing(f"{url} is far too large or slow for a spectrum")
                return response.status_code, bytes(content)
        except requests.RequestException as error:
            raise _Passing(
                f"no whole answer from {url} ({type(error).__name__}); check the connection"
            ) from error
