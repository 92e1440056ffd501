"""From the parts that play each role to a Segment."""

import re
from collections.abc import Mapping

import numpy as np

from lyacast.errors import InputError
from lyacast.io.cells import is_null
from lyacast.io.spectra.options import NOISE_ROLES
from lyacast.io.spectra.parts import Part
from lyacast.io.spectra.record import Segment
from lyacast.units import FluxUnit, is_magnitude, parse_flux_unit


def is_rest_frame(wavelength: Part) -> bool:
    return bool(re.search("rest|rf", wavelength.name))


def segment_of(roles: Mapping[str, Part], rows: object = ..., *, air: bool | None = None) -> Segment:
    """The segment in some rows of the parts. `air` is what the header says; the parts' own labels win."""
    values = {role: part.numbers(rows) for role, part in roles.items()}
    wavelength, flux = roles["wavelength"], roles["flux"]
    kind = next((role for role in NOISE_ROLES if role in roles), "error")

    wave_unit = wavelength.stated_unit
    if (logarithm := re.match("log|ln", wavelength.name)) and not wave_unit.lower().startswith(logarithm[0]):
        wave_unit = f"{logarithm[0]} {wave_unit or 'Angstrom'}"
    words = f"{wavelength.name} {wavelength.description}".lower()
    if re.search(r"vac|\bair\b|obs\.atmos", words) or "air" in wavelength.name:
        air = "vac" not in words

    good = ~is_null(values["flux"])
    for role in {"good", "bad", "mask"}.intersection(roles):
        if values[role].shape != good.shape:
            continue  # A flag of the whole row, not of its pixels.
        good &= ~np.isnan(values[role])
        is_set = (values[role] != 0) & ~is_null(values[role])
        good &= _unmasked(is_set, values[role], roles[role]) if role == "mask" else is_set == (role == "good")
    return Segment(
        wavelength=values["wavelength"],
        flux=values["flux"],
        noise=values.get(kind),
        noise_kind=kind,
        good=good,
        wave_unit=wave_unit,
        flux_unit=_flux_unit(flux),
        noise_unit=roles[kind].stated_unit if kind in roles else "",
        air=air,
    )


def _flux_unit(flux: Part) -> str:
    """The name decides where the unit is only a number or a remark, as in "fnu (normalised)"."""
    stated = flux.stated_unit
    is_unit = parse_flux_unit(stated) not in (None, FluxUnit()) or is_magnitude(stated) or "/" in stated
    return stated if is_unit else flux.implied_unit or stated


def _unmasked(is_set: np.ndarray, values: np.ndarray, part: Part) -> np.ndarray:
    """Pipelines disagree on whether a set mask means good or bad, so the few it singles out are the bad."""
    share = is_set.mean()
    if share <= 1 / 3 or (values.max() > 1 and share < 1):
        return ~is_set
    if share >= 2 / 3:
        return is_set
    raise InputError(
        f"{part} is set on {share:.0%} of the pixels, which may be the good or the bad ones. "
        f"Say which with --parts good={part.label} or --parts bad={part.label}."
    )
