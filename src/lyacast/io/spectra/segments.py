"""From the parts that play each role to a Segment."""

import re
from collections.abc import Mapping

import numpy as np

from lyacast.errors import InputError
from lyacast.io.spectra.options import NOISE_ROLES
from lyacast.io.spectra.parts import Part
from lyacast.io.spectra.record import Segment
from lyacast.pixels import pixel_scatter

_NULLS = (-99.0, -999.0, -9999.0)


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
    implied = {"fnu": "fnu", "fν": "fnu", "counts": "counts", "flam": "flambda", "flambda": "flambda"}

    good = ~np.isin(values["flux"], _NULLS)
    for role in {"good", "bad", "mask"}.intersection(roles):
        if values[role].shape != good.shape:
            continue  # A flag of the whole row, not of its pixels.
        is_set = (values[role] != 0) & ~np.isin(values[role], _NULLS)
        good &= _unmasked(is_set, values[role], roles[role]) if role == "mask" else is_set == (role == "good")
    return Segment(
        wavelength=values["wavelength"],
        flux=values["flux"],
        noise=values.get(kind),
        noise_kind=kind,
        good=good,
        wave_unit=wave_unit,
        flux_unit=flux.stated_unit or implied.get(flux.name, ""),
        error_unit=roles["error"].stated_unit if "error" in roles else "",
        air=air,
    )


def check_is_error(noise: Part, flux: Part) -> None:
    """Refuse to take an unnamed column as σ when the flux's own scatter shows it to be something else."""
    values, fluxes = noise.numbers(), flux.numbers()
    usable = (values > 0) & (values < np.inf) & np.isfinite(fluxes)
    size = usable.sum() // 8
    advice = f"Say which with --parts error={noise.label} (or variance=, ivar=, or error=none)."
    if (values[~np.isin(values, (-1.0, *_NULLS))] < 0).mean() > 0.2 or np.isin(values, (0, 1)).all():
        raise InputError(f"{noise} has no name, and may be a mask or another flux, not an error. {advice}")
    if size < 20:
        return
    scatter = pixel_scatter(fluxes[usable][: 8 * size].reshape(8, size))
    level = np.median(values[usable][: 8 * size].reshape(8, size), axis=1)
    if not scatter.all():
        return
    error, variance, ivar = (np.abs(np.log(level**power / scatter)).mean() for power in (1, 0.5, -0.5))
    if error > 0.3 and min(variance, ivar) < min(error / 2, 1.5):
        likely = "a variance" if variance < ivar else "an inverse variance"
        raise InputError(f"{noise} has no name, and looks more like {likely} than a 1σ error. {advice}")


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
