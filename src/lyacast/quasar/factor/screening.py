"""Reasons to refuse a spectrum, or to distrust its prediction."""

from dataclasses import replace

import numpy as np

from lyacast.arrays import Bools, Floats
from lyacast.errors import InputError, Refusal
from lyacast.quasar.factor.bins import BIN_KMS, GRID, BinnedSpectra, between, position
from lyacast.quasar.factor.factors import POLYNOMIALS, FactorBasis, trough_depth
from lyacast.quasar.factor.line import UncalibratedLines
from lyacast.quasar.factor.settings import FactorSettings

_NO_COVERAGE = "No red-side coverage: good pixels must span about 120 Å between red_min and rest 1620 Å."
_NO_SIGNAL = "No signal: the red side's flux is consistent with noise. Check the object and its errors."
NO_LINES = (
    "No quasar emission lines at this redshift: it may be a star, noise or a quasar at another redshift. "
    "Check the object and z."
)
_REASONS = {Refusal.NO_COVERAGE: _NO_COVERAGE, Refusal.NO_SIGNAL: _NO_SIGNAL, Refusal.NOT_A_QUASAR: NO_LINES}
_STELLAR_LINES = np.array([4102.9, 4341.7, 4862.7, 5176.0, 5894.6, 6564.6, 8544.4, 8664.5])  # H, Mg, Na, Ca


def unusable(binned: BinnedSpectra, settings: FactorSettings) -> dict[int, InputError]:
    """Row → why there is nothing to fit."""
    needed = between(*settings.needed_range)
    weight = binned.weight * needed
    faint = (weight * binned.flux).sum(axis=1) <= settings.min_total_snr * np.sqrt(weight.sum(axis=1))
    covered = binned.covered & needed
    span = GRID.size - covered[:, ::-1].argmax(axis=1) - covered.argmax(axis=1)
    short = (covered.sum(axis=1) < settings.min_bins) | (span < settings.min_span)
    return _refused(faint, Refusal.NO_SIGNAL) | _refused(short, Refusal.NO_COVERAGE)


def _refused(rows: Bools, kind: Refusal) -> dict[int, InputError]:
    return {row: InputError(_REASONS[kind], kind) for row in np.flatnonzero(rows).tolist()}


class Screen:
    """Judges fitted spectra."""

    def __init__(self, basis: FactorBasis) -> None:
        # The last factor of this basis is α, the lines' strength (quasar method, eq. 21).
        shapes = np.vstack([basis.smooth, basis.mean])
        self._scaled_mean = replace(basis, mean=np.zeros_like(basis.mean), shapes=shapes)

    def strength(self, lines: UncalibratedLines) -> tuple[Floats, Floats]:
        """α and its error."""
        scaled = self._scaled_mean.solve(lines.fit.data, lines.fit.weight)
        return scaled.factors[:, -1], 1 / np.linalg.cholesky(scaled.precision)[:, -1, -1]

    def __call__(self, lines: UncalibratedLines) -> tuple[dict[str, Bools], dict[int, InputError]]:
        """Flags, and the rows that are no quasar at the given redshift."""
        settings, fit = self._scaled_mean.settings, lines.fit
        strength, error = self.strength(lines)
        residual = fit.data - fit.log_flux
        depth = trough_depth(residual, lines.offered_weight, settings.bal_sigmas, settings.trough_bins)
        unusual = np.square(fit.factors[:, POLYNOMIALS:]).mean(axis=1) > settings.unusual_factors
        weak = strength < settings.weak_lines
        has_civ = (lines.red.covered & between(*settings.civ_range)).any(axis=1)
        flags = {
            "bal_like": depth[:, between(*settings.bal_range)].max(axis=1) > settings.bal_depth,
            "doubtful_redshift": np.abs(lines.alignment.shift) * BIN_KMS > settings.doubtful_offset_kms,
            "low_signal": lines.signal_to_noise < settings.low_snr,
            "unlike_training": unusual | weak | (lines.rejected_share > settings.unusual_rejection),
            "no_civ": ~has_civ,
            "low_resolution": lines.spacing > settings.coarse_spacing,
        }
        # Without C IV, only lines that are clearly too weak rule a quasar out.
        to_detect, to_exclude = settings.line_sigmas
        unseen = np.where(
            has_civ, strength < to_detect * error, strength + to_exclude * error < settings.weak_lines
        )
        stellar = _stellar_lines(lines, residual, settings.stellar_sigmas) >= settings.stellar_lines
        return flags, _refused(unseen | (weak & (stellar | unusual)), Refusal.NOT_A_QUASAR)


def _stellar_lines(lines: UncalibratedLines, residual: Floats, sigmas: float) -> Floats:
    """How many of a star's strongest lines show in absorption at zero redshift."""
    centres = position(_STELLAR_LINES / (1 + lines.red.z[:, None])) - lines.alignment.shift[:, None]
    bins = np.clip(np.rint(centres).astype(int)[..., None] + [-1, 0, 1], 0, GRID.size - 1)
    rows = np.arange(len(residual))[:, None, None]
    weight = lines.offered_weight[rows, bins] * (bins < GRID.size - 1)
    return ((weight * residual[rows, bins]).sum(axis=2) < -sigmas * np.sqrt(weight.sum(axis=2))).sum(axis=1)
