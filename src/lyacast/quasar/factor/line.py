"""The default model before its band is calibrated: binned spectra in, lines and error shapes out."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lyacast.arrays import Floats
from lyacast.quasar.factor.alignment import Aligner, Alignment
from lyacast.quasar.factor.bins import Binned
from lyacast.quasar.factor.factors import LatentFit, LatentModel, linearised
from lyacast.quasar.factor.grid import GRID, LINE_BINS, box_sum, span
from lyacast.quasar.factor.regression import LineRegression
from lyacast.quasar.model import DEFAULT_RED_MIN

_CORE_SHARE = np.interp(GRID[:LINE_BINS], [1200, 1208, 1222, 1230], [0, 1, 1, 0]).astype(np.float32)


@dataclass(frozen=True)
class RawLines:
    """Lines in the frame of each spectrum's own emission lines, on the first LINE_BINS bins.

    Attributes:
        red: the bins that were read.
        aligned: the same, moved into that frame by `alignment`.
        fit: of their red sides.
        log_flux: shape (spectra, bins).
        modes: independent errors of `log_flux`, shape (spectra, bins, modes).
        novelty: distance to the nearest training spectrum.
    """

    alignment: Alignment
    red: Binned
    aligned: Binned
    fit: LatentFit
    log_flux: Floats
    modes: Floats
    novelty: Floats

    @cached_property
    def offered_weight(self) -> Floats:
        """The weight of each bin in ln flux, before outliers were rejected."""
        return linearised(self.aligned, self.fit.log_flux, 0.0)[1]

    @cached_property
    def rejected_share(self) -> Floats:
        """How much of the red side's weight the fit set aside as outlying."""
        return np.clip(1 - self.fit.weight.sum(axis=1) / (self.offered_weight.sum(axis=1) + 1e-9), 0, 1)


@dataclass(frozen=True)
class LineModel:
    """Aligns a spectrum, fits its red side and maps the factors to a line.

    Attributes:
        intrinsic_modes: the error left by a perfect red side, shape (bins, modes).
        input_directions, input_modes: an error in the factors moves the line by
            error @ input_directions @ input_modes.T.
    """

    latent: LatentModel
    regression: LineRegression
    intrinsic_modes: Floats
    input_directions: Floats
    input_modes: Floats

    @cached_property
    def _aligner(self) -> Aligner:
        return Aligner(self.latent)

    def predict(self, binned: Binned) -> RawLines:
        red = binned.above(DEFAULT_RED_MIN)
        alignment = self._aligner(red)
        aligned = red.shifted(alignment.shift)
        fit = self.latent.fit(aligned)
        log_flux, novelty = self.regression.predict(fit.factors)
        log_flux = _without_notch(log_flux)

        covariance = self.input_directions.T @ np.linalg.solve(fit.precision, self.input_directions[None])
        intrinsic = self.intrinsic_modes.shape[1]
        modes = np.empty((len(binned), LINE_BINS, intrinsic + self.input_modes.shape[1] + 1), np.float32)
        modes[..., :intrinsic] = self.intrinsic_modes
        modes[..., intrinsic:-1] = self.input_modes @ np.linalg.cholesky(covariance).astype(np.float32)
        modes[..., -1] = np.gradient(log_flux, axis=1) * alignment.error[:, None]
        return RawLines(alignment, red, aligned, fit, log_flux, modes, novelty)


def _without_notch(log_flux: Floats) -> Floats:
    """Smooth the top of flat lines, where the regression extrapolates the narrow core to below nothing."""
    contrast = log_flux[:, span(1212, 1220)].mean(axis=1) - log_flux[:, span(1225, 1235)].mean(axis=1)
    flatness = np.clip((0.45 - contrast) / 0.2, 0, 1)[:, None]
    return log_flux + flatness * _CORE_SHARE * (box_sum(box_sum(log_flux, 7), 5) / 35 - log_flux)
