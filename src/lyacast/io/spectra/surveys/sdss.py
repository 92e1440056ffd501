"""SDSS: `spec` files of every release since DR8, and the `spSpec` images of DR7 and before."""

from pathlib import Path
from typing import Any

import numpy as np

from lyacast.arrays import Floats
from lyacast.io.spectra.columns import RawSpectrum, SpectrumColumn, usable_ebv, usable_redshift
from lyacast.io.spectra.formats.hdus import SURVEY_FLUX_UNIT, Hdu
from lyacast.io.spectra.masks import SDSS_BRIGHT_SKY
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.sources import sdss_name
from lyacast.io.spectra.surveys.sdss_spec import COADD_COLUMNS, plate_extinction, read_spec_tables

_MANY_OUTLIERS = 1 << 4  # The one ZWARNING bit that marks a high S/N more often than a wrong redshift.
_RESOLUTION = 2000.0
# spSpec's Z_STATUS: not measured, failed, inconsistent, and the three of low confidence.
_DOUBTED_STATUSES = (0, 1, 2, 5, 8, 10)
# Extinction in g and r for each magnitude of the dust map's E(B−V). Releases use that of Schlegel et al. 1998
# or that of Schlafly & Finkbeiner 2011.
_BAND_EXTINCTIONS = ((3.793, 2.751), (3.303, 2.285))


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
        "bad": _bright_sky("and_mask", mask),
    }
    warning, ids = cell("zwarning"), (cell("catalogid"), cell("specobjid"))
    ra, dec = cell("plug_ra", "racat", "ra"), cell("plug_dec", "deccat", "dec")
    bands = next(
        (row.values("extinction", float) for row in tables[1:] if row.rows and "extinction" in row.columns),
        (),
    )
    spectrum = RawSpectrum(
        pieces=[piece],
        # SDSS-V names a spectrum by field and catalogue id, as its file is named.
        name="" if ids[0] else _name(cell("plate"), cell("mjd"), cell("fiberid")),
        aliases=tuple(str(alias) for alias in ids if alias),
        z=usable_redshift(cell("z")),
        z_origin="column Z of HDU 2",
        z_doubted=isinstance(warning, int) and bool(warning & ~_MANY_OUTLIERS),
        air=False,
        ebv=usable_ebv(cell("sfd_ebv", "ebv"))
        or _from_bands(bands)
        or _from_bands(plate_extinction(tables[0].primary)),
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
        "bad": _bright_sky("row 4", mask),
    }
    name, z = _name(hdu.get("PLATEID"), hdu.get("MJD"), hdu.get("FIBERID")), usable_redshift(hdu.get("Z"))
    spectrum = RawSpectrum(
        pieces=[piece],
        name=name,
        z=z,
        z_origin="header card Z",
        z_doubted=hdu.get("Z_STATUS") in _DOUBTED_STATUSES,
        air=False,
        ebv=usable_ebv(hdu.get("SFD_EBV")),
        resolution=_RESOLUTION,
    )
    return [spectrum]


def _bright_sky(label: str, mask: Floats) -> SpectrumColumn:
    return SpectrumColumn(
        f"{label} bit 23", np.where(mask == mask, mask, -1).astype(np.int64) & SDSS_BRIGHT_SKY != 0
    )


def _from_bands(ugriz: Any) -> float | None:
    """The dust map's E(B−V), from the extinction in the five bands."""
    if len(ugriz) != 5 or not ugriz[2] > 0:
        return None
    _, in_r = min(_BAND_EXTINCTIONS, key=lambda law: abs(law[0] / law[1] - ugriz[1] / ugriz[2]))
    return usable_ebv(ugriz[2] / in_r)


def _name(*numbers: Any) -> str:
    return sdss_name(*numbers) if all(isinstance(number, int) for number in numbers) else ""
