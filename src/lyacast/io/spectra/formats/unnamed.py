"""The roles of columns and images that have no names, from their order and their values."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError, Refusal
from lyacast.fill import without_fill
from lyacast.io.cells import is_null
from lyacast.io.spectra.columns import NOISE_ROLES, Roles, SpectrumColumn, noise_advice
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.noise import PRESUMED, doubt_noise, weigh_noise
from lyacast.pixels import block_medians

# A column that is this near the flux, in ln, is its continuum or a model of it.
_FOLLOWS_FLUX = 0.2


def roles_by_position(columns: list[SpectrumColumn], named: Roles, options: SpectrumOptions) -> Roles:
    """The roles that are not `named`, filled as wavelength, flux and 1σ error unless the values object."""
    if len(columns) < 2:
        raise InputError(
            "It has one column, and a spectrum needs a wavelength and a flux.", Refusal.UNREADABLE
        )
    free, roles = [column for column in columns if column not in named.values()], dict(named)
    for role in ("wavelength", "flux"):
        if role not in roles and free:
            roles[role] = free.pop(0)
    wavelength = roles["wavelength"].numbers()
    if "wavelength" not in options.parts and not _may_be_wavelength(wavelength):
        raise InputError(
            "The columns have no names, and the first does not look like a wavelength. "
            "Number them, as in `parts={'wavelength': 2, 'flux': 3, 'error': 4}`.",
            Refusal.AMBIGUOUS,
        )
    if free and set(options.parts).isdisjoint(NOISE_ROLES):
        if options.check_noise:
            _check_first_is_error(free, wavelength, roles["flux"].numbers(), options)
        roles["error"] = replace(free[0], unit="")
    return roles


def proposed_roles(planes: Sequence[SpectrumColumn]) -> dict[str, str]:
    """Labels for the wavelength, the flux and its noise. A noise is proposed only if the scatter shows it."""
    axes = [plane for plane in planes if _is_axis(plane.numbers())]
    free = [plane for plane in planes if plane not in axes]
    roles = {role: found[0].label for role, found in (("wavelength", axes), ("flux", free)) if found}
    if free and (noise := likeliest_noise(free[0].numbers(), free[1:])):
        roles[noise[0]] = noise[1].label
    return dict(sorted(roles.items(), key=lambda item: item[1]))


def likeliest_noise(flux: Floats, columns: Sequence[SpectrumColumn]) -> tuple[str, SpectrumColumn] | None:
    """The column that best fits the flux's scatter, and its kind. An earlier one wins a near tie."""
    best, best_score, data = None, -np.inf, without_fill(flux, np.isfinite(flux))
    for column in columns:
        if column.values.dtype.kind not in "fiu" or column.values.shape != flux.shape:
            continue
        values = column.numbers()
        evidence = None if _other_use(values, flux) else weigh_noise(flux[data], values[data])
        if (
            evidence
            and (kind := evidence.best_kind()) in NOISE_ROLES
            and evidence.log_likelihood[str(kind)] > best_score + PRESUMED
        ):
            best, best_score = (str(kind), column), evidence.log_likelihood[str(kind)]
    return best


def _check_first_is_error(
    free: Sequence[SpectrumColumn], wavelength: Floats, flux: Floats, options: SpectrumOptions
) -> None:
    noise = likeliest_noise(flux, free)
    if doubt := _doubt_about_error(free[0], wavelength, flux, noise):
        advice = noise_advice(options.parts, *(noise or (None, free[0])))
        raise InputError(f"{free[0]} has no name, and {doubt}. {advice}", Refusal.AMBIGUOUS)


def _doubt_about_error(
    column: SpectrumColumn, wavelength: Floats, flux: Floats, likeliest: tuple[str, SpectrumColumn] | None
) -> str:
    """Why a column may not be σ; empty if it can be."""
    values = column.numbers()
    if use := _other_use(values, flux):
        return use
    if doubt := doubt_noise(wavelength, flux, values, "error", PRESUMED):
        return doubt.reason
    return (
        f"fits the flux's scatter less well than {likeliest[1]}"
        if likeliest and likeliest[1] is not column
        else ""
    )


def _other_use(values: Floats, flux: Floats) -> str:
    """What values are like, if that is no noise of any kind; else empty."""
    if (values[~is_null(values) & (values != -1)] < 0).mean() > 0.2 or np.isin(values, (0, 1)).all():
        return "may be a mask or another flux, not an error"
    known = (values > 0) & np.isfinite(flux)
    size = np.count_nonzero(known) // 8
    if size < 20:
        return ""
    levels = [block_medians(each[known][: 8 * size], 8) for each in (values, flux)]
    with np.errstate(all="ignore"):
        follows = np.abs(np.log(levels[0] / levels[1])).mean() < _FOLLOWS_FLUX
    evidence = weigh_noise(flux.ravel(), values.ravel()) if follows else None
    # At a S/N of 1 the error follows the flux too.
    is_error = evidence is not None and evidence.ratio["error"] < 1.5
    return "follows the flux as a continuum or model does" if follows and not is_error else ""


def _is_axis(values: Floats) -> bool:
    steps = np.diff(values[np.isfinite(values)])
    return bool(0.05 < np.nanmin(values) < 1e7 and ((steps > 0).all() or (steps < 0).all()))


def _may_be_wavelength(values: Floats) -> bool:
    steps = np.diff(values[values > 0])
    counts_rows = values[0] in (0, 1) and (steps == 1).all()
    return not counts_rows and max((steps >= 0).sum(), (steps <= 0).sum()) >= 0.9 * steps.size
