"""The factor model before its errors are calibrated: binned spectra in, lines and error modes out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lyacast.arrays import Floats
from lyacast.quasar.factor.alignment import Aligner, Alignment
from lyacast.quasar.factor.bins import LINE_BINS, LINE_GRID, BinnedSpectra, mean_between, running_mean
from lyacast.quasar.factor.factors import FactorBasis, FactorFit, linearised
from lyacast.quasar.factor.regression import LineRegression
from lyacast.quasar.factor.settings import FactorSettings


@dataclass(frozen=True)
class UncalibratedLines:
    """Lines in the frame of each spectrum's own emission lines, on the first LINE_BINS bins.

    Attributes:
        log_flux: ℓ, shape (spectra, bins).
        modes: E₀, independent errors of `log_flux`, shape (spectra, bins, modes).
        novelty: the distance to the nearest kernel centre.
        red: the bins that were read.
        signal_to_noise, spacing: of those bins.
        alignment: what moved them into the lines' frame.
        fit: of the aligned red sides.
        offered_weight: u, the weight of each bin in that fit before outliers were down-weighted.
    """

    log_flux: Floats
    modes: Floats
    novelty: Floats
    red: BinnedSpectra
    signal_to_noise: Floats
    spacing: Floats
    alignment: Alignment
    fit: FactorFit
    offered_weight: Floats

    @property
    def rejected_share(self) -> Floats:
        """ρ, how much of the red side's weight the fit took from outliers."""
        return np.clip(1 - self.fit.weight.sum(axis=1) / (self.offered_weight.sum(axis=1) + 1e-9), 0, 1)


@dataclass(frozen=True)
class LineModel:
    """Aligns a spectrum, fits its red side and maps the factors to a line.

    Attributes:
        intrinsic_modes: E_int, the error left by a perfect red side, shape (bins, modes).
        input_directions, input_modes: G and M. An error Δa in the factors moves the line by Δa G Mᵀ.
    """

    basis: FactorBasis
    regression: LineRegression
    intrinsic_modes: Floats
    input_directions: Floats
    input_modes: Floats

    @property
    def settings(self) -> FactorSettings:
        return self.basis.settings

    @cached_property
    def _aligner(self) -> Aligner:
        return Aligner(self.basis)

    def predict(self, binned: BinnedSpectra) -> UncalibratedLines:
        red = binned.above(self.settings.red_start)
        alignment = self._aligner(red)
        aligned = red.shifted(alignment.shift)
        fit = self.basis.fit(aligned)
        log_flux, novelty = self.regression.predict(fit.factors)
        log_flux = _without_notch(log_flux.astype(np.float32), self.settings)
        return UncalibratedLines(
            log_flux=log_flux,
            modes=self._modes(log_flux, fit, alignment),
            novelty=novelty,
            red=red,
            signal_to_noise=red.signal_to_noise(self.settings),
            spacing=red.spacing(self.settings),
            alignment=alignment,
            fit=fit,
            offered_weight=linearised(aligned, fit.log_flux, 0.0, self.settings)[1],
        )

    def _modes(self, log_flux: Floats, fit: FactorFit, alignment: Alignment) -> Floats:
        """E₀ = [E_int, M chol(Gᵀ P⁻¹ G), σ_δ dℓ/db] (quasar method, eq. 15)."""
        covariance = self.input_directions.T @ np.linalg.solve(fit.precision, self.input_directions[None])
        intrinsic = self.intrinsic_modes.shape[1]
        modes = np.empty((len(log_flux), LINE_BINS, intrinsic + self.input_modes.shape[1] + 1), np.float32)
        modes[..., :intrinsic] = self.intrinsic_modes
        modes[..., intrinsic:-1] = self.input_modes @ np.linalg.cholesky(covariance).astype(np.float32)
        modes[..., -1] = np.gradient(log_flux, axis=1) * alignment.error[:, None]
        return modes


def _without_notch(log_flux: Floats, settings: FactorSettings) -> Floats:
    """Smooth the top of flat lines, whose core the regression turns into a notch (quasar method, eq. 14)."""
    core, wing = (mean_between(log_flux, *each) for each in settings.notch_ranges)
    flatness = np.interp(core - wing, settings.notch_contrast, (1, 0))
    share = np.outer(flatness, np.interp(LINE_GRID, *settings.notch_profile)).astype(np.float32)
    first, second = settings.notch_bins
    return log_flux + share * (running_mean(running_mean(log_flux, first), second) - log_flux)
