"""The table of spectrum formats."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from lyacast.errors import InputError
from lyacast.io.fits import FitsFile, open_fits
from lyacast.io.spectra import desi, eso, hst, image, jwst, pypeit, sdss, spextool, table, text
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.record import Record
from lyacast.io.spectra.sources import file_of


class Format(NamedTuple):
    """A layout of FITS file. A `fixed` one has no parts to name, so --parts passes it over."""

    name: str
    recognises: Callable[[FitsFile], bool]
    read: Callable[[FitsFile, SpectrumOptions], list[Record]]
    fixed: bool = False


# The first that recognises a file reads it. Any other FITS file is read as a table, or else as images.
FORMATS = (
    Format("SDSS spec", sdss.is_spec, sdss.read_spec, fixed=True),
    Format("SDSS spSpec", sdss.is_spspec, sdss.read_spspec, fixed=True),
    Format("DESI coadd", desi.is_coadd, desi.read_coadd, fixed=True),
    Format("Spextool", spextool.is_spextool, spextool.read_spextool, fixed=True),
    Format("ESO phase 3", eso.is_phase3, eso.read_phase3),
    Format("PypeIt", pypeit.is_pypeit, pypeit.read_pypeit),
    Format("HST x1d", hst.is_x1d, hst.read_x1d),
    Format("JWST", jwst.is_jwst, jwst.read_jwst),
)


def read_records(path: Path, options: SpectrumOptions) -> tuple[str, list[Record]]:
    """The name of a file's format, and its objects."""
    name, records = _read(path, options)
    if options.error_file and name != "FITS image":
        raise InputError(f"--error-file goes with a FITS image, and this is read as: {name}.")
    return name, records


def _read(path: Path, options: SpectrumOptions) -> tuple[str, list[Record]]:
    file = open_fits(path) if file_of(path) == path else None
    if file is None:
        return "table", text.read_text(path, options)
    for candidate in FORMATS:
        if not (candidate.fixed and options.parts) and candidate.recognises(file):
            return candidate.name, candidate.read(file, options)
    if records := table.read_fits_tables(file, options):
        return "FITS table", records
    return "FITS image", image.read_images(file, options)
