"""A smooth curve through a quasar's unabsorbed flux: the training target of Fathivavsari 2020.

The curve is a penalised least-squares (Whittaker) fit, stiff between the broad lines and supple at their
cores, refitted while pixels that lie too far below it are left out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lyacast.arrays import Bools, Floats
from lyacast.errors import InputError
from lyacast.io.spectra.read import as_spectrum
from lyacast.physics.constants import LYA_WAVELENGTH
from lyacast.physics.forest import mean_transmission
from lyacast.spectrum import Spectrum

STEP = 0.5  # rest Å
MAX_FOREST_Z = 4.0  # above it too little of the forest is clear to trace a continuum through

_BRIDGED = 6.0  # Å: the curve is known up to this far from a good pixel
_MIN_PIXELS = 20
_ERROR_FLOOR = 0.03  # of the flux, so that a very clean spectrum's narrow lines are not followed
_FOREST_CLIP, _RED_CLIP = 2.0, 2.8  # σ below the curve at which a pixel is absorbed
_HOLD = 0.05  # σ: the force with which a rejected pixel still pulls
_LYA_PROFILE = ((5.0, 0.55), (17.0, 0.45))  # Lorentzians: half width in Å, share of the peak
_LEVEL_RANGE = (1100.0, 1200.0)  # the forest that sets the level, clear of the quasar's ionised zone
_NEAR_ZONE = 1208.0  # Å: from here to the line the forest, and so the correction, fades out
# Expected |second difference| of the curve over its height: (centre Å, width Å, amount) above a base.
_FOREST_BEND, _RED_BEND = 0.0002, 0.0008
_LINE_BENDS = ((1216, 5, 0.008), (1216, 14, 0.001), (1238, 9, 0.003), (1398, 10, 0.001), (1548, 8, 0.004))


@dataclass(frozen=True)
class Continuum:
    """A fitted continuum, broad lines included. The arrays have one shape.

    Attributes:
        wavelength_rest: Å, in steps of 0.5.
        flux: the smooth curve in the spectrum's unit; NaN where the data do not define it.
        observed: the spectrum averaged on this grid; NaN where it has no good pixel.
        error: 1σ noise of `observed`.
        rejected: pixels left out as absorbed.
    """

    wavelength_rest: Floats
    flux: Floats
    observed: Floats
    error: Floats
    rejected: Bools

    def at(self, wavelength_rest: Floats) -> Floats:
        """The curve at other rest wavelengths; NaN outside the fit."""
        return np.interp(wavelength_rest, self.wavelength_rest, self.flux, left=np.nan, right=np.nan)


def fit_continuum(spectrum: Any, *, stop: float = 2000.0, level_forest: bool = True) -> Continuum:
    """Fit the continuum from rest 1100 Å to `stop`, rejecting the forest and metal lines.

    Weak, blended forest lines cannot be told from continuum, so rejection alone ends a little low there.
    `level_forest` scales the blue side to leave the known mean transmission (mean-flux regulation);
    turn it off to measure that transmission. The blue side is NaN where it cannot be levelled:
    above z = 4, or with under 10 Å of forest below rest 1200 Å.
    """
    spectrum = as_spectrum(spectrum)
    if spectrum.z is None:
        raise InputError("A continuum fit needs the redshift. Give z.")
    if not 1300 <= stop <= 10_000:
        raise InputError(f"stop = {stop:g} must be a rest wavelength from 1300 to 10000 Å.")
    start = _LEVEL_RANGE[0] if spectrum.z <= MAX_FOREST_Z else LYA_WAVELENGTH
    fit = fit_ranges(spectrum, [(start, stop)])
    return _levelled(fit, spectrum.z) if level_forest else fit


def fit_ranges(spectrum: Spectrum, ranges: Sequence[tuple[float, float]]) -> Continuum:
    """Fit on one grid that spans ascending rest-frame ranges, reading only pixels strictly inside them."""
    from scipy.ndimage import maximum_filter1d

    grid = np.arange(np.floor(ranges[0][0] / STEP), np.ceil(ranges[-1][1] / STEP) + 1) * STEP
    observed, error = _binned(spectrum, grid, ranges)
    good = np.isfinite(observed)
    where = f"rest {ranges[0][0]:g}–{ranges[-1][1]:g} Å at z = {spectrum.z:g}"
    if good.sum() < _MIN_PIXELS:
        raise InputError(f"No coverage: almost no good pixels over {where}. Check the redshift.")
    height = float(np.percentile(observed[good], 70))
    if height <= 0:
        raise InputError(f"The spectrum has no positive flux over {where}.")

    curve, kept = _fit_rejecting(grid, observed / height, error / height)
    known = maximum_filter1d(good, 2 * int(_BRIDGED / STEP) + 1) & (curve > 0)
    # Beyond the outermost unabsorbed pixels the curve is a guess.
    known &= np.maximum.accumulate(kept) & np.maximum.accumulate(kept[::-1])[::-1]
    return Continuum(grid, np.where(known, height * curve, np.nan), observed, error, good & ~kept)


def _binned(spectrum: Spectrum, grid: Floats, ranges: Sequence[tuple[float, float]]) -> tuple[Floats, Floats]:
    """Mean flux and its noise in each cell. Unweighted, since weights favour the absorbed pixels."""
    assert spectrum.z is not None
    rest = spectrum.wavelength / (1 + spectrum.z)
    used = (spectrum.ivar > 0) & np.any([(rest > low) & (rest < high) for low, high in ranges], axis=0)
    cell = np.rint((rest[used] - grid[0]) / STEP).astype(int)
    count, total, variance = (
        np.bincount(cell, weights, grid.size)
        for weights in (None, spectrum.flux[used], 1 / spectrum.ivar[used])
    )
    pixels = np.where(count > 0, count, np.nan)
    return total / pixels, np.sqrt(variance) / pixels


def _fit_rejecting(grid: Floats, flux: Floats, error: Floats) -> tuple[Floats, Bools]:
    """The curve, and the pixels that it rests on, for a flux of about 1."""
    from scipy.ndimage import median_filter, uniform_filter1d

    good = np.isfinite(flux)
    forest = grid < LYA_WAVELENGTH
    flux, error = (np.interp(grid, grid[good], values[good]) for values in (flux, error))
    bend = np.where(forest, _FOREST_BEND, _RED_BEND)
    for centre, width, amount in _LINE_BENDS:
        bend = bend + amount * np.exp(-0.5 * ((grid - centre) / width) ** 2)

    # A cosmic ray or sky residual stands above its neighbours; left in, it would lift the whole envelope.
    local = median_filter(flux, 7, mode="mirror")
    usable = good & (flux - local < 5 * np.hypot(error, np.where(forest, 0.2 * local.clip(1), 0.08 * local)))

    # Over a line of about the right strength the rest is nearly straight, as a stiff fit needs.
    shape = _lya_shape(grid, local)
    flux, error = flux / shape, error / shape
    curve = uniform_filter1d(local / shape, 15)
    weight = usable.astype(float)
    # Stiff first, so that a wide trough is rejected before the curve can sink into it.
    for stiffening in (10, 10, 10, 3, 3, 1, 1, 1, 1, 1):
        height = curve.clip(0.3 / shape)
        sigma = np.hypot(error, _ERROR_FLOOR * height)
        curve = _whittaker(flux, (weight + 1e-6) / sigma**2, stiffening / (bend * height) ** 2)
        pull = np.where(usable, (flux - curve) / sigma, 0)
        # A line a few pixels wide can be significant where none of its pixels is.
        blended = uniform_filter1d(pull, 3) * np.sqrt(3)
        absorbed = (np.minimum(pull, blended) < np.where(forest, -_FOREST_CLIP, -_RED_CLIP)) & (pull < 0)
        # Absorbed pixels keep a slight, constant hold, or the curve could float free above all of them.
        weight = np.where(absorbed, _HOLD / np.maximum(-pull, 1), usable)
    return curve * shape, usable & ~absorbed


def _lya_shape(grid: Floats, flux: Floats) -> Floats:
    """1 plus a typical Lyα profile, as high as the line's red half is in `flux`."""
    widths, shares = np.array(_LYA_PROFILE).T
    profile = 1 / (1 + ((grid[:, None] - LYA_WAVELENGTH) / widths) ** 2) @ shares
    peak, beyond = (grid > LYA_WAVELENGTH) & (grid < 1223), (grid > 1270) & (grid < 1295)
    if not (peak.any() and beyond.any()):
        return np.ones(grid.size)
    level = max(float(np.median(flux[beyond])), 0.1)
    return 1 + np.clip(np.percentile(((flux / level - 1) / profile)[peak], 75), 0, 15) * profile


