"""Finding how far a spectrum's emission lines lie from where its redshift puts them."""

from dataclasses import dataclass

import numpy as np

from lyacast.arrays import Floats
from lyacast.quasar.factor.bins import Binned
from lyacast.quasar.factor.factors import CONTINUUM, LatentModel, Products, first_guess, robust_data
from lyacast.quasar.factor.grid import BIN_KMS, GRID, cubic, times

MAX_SHIFT = 16  # bins
_TRIALS = np.arange(-MAX_SHIFT - 2, MAX_SHIFT + 5, 2)
_FINE = np.arange(-MAX_SHIFT, MAX_SHIFT + 0.1, 0.25)
_LINE_SCATTER_KMS = 350.0  # of the lines about the systemic redshift
_PRIOR_DOF = 6
_TEMPERATURE = 2.0  # Misfit is correlated between bins, so they count for less than their number.
_SMOOTH_SHAPES = 3


@dataclass(frozen=True)
class Alignment:
    """The lines' offset to the red, and its error, in bins; shape (spectra,)."""

    shift: Floats
    error: Floats


class Aligner:
    """Marginalises the coarse model's factors at each trial offset, and averages over the offsets."""

    def __init__(self, latent: LatentModel) -> None:
        self._coarse = latent.coarse
        rows = np.vstack(
            [self._coarse.basis[:_SMOOTH_SHAPES], self._coarse.basis[len(CONTINUUM) :], latent.mean]
        )
        source = np.clip(np.arange(GRID.size) - _TRIALS[:, None], 0, GRID.size - 1)
        moved = np.moveaxis(rows[:, source], 0, 1)
        self._products = Products(moved)
        self._curves = np.ascontiguousarray(moved.reshape(-1, GRID.size).T)

    def __call__(self, binned: Binned) -> Alignment:
        data, weight = first_guess(binned)
        unaligned = self._coarse.solve(data, weight)
        # Slack for lines that are merely misplaced: only deep troughs and spikes go at this stage.
        weight = np.minimum(weight, 4 * robust_data(binned, unaligned.log_flux, 0.1)[1])
        # Taking out the smooth shapes first keeps the sums small enough for single precision.
        data = data - times(unaligned.factors[:, : len(CONTINUUM)], CONTINUUM)

        steps = np.broadcast_to((_FINE - _TRIALS[0]) / 2, (len(binned), _FINE.size))
        spread = np.hypot(_LINE_SCATTER_KMS, binned.z_err_kms)[:, None] / BIN_KMS
        log_prior = -(_PRIOR_DOF + 1) / 2 * np.log1p((_FINE / spread) ** 2 / _PRIOR_DOF)
        log_posterior = cubic(self._log_evidence(data, weight), steps) / _TEMPERATURE + log_prior
        posterior = np.exp(log_posterior - log_posterior.max(axis=1, keepdims=True))
        posterior /= posterior.sum(axis=1, keepdims=True)
        shift = (posterior * _FINE).sum(axis=1)
        return Alignment(shift, np.sqrt((posterior * (_FINE - shift[:, None]) ** 2).sum(axis=1)))

    def _log_evidence(self, data: Floats, weight: Floats) -> Floats:
        """Shape (spectra, trials). One Cholesky factor of [basis, residual] gives determinant and χ²."""
        gram = self._products(weight).astype(float)
        overlap = times(weight * data, self._curves).reshape(gram.shape[:3])
        gram[..., -1, :-1] -= overlap[..., :-1]
        gram[..., -1, -1] += (weight * data**2).sum(axis=1, keepdims=True) - 2 * overlap[..., -1]
        diagonal = np.linalg.cholesky(gram + np.eye(gram.shape[-1])).diagonal(axis1=-2, axis2=-1)
        return -0.5 * diagonal[..., -1] ** 2 - np.log(diagonal[..., :-1]).sum(axis=-1)
