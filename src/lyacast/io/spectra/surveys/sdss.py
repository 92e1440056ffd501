"""SDSS: `spec` files of every release since DR8, and the `spSpec` images of DR7 and before."""

from pathlib import Path
from typing import Any

import numpy as np

from lyacast.io.spectra.columns import RawSpectrum, SpectrumColumn, usable_redshift
from lyacast.io.spectra.formats.hdus import SURVEY_FLUX_UNIT, Hdu
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.sources import sdss_name
from lyacast.io.spectra.surveys.sdss_spec import COADD_COLUMNS, read_spec_tables

# The other mask bits either describe the whole fibre, or have already set the inverse variance to 0.
_BRIGHT_SKY = 1 << 23
_MANY_OUTLIERS = 1 << 4  # The one ZWARNING bit that marks a high S/N more often than a wrong redshift.
_RESOLUTION = 2000.0


def read_spec(path: Path) -> list[RawSpectrum]:
    """HDU 1 is the coadd and HDU 2 its catalogue row; their columns vary by release."""
    if not (tables := read_spec_tables(path)):
        return []

    def cell(*names: str) -> Any:
        """The first of these cells that is there and not null."""
        present = ((row, name) for row in tables[1:] for name in names if row.rows and name in row.columns)
        values = (row.values(name, object)[0] for row, name in present)
        return next((value for value in values if value == value), None)

    loglam, flux, ivar, mask = (tables[0].values(name, float) for name in COADD_COLUMNS)
    piece = {
        "wavelength": SpectrumColumn("loglam", loglam, "log10"),
        "flux": SpectrumColumn("flux", flux, SURVEY_FLUX_UNIT),
        "ivar": SpectrumColumn("ivar", ivar),
        "bad": SpectrumColumn("and_mask bit 23", mask).with_bits(_BRIGHT_SKY),
    }
    warning, ids = cell("zwarning"), (cell("catalogid"), cell("specobjid"))
    ra, dec = cell("plug_ra", "racat", "ra"), cell("plug_dec", "deccat", "dec")
    spectrum = RawSpectrum(
        pieces=[piece],
        # SDSS-V names a spectrum by field and catalogue id, as its file is named.
        name="" if ids[0] else _name(cell("plate"), cell("mjd"), cell("fiberid")),
        aliases=tuple(str(alias) for alias in ids if alias),
        z=usable_redshift(cell("z")),
        z_origin="column Z of HDU 2",
        z_doubted=isinstance(warning, int) and bool(warning & ~_MANY_OUTLIERS),
        air=False,
        resolution=_RESOLUTION,
        position=None if ra is None or dec is None else (ra, dec),
    )
    return [spectrum]


def read_spspec(hdus: list[Hdu], options: SpectrumOptions) -> list[RawSpectrum]:
    """The rows are flux, continuum-subtracted flux, σ and mask, with log λ = COEFF0 + COEFF1 × pixel."""
    hdu = hdus[0]
    # LAMOST uses the same cards for other rows.
    is_sdss = "SDSS" in hdu.text("TELESCOP") or hdu.get("ARRAY3") == "ERROR"
    if options.parts or not is_sdss or hdu.shape[:-1] not in ((4,), (5,)) or hdu.get("COEFF0") is None:
        return []
    flux, _, error, mask = hdu.image()[:4]
    loglam = hdu.get("COEFF0") + hdu.get("COEFF1") * np.arange(flux.size)
    piece = {
        "wavelength": SpectrumColumn("COEFF0, COEFF1", loglam, "log10"),
        "flux": SpectrumColumn("row 1", flux, SURVEY_FLUX_UNIT),
        "error": SpectrumColumn("row 3", error),
        "bad": SpectrumColumn("row 4 bit 23", mask).with_bits(_BRIGHT_SKY),
    }
    name, z = _name(hdu.get("PLATEID"), hdu.get("MJD"), hdu.get("FIBERID")), usable_redshift(hdu.get("Z"))
    return [
        RawSpectrum(
            pieces=[piece], name=name, z=z, z_origin="header card Z", air=False, resolution=_RESOLUTION
        )
    ]


def _name(*numbers: Any) -> str:
    return sdss_name(*numbers) if all(isinstance(number, int) for number in numbers) else ""
