import io
import threading
import time
from collections import defaultdict
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table

from lyacast.errors import InputError
from lyacast.io.spectra.read import read_spectrum
from lyacast.quasar.sdss_archive import download as fetch

BOSS = "/dr17/eboss/spectro/redux/v5_13_2/spectra/lite/7102/spec-7102-56666-0129.fits"
SEGUE = "/dr17/sdss/spectro/redux/104/spectra/lite/2640/spec-2640-54806-0001.fits"
CATALOG = """PLATE,MJD,FIBERID,Z,SN_MEDIAN_ALL,BAL_PROB
7102,56666,129,2.4,20,0
7102,56666,130,2.4,3,0
7102,56666,131,1.1,20,-1
7102,56666,132,2.4,20,0.9
7102,56666,134,2.4,,0
"""


@pytest.fixture(scope="module")
def content():
    coadd = Table(
        {"flux": np.ones(9), "loglam": np.linspace(3.6, 3.7, 9), "ivar": np.ones(9), "and_mask": [0] * 9}
    )
    stream = io.BytesIO()
    fits.HDUList([fits.PrimaryHDU(), *map(fits.table_to_hdu, (coadd, Table({"Z": [2.4]})))]).writeto(stream)
    return stream.getvalue()


@pytest.fixture
def archive(content, monkeypatch):
    """A loopback archive with two spectra. `faults[path]` lists how it misbehaves before it serves one."""
    monkeypatch.setattr(fetch, "_BACKOFF_SECONDS", 0.001)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            faults = server.faults[self.path]
            fault = faults.pop(0) if faults else server.usual or (200 if self.path in (BOSS, SEGUE) else 404)
            body = {"page": b"<html>Maintenance</html>", "short": content[:-2880]}.get(fault, content)
            self.send_response(fault if isinstance(fault, int) else 200)
            self.send_header("Content-Length", str(len(body)))
            if server.retry_after:
                self.send_header("Retry-After", server.retry_after)
            self.end_headers()
            self.wfile.write(body[:4000] if fault == "dropped" else body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.faults, server.usual, server.retry_after = [], defaultdict(list), None, None
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_addresses_follow_the_archives_layout():
    assert fetch.sdss_urls("7102-56666-129") == [f"https://data.sdss.org/sas{BOSS}"]
    assert fetch.sdss_urls("spec-0266-51630-0053.fits", release="dr14")[0] == (
        "https://data.sdss.org/sas/dr14/sdss/spectro/redux/26/spectra/lite/0266/spec-0266-51630-0053.fits"
    )
    with pytest.raises(InputError, match="plate-MJD-fibre"):
        fetch.sdss_urls("J1342+0928")


def test_a_second_run_fetches_only_what_is_missing_or_broken(archive, tmp_path):
    names = ["7102-56666-129", "2640-54806-1", "7102-56666-0129", "7102-56666-1"]
    first = fetch.fetch_sdss(names, tmp_path / "new", archive=archive.url)
    assert [read_spectrum(path).z for path in first.paths] == [2.4, 2.4]
    assert "not in this release" in first.failed["7102-56666-0001"]
    first.paths[1].write_bytes(first.paths[1].read_bytes()[:5000])
    archive.asked.clear()
    second = fetch.fetch_sdss(names[:2], tmp_path / "new", archive=archive.url)
    assert (second.paths, second.cached, archive.asked[-1]) == (first.paths, 1, SEGUE)
    assert BOSS not in archive.asked and read_spectrum(second.paths[1]).z == 2.4


@pytest.mark.parametrize("fault", [503, 429, "dropped", "short", "page"])
def test_passing_faults_are_retried_and_leave_no_half_file(archive, content, tmp_path, fault):
    archive.faults[BOSS] = [fault] * 4
    assert fetch.fetch_sdss("7102-56666-129", tmp_path, archive=archive.url, retries=1).failed
    assert not list(tmp_path.iterdir())
    [path] = fetch.fetch_sdss("7102-56666-129", tmp_path, archive=archive.url, retries=2).paths
    assert path.read_bytes() == content


def test_an_archive_that_is_down_is_soon_left_alone(archive, tmp_path):
    archive.usual = 503
    fetched = fetch.fetch_sdss(
        [f"7102-56666-{n}" for n in range(1, 201)], tmp_path, archive=archive.url, retries=1
    )
    assert len(fetched.failed) == 200 and len(archive.asked) < 30


@pytest.fixture
def pauses(monkeypatch):
    """The seconds that the client means to wait, which it then does not."""
    pauses, start = [], fetch._Client.__init__

    def start_without_waiting(client, *arguments):
        start(client, *arguments)
        client.stopped.wait = pauses.append

    monkeypatch.setattr(fetch._Client, "__init__", start_without_waiting)
    return pauses


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        (lambda: "7", 7),
        (lambda: formatdate(time.time() + 30, usegmt=True), 30),
        (lambda: formatdate(time.time() - 30, usegmt=True), 0),
        (lambda: "86400", 60),
        (lambda: "soon", 0),
    ],
    ids=["seconds", "date", "past date", "too long", "nonsense"],
)
def test_the_archive_says_how_long_to_wait(archive, pauses, tmp_path, header, seconds):
    archive.faults[BOSS], archive.retry_after = [429], header()
    assert fetch.fetch_sdss("7102-56666-129", tmp_path, archive=archive.url).paths
    assert pauses == [pytest.approx(seconds, abs=3)]


def test_pauses_grow_and_every_kind_of_fault_counts_against_the_retries(archive, pauses, tmp_path):
    archive.faults[BOSS] = [503, "dropped", "page", 500, 503]
    assert (
        "503" in fetch.fetch_sdss("7102-56666-129", tmp_path, archive=archive.url).failed["7102-56666-0129"]
    )
    assert len(archive.asked) == 5 and pauses == [0, 0.002, 0.004, 0.008]


def test_a_refusal_is_not_retried(archive, tmp_path):
    archive.usual = 403
    assert fetch.fetch_sdss("7102-56666-129", tmp_path, archive=archive.url).failed
    assert archive.asked == [BOSS]


def test_command(archive, run, tmp_path):
    (tmp_path / "dr16q.csv").write_text(CATALOG)
    words = ["quasar", "fetch", "--archive", archive.url, "--catalog", "dr16q.csv", "--z-min", 2, "--no-bal"]
    assert run(*words, "--min-snr", 15, "--dry-run").stdout == f"{archive.url}{BOSS}\n" and not archive.asked
    assert run(*words, "--min-snr", 15).exit_code == 0
    partly = run(*words)
    assert partly.exit_code == 1 and "1 of them from before" in partly.stdout and "2 failed" in partly.stderr
    assert run("quasar", "fetch", "--archive", archive.url, "7102-56666-129", "--z-min", 0).exit_code == 2