def _whittaker(values: Floats, weight: Floats, penalty: Floats) -> Floats:
    """The curve c that minimises Σ weight (values − c)² + Σ penalty (second difference of c)²."""
    from scipy.linalg import solveh_banded

    inner = penalty[1:-1]
    bands = np.zeros((3, values.size))
    bands[0] = weight + np.convolve(inner, [1, 4, 1])
    bands[1, :-1] = np.convolve(inner, [-2, -2])
    bands[2, :-2] = inner
    return solveh_banded(bands, weight * values, lower=True, check_finite=False)


def _levelled(fit: Continuum, z: float) -> Continuum:
    """Scale the blue side so that the forest's mean transmission under it is the known one."""
    grid = fit.wavelength_rest
    transmission = (fit.observed / fit.flux).clip(-0.5, 2)  # one cosmic ray must not set the level
    inside = (grid >= _LEVEL_RANGE[0]) & (grid <= _LEVEL_RANGE[1]) & np.isfinite(transmission)
    if inside.sum() < _MIN_PIXELS:
        return replace(fit, flux=np.where(grid < LYA_WAVELENGTH, np.nan, fit.flux))
    expected = mean_transmission(grid[inside] * (1 + z) / LYA_WAVELENGTH - 1)
    # Blends only ever lower the fit, and a damped absorber must not lower it further.
    factor = np.clip(transmission[inside].mean() / expected.mean(), 0.95, 1.5)
    scale = np.interp(grid, [_NEAR_ZONE, LYA_WAVELENGTH], [factor, 1])
    return replace(fit, flux=fit.flux * scale)
