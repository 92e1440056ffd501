"""Columns without names: wavelength, flux and 1σ error, unless their values say otherwise."""

from dataclasses import replace

import numpy as np

from lyacast.errors import InputError
from lyacast.io.cells import is_null
from lyacast.io.spectra.options import NOISE_ROLES, SpectrumOptions
from lyacast.io.spectra.parts import Part
from lyacast.io.spectra.roles import role_of
from lyacast.pixels import pixel_scatter

_BLOCKS, _MIN_BLOCK = 8, 20


def has_title_for_names(parts: list[Part]) -> bool:
    """A line above the data, such as "Spectrum of J1342", can have as many words as there are columns."""
    for part in parts:
        is_named = role_of(part.label) in ("wavelength", "ivar", "variance") or part.name == "flux"
        if is_named or part.stated_unit or part.title or part.read().dtype.kind not in "fi":
            return False
    return len(parts) <= 4 and len(parts[0].read()) > 100 and bool(np.nanmin(parts[0].read()) > 900)


def roles_by_position(parts: list[Part], named: dict[str, Part], options: SpectrumOptions) -> dict[str, Part]:
    """The roles that are not `named`, filled in the usual order."""
    if len(parts) < 2:
        raise InputError("It has one column, and a spectrum needs a wavelength and a flux.")
    free, roles = [part for part in parts if part not in named.values()], dict(named)
    for role in ("wavelength", "flux"):
        if role not in roles and free:
            roles[role] = free.pop(0)
    if "wavelength" not in options.parts:
        _check_is_wavelength(roles["wavelength"])
    if free and set(options.parts).isdisjoint(NOISE_ROLES):
        if doubt := _doubt_about_error(free, roles["flux"].numbers()):
            raise InputError(
                f"{free[0]} has no name, and {doubt}. Say what the noise is with --parts error=COLUMN "
                "(or variance=, ivar=, or error=none)."
            )
        roles["error"] = replace(free[0], unit="")
    return roles


def _check_is_wavelength(part: Part) -> None:
    values = part.numbers()
    steps = np.diff(values[values > 0])
    counts_rows = values[0] in (0, 1) and (steps == 1).all()
    if counts_rows or max((steps >= 0).sum(), (steps <= 0).sum()) < 0.9 * steps.size:
        raise InputError(
            "The columns have no names, and the first does not look like a wavelength. "
            "Number them, as in --parts wavelength=2,flux=3,error=4."
        )


def _doubt_about_error(free: list[Part], flux: np.ndarray) -> str:
    """Why the first free column may not be σ, judged by the flux's own scatter; empty if it can be."""
    values = free[0].numbers()
    if (values[~is_null(values) & (values != -1)] < 0).mean() > 0.2 or np.isin(values, (0, 1)).all():
        return "may be a mask or another flux, not an error"
    usable = np.flatnonzero((values > 0) & (values < np.inf) & np.isfinite(flux))
    blocks = usable[: usable.size - usable.size % _BLOCKS].reshape(_BLOCKS, -1)
    if blocks.shape[1] < _MIN_BLOCK or not (scatter := pixel_scatter(flux[blocks])).all():
        return ""

    def misfit(column: np.ndarray, expected: np.ndarray) -> float:
        """The mean factor between them, as a logarithm."""
        with np.errstate(all="ignore"):
            return float(np.abs(np.log(np.median(column[blocks], axis=1) / expected)).mean())

    error, variance, ivar = (misfit(values, scatter**power) / abs(power) for power in (1, 2, -2))
    if error > 0.3 and min(variance, ivar) < min(error / 2, 1.5):
        return f"looks more like {'a' if variance < ivar else 'an inverse'} variance than a 1σ error"
    if misfit(values, np.median(flux[blocks], axis=1)) < min(error / 2, 0.2):
        return "follows the flux as a continuum or model does"
    for other in free[1:]:
        if other.read().dtype.kind == "f" and error > 0.3 and misfit(other.numbers(), scatter) < error / 2:
            return f"fits the flux's scatter less well than {other}"
    return ""
