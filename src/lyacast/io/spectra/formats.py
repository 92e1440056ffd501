"""The table of spectrum formats."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from lyacast.io.spectra import sdss, table, text
from lyacast.io.spectra.fits import FitsFile, open_fits
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.record import Record


class Format(NamedTuple):
    name: str
    recognises: Callable[[FitsFile], bool]
    read: Callable[[FitsFile, SpectrumOptions], list[Record]]


FORMATS = (
    Format("SDSS spec", sdss.is_spec, sdss.read_spec),
    Format("SDSS spSpec", sdss.is_spspec, sdss.read_spspec),
)


def read_records(path: Path, options: SpectrumOptions) -> tuple[str, list[Record]]:
    """The name of a file's format, and its objects."""
    file = open_fits(path)
    if file is None:
        return "table", text.read_text(path, options)
    for candidate in FORMATS:
        if candidate.recognises(file):
            return candidate.name, candidate.read(file, options)
    return "FITS table", table.read_fits_tables(file, options)
