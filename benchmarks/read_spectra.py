"""Reading survey files into memory, against the loops that people write with astropy and fitsio."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import fitsio
import numpy as np
from astropy.io import fits

from benchmarks.quasar_predict import COADD_TARGETS, sdss_files, write_coadds
from benchmarks.timing import Comparison, best_seconds
from lyacast.io.spectra.read import read_spectra


def sdss_with_astropy(path: Path) -> object:
    with fits.open(path) as hdus:
        coadd = hdus[1].data
        return 10 ** coadd["loglam"].astype(float), coadd["flux"] * 1, coadd["ivar"] * 1, hdus[2].data["Z"][0]


def sdss_with_fitsio(path: Path) -> object:
    with fitsio.FITS(path) as hdus:
        coadd = hdus[1].read(columns=["loglam", "flux", "ivar"], lower=True)
        return 10 ** coadd["loglam"].astype(float), coadd["flux"], coadd["ivar"], hdus[2].read_column("Z")[0]


def desi_with_fitsio(path: Path) -> object:
    """The arms averaged for all targets at once."""
    with fitsio.FITS(path) as hdus:
        grids = {arm: hdus[f"{arm}_WAVELENGTH"].read().round(4) for arm in "BRZ"}
        wavelength = np.unique(np.concatenate(list(grids.values())))
        weighted, total = np.zeros((2, COADD_TARGETS, wavelength.size))
        for arm, grid in grids.items():
            start = wavelength.searchsorted(grid[0])
            ivar = hdus[f"{arm}_IVAR"].read() * (hdus[f"{arm}_MASK"].read() == 0)
            weighted[:, start : start + grid.size] += hdus[f"{arm}_FLUX"].read() * ivar
            total[:, start : start + grid.size] += ivar
    return wavelength, np.divide(weighted, total, out=weighted, where=total > 0), total


def measure() -> Iterator[Comparison]:
    files = list(sdss_files()) * 5
    ours = best_seconds(lambda: [read_spectra(path) for path in files])
    for name, read in (("astropy.io.fits", sdss_with_astropy), ("fitsio", sdss_with_fitsio)):
        theirs = best_seconds(lambda read=read: [read(path) for path in files])
        yield Comparison(f"Read {len(files)} SDSS files", name, ours, theirs)

    with tempfile.TemporaryDirectory() as folder:
        [coadd] = write_coadds(Path(folder, "coadds"), 1)
        ours, theirs = (
            best_seconds(lambda: read_spectra(coadd)),
            best_seconds(lambda: desi_with_fitsio(coadd)),
        )
        yield Comparison(f"Read a DESI coadd of {COADD_TARGETS}", "fitsio, vectorised", ours, theirs)
