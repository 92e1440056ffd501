"""Telling a file's format from its content."""

from pathlib import Path

from lyacast.errors import InputError
from lyacast.io.spectra.columns import RawSpectrum
from lyacast.io.spectra.formats import image, table, text
from lyacast.io.spectra.formats.by_specutils import read_with_specutils
from lyacast.io.spectra.formats.hdus import is_fits, open_fits
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.surveys import (
    desi,
    eso,
    euclid,
    hst,
    jwst,
    lamost,
    pypeit,
    sdss,
    spextool,
    uves_popler,
)
from lyacast.io.tables.read import split_part

IMAGE = "FITS image"
# Each reader gives no objects for a file that is not of its format. The first to give any has read the file.
_FITS_READERS = {
    "SDSS spSpec": sdss.read_spspec,
    "DESI coadd": desi.read_coadd,
    "Spextool": spextool.read_spextool,
    "ESO phase 3": eso.read_phase3,
    "PypeIt": pypeit.read_pypeit,
    "HST x1d": hst.read_x1d,
    "JWST": jwst.read_jwst,
    "Euclid": euclid.read_euclid,
    "LAMOST": lamost.read_lamost,
    "UVES_popler": uves_popler.read_popler,
    "FITS table": table.read_fits_tables,
    "FITS array of columns": image.read_pixel_rows,
}


def read_raw(path: Path, options: SpectrumOptions) -> tuple[str, list[RawSpectrum]]:
    """The name of a file's format, and its objects."""
    if split_part(path)[1] or not is_fits(path):
        return "table", text.read_text(path, options)
    if not options.parts and (spectra := sdss.read_spec(path)):
        return "SDSS spec", spectra
    with open_fits(path) as hdus:
        for name, read in _FITS_READERS.items():
            if spectra := read(hdus, options):
                return name, spectra
        try:
            return IMAGE, image.read_images(hdus, options)
        except InputError:
            # Last, since specutils takes a second to import.
            if options.parts or not (found := read_with_specutils(hdus)):
                raise
            return found
