"""Reasons to refuse a spectrum, or to distrust its prediction."""

import numpy as np

from lyacast.arrays import Bools, Floats
from lyacast.quasar.binning import Binned
from lyacast.quasar.grid import BIN_KMS, GRID, between
from lyacast.quasar.latent import CONTINUUM, LatentModel, first_guess, linearised, trough_depth
from lyacast.quasar.line_model import RawLines

_NEEDED = between(1260, 1620)
_CARBON_IV = between(1525, 1570)
_CARBON_IV_OUTFLOW = between(1410, 1545)
_MIN_SPAN_BINS = 80
_MIN_BINS = 10
_MIN_TOTAL_SNR = 8.0
_LOW_SNR_PER_BIN = 4.0  # about 2 in an SDSS pixel
_DOUBTFUL_SHIFT_KMS = 1800.0


def unusable(binned: Binned) -> dict[int, str]:
    """Row → why there is nothing to fit."""
    weight = binned.weight * _NEEDED
    faint = (weight * binned.flux).sum(axis=1) <= _MIN_TOTAL_SNR * np.sqrt(weight.sum(axis=1))
    covered = binned.covered & _NEEDED
    span = GRID.size - covered[:, ::-1].argmax(axis=1) - covered.argmax(axis=1)
    short = (covered.sum(axis=1) < _MIN_BINS) | (span < _MIN_SPAN_BINS)
    no_signal = "No signal: the red side's flux is consistent with noise. Check the object and its errors."
    return dict.fromkeys(np.flatnonzero(faint).tolist(), no_signal) | dict.fromkeys(
        np.flatnonzero(short).tolist(), NO_COVERAGE
    )


NO_COVERAGE = "No red-side coverage: good pixels must span at least 120 Å between red_min and rest 1620 Å."


class Screen:
    """Judges fitted spectra."""

    def __init__(self, latent: LatentModel) -> None:
        self._scaled_mean = LatentModel(np.zeros_like(latent.mean), np.vstack([CONTINUUM, 3 * latent.mean]))

    def line_strength(self, aligned: Binned) -> tuple[Floats, Floats]:
        """The emission lines' size as a share of the mean quasar's, and its error."""
        fit = self._scaled_mean.solve(*first_guess(aligned))
        return 3 * fit.factors[:, -1], 3 / np.linalg.cholesky(fit.precision)[:, -1, -1]

    def __call__(self, binned: Binned, raw: RawLines) -> tuple[dict[str, Bools], dict[int, str]]:
        """Flags, and the rows that are no quasar at the given redshift."""
        strength, error = self.line_strength(raw.aligned)
        data, weight = linearised(raw.aligned, raw.fit.log_flux, 0.0)
        trough = (trough_depth(data - raw.fit.log_flux, weight, 3.0) * _CARBON_IV_OUTFLOW).max(axis=1)
        size = np.square(raw.fit.factors[:, 3:]).mean(axis=1)
        self.debug = strength, error, trough, size, raw.rejected_share, raw.novelty
        flags = {
            "bal_like": trough > 0.2,
            "doubtful_redshift": np.abs(raw.alignment.shift) * BIN_KMS > _DOUBTFUL_SHIFT_KMS,
            "low_signal": binned.signal_to_noise < _LOW_SNR_PER_BIN,
            "unlike_training": size > 4,
            "no_civ": ~(binned.covered & _CARBON_IV).any(axis=1),
        }
        return flags, {}
