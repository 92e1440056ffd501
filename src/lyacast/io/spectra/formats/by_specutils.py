"""Surveys that lyacast has no reader for and specutils has, such as SDSS plates, 6dFGS, GAMA and OzDES."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from lyacast.io.spectra.columns import RawSpectrum, Roles, SpectrumColumn
from lyacast.io.spectra.formats.cards import header_labels
from lyacast.io.spectra.formats.dispersion import dispersion, dispersion_unit, has_dispersion
from lyacast.io.spectra.formats.hdus import Hdu

NOISE_KINDS = {"std": "error", "var": "variance", "ivar": "ivar"}
# These loaders claim almost any file, and guess where lyacast would ask.
_GENERAL_LOADERS = ("ASCII", "ECSV", "IPAC", "iraf", "tabular-fits", "wcs1d-fits", "JWST")


def read_with_specutils(hdus: list[Hdu]) -> tuple[str, list[RawSpectrum]] | None:
    """The name of the survey's format, and its objects; None if specutils cannot read it either."""
    from astropy.io import registry
    from specutils import SpectrumList

    path = str(hdus[0].path)
    with warnings.catch_warnings(action="ignore"):
        formats = registry.identify_format("read", SpectrumList, path, None, [path], {})
        name = next((name for name in formats if not name.startswith(_GENERAL_LOADERS)), None)
        if name is None:
            return None
        try:
            loaded = SpectrumList.read(path, format=name)
        except Exception:  # Each loader fails in its own way, and lyacast's own refusal says more.
            return None
    # A file may hold the sky and each exposure beside their coadd.
    purposes = [str(each.meta.get("purpose", "")) for each in loaded]
    wanted = [each for each, purpose in zip(loaded, purposes, strict=True) if "combined" in purpose]
    wanted = wanted or [each for each, purpose in zip(loaded, purposes, strict=True) if "sky" not in purpose]
    pieces = [piece for each in wanted if each.flux.ndim <= 2 for piece in _rows(each, hdus[0])]
    labels = header_labels(hdus[0])
    names = [f"row-{row}" for row in range(1, len(pieces) + 1)] if len(pieces) > 1 else [""]
    spectra = [replace(labels, pieces=[piece], name=name) for piece, name in zip(pieces, names, strict=False)]
    return (f"{name}, by specutils", spectra) if spectra else None


def _rows(loaded: Any, primary: Hdu) -> list[Roles]:
    axis, pieces = (
        SpectrumColumn("spectral axis", loaded.spectral_axis.value, str(loaded.spectral_axis.unit)),
        [],
    )
    # specutils 2.5 puts an SDSS plate's wavelengths one pixel to the red, so the header's own come first.
    if primary.shape == loaded.flux.shape and has_dispersion(primary):
        axis = SpectrumColumn("header", dispersion(primary), dispersion_unit(primary))
    arrays = {"flux": (loaded.flux.value, str(loaded.flux.unit))}
    if loaded.uncertainty is not None:
        arrays[NOISE_KINDS[loaded.uncertainty.uncertainty_type]] = (loaded.uncertainty.array, "")
    if loaded.mask is not None:
        # A mask that is set throughout describes the fibre, and not its pixels.
        arrays["bad"] = (loaded.mask & ~np.all(loaded.mask, axis=-1, keepdims=True), "")
    for row in range(len(np.atleast_2d(loaded.flux))):
        piece = {
            role: SpectrumColumn(role, np.atleast_2d(v)[row], unit) for role, (v, unit) in arrays.items()
        }
        pieces.append({"wavelength": axis, **piece})
    return pieces
