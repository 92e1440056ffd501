"""Fitting the line's regression, with its settings chosen by leave-one-out error."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.ndimage import gaussian_filter1d

from lyacast.arrays import Bools, Floats, Ints
from lyacast.quasar.factor.factors import CONTINUUM, LatentModel
from lyacast.quasar.factor.grid import GRID, LINE_BINS, between
from lyacast.quasar.factor.regression import LineRegression, matern, squared_distances
from lyacast.quasar.model import DEFAULT_RED_MIN

MAX_CENTRES = 1000  # A fixed number of kernel centres keeps the cost linear in the number of spectra.
_SHARPNESSES = (0.4, 0.8, 1.6)
_RIDGES = np.geomspace(0.005, 0.16, 11)
_LINEAR_VARIANCE = 0.025
_SCORED = between(1218, 1250)[:LINE_BINS]
# The weight, in the distance between spectra, of the bins up to each wavelength.
_EMPHASIS = {1350: 1.0, 1450: 1.4, 1600: 0.9, 1700: 0.5, 1970: 0.5, 9999: 0.0}


@dataclass(frozen=True)
class _Trial:
    error: float
    sharpness: float
    regression: LineRegression
    left_out_residuals: Floats


def train_regression(
    latent: LatentModel, factors: Floats, lines: Floats, weight: Floats, rng: np.random.Generator
) -> tuple[LineRegression, Floats]:
    """The regression of `lines` on red-side `factors`, and its leave-one-out residuals."""
    to_features = _feature_map(latent)
    spread = factors @ to_features - (factors @ to_features).mean(axis=0)
    to_features /= np.sqrt(2 * np.median((spread**2).sum(axis=1)))
    centres = rng.choice(len(factors), min(len(factors), MAX_CENTRES), replace=False, p=weight / weight.sum())
    fit = partial(_best_ridge, factors, lines, _pedestal(latent), to_features, centres)
    best = min((fit(weight, sharpness) for sharpness in _SHARPNESSES), key=lambda trial: trial.error)
    # A line far from its prediction is more often absorbed than unusual, so it counts for less.
    miss = np.abs(best.left_out_residuals[:, _SCORED]).mean(axis=1)
    best = fit(weight / np.maximum(1, miss / (2 * np.median(miss))) ** 2, best.sharpness)
    return best.regression, best.left_out_residuals


def _feature_map(latent: LatentModel) -> Floats:
    """Factors → coordinates in which distance compares emission lines and ignores the continuum."""
    red = GRID > DEFAULT_RED_MIN
    curves = latent.basis[:, red].astype(float)
    emphasis = np.array(list(_EMPHASIS.values()))[np.digitize(GRID[red], list(_EMPHASIS))]
    lines = (curves - gaussian_filter1d(curves, 50, axis=1)) * emphasis
    # Slopes tell narrow lines from broad ones of the same strength.
    slopes = gaussian_filter1d(curves, 2, axis=1, order=1) * emphasis
    scale = 0.75 * np.linalg.norm(lines[len(CONTINUUM) :]) / np.linalg.norm(slopes[len(CONTINUUM) :])
    left, size, _ = np.linalg.svd(np.hstack([lines, scale * slopes]), full_matrices=False)
    return left * size


def _pedestal(latent: LatentModel) -> Floats:
    """Factors → the continuum's shape and the height of the line's red foot, which need no learning."""
    smooth = np.zeros(latent.basis.shape)
    smooth[: len(CONTINUUM)] = CONTINUUM
    foot, floor = ((latent.basis - smooth)[:, between(1260, end)].mean(axis=1) for end in (1268, 1295))
    rise = np.interp(GRID, [1185, 1205, 1255, 1280], [0, 1.3, 1.3, 0])
    return (smooth + floor[:, None] + np.outer(foot - floor, rise))[:, :LINE_BINS]


def _best_ridge(
    factors: Floats,
    lines: Floats,
    pedestal: Floats,
    to_features: Floats,
    centres: Ints,
    weight: Floats,
    sharpness: float,
) -> _Trial:
    features = factors @ to_features * np.sqrt(sharpness)
    kernel = matern(squared_distances(features, features[centres]))
    variance, vectors = np.linalg.eigh(kernel[centres])
    whiten = vectors / np.sqrt(np.maximum(variance, 1e-4)) * np.sqrt(0.1 / sharpness)
    to_linear = np.hstack([to_features * np.sqrt(_LINEAR_VARIANCE), 0.01 * np.eye(len(to_features))])
    design = np.hstack([kernel @ whiten, factors @ to_linear])
    target = lines - factors @ pedestal
    design_mean, target_mean = (np.average(a, axis=0, weights=weight) for a in (design, target))
    design -= design_mean
    target -= target_mean

    strength, axes = np.linalg.eigh((design.T * weight) @ design)
    design = design @ axes
    projected = (design.T * weight) @ target
    squares = design**2

    def left_out(ridge: float, bins: Bools | slice) -> Floats:
        leverage = weight * (squares @ (1 / (strength + ridge)) + 1 / weight.sum())
        fitted = design @ (projected[:, bins] / (strength + ridge)[:, None])
        return (target[:, bins] - fitted) / (1 - leverage[:, None])

    errors = [np.average(np.abs(left_out(r, _SCORED)).mean(axis=1), weights=weight) for r in _RIDGES]
    ridge = _RIDGES[np.argmin(errors)]
    solution = axes @ (projected / (strength + ridge)[:, None])
    arrays = (
        target_mean - design_mean @ solution,
        pedestal + to_linear @ solution[len(centres) :],
        to_features * np.sqrt(sharpness),
        features[centres],
        whiten @ solution[: len(centres)],
    )
    regression = LineRegression(*(array.astype(np.float32) for array in arrays))
    return _Trial(min(errors), sharpness, regression, left_out(ridge, slice(None)))
