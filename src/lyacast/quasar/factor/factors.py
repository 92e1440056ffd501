"""A factor model of ln flux, and its robust fit to whichever bins a spectrum has."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lyacast.arrays import Floats
from lyacast.quasar.factor.bins import Binned
from lyacast.quasar.factor.grid import GRID, STEP, between, box_sum, times

# What no factor describes, per bin: 2%, and more in the narrow core of Lyα.
FLOOR_VARIANCE = (0.02**2 * (1 + 8 * np.exp(-0.5 * ((GRID - 1216) / 6) ** 2))).astype(np.float32)
COARSE_FACTORS = 4
_IN_FOREST = GRID < 1216
# Residuals, in σ, at which a bin keeps half its weight. Absorption is far commoner than spikes.
_HALF_WEIGHT_ABOVE = np.float32(3.5)
_HALF_WEIGHT_BELOW = np.where(_IN_FOREST, 4, 2.3).astype(np.float32)
_TROUGH_BINS = 7
_TROUGH_RANGE = between(1260, 1560) | between(1780, 1870)


def _continuum_shapes() -> Floats:
    """Level, tilt, curvature and broad calibration errors, each scaled to its prior σ."""
    across = np.linspace(-1, 1, GRID.size)
    log_wavelength = STEP * np.arange(GRID.size)
    bumps = 0.022 * np.exp(-0.5 * ((log_wavelength - np.linspace(0.04, 0.56, 7)[:, None]) / 0.065) ** 2)
    return np.vstack([np.full(GRID.size, 3.0), 0.5 * across, 0.1 * (across**2 - 1 / 3), bumps])


CONTINUUM = _continuum_shapes().astype(np.float32)


class Products:
    """Weighted sums over bins of every product of two curves, for many spectra in one multiplication."""

    def __init__(self, curves: Floats) -> None:
        """`curves` has shape (..., curves, bins)."""
        size = curves.shape[-2]
        first, second = np.triu_indices(size)
        pairs = curves[..., first, :] * curves[..., second, :]
        self._table = np.ascontiguousarray(pairs.reshape(-1, GRID.size).T)
        place = np.zeros((size, size), int)
        place[first, second] = place[second, first] = np.arange(first.size)
        self._place = np.arange(self._table.shape[1]).reshape(pairs.shape[:-1])[..., place]

    def __call__(self, weight: Floats) -> Floats:
        return times(weight, self._table).take(self._place, axis=1)


@dataclass(frozen=True)
class LatentFit:
    """Posterior of the factors of each spectrum, with the data as the fit last saw them.

    Attributes:
        factors: the mean, shape (spectra, factors).
        precision: shape (spectra, factors, factors).
        log_flux: the fitted curve, shape (spectra, bins).
        data, weight: ln flux, linearised about the fit, and its weight after rejecting outliers.
    """

    factors: Floats
    precision: Floats
    log_flux: Floats
    data: Floats
    weight: Floats


@dataclass(frozen=True)
class LatentModel:
    """ln flux = `mean` + factors @ `basis`, with standard normal factors. `basis` starts with CONTINUUM."""

    mean: Floats
    basis: Floats

    @cached_property
    def coarse(self) -> LatentModel:
        """Too stiff to follow an absorption trough, and so able to find one."""
        return LatentModel(self.mean, self.basis[: len(CONTINUUM) + COARSE_FACTORS])

    @cached_property
    def _products(self) -> Products:
        return Products(self.basis)

    def solve(self, data: Floats, weight: Floats) -> LatentFit:
        precision = self._products(weight) + np.eye(len(self.basis))
        projected = times(weight * (data - self.mean), self.basis.T)
        factors = np.linalg.solve(precision, projected[..., None])[..., 0].astype(np.float32)
        return LatentFit(factors, precision, self.mean + times(factors, self.basis), data, weight)

    def fit(self, binned: Binned) -> LatentFit:
        """Fit aligned spectra, letting go of absorption and spikes as the model is allowed more freedom."""
        fit = self.coarse.solve(*first_guess(binned))
        for model, slack in ((self.coarse, 0.04), (self, 0.025), (self, 0.0)):
            fit = model.solve(*robust_data(binned, fit.log_flux, slack))
        return fit


def linearised(binned: Binned, log_flux: Floats, slack: float) -> tuple[Floats, Floats]:
    """Data and weights in ln flux, to first order about `log_flux`: unbiased at any S/N, unlike ln(data)."""
    flux = np.exp(np.clip(log_flux, -5, 5))
    bins = log_flux.shape[1]  # A line alone is shorter than the grid.
    weight = binned.weight[:, :bins] * flux**2
    data = log_flux + np.clip(binned.flux[:, :bins] / flux - 1, -3, 3)
    return data, weight / (1 + weight * (FLOOR_VARIANCE[:bins] + np.float32(slack**2)))


def first_guess(binned: Binned) -> tuple[Floats, Floats]:
    """Data and weights about a running mean, before there is any fit."""
    weight = np.minimum(binned.weight, 100)
    running = (box_sum(weight * np.clip(binned.flux, -2, 12), 5) + 1) / (box_sum(weight, 5) + 1)
    return linearised(binned, np.log(np.maximum(running, 0.4)), 0.06)


def trough_depth(residual: Floats, weight: Floats, needed_sigma: float) -> Floats:
    """The mean shortfall of flux over 2000 km/s around each bin, less `needed_sigma` times its error."""
    total = box_sum(weight, _TROUGH_BINS) + np.float32(1e-6)
    return -box_sum(weight * residual, _TROUGH_BINS) / total - np.float32(needed_sigma) / np.sqrt(total)


def inlier_share(residual: Floats, weight: Floats) -> Floats:
    """The share of its weight that a bin keeps, given its residual in ln flux."""
    tolerance = np.where(residual < 0, _HALF_WEIGHT_BELOW[: residual.shape[1]], _HALF_WEIGHT_ABOVE)
    excess = np.square(residual / tolerance) * weight
    return 1 / (1 + excess * excess)


def robust_data(binned: Binned, log_flux: Floats, slack: float) -> tuple[Floats, Floats]:
    """As `linearised`, with little weight left in outlying bins and in broad troughs."""
    data, weight = linearised(binned, log_flux, slack)
    residual = data - log_flux
    trough = np.maximum(trough_depth(residual, weight, 2.5) - np.float32(0.04), 0) * _TROUGH_RANGE
    weight = weight * inlier_share(residual, weight)
    return data, weight / (1 + weight * np.square(box_sum(trough, 5)))
