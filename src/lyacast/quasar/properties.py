"""Numbers that sum up predicted lines, with intervals."""

import numpy as np
from scipy.special import stdtrit

from lyacast.arrays import Floats
from lyacast.estimate import PROBABILITIES, central_quantiles
from lyacast.physics.constants import C_KMS, LYA_WAVELENGTH
from lyacast.quasar.model import Forecast

_LINE_RANGE = (1170.0, 1255.0)
_END_WIDTH = 8.0
_PEAK_RANGE = (1200.0, 1230.0)
_PEAK_DRAWS = 64


def half_width(level: float, dof: float) -> float:
    """Half the central interval that holds a share `level` of a unit Student t."""
    return float(stdtrit(dof, central_quantiles(level)[1]))


def draw_errors(count: int, modes: int, dof: float, rng: np.random.Generator) -> Floats:
    """Draws of ξ, shape (count, modes)."""
    return rng.standard_normal((count, modes)) / np.sqrt(rng.chisquare(dof, (count, 1)) / dof)


def line_flux_and_width(forecast: Forecast) -> tuple[Floats, Floats]:
    """Lyα + N V above a power law through the prediction's two ends; each of shape (3, spectra).

    Returns the median, p16 and p84 of the flux integrated over rest wavelength, and of the
    rest equivalent width. The errors are propagated to first order (quasar method, eq. 19 and eq. 20).
    """
    wavelength = forecast.wavelength_rest
    ends = np.array([wavelength < wavelength[0] + _END_WIDTH, wavelength > wavelength[-1] - _END_WIDTH])
    ends = ends / ends.sum(axis=1, keepdims=True)
    blue, red = ends @ np.log(wavelength)
    to_red = (np.log(wavelength) - blue) / (red - blue)
    shares = np.array([1 - to_red, to_red])
    step = np.gradient(wavelength) * ((wavelength >= _LINE_RANGE[0]) & (wavelength < _LINE_RANGE[1]))

    log_flux = forecast.log_flux[:, None]
    flux, continuum = np.exp(log_flux), np.exp(log_flux @ ends.T @ shares)
    ratio = flux / continuum
    results = []
    for excess, by_line, by_continuum in ((flux - continuum, flux, continuum), (ratio - 1, ratio, ratio)):
        gradient = step * by_line - (step * by_continuum) @ shares.T @ ends
        size = np.abs(gradient).max(axis=2)  # Fluxes of 1e-20 would underflow when squared in float32.
        change = forecast.error_modes @ (gradient.swapaxes(1, 2) / size[..., None]).astype(np.float32)
        error = half_width(0.68, forecast.dof) * size[:, 0] * np.linalg.norm(change, axis=(1, 2))
        median = (step * excess).sum(axis=(1, 2))
        results.append(np.array([median, median - error, median + error]))
    return results[0], results[1]


def peak_velocity(forecast: Forecast) -> Floats:
    """The median, p16 and p84 of the Lyα peak's velocity in km/s, shape (3, spectra)."""
    near = slice(*np.searchsorted(forecast.wavelength_rest, _PEAK_RANGE))
    wavelength = forecast.wavelength_rest[near]
    draws = draw_errors(
        _PEAK_DRAWS // 2, forecast.error_modes.shape[1], forecast.dof, np.random.default_rng(0)
    )
    curves = np.vstack([draws, -draws]).astype(np.float32) @ forecast.error_modes[..., near]
    curves += (forecast.log_flux[:, near] - forecast.log_flux[:, near.start, None]).astype(np.float32)[
        :, None
    ]
    top = np.clip(curves.argmax(axis=2), 1, wavelength.size - 2)[..., None]
    before, at, after = (np.take_along_axis(curves, top + side, axis=2)[..., 0] for side in (-1, 0, 1))
    vertex = np.clip((after - before) / np.maximum(4 * at - 2 * (before + after), 1e-9), -1, 1)
    peak = wavelength[top[..., 0]] + vertex * (wavelength[1] - wavelength[0])
    return np.quantile(C_KMS * (peak / LYA_WAVELENGTH - 1), PROBABILITIES, axis=1)
