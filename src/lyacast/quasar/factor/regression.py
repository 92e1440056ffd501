"""From the red side's factors to the line: kernel ridge regression, chosen by leave-one-out error."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.ndimage import gaussian_filter1d

from lyacast.arrays import Bools, Floats, Ints
from lyacast.quasar.factor.bins import GRID, LINE_BINS, between, mean_between
from lyacast.quasar.factor.factors import FactorBasis


@dataclass(frozen=True)
class LineRegression:
    """ℓ = ℓ₀ + â A + Σ K(|â Φ − x_j|) C_j (quasar method, eq. 13).

    Attributes:
        offset, linear, to_features, centres, coefficients: ℓ₀, A, Φ, x and C.
    """

    offset: Floats
    linear: Floats
    to_features: Floats
    centres: Floats
    coefficients: Floats

    def predict(self, factors: Floats) -> tuple[Floats, Floats]:
        """ln flux on the line's bins, and how far each spectrum is from the nearest centre."""
        distances = _squared_distances(factors @ self.to_features, self.centres)
        line = self.offset + factors @ self.linear + _matern(distances) @ self.coefficients
        return line, np.sqrt(distances.min(axis=1))


def _squared_distances(features: Floats, centres: Floats) -> Floats:
    cross = features @ centres.T
    return np.maximum((features**2).sum(axis=1)[:, None] + (centres**2).sum(axis=1) - 2 * cross, 0)


def _matern(squared_distance: Floats) -> Floats:
    """The Matérn 3/2 kernel, K(d) = (1 + √3 d) exp(−√3 d)."""
    scaled = np.sqrt(3 * squared_distance)
    return (1 + scaled) * np.exp(-scaled)


@dataclass(frozen=True)
class _RidgeFit:
    error: float
    sharpness: float
    regression: LineRegression
    left_out_residuals: Floats


def train_regression(
    basis: FactorBasis, factors: Floats, lines: Floats, weight: Floats, rng: np.random.Generator
) -> tuple[LineRegression, Floats]:
    """The regression of `lines` on red-side `factors`, and its leave-one-out residuals."""
    settings = basis.settings
    to_features = _feature_map(basis)
    spread = factors @ to_features - (factors @ to_features).mean(axis=0)
    to_features /= np.sqrt(2 * np.median((spread**2).sum(axis=1)))
    count = min(len(factors), settings.max_centres)
    centres = rng.choice(len(factors), count, replace=False, p=weight / weight.sum())
    fit = partial(_best_ridge, basis, factors, lines, to_features, centres)
    best = min((fit(weight, sharpness) for sharpness in settings.sharpnesses), key=lambda each: each.error)
    # A line far from its prediction is more often absorbed than unusual, so it is down-weighted.
    miss = mean_between(np.abs(best.left_out_residuals), *settings.wing_range)
    best = fit(weight / np.maximum(1, miss / (settings.outlying_miss * np.median(miss))) ** 2, best.sharpness)
    return best.regression, best.left_out_residuals


def _feature_map(basis: FactorBasis) -> Floats:
    """Φ₀, up to its scale: factors → coordinates that compare emission lines and ignore the continuum."""
    settings, learned = basis.settings, slice(len(basis.smooth), None)
    red = settings.red_start < GRID
    curves = basis.shapes[:, red].astype(float)
    edges, weights = settings.emphasis
    emphasis = np.array(weights)[np.digitize(GRID[red], edges)]
    continuum_bins, slope_bins = settings.feature_bins
    lines = (curves - gaussian_filter1d(curves, continuum_bins, axis=1)) * emphasis
    # Slopes tell narrow lines from broad ones of the same strength.
    slopes = gaussian_filter1d(curves, slope_bins, axis=1, order=1) * emphasis
    scale = settings.slope_share * np.linalg.norm(lines[learned]) / np.linalg.norm(slopes[learned])
    left, size, _ = np.linalg.svd(np.hstack([lines, scale * slopes]), full_matrices=False)
    return left * size


def _pedestal(basis: FactorBasis) -> Floats:
    """A₀: factors → the continuum's shape and the height of the line's red foot, which need no learning."""
    smooth = np.zeros(basis.shapes.shape)
    smooth[: len(basis.smooth)] = basis.smooth
    foot, base = (mean_between(basis.shapes - smooth, *each) for each in basis.settings.foot_ranges)
    rise = np.interp(GRID, *basis.settings.foot_profile)
    return (smooth + base[:, None] + np.outer(foot - base, rise))[:, :LINE_BINS]


def _best_ridge(
    basis: FactorBasis,
    factors: Floats,
    lines: Floats,
    to_features: Floats,
    centres: Ints,
    weight: Floats,
    sharpness: float,
) -> _RidgeFit:
    """For one β, the fit (quasar method, eq. 26) at the ζ of least leave-one-out error (eq. 27)."""
    settings, pedestal = basis.settings, _pedestal(basis)
    kernel_sigma, feature_sigma, factor_sigma = np.sqrt(settings.prior_variances)
    features = factors @ to_features * np.sqrt(sharpness)
    kernel = _matern(_squared_distances(features, features[centres]))
    variance, vectors = np.linalg.eigh(kernel[centres])
    whiten = vectors / np.sqrt(np.maximum(variance, 1e-4)) * kernel_sigma / np.sqrt(sharpness)
    to_linear = np.hstack([feature_sigma * to_features, factor_sigma * np.eye(len(to_features))])
    design = np.hstack([kernel @ whiten, factors @ to_linear])
    target = lines - factors @ pedestal
    design_mean, target_mean = (np.average(a, axis=0, weights=weight) for a in (design, target))
    design -= design_mean
    target -= target_mean

    # In the eigenvectors of XᵀΩX, every ridge is one division.
    strength, axes = np.linalg.eigh((design.T * weight) @ design)
    design = design @ axes
    projected = (design.T * weight) @ target
    squares = design**2

    def left_out(ridge: float, bins: Bools | slice) -> Floats:
        leverage = weight * (squares @ (1 / (strength + ridge)) + 1 / weight.sum())
        fitted = design @ (projected[:, bins] / (strength + ridge)[:, None])
        return (target[:, bins] - fitted) / (1 - leverage[:, None])

    ridges, wing = np.geomspace(*settings.ridges), between(*settings.wing_range)[:LINE_BINS]
    errors = [np.average(np.abs(left_out(ridge, wing)).mean(axis=1), weights=weight) for ridge in ridges]
    ridge = ridges[np.argmin(errors)]
    solution = axes @ (projected / (strength + ridge)[:, None])
    arrays = (
        target_mean - design_mean @ solution,
        pedestal + to_linear @ solution[len(centres) :],
        to_features * np.sqrt(sharpness),
        features[centres],
        whiten @ solution[: len(centres)],
    )
    regression = LineRegression(*(array.astype(np.float32) for array in arrays))
    return _RidgeFit(min(errors), sharpness, regression, left_out(ridge, slice(None)))
