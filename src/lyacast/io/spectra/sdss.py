"""SDSS: `spec` files of every release since DR8, and the `spSpec` images of DR7 and before."""

import re
from typing import Any

import numpy as np

from lyacast.io.fits import FitsFile
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.record import SURVEY_FLUX_UNIT, Record, Segment, file_stem, usable_redshift

# The other mask bits either describe the whole fibre, or have already set the inverse variance to 0.
_BRIGHT_SKY = 1 << 23
_MANY_OUTLIERS = 1 << 4  # The one ZWARNING bit that marks a high S/N more often than a wrong redshift.
_RESOLUTION = 2000.0
_COLUMNS = ("loglam", "flux", "ivar", "and_mask")


def sdss_name(plate: int, mjd: int, fiber: int) -> str:
    return f"{plate:04d}-{mjd:05d}-{fiber:04d}"


def parse_sdss_name(name: str) -> tuple[int, int, int] | None:
    """The plate, MJD and fibre in a name such as "266-51630-53" or "spec-0266-51630-0053.fits"."""
    found = re.fullmatch(r"(?:spec-)?(\d{3,5})-(\d{5})-(\d{1,4})", file_stem(name.strip()))
    return (int(found[1]), int(found[2]), int(found[3])) if found else None


def is_spec(file: FitsFile) -> bool:
    coadd = file.find(1)
    return coadd is not None and coadd.has(*_COLUMNS)


def read_spec(file: FitsFile, options: SpectrumOptions) -> list[Record]:
    """HDU 1 is the coadd and HDU 2 its catalogue row; their names and letter case vary by release."""
    coadd, summary = file.find(1), file.find(2)
    assert coadd is not None

    def cell(*names: str) -> Any:
        present = (name for name in names if summary is not None and summary.has(name) and summary.shape[0])
        return next((summary.column(name).flat[0].item() for name in present if summary), None)

    segment = _segment("ivar", *(coadd.column(name).ravel() for name in _COLUMNS))
    warning, catalog_id = cell("zwarning"), cell("catalogid")
    doubted = isinstance(warning, int) and bool(warning & ~_MANY_OUTLIERS)
    ra, dec = cell("plug_ra", "racat", "ra"), cell("plug_dec", "deccat", "dec")
    return [
        Record(
            load=lambda: [segment],
            parts={"wavelength": "loglam", "flux": "flux", "ivar": "ivar", "bad": "and_mask bit 23"},
            # SDSS-V names a spectrum by field and catalogue id, as its file is named.
            name="" if catalog_id else _name(cell("plate"), cell("mjd"), cell("fiberid")),
            aliases=tuple(str(alias) for alias in (catalog_id, cell("specobjid")) if alias),
            z=usable_redshift(cell("z")),
            z_origin="column Z of HDU 2",
            z_flags=("pipeline_redshift_warning",) * doubted,
            resolution=_RESOLUTION,
            position=None if ra is None or dec is None else (ra, dec),
        )
    ]


def is_spspec(file: FitsFile) -> bool:
    image = file.primary
    # LAMOST uses the same cards for other rows.
    is_sdss = "SDSS" in image.text("TELESCOP") or image.get("ARRAY3") == "ERROR"
    return is_sdss and image.shape[:-1] in ((4,), (5,)) and image.get("COEFF0") is not None


def read_spspec(file: FitsFile, options: SpectrumOptions) -> list[Record]:
    """The rows are flux, continuum-subtracted flux, σ and mask, with log λ = COEFF0 + COEFF1 × pixel."""
    header = file.primary
    flux, _, error, mask = header.image()[:4]
    loglam = header.get("COEFF0") + header.get("COEFF1") * np.arange(flux.size)
    segment = _segment("error", loglam, flux, error, np.nan_to_num(mask))
    return [
        Record(
            load=lambda: [segment],
            parts={"wavelength": "COEFF0, COEFF1", "flux": "row 1", "error": "row 3", "bad": "row 4 bit 23"},
            name=_name(header.get("PLATEID"), header.get("MJD"), header.get("FIBERID")),
            z=usable_redshift(header.get("Z")),
            z_origin="header card Z",
            resolution=_RESOLUTION,
        )
    ]


def _segment(noise_kind: str, *arrays: np.ndarray) -> Segment:
    loglam, flux, noise, mask = arrays
    good = mask.astype(np.int64) & _BRIGHT_SKY == 0
    units: dict[str, Any] = {"wave_unit": "log10", "flux_unit": SURVEY_FLUX_UNIT, "air": False}
    return Segment(wavelength=loglam, flux=flux, noise=noise, noise_kind=noise_kind, good=good, **units)


def _name(plate: object, mjd: object, fiber: object) -> str:
    if isinstance(plate, int) and isinstance(mjd, int) and isinstance(fiber, int):
        return sdss_name(plate, mjd, fiber)
    return ""
