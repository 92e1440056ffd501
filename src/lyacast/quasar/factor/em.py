"""Learning the factor basis from noisy, incomplete spectra, by expectation–maximisation (EM)."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lyacast.arrays import Floats
from lyacast.quasar.continuum import whittaker_smooth
from lyacast.quasar.factor.alignment import Aligner
from lyacast.quasar.factor.bins import GRID, BinnedSpectra, running_mean
from lyacast.quasar.factor.factors import FactorBasis, first_guess, robust_data, smooth_shapes
from lyacast.quasar.factor.settings import FactorSettings

_ROWS_AT_ONCE = 512


def chunks(size: int) -> Iterator[slice]:
    return (slice(start, start + _ROWS_AT_ONCE) for start in range(0, size, _ROWS_AT_ONCE))


def align_all(basis: FactorBasis, binned: BinnedSpectra) -> Floats:
    """Offsets from the red side alone, as at prediction time."""
    aligner, red = Aligner(basis), binned.above(basis.settings.red_start)
    return np.concatenate([aligner(red[rows]).shift for rows in chunks(len(red))])


def train_basis(binned: BinnedSpectra, settings: FactorSettings) -> FactorBasis:
    """Align the spectra with a few factors, then fit them all."""
    data, weight = first_guess(binned, settings)
    mean = (weight * data).sum(axis=0) / (weight.sum(axis=0) + 1e-3)
    basis = _grown(
        FactorBasis(mean, smooth_shapes(settings), settings), data, weight, settings.coarse_factors
    )
    aligning_slack, slack = settings.round_slacks
    for _ in range(settings.aligning_rounds):
        shift = align_all(basis, binned)
        aligned = binned.shifted(shift - np.median(shift))
        log_flux = np.concatenate([basis.fit(aligned[rows]).log_flux for rows in chunks(len(binned))])
        data, weight = robust_data(aligned, log_flux, aligning_slack, settings)
        basis, log_flux = _em_round(basis, data, weight)

    basis = _grown(basis, data, weight, settings.factors - settings.coarse_factors)
    for _ in range(settings.max_rounds):
        previous = log_flux
        basis, log_flux = _em_round(basis, *robust_data(aligned, log_flux, slack, settings))
        if np.sqrt(np.average((log_flux - previous) ** 2, weights=weight)) < settings.settled:
            break
        slack = 0.0
    return basis


def _grown(basis: FactorBasis, data: Floats, weight: Floats, extra: int) -> FactorBasis:
    """With more factors, started from the principal components of the residuals."""
    settings = basis.settings
    fitted = np.concatenate([basis.solve(data[rows], weight[rows]).log_flux for rows in chunks(len(data))])
    residual = running_mean((data - fitted) * weight / (weight + settings.start_weight), settings.start_bins)
    variance, vectors = np.linalg.eigh((residual.T @ residual).astype(float) / len(data))
    added = (vectors * np.sqrt(np.abs(variance))).T[::-1][:extra]
    return replace(basis, shapes=np.vstack([basis.shapes, added]).astype(np.float32))


def _em_round(basis: FactorBasis, data: Floats, weight: Floats) -> tuple[FactorBasis, Floats]:
    """The better basis, and the curves that the old one fitted (quasar method, eq. 24 and eq. 25)."""
    settings, smooth = basis.settings, basis.smooth
    # E step: moments of the factors, to which a 1 is appended for the mean.
    fixed, size = len(smooth), len(basis.shapes) + 1
    by_bin, overall = np.zeros((GRID.size, size, size)), np.zeros((size, size))
    projected, fitted = np.zeros((GRID.size, size)), np.empty_like(data)
    for rows in chunks(len(data)):
        fit = basis.solve(data[rows], weight[rows])
        factors = np.column_stack([fit.factors, np.ones(len(fit.factors), np.float32)])
        moments = factors[:, :, None] * factors[:, None, :]
        moments[:, :-1, :-1] += np.linalg.inv(fit.precision)
        by_bin += (fit.weight.T @ moments.reshape(len(moments), -1)).reshape(by_bin.shape)
        overall += moments.sum(axis=0) / len(data)
        projected += (fit.weight * (fit.data - basis.mean)).T @ factors
        fitted[rows] = fit.log_flux

    # M step: in each bin, the learned shapes and the change of the mean.
    projected = projected[:, fixed:] - np.einsum("bij,jb->bi", by_bin[:, fixed:, :fixed], smooth)
    prior = np.diag([*np.full(size - fixed - 1, settings.basis_precision), 1.0])
    solved = np.linalg.solve(by_bin[:, fixed:, fixed:] + prior, projected[..., None])[..., 0].T
    penalty, total_weight = 10 ** (-2 * np.interp(GRID[1:-1], *settings.log_curvature)), by_bin[:, -1, -1]
    learned = whittaker_smooth(solved[:-1], total_weight, penalty)
    mean = whittaker_smooth(basis.mean + solved[-1], total_weight, penalty / settings.mean_curvature**2)

    # Parameter expansion: standardising the factors makes the rounds converge in ten instead of hundreds.
    centre = overall[:-1, -1]
    mean += centre @ np.vstack([smooth, learned])
    covariance = (overall[:-1, :-1] - np.outer(centre, centre))[fixed:, fixed:]
    learned = np.linalg.cholesky(covariance).T @ learned
    # Ordered by their size on the red side, where the coarse model is used.
    rotation = np.linalg.svd(learned[:, settings.red_start < GRID], full_matrices=False)[0]
    shapes = np.vstack([smooth, rotation.T @ learned])
    return replace(basis, mean=mean.astype(np.float32), shapes=shapes.astype(np.float32)), fitted
