"""Learning the factor model from noisy, incomplete spectra, by expectation–maximisation."""

from collections.abc import Iterator

import numpy as np

from lyacast.arrays import Floats
from lyacast.quasar.factor.alignment import Aligner
from lyacast.quasar.factor.bins import Binned
from lyacast.quasar.factor.factors import COARSE_FACTORS, CONTINUUM, LatentModel, first_guess, robust_data
from lyacast.quasar.factor.grid import GRID, box_sum
from lyacast.quasar.model import DEFAULT_RED_MIN

FACTORS = 30
_ALIGNING_ROUNDS = 4
_MAX_ROUNDS = 12
_SETTLED = 2e-3  # Stop once the fitted curves move by less than this RMS in ln flux.
_BASIS_PRECISION = 1000.0
_CHUNK = 512
# The prior σ of a factor's second difference. The forest would otherwise leave its noise in the blue wing.
_CURVATURE = 10 ** np.interp(GRID[1:-1], [1185, 1203, 1212, 1220, 1228], [-4.1, -3.5, -2.3, -2.3, -2.8])


def chunks(size: int) -> Iterator[slice]:
    return (slice(start, start + _CHUNK) for start in range(0, size, _CHUNK))


def align_all(latent: LatentModel, binned: Binned) -> Floats:
    """Offsets from the red side alone, as at prediction time."""
    aligner, red = Aligner(latent), binned.above(DEFAULT_RED_MIN)
    return np.concatenate([aligner(red[rows]).shift for rows in chunks(len(red))])


def train_latent(binned: Binned) -> LatentModel:
    """Align the spectra with a few factors, then fit them all."""
    data, weight = first_guess(binned)
    mean = (weight * data).sum(axis=0) / (weight.sum(axis=0) + np.float32(1e-3))
    latent = _grown(LatentModel(mean, CONTINUUM), data, weight, COARSE_FACTORS)
    for _ in range(_ALIGNING_ROUNDS):
        shift = align_all(latent, binned)
        aligned = binned.shifted(shift - np.median(shift))
        log_flux = np.concatenate([latent.fit(aligned[rows]).log_flux for rows in chunks(len(binned))])
        data, weight = robust_data(aligned, log_flux, 0.03)
        latent, log_flux = _improved(latent, data, weight)

    latent = _grown(latent, data, weight, FACTORS - COARSE_FACTORS)
    for done in range(_MAX_ROUNDS):
        previous = log_flux
        latent, log_flux = _improved(latent, *robust_data(aligned, log_flux, 0.02 if done == 0 else 0.0))
        if np.sqrt(np.average((log_flux - previous) ** 2, weights=weight)) < _SETTLED:
            break
    return latent


def _grown(latent: LatentModel, data: Floats, weight: Floats, extra: int) -> LatentModel:
    """With more factors, started from the principal components of the residuals."""
    fitted = np.concatenate([latent.solve(data[rows], weight[rows]).log_flux for rows in chunks(len(data))])
    residual = box_sum((data - fitted) * weight / (weight + 200), 3) / 3
    variance, vectors = np.linalg.eigh((residual.T @ residual).astype(float) / len(data))
    added = (vectors * np.sqrt(np.abs(variance))).T[::-1][:extra]
    return LatentModel(latent.mean, np.vstack([latent.basis, added]).astype(np.float32))


def _improved(latent: LatentModel, data: Floats, weight: Floats) -> tuple[LatentModel, Floats]:
    """One round: the better model, and the curves that the old one fitted."""
    fixed, size = len(CONTINUUM), len(latent.basis) + 1
    by_bin, overall = np.zeros((GRID.size, size, size)), np.zeros((size, size))
    projected, fitted = np.zeros((GRID.size, size)), np.empty_like(data)
    for rows in chunks(len(data)):
        fit = latent.solve(data[rows], weight[rows])
        factors = np.column_stack([fit.factors, np.ones(len(fit.factors), np.float32)])
        moments = factors[:, :, None] * factors[:, None, :]
        moments[:, :-1, :-1] += np.linalg.inv(fit.precision)
        by_bin += (fit.weight.T @ moments.reshape(len(moments), -1)).reshape(by_bin.shape)
        overall += moments.sum(axis=0) / len(data)
        projected += (fit.weight * (fit.data - latent.mean)).T @ factors
        fitted[rows] = fit.log_flux

    projected = projected[:, fixed:] - np.einsum("bij,jb->bi", by_bin[:, fixed:, :fixed], CONTINUUM)
    prior = np.diag([*[_BASIS_PRECISION] * (size - fixed - 1), 1.0])
    solved = np.linalg.solve(by_bin[:, fixed:, fixed:] + prior, projected[..., None])[..., 0].T

    solved[:-1] = _smoothed(solved[:-1], by_bin[:, -1, -1], _CURVATURE)
    solved[-1] = _smoothed(latent.mean + solved[-1], by_bin[:, -1, -1], 5 * _CURVATURE) - latent.mean

    # Re-standardising the factors makes the rounds converge in ten instead of hundreds.
    centre = overall[:-1, -1]
    mean = latent.mean + solved[-1] + centre @ np.vstack([CONTINUUM, solved[:-1]])
    covariance = (overall[:-1, :-1] - np.outer(centre, centre))[fixed:, fixed:]
    learned = np.linalg.cholesky(covariance).T @ solved[:-1]
    # Ordered by their size on the red side, where the coarse model is used.
    rotation = np.linalg.svd(learned[:, GRID > DEFAULT_RED_MIN], full_matrices=False)[0]
    basis = np.vstack([CONTINUUM, rotation.T @ learned])
    return LatentModel(mean.astype(np.float32), basis.astype(np.float32)), fitted


def _smoothed(curves: Floats, weight: Floats, curvature: Floats) -> Floats:
    """The Whittaker smoother, which lets more detail through as the data grow."""
    bending = np.diff(np.eye(GRID.size), 2, axis=0) / curvature[:, None]
    return np.linalg.solve(np.diag(weight) + bending.T @ bending, (weight * curves).T).T
