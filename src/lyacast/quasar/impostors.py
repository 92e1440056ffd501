"""Spectra that no quasar model should take, whatever it makes of them: galaxies, and normalised quasars."""

from collections.abc import Sequence

import numpy as np

from lyacast.errors import InputError, Refusal
from lyacast.physics.cosmology import luminosity_per_flux
from lyacast.physics.magnitudes import FUV_AT_ZERO_MAG, FUV_WAVELENGTH
from lyacast.quasar.factor.model import FactorModel
from lyacast.quasar.factor.screening import NO_LINES
from lyacast.quasar.model import Forecast
from lyacast.spectrum import Spectrum

# Fainter than this M_UV, galaxies far outnumber quasars, so the lines must be resolved and this significant.
_GALAXY_MAGNITUDE, _FAINT_SIGMAS, _LOWEST_RESOLUTION = -21.5, 6.0, 200.0
# A flux that stays this near 1, with lines under this share of the mean quasar's, is normalised.
_NEAR_ONE, _FAINT_LINES = 0.08, 0.2
_RED_END = 2000.0  # rest Å
_NORMALISED = (
    "No quasar emission lines, and a flux near 1: it is continuum-normalised, unless it is a star. Use the "
    "spectrum from before it was normalised, or give the file a column named continuum."
)


def impostors(
    spectra: Sequence[Spectrum], forecast: Forecast, judge: FactorModel, red_min: float, *, every_row: bool
) -> dict[int, InputError]:
    """Row → why it is no quasar's spectrum.

    Only those that are faint, or near 1, are looked at, unless a model that takes anything needs `every_row`.
    """
    z = np.array([spectrum.z for spectrum in spectra], dtype=float)
    log_level = forecast.log_flux[:, -1]
    # L_ν at the prediction's red end, as a UV magnitude.
    luminosity = np.exp(log_level) * luminosity_per_flux(z) * (1 + z)
    with np.errstate(all="ignore"):
        magnitude = -2.5 * np.log10(
            luminosity * (forecast.wavelength_rest[-1] / FUV_WAVELENGTH) ** 2 / FUV_AT_ZERO_MAG
        )
    faint = np.array([spectrum.calibrated for spectrum in spectra]) & (magnitude > _GALAXY_MAGNITUDE)
    near_one = np.abs(log_level) < 2 * _NEAR_ONE
    near_one[near_one] = [_stays_near_one(spectra[row], red_min) for row in np.flatnonzero(near_one).tolist()]
    fitted = [
        row for row in np.flatnonzero(faint | near_one | every_row).tolist() if _was_fitted(forecast, row)
    ]
    if not fitted:
        return {}
    lines, refusals = judge.line_strength([spectra[row] for row in fitted], red_min), {}
    for row, strength, error, is_coarse in zip(fitted, *lines, strict=True):
        is_coarse |= (spectra[row].resolution or np.inf) < _LOWEST_RESOLUTION
        if near_one[row] and strength < _FAINT_LINES:
            refusals[row] = InputError(_NORMALISED, Refusal.NOT_A_QUASAR)
        elif faint[row] and (is_coarse or strength < _FAINT_SIGMAS * error):
            lack = "is too coarse to show" if is_coarse else "does not clearly show"
            refusals[row] = InputError(
                f"At M_UV = {magnitude[row]:.1f} it is far likelier a galaxy than a quasar, and the spectrum "
                f"{lack} broad lines. If it is a galaxy, predict its Lyα from a table of its properties.",
                Refusal.NOT_A_QUASAR,
            )
        elif every_row and strength < judge.settings.line_sigmas[0] * error:
            refusals[row] = InputError(NO_LINES, Refusal.NOT_A_QUASAR)
    return refusals


def _stays_near_one(spectrum: Spectrum, red_min: float) -> bool:
    rest = spectrum.wavelength / (1 + (spectrum.z or 0.0))
    flux = spectrum.flux[(rest > red_min) & (rest < _RED_END) & (spectrum.ivar > 0)]
    return flux.size >= 3 and all(abs(np.median(part) - 1) < _NEAR_ONE for part in np.array_split(flux, 3))


def _was_fitted(forecast: Forecast, row: int) -> bool:
    return row not in forecast.refusals or forecast.refusals[row].kind is Refusal.NOT_A_QUASAR
