"""Reasons to refuse a spectrum, or to distrust its prediction."""

import numpy as np

from lyacast.arrays import Bools, Floats
from lyacast.errors import InputError, Refusal
from lyacast.quasar.factor.bins import Binned
from lyacast.quasar.factor.factors import CONTINUUM, LatentModel, trough_depth
from lyacast.quasar.factor.grid import BIN_KMS, GRID, between, position
from lyacast.quasar.factor.line import RawLines

_NO_COVERAGE = "No red-side coverage: good pixels must span about 120 Å between red_min and rest 1620 Å."
_NO_SIGNAL = "No signal: the red side's flux is consistent with noise. Check the object and its errors."
_NO_LINES = (
    "No quasar emission lines at this redshift: it may be a star, noise or a quasar at another redshift. "
    "Check the object and z."
)

_NEEDED = between(1260, 1620)
_CARBON_IV = between(1535, 1560)
_CARBON_IV_OUTFLOW = between(1410, 1545)
_STELLAR_LINES = np.array([4102.9, 4341.7, 4862.7, 5176.0, 5894.6, 6564.6, 8544.4, 8664.5])  # H, Mg, Na, Ca
_MIN_SPAN_BINS = 80
_MIN_BINS = 10
_MIN_TOTAL_SNR = 8.0
_LOW_SNR_PER_BIN = 4.0  # about 2 in an SDSS pixel
_WEAK_LINES = 0.3  # of the mean quasar's
_BAL_DEPTH = 0.2
_DOUBTFUL_SHIFT_KMS = 1800.0
# About one in a hundred unseen reference quasars passes each of these two.
_UNUSUAL_FACTORS = 2.5
_UNUSUAL_REJECTED_SHARE = 0.25


def unusable(binned: Binned) -> dict[int, InputError]:
    """Row → why there is nothing to fit."""
    weight = binned.weight * _NEEDED
    faint = (weight * binned.flux).sum(axis=1) <= _MIN_TOTAL_SNR * np.sqrt(weight.sum(axis=1))
    covered = binned.covered & _NEEDED
    span = GRID.size - covered[:, ::-1].argmax(axis=1) - covered.argmax(axis=1)
    short = (covered.sum(axis=1) < _MIN_BINS) | (span < _MIN_SPAN_BINS)
    return _because(_NO_SIGNAL, Refusal.NO_SIGNAL, faint) | _because(_NO_COVERAGE, Refusal.NO_COVERAGE, short)


def _because(reason: str, kind: Refusal, rows: Bools) -> dict[int, InputError]:
    return dict.fromkeys(np.flatnonzero(rows).tolist(), InputError(reason, kind))


class Screen:
    """Judges fitted spectra."""

    def __init__(self, latent: LatentModel) -> None:
        self._scaled_mean = LatentModel(np.zeros_like(latent.mean), np.vstack([CONTINUUM, latent.mean]))

    def __call__(self, binned: Binned, raw: RawLines) -> tuple[dict[str, Bools], dict[int, InputError]]:
        """Flags, and the rows that are no quasar at the given redshift."""
        lines = self._scaled_mean.solve(raw.fit.data, raw.fit.weight)
        strength, error = lines.factors[:, -1], 1 / np.linalg.cholesky(lines.precision)[:, -1, -1]
        residual = raw.fit.data - raw.fit.log_flux
        trough = (trough_depth(residual, raw.offered_weight, 3.0) * _CARBON_IV_OUTFLOW).max(axis=1)
        unusual = np.square(raw.fit.factors[:, 3:]).mean(axis=1) > _UNUSUAL_FACTORS
        weak = strength < _WEAK_LINES
        has_carbon = (binned.covered & _CARBON_IV).any(axis=1)
        flags = {
            "bal_like": trough > _BAL_DEPTH,
            "doubtful_redshift": np.abs(raw.alignment.shift) * BIN_KMS > _DOUBTFUL_SHIFT_KMS,
            "low_signal": raw.red.signal_to_noise < _LOW_SNR_PER_BIN,
            "unlike_training": unusual | weak | (raw.rejected_share > _UNUSUAL_REJECTED_SHARE),
            "no_civ": ~has_carbon,
            "low_resolution": raw.red.spacing > 2,
        }
        # Without C IV, only lines that are clearly too weak rule a quasar out.
        unseen = np.where(has_carbon, strength < 3 * error, strength + 2 * error < _WEAK_LINES)
        stellar = _stellar_lines(raw, residual, binned.z) >= 2
        return flags, _because(_NO_LINES, Refusal.NOT_A_QUASAR, unseen | (weak & (stellar | unusual)))


def _stellar_lines(raw: RawLines, residual: Floats, z: Floats) -> Floats:
    """How many of a star's strongest lines show in absorption at zero redshift."""
    centres = np.rint(position(_STELLAR_LINES / (1 + z[:, None])) - raw.alignment.shift[:, None]).astype(int)
    bins = np.clip(centres[..., None] + [-1, 0, 1], 0, GRID.size - 1)
    rows = np.arange(len(z))[:, None, None]
    weight = raw.offered_weight[rows, bins] * (bins < GRID.size - 1)
    return ((weight * residual[rows, bins]).sum(axis=2) < -3 * np.sqrt(weight.sum(axis=2))).sum(axis=1)
