"""Spectra stored as images: IRAF's layouts, and flux, noise and wavelength in rows or HDUs of their own."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from lyacast.errors import InputError, listing
from lyacast.io.fits import FitsFile, Hdu, open_fits
from lyacast.io.spectra.dispersion import dispersion, dispersion_unit, has_dispersion, is_multispec
from lyacast.io.spectra.options import NOISE_ROLES, SpectrumOptions
from lyacast.io.spectra.parts import Part
from lyacast.io.spectra.record import Record, file_stem, header_air, header_labels
from lyacast.io.spectra.roles import assign_roles, role_of
from lyacast.io.spectra.sources import paired_image
from lyacast.io.spectra.table import table_records
from lyacast.limits import MAX_PIXELS, check_size

# An unlabelled image with more rows than this is a picture or a slit, not a stack of flux, error and so on.
_MAX_ROWS = 10


def read_images(file: FitsFile, options: SpectrumOptions) -> list[Record]:
    owners = _all_planes(file)
    parts = list(owners)
    if not parts:
        raise InputError(f"It holds no one-dimensional spectrum, only: {_contents(file)}.")
    roles = assign_roles(parts, options.parts)
    unnamed = [part for part in parts if not part.title and part not in roles.values()]
    if "flux" not in roles and parts[0] in unnamed and (len(unnamed) == 1 or options.parts):
        roles = assign_roles(parts, {**options.parts, "flux": unnamed.pop(0).label})
    if "flux" not in roles or ("wavelength" not in roles and not has_dispersion(owners[roles["flux"]])):
        raise InputError(_unlabelled(parts))

    hdu = owners[roles["flux"]]
    roles["flux"] = roles["flux"].or_in(file.primary.text("BUNIT"))
    if "wavelength" not in roles:
        roles["wavelength"] = Part("header", partial(dispersion, hdu), dispersion_unit(hdu))
    if error_file := options.error_file or _error_file_beside(file.path, roles):
        roles = {role: part for role, part in roles.items() if role not in NOISE_ROLES}
        roles["error"] = _error_plane(Path(error_file))
    roles = {
        role: replace(part, read=cache(partial(_like_flux, part, roles["flux"])))
        for role, part in roles.items()
    }
    return table_records([], roles, air=header_air(hdu, file.primary), **header_labels(hdu, file.primary))


def _all_planes(hdus: Iterable[Hdu]) -> dict[Part, Hdu]:
    return {part: hdu for hdu in hdus if hdu.shape and not hdu.is_table for part in _planes(hdu)}


def _planes(hdu: Hdu) -> list[Part]:
    """An image's arrays, labelled HDU or HDU:ROW. One array may have a row for each aperture or object."""
    shape, unit = hdu.shape, hdu.text("BUNIT")
    if 0 in shape:
        return []
    check_size(shape[-1], MAX_PIXELS, "pixels in a spectrum")
    apertures = is_multispec(hdu) or hdu.get("APNUM2") is not None
    rows = int(np.prod(shape[: -2 if apertures else -1]))
    if rows == 1 or (role_of(hdu.name) and hdu.name not in ("SCI", "DATA", "SPECTRUM") and len(shape) == 2):
        title = hdu.name if hdu.name != "PRIMARY" else ""
        return [Part(str(hdu.number), hdu.image, unit, title)]
    if rows > _MAX_ROWS:
        return []

    def row(index: int) -> np.ndarray:
        return hdu.image().reshape(rows, -1, shape[-1])[index]

    titles = [(hdu.text(f"BANDID{n}") or hdu.text(f"ARRAY{n}")) for n in range(1, rows + 1)]
    return [
        Part(f"{hdu.number}:{index + 1}", partial(row, index), unit, re.split(r" - |:", title)[0].lower())
        for index, title in enumerate(titles)
    ]


def _like_flux(part: Part, flux: Part) -> np.ndarray:
    """A part's array in the flux's shape, without axes of length 1."""
    values, shape = np.squeeze(part.read()), np.squeeze(flux.read()).shape
    if values.shape not in (shape, shape[-1:]):
        raise InputError(f"{part} has shape {values.shape}, but the flux has {shape}.")
    return np.broadcast_to(values, shape)


def _error_file_beside(path: Path, roles: dict[str, Part]) -> Path | None:
    partner = paired_image(path) if roles.keys().isdisjoint(NOISE_ROLES) else None
    if partner and file_stem(path)[-1] in "Ee":
        raise InputError(f"It holds the errors of {partner.name}. Give that file alone: it finds this one.")
    return partner


def _error_plane(path: Path) -> Part:
    try:
        planes = list(_all_planes(open_fits(path) or ()))
    except InputError as error:
        raise InputError(f"Its error file {path} cannot be read. {error}") from error
    if len(planes) != 1:
        raise InputError(f"The error file {path} must be a FITS file with one image.")
    return replace(planes[0], label=path.name, title="")


def _unlabelled(parts: list[Part]) -> str:
    """A message that shows each array, and the option that would name them."""
    shown, guess = [], dict[str, str]()
    for part in parts[:_MAX_ROWS]:
        values = part.numbers().ravel()
        values = values[np.isfinite(values)]
        if values.size < 2:
            continue
        steps = np.diff(values)
        is_axis = values.min() > 0.05 and ((steps > 0).all() or (steps < 0).all())
        role = "wavelength" if is_axis else "error" if "flux" in guess else "flux"
        guess.setdefault(role, part.label)
        shown.append(f"{part} ({values.size:,} values from {values.min():.4g} to {values.max():.4g})")
    if len(parts) == 1:
        return "Its header gives no wavelengths (CRVAL1 with CDELT1 or CD1_1), and no other HDU holds them."
    return (
        f"Its images do not say which is which: {'; '.join(shown)}. Name them, perhaps as --parts "
        f"{','.join(f'{role}={label}' for role, label in guess.items())} (parts= in Python)."
    )


def _contents(file: FitsFile) -> str:
    described = [
        f"a table of {listing(hdu.column_names)}" if hdu.is_table else f"an image of shape {hdu.shape}"
        for hdu in file
        if hdu.shape
    ]
    advice = ". Name a table's columns with --parts wavelength=NAME,flux=NAME,error=NAME"
    return ("; ".join(described[:4]) or "headers") + advice * any(hdu.is_table for hdu in file)
