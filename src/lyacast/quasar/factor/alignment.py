"""Finding how far a spectrum's emission lines lie from where its redshift puts them."""

from dataclasses import dataclass

import numpy as np

from lyacast.arrays import Floats
from lyacast.quasar.factor.bins import BIN_KMS, GRID, BinnedSpectra, cubic
from lyacast.quasar.factor.factors import POLYNOMIALS, FactorBasis, PairSums, first_guess, robust_data

# In bins: the evidence is computed at the trial offsets, and interpolated to the fine ones.
_MAX_SHIFT = 16
_TRIALS = np.arange(-_MAX_SHIFT - 2, _MAX_SHIFT + 5, 2)
_FINE = np.arange(-_MAX_SHIFT, _MAX_SHIFT + 0.1, 0.25)


@dataclass(frozen=True)
class Alignment:
    """The posterior mean and σ of δ, the lines' offset to the red, in bins; shape (spectra,)."""

    shift: Floats
    error: Floats


class Aligner:
    """Marginalises the coarse model's factors at each trial offset, and averages over the offsets."""

    def __init__(self, basis: FactorBasis) -> None:
        self._coarse = coarse = basis.coarse
        rows = np.vstack([coarse.shapes[:POLYNOMIALS], coarse.shapes[len(coarse.smooth) :], coarse.mean])
        source = np.clip(np.arange(GRID.size) - _TRIALS[:, None], 0, GRID.size - 1)
        moved = np.moveaxis(rows[:, source], 0, 1)
        self._pair_sums = PairSums(moved)
        self._curves = np.ascontiguousarray(moved.reshape(-1, GRID.size).T, float)

    def __call__(self, binned: BinnedSpectra) -> Alignment:
        """p(δ) ∝ Z(δ)^(1/θ) times a Student t prior (quasar method, eq. 12)."""
        settings, smooth = self._coarse.settings, self._coarse.smooth
        data, weight = first_guess(binned, settings)
        unaligned = self._coarse.solve(data, weight)
        # Lines that are merely misplaced keep their weight: only deep troughs and spikes lose theirs.
        _, robust = robust_data(binned, unaligned.log_flux, settings.alignment_slack, settings)
        weight = np.minimum(weight, settings.alignment_leniency * robust)
        # The smooth shapes as fitted without an offset are taken out; only the polynomials are refitted.
        data = data - (unaligned.factors[:, : len(smooth)] @ smooth).astype(np.float32)

        steps = np.broadcast_to((_FINE - _TRIALS[0]) / 2, (len(binned), _FINE.size))
        scale = np.hypot(settings.line_offset_kms, binned.z_err_kms)[:, None] / BIN_KMS
        log_prior = -(settings.offset_dof + 1) / 2 * np.log1p((_FINE / scale) ** 2 / settings.offset_dof)
        log_posterior = cubic(self._log_evidence(data, weight), steps) / settings.temperature + log_prior
        posterior = np.exp(log_posterior - log_posterior.max(axis=1, keepdims=True))
        posterior /= posterior.sum(axis=1, keepdims=True)
        shift = (posterior * _FINE).sum(axis=1)
        return Alignment(shift, np.sqrt((posterior * (_FINE - shift[:, None]) ** 2).sum(axis=1)))

    def _log_evidence(self, data: Floats, weight: Floats) -> Floats:
        """ln Z, up to a constant; shape (spectra, trials) (quasar method, eq. 11).

        One Cholesky factor of the weighted products of [shapes, residual] gives both determinant and χ².
        """
        gram = self._pair_sums(weight)
        overlap = ((weight * data) @ self._curves).reshape(gram.shape[:3])
        gram[..., -1, :-1] -= overlap[..., :-1]
        gram[..., -1, -1] += (weight * data**2).sum(axis=1, keepdims=True) - 2 * overlap[..., -1]
        diagonal = np.linalg.cholesky(gram + np.eye(gram.shape[-1])).diagonal(axis1=-2, axis2=-1)
        return -0.5 * diagonal[..., -1] ** 2 - np.log(diagonal[..., :-1]).sum(axis=-1)
