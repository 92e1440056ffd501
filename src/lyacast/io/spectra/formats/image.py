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
from lyacast.io.spectra.formats.cards import header_labels, noise_role
from lyacast.io.spectra.formats.dispersion import dispersion, dispersion_unit, has_dispersion, is_multispec
from lyacast.io.spectra.formats.hdus import Hdu, open_fits
from lyacast.io.spectra.formats.table import table_spectra
from lyacast.io.spectra.formats.unnamed import proposed_roles, roles_by_position
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.sources import error_image, flux_image, noise_ending_role
from lyacast.limits import MAX_PIXELS, check_size

# An unlabelled image with more rows than this is a picture or a slit, not a stack of flux, error and so on.
_MAX_ROWS = 10
_NO_NAMES = ("PRIMARY", "COMPRESSED_IMAGE")  # fpack gives the second


def read_pixel_rows(hdus: list[Hdu], options: SpectrumOptions) -> list[RawSpectrum]:
    """An array with a row a pixel, as numpy's column_stack leaves it, is a table without names."""
    hdu, *others = [hdu for hdu in hdus if hdu.shape] or hdus
    if others or len(hdu.shape) != 2 or not 1 < hdu.shape[1] <= _MAX_ROWS < hdu.shape[0]:
        return []
    check_size(hdu.shape[0], MAX_PIXELS, "pixels in a spectrum")
    columns = [SpectrumColumn(f"col{n}", values) for n, values in enumerate(hdu.image().T, 1)]
    roles = roles_by_position(columns, assign_roles(columns, options.parts), options)
    return table_spectra([], roles, header_labels(hdu, hdus[0]))


def read_images(hdus: list[Hdu], options: SpectrumOptions) -> list[RawSpectrum]:
    """The last resort for a FITS file, so it says why if it finds no spectrum."""
    owners = {plane: hdu for hdu in hdus for plane in _planes(hdu)}
    if not (planes := list(owners)):
        raise InputError(
            f"It holds no one-dimensional spectrum, only: {_contents(hdus)}.", Refusal.UNREADABLE
        )
    beside, parts = _noise_beside(hdus[0].path, planes, options)
    roles = assign_roles(planes + beside, parts)
    unnamed = [plane for plane in planes if not plane.title and plane not in roles.values()]
    if "flux" not in roles and planes[0] in unnamed and (len(unnamed) == 1 or options.parts):
        roles = assign_roles(planes + beside, parts | {"flux": planes[0].label})
    if "flux" not in roles or ("wavelength" not in roles and not has_dispersion(owners[roles["flux"]])):
        raise _unlabelled(planes, any(map(has_dispersion, owners.values())))

    hdu = owners[roles["flux"]]
    if "wavelength" not in roles:
        roles["wavelength"] = SpectrumColumn("header", dispersion(hdu), dispersion_unit(hdu))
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
        title = noise_role(hdu) or ("" if hdu.name in _NO_NAMES else hdu.name)
        return [SpectrumColumn(str(hdu.number), hdu.image(), unit, title)]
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


def _noise_beside(
    path: Path, planes: list[SpectrumColumn], options: SpectrumOptions
) -> tuple[list[SpectrumColumn], dict[str, str | int]]:
    """The image of the error file, if one is to be read, and `parts` with its role, which is σ by default."""
    if not options.error_file and (flux_file := flux_image(path)):
        raise InputError(f"It holds the errors of {flux_file.name}. Give that file alone: it finds this one.")
    parts, file = dict(options.parts), options.error_file or error_image(path)
    if not file:
        return [], parts
    has_own_noise = any(role_of(plane.title) in NOISE_ROLES for plane in planes)
    if parts.keys().isdisjoint(NOISE_ROLES) and (options.error_file or not has_own_noise):
        parts[noise_ending_role(Path(file))] = Path(file).name
    return [_error_plane(Path(file))] if Path(file).name in parts.values() else [], parts


def _error_plane(path: Path) -> SpectrumColumn:
    with open_fits(path) as hdus:
        planes = [plane for hdu in hdus for plane in _planes(hdu)]
    if len(planes) != 1:
        raise InputError(f"The error file {path} must be a FITS file with one image.")
    return replace(planes[0], label=path.name, title="")


def _unlabelled(planes: list[SpectrumColumn], has_axis: bool) -> InputError:
    """A refusal that shows each array, and the option that would name them."""
    finite = {plane: plane.values[np.isfinite(plane.values)] for plane in planes[:_MAX_ROWS]}
    finite = {plane: values for plane, values in finite.items() if values.size > 1}
    shown = [
        f"{plane} ({v.size:,} values from {v.min():.4g} to {v.max():.4g})" for plane, v in finite.items()
    ]
    guess = proposed_roles([replace(plane, values=plane.values.ravel()) for plane in finite])
    if "wavelength" not in guess and not has_axis:
        message = (
            "Its header gives no wavelengths (CRVAL1 with CDELT1 or CD1_1), and no other HDU holds them."
        )
        return InputError(message, Refusal.UNREADABLE)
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
