"""Many quasars: from SDSS files, from memory and from DESI coadds, on one core.

The spectra are the reference data's SDSS files, repeated; the coadds hold them on DESI's grid.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import fitsio
import numpy as np
from astropy.io import fits

from benchmarks.timing import Comparison, best_seconds
from lyacast.batch.quasars import predict_quasar_files
from lyacast.batch.workers import Workers
from lyacast.io.spectra.read import read_spectra, read_spectrum
from lyacast.quasar.predict import predict_quasar, predict_quasars
from lyacast.spectrum import Spectrum

ONE = Workers(1)
COADD_TARGETS = 500
DESI_ARMS = {"B": (3600.0, 2751), "R": (5760.0, 2326), "Z": (7520.0, 2881)}  # first Å, pixels
LOOP = "a loop that calls `predict_quasar` on each, and takes the same band and properties"


def sdss_files() -> list[Path]:
    if not (reference := os.environ.get("LYACAST_REFERENCE_DATA")):
        sys.exit("This benchmark needs real SDSS files: set LYACAST_REFERENCE_DATA.")
    return sorted(Path(reference, "quasars", "sdss_files").resolve().glob("*.fits"))


def link_copies(files: list[Path], count: int, folder: Path) -> list[Path]:
    """`count` names in a new folder, which go round the files."""
    folder.mkdir()
    links = [folder / f"{n:06d}-{file.name}" for n, file in zip(range(count), cycle(files))]
    for link, file in zip(links, cycle(files)):
        link.symlink_to(file)
    return links


def write_coadds(folder: Path, count: int) -> list[Path]:
    """Full coadds, each with its redshift file. Like real ones, they are mostly resolution matrices."""
    spectra = list(islice(cycle(map(read_spectrum, sdss_files())), COADD_TARGETS))
    targets = 39627677287583730 + np.arange(COADD_TARGETS)
    folder.mkdir()
    with fitsio.FITS(folder / "coadd-0.fits", "rw") as file:
        file.write({"TARGETID": targets}, extname="FIBERMAP")
        for arm, (first, pixels) in DESI_ARMS.items():
            grid = first + 0.8 * np.arange(pixels)
            flux = np.array([np.interp(grid, s.wavelength, s.flux * 1e17) for s in spectra], "f4")
            ivar = np.array([np.interp(grid, s.wavelength, s.ivar * 1e-34, 0, 0) for s in spectra], "f4")
            file.write(grid, extname=f"{arm}_WAVELENGTH", header={"BUNIT": "Angstrom"})
            file.write(flux, extname=f"{arm}_FLUX", header={"BUNIT": "10**-17 erg/(s cm2 Angstrom)"})
            file.write(ivar, extname=f"{arm}_IVAR")
            file.write(np.zeros(flux.shape, "u4"), extname=f"{arm}_MASK")
            file.write(np.zeros((COADD_TARGETS, 11, pixels), "f4"), extname=f"{arm}_RESOLUTION")
    redshifts = {"TARGETID": targets, "Z": np.array([s.z for s in spectra]), "ZWARN": 0 * targets}
    fitsio.write(folder / "redrock-0.fits", redshifts, extname="REDSHIFTS")
    for n in range(1, count):
        for kind in ("coadd", "redrock"):
            (folder / f"{kind}-{n}.fits").hardlink_to(folder / f"{kind}-0.fits")
    return [folder / f"coadd-{n}.fits" for n in range(count)]


def command(*words: object) -> list[str]:
    """The installed command, as a shell would start it."""
    return [str(Path(sys.executable).with_name("lyacast")), *map(str, words)]


def run(words: list[str]) -> None:
    subprocess.run(words, check=True, capture_output=True)


def read_with_astropy(files: list[Path]) -> None:
    for file in files:
        with fits.open(file) as hdus:
            np.array(hdus[1].data["flux"]), float(hdus[2].data["Z"][0])


def one_at_a_time(spectra: list[Spectrum]) -> None:
    for spectrum in spectra:
        line = predict_quasar(spectrum)
        line.interval(), line.properties()


def to_file(files: list[Path], output: Path) -> None:
    report = predict_quasar_files(files, output, overwrite=True, workers=ONE, progress=False)
    assert not report.failed, report


def _rate(count: int, seconds: float) -> str:
    return f"{count / seconds:,.0f} a second"


def measure() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        output = folder / "out.fits"

        files = link_copies(sdss_files(), 85, folder / "few")
        ours, theirs = (
            best_seconds(lambda: to_file(files, output)),
            best_seconds(lambda: read_with_astropy(files), 1),
        )
        job, baseline = "85 SDSS files to a FITS result", "only reading flux and Z with `astropy.io.fits`"
        yield Comparison(job, baseline, ours, theirs, 3, _rate(len(files), ours))

        spectra = list(islice(cycle(map(read_spectrum, files)), 1000))
        ours = best_seconds(lambda: predict_quasars(spectra).columns())
        theirs = best_seconds(lambda: one_at_a_time(spectra), 2)
        yield Comparison("1,000 SDSS spectra in memory", LOOP, ours, theirs, 10, _rate(len(spectra), ours))

        coadds = write_coadds(folder / "desi", 2)
        theirs = best_seconds(lambda: [one_at_a_time(read_spectra(coadd)) for coadd in coadds], 2)
        for job, work in {
            "1,000 spectra in DESI coadds": lambda: [
                predict_quasars(read_spectra(c)).columns() for c in coadds
            ],
            "The same, also written to FITS": lambda: to_file(coadds, output),
        }.items():
            ours = best_seconds(work)
            yield Comparison(
                job, "`read_spectra`, then that loop", ours, theirs, 10, _rate(2 * COADD_TARGETS, ours)
            )
