"""Spectra stored as images: IRAF's layouts, and flux, noise and wavelength in rows or HDUs of their own."""

import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from lyacast.errors import InputError, Refusal, listing
from lyacast.io.spectra.columns import (
    NAME_THE_COLUMNS,
    NOISE_ROLES,
    RawSpectrum,
    SpectrumColumn,
    assign_roles,
    role_of,
)
from lyacast.io.spectra.formats.dispersion import dispersion, dispersion_unit, has_dispersion, is_multispec
from lyacast.io.spectra.formats.hdus import Hdu, header_labels, open_fits
from lyacast.io.spectra.formats.table import table_spectra
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.sources import file_stem, paired_image
from lyacast.limits import MAX_PIXELS, check_size

# An unlabelled image with more rows than this is a picture or a slit, not a stack of flux, error and so on.
_MAX_ROWS = 10


def read_images(hdus: list[Hdu], options: SpectrumOptions) -> list[RawSpectrum]:
    """The last resort for a FITS file, so it says why if it finds no spectrum."""
    owners = {plane: hdu for hdu in hdus for plane in _planes(hdu)}
    if not (planes := list(owners)):
        raise InputError(
            f"It holds no one-dimensional spectrum, only: {_contents(hdus)}.", Refusal.UNREADABLE
        )
    roles = assign_roles(planes, options.parts)
    unnamed = [plane for plane in planes if not plane.title and plane not in roles.values()]
    if "flux" not in roles and planes[0] in unnamed and (len(unnamed) == 1 or options.parts):
        roles = assign_roles(planes, {**options.parts, "flux": planes[0].label})
    if "flux" not in roles or ("wavelength" not in roles and not has_dispersion(owners[roles["flux"]])):
        raise _unlabelled(planes)

    hdu = owners[roles["flux"]]
    roles["flux"] = roles["flux"].or_in(hdus[0].text("BUNIT"))
    if "wavelength" not in roles:
        roles["wavelength"] = SpectrumColumn("header", dispersion(hdu), dispersion_unit(hdu))
    if error_file := options.error_file or (roles.keys().isdisjoint(NOISE_ROLES) and _beside(hdu.path)):
        roles = {role: plane for role, plane in roles.items() if role not in NOISE_ROLES}
        roles["error"] = _error_plane(Path(error_file))
    roles = {role: _like_flux(plane, roles["flux"]) for role, plane in roles.items()}
    return table_spectra([], roles, header_labels(hdu, hdus[0]))


def _planes(hdu: Hdu) -> list[SpectrumColumn]:
    """An image's arrays, labelled HDU or HDU:ROW. One array may have a row for each aperture or object."""
    shape, unit = hdu.shape, hdu.text("BUNIT")
    if hdu.is_table or not shape or 0 in shape:
        return []
    check_size(shape[-1], MAX_PIXELS, "pixels in a spectrum")
    rows = math.prod(shape[: -2 if is_multispec(hdu) or hdu.get("APNUM2") is not None else -1])
    if rows == 1 or (role_of(hdu.name) and hdu.name not in ("SCI", "DATA", "SPECTRUM") and len(shape) == 2):
        return [SpectrumColumn(str(hdu.number), hdu.image(), unit, hdu.name if hdu.name != "PRIMARY" else "")]
    if rows > _MAX_ROWS:
        return []
    planes = []
    for n, values in enumerate(hdu.image().reshape(rows, -1, shape[-1]), 1):
        title = re.split(r" - |:", hdu.text(f"BANDID{n}") or hdu.text(f"ARRAY{n}"))[0].lower()
        planes.append(SpectrumColumn(f"{hdu.number}:{n}", values, unit, title))
    return planes


def _like_flux(plane: SpectrumColumn, flux: SpectrumColumn) -> SpectrumColumn:
    """An array in the flux's shape, without axes of length 1."""
    values, shape = np.squeeze(plane.values), np.squeeze(flux.values).shape
    if values.shape not in (shape, shape[-1:]):
        raise InputError(f"{plane} has shape {values.shape}, but the flux has {shape}.")
    return replace(plane, values=np.broadcast_to(values, shape))


def _beside(path: Path) -> Path | None:
    """The error file that goes with a flux file, if there is one."""
    if (partner := paired_image(path)) and file_stem(path)[-1] in "Ee":
        raise InputError(f"It holds the errors of {partner.name}. Give that file alone: it finds this one.")
    return partner


def _error_plane(path: Path) -> SpectrumColumn:
    with open_fits(path) as hdus:
        planes = [plane for hdu in hdus for plane in _planes(hdu)]
    if len(planes) != 1:
        raise InputError(f"The error file {path} must be a FITS file with one image.")
    return replace(planes[0], label=path.name, title="")


def _unlabelled(planes: list[SpectrumColumn]) -> InputError:
    """A refusal that shows each array, and the option that would name them."""
    if len(planes) == 1:
        message = (
            "Its header gives no wavelengths (CRVAL1 with CDELT1 or CD1_1), and no other HDU holds them."
        )
        return InputError(message, Refusal.UNREADABLE)
    shown, guess = [], dict[str, str]()
    for plane in planes[:_MAX_ROWS]:
        values = plane.values[np.isfinite(plane.values)].astype(float)
        if values.size < 2:
            continue
        steps = np.diff(values)
        is_axis = values.min() > 0.05 and ((steps > 0).all() or (steps < 0).all())
        guess.setdefault("wavelength" if is_axis else "error" if "flux" in guess else "flux", plane.label)
        shown.append(f"{plane} ({values.size:,} values from {values.min():.4g} to {values.max():.4g})")
    return InputError(
        f"Its images do not say which is which: {'; '.join(shown)}. Name them, perhaps as `parts={guess!r}`.",
        Refusal.AMBIGUOUS,
    )


def _contents(hdus: list[Hdu]) -> str:
    described = [
        f"a table of {listing(hdu.column_names)}" if hdu.is_table else f"an image of shape {hdu.shape}"
        for hdu in hdus
        if hdu.shape
    ]
    advice = f". Name a table's columns with {NAME_THE_COLUMNS}" if any(hdu.is_table for hdu in hdus) else ""
    return ("; ".join(described[:4]) or "headers") + advice
