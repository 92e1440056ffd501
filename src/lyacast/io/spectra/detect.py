"""Telling a file's format from its content."""

from pathlib import Path

from lyacast.io.spectra.columns import RawSpectrum
from lyacast.io.spectra.formats import image, table, text
from lyacast.io.spectra.formats.hdus import is_fits, open_fits
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.surveys import desi, eso, hst, jwst, pypeit, sdss, spextool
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
    "FITS table": table.read_fits_tables,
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
        return IMAGE, image.read_images(hdus, options)
