"""A factor model of ln flux, and its robust fit to whichever bins a spectrum has."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from lyacast.arrays import Floats
from lyacast.quasar.factor.bins import GRID, STEP, BinnedSpectra, between, running_mean
from lyacast.quasar.factor.settings import FactorSettings

POLYNOMIALS = 3  # The basis starts with the level, tilt and curvature.


def smooth_shapes(settings: FactorSettings) -> Floats:
    """The polynomials and the broad calibration errors, each scaled to its prior σ."""
    x = np.linspace(-1, 1, GRID.size)
    polynomials = np.array(settings.polynomial_sigmas)[:, None] * [np.ones(GRID.size), x, x**2 - 1 / 3]
    height, width = settings.bump_shape
    distance = STEP * np.arange(GRID.size) - np.linspace(*settings.bump_span, settings.bumps)[:, None]
    return np.vstack([polynomials, height * np.exp(-0.5 * (distance / width) ** 2)]).astype(np.float32)


class PairSums:
    """Weighted sums over bins of every product of two curves, for many spectra in one multiplication.

    A matrix product rounds a row differently with other rows beside it. In single precision that would move
    a prediction by up to 0.1%, so the products across spectra are all taken in double.
    """

    def __init__(self, curves: Floats) -> None:
        """`curves` has shape (..., curves, bins)."""
        size = curves.shape[-2]
        first, second = np.triu_indices(size)
        pairs = curves[..., first, :] * curves[..., second, :]
        self._table = np.ascontiguousarray(pairs.reshape(-1, GRID.size).T, float)
        place = np.zeros((size, size), int)
        place[first, second] = place[second, first] = np.arange(first.size)
        self._place = np.arange(self._table.shape[1]).reshape(pairs.shape[:-1])[..., place]

    def __call__(self, weight: Floats) -> Floats:
        start = weight.any(axis=0).argmax()  # A red side leaves the first fifth of the grid empty.
        return (weight[:, start:] @ self._table[start:]).take(self._place, axis=1)


@dataclass(frozen=True)
class FactorFit:
    """Posterior of the factors of each spectrum, with the data as the fit last saw them.

    Attributes:
        factors: the mean â, shape (spectra, factors).
        precision: P, shape (spectra, factors, factors).
        log_flux: the fitted curve m, shape (spectra, bins).
        data, weight: y, the linearised ln flux, and ũ, its weight with outliers down-weighted.
    """

    factors: Floats
    precision: Floats
    log_flux: Floats
    data: Floats
    weight: Floats


@dataclass(frozen=True)
class FactorBasis:
    """m = μ + a B, with standard normal factors a (quasar method, eq. 5).

    Attributes:
        mean: μ, shape (bins,).
        shapes: B, shape (factors, bins): the `smooth_shapes`, then the learned ones.
    """

    mean: Floats
    shapes: Floats
    settings: FactorSettings

    @property
    def smooth(self) -> Floats:
        """The shapes that were not learned."""
        return self.shapes[: POLYNOMIALS + self.settings.bumps]

    @cached_property
    def coarse(self) -> Self:
        """Too stiff to follow an absorption trough, and so able to find one."""
        return replace(self, shapes=self.shapes[: len(self.smooth) + self.settings.coarse_factors])

    @cached_property
    def _pair_sums(self) -> PairSums:
        return PairSums(self.shapes)

    def solve(self, data: Floats, weight: Floats) -> FactorFit:
        """P = I + B U Bᵀ and â = P⁻¹ B U (y − μ) (quasar method, eq. 7)."""
        precision = self._pair_sums(weight)
        precision += np.eye(len(self.shapes))
        projected = (weight * (data - self.mean)) @ self.shapes.T.astype(float)
        factors = np.linalg.solve(precision, projected[..., None])[..., 0]
        return FactorFit(
            factors, precision, (self.mean + factors @ self.shapes).astype(np.float32), data, weight
        )

    def fit(self, binned: BinnedSpectra) -> FactorFit:
        """Fit aligned spectra, down-weighting absorption and spikes as the model is allowed more freedom."""
        fit = self.coarse.solve(*first_guess(binned, self.settings))
        for done, slack in enumerate(self.settings.fit_slacks[1:]):
            basis = self if done else self.coarse
            fit = basis.solve(*robust_data(binned, fit.log_flux, slack, self.settings))
        return fit


def floor_variance(settings: FactorSettings) -> Floats:
    """σ_b², what no factor describes. It is larger in the narrow core of Lyα."""
    height, centre, width = settings.floor_core
    core = height * np.exp(-0.5 * ((GRID - centre) / width) ** 2)
    return (settings.floor_sigma**2 * (1 + core)).astype(np.float32)


def linearised(
    binned: BinnedSpectra, log_flux: Floats, slack: float, settings: FactorSettings
) -> tuple[Floats, Floats]:
    """y and u: ln flux to first order about `log_flux`, and its weight (quasar method, eq. 6)."""
    flux = np.exp(np.clip(log_flux, -5, 5))
    bins = log_flux.shape[1]  # A line alone is shorter than the grid.
    weight = binned.weight[:, :bins] * flux**2
    data = log_flux + np.clip(binned.flux[:, :bins] / flux - 1, -settings.max_residual, settings.max_residual)
    return data, weight / (1 + weight * (floor_variance(settings)[:bins] + slack**2))


def first_guess(binned: BinnedSpectra, settings: FactorSettings) -> tuple[Floats, Floats]:
    """y and u about a running mean of the flux, which a unit weight draws to 1 where there are no data."""
    weight, bins = np.minimum(binned.weight, settings.guess_max_weight), settings.guess_bins
    weighted = weight * np.clip(binned.flux, *settings.guess_flux_limits)
    mean = (running_mean(weighted, bins) + 1 / bins) / (running_mean(weight, bins) + 1 / bins)
    return linearised(
        binned, np.log(np.maximum(mean, settings.guess_min_flux)), settings.fit_slacks[0], settings
    )


def inlier_share(residual: Floats, weight: Floats, settings: FactorSettings) -> Floats:
    """h, the share of its weight that a bin keeps, given its residual in ln flux (quasar method, eq. 8)."""
    in_forest = GRID[: residual.shape[1]] < settings.forest_end
    below = np.where(in_forest, settings.forest_sigmas, settings.absorption_sigmas).astype(np.float32)
    excess = np.square(residual / np.where(residual < 0, below, settings.spike_sigmas)) * weight
    return 1 / (1 + excess * excess)


def trough_depth(residual: Floats, weight: Floats, sigmas: float, bins: int) -> Floats:
    """D, the mean shortfall of flux around each bin, less `sigmas` times its error (quasar method, eq. 9)."""
    mean_weight = running_mean(weight, bins) + 1e-6 / bins
    return -running_mean(weight * residual, bins) / mean_weight - sigmas / np.sqrt(bins * mean_weight)


def robust_data(
    binned: BinnedSpectra, log_flux: Floats, slack: float, settings: FactorSettings
) -> tuple[Floats, Floats]:
    """y and ũ, with little weight left in outlying bins and broad troughs (quasar method, eq. 10)."""
    data, weight = linearised(binned, log_flux, slack, settings)
    residual = data - log_flux
    depth = trough_depth(residual, weight, settings.trough_sigmas, settings.trough_bins)
    sought = np.any([between(*each) for each in settings.trough_ranges], axis=0)
    trough = np.maximum(depth - settings.trough_min_depth, 0) * sought
    trough = settings.trough_spread * running_mean(trough, settings.trough_spread)
    weight = weight * inlier_share(residual, weight, settings)
    return data, weight / (1 + weight * np.square(trough))
