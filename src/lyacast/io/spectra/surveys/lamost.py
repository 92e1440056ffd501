"""LAMOST low-resolution spectra: an image of five rows up to DR7, and a table since."""

from dataclasses import replace

from lyacast.io.spectra.columns import RawSpectrum, SpectrumColumn, assign_roles
from lyacast.io.spectra.formats.cards import header_labels
from lyacast.io.spectra.formats.hdus import Hdu
from lyacast.io.spectra.options import SpectrumOptions

_ROWS = ("flux", "ivar", "wavelength", "andmask", "ormask")
_RESOLUTION = 1800.0


def read_lamost(hdus: list[Hdu], options: SpectrumOptions) -> list[RawSpectrum]:
    """The flux is f_λ on a relative scale."""
    primary = hdus[0]
    if options.parts or "LAMOST" not in primary.text("TELESCOP").upper():
        return []
    if primary.shape[:-1] == (len(_ROWS),):
        columns = [SpectrumColumn(f"0:{n + 1}", row, title=_ROWS[n]) for n, row in enumerate(primary.image())]
    elif tables := [hdu for hdu in hdus if hdu.name == "COADD" and hdu.has(*_ROWS[:3])]:
        columns = [replace(column, values=column.values.ravel()) for column in tables[0].columns()]
    else:
        return []
    roles = assign_roles(columns, {})
    roles["flux"] = roles["flux"].or_in("flambda")
    return [replace(header_labels(primary), pieces=[roles], air=False, resolution=_RESOLUTION)]
