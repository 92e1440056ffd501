"""Scaling each spectrum's errors to the size that held-out spectra like it showed."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from scipy import ndimage, special

from lyacast.arrays import Floats
from lyacast.quasar.factor.bins import (
    BIN_KMS,
    GRID,
    LINE_BINS,
    LINE_GRID,
    LINE_WAVELENGTH,
    BinnedSpectra,
    between,
    cubic,
    mean_between,
)
from lyacast.quasar.factor.line import LineModel, UncalibratedLines
from lyacast.quasar.factor.settings import FactorSettings

_MEDIAN_OF_THREE_VARIANCE = 0.449  # of unit normal deviates
_SIGMA_PER_PIXEL = 0.85  # of a Gaussian whose FWHM is two pixels


def error_predictors(lines: UncalibratedLines, settings: FactorSettings) -> Floats:
    """t₀ to t₇, on which the size of the error may depend; shape (spectra, 8)."""
    peak, base = (mean_between(lines.log_flux, *each) for each in settings.strength_ranges)
    weakest, strongest, usual_strength = settings.strength_predictor
    inside, outside = settings.novelty_predictor
    size = np.sqrt(mean_between(np.einsum("sbm,sbm->sb", lines.modes, lines.modes), *settings.wing_range))
    usual_size, smallest, largest = settings.size_predictor
    in_gap = ~ndimage.maximum_filter1d(lines.red.weight > 0, settings.gap_bins)
    least_snr, most_snr, usual_snr = settings.snr_predictor
    return np.column_stack(
        [
            np.ones(len(peak)),
            np.clip(peak - base, weakest, strongest) - usual_strength,
            np.log(lines.novelty + inside) + outside,
            np.clip(np.log(size / usual_size), smallest, largest),
            np.sqrt(lines.rejected_share) - settings.rejection_predictor,
            mean_between(in_gap, *settings.gap_range),
            np.log(lines.spacing),
            np.log(np.clip(lines.signal_to_noise, least_snr, most_snr) / usual_snr) / 2,
        ]
    )


@dataclass(frozen=True)
class ErrorCalibration:
    """E = exp(t R) E₀ (quasar method, eq. 16).

    Attributes:
        response: R, shape (predictors, bins).
        dof: ν of the errors' Student t.
    """

    response: Floats
    dof: float

    def modes(self, lines: UncalibratedLines, settings: FactorSettings) -> Floats:
        scale = np.exp(error_predictors(lines, settings) @ self.response)
        return lines.modes * scale.astype(np.float32)[..., None]


@dataclass(frozen=True)
class HeldOutErrors:
    """Errors of predictions for unseen spectra. All but `predictors` have shape (spectra, bins)."""

    predictors: Floats
    residual: Floats
    nominal_variance: Floats
    noise_variance: Floats  # infinite where the line was not seen, or was input

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def held_out_errors(model: LineModel, truth: BinnedSpectra, rng: np.random.Generator) -> list[HeldOutErrors]:
    """Errors on the spectra as they are, and on a degraded copy."""
    settings = model.settings
    z_error = rng.normal(0, settings.added_z_err_kms / BIN_KMS, len(truth))
    moved = truth.shifted(z_error * (rng.random(len(truth)) < settings.degraded_share))
    return [
        _errors(model, truth, truth, np.full((len(truth), 1), settings.red_start)),
        _errors(model, moved, *_degraded(moved, rng, settings)),
    ]


def _degraded(
    binned: BinnedSpectra, rng: np.random.Generator, settings: FactorSettings
) -> tuple[BinnedSpectra, Floats]:
    """With noise, a gap, wide pixels, an early end or a late start; and each spectrum's start."""
    size = (len(binned), 1)

    def sometimes(values: Floats, otherwise: float) -> Floats:
        return np.where(rng.random(size) < settings.degraded_share, values, otherwise)

    added_noise = sometimes(10 ** rng.uniform(*settings.log_added_noise, size), 0.0)
    gap_centre = sometimes(rng.uniform(*settings.gap_centres, size), 0.0)
    gap = np.abs(GRID - gap_centre) < rng.uniform(*settings.gap_half_widths, size)
    kept = ~gap & (sometimes(rng.uniform(*settings.early_ends, size), np.inf) > GRID)
    start = sometimes(rng.uniform(settings.red_start, settings.latest_start, size), settings.red_start)
    flux, weight = binned.flux.copy(), binned.weight.copy()
    for row in np.flatnonzero(rng.random(len(binned)) < settings.wide_pixel_share):
        step = int(rng.integers(*settings.wide_pixel_bins, endpoint=True))
        flux[row], weight[row] = _with_wide_pixels(flux[row], weight[row], step)
    flux = flux + added_noise * rng.standard_normal(flux.shape)
    weight = kept * weight / (1 + weight * added_noise**2)
    return replace(binned, flux=flux.astype(np.float32), weight=weight.astype(np.float32)).above(start), start


def _with_wide_pixels(flux: Floats, weight: Floats, step: int) -> tuple[Floats, Floats]:
    """As a spectrograph with two pixels of `step` bins to its resolution would see it."""
    seen = (weight > 0).astype(float)
    total, share, blurred_weight = (
        ndimage.gaussian_filter1d(a, _SIGMA_PER_PIXEL * step) for a in (flux * seen, seen, weight)
    )
    return total / (share + 1e-9), step * blurred_weight * seen * (np.arange(GRID.size) % step == 0)


def _errors(model: LineModel, truth: BinnedSpectra, seen: BinnedSpectra, start: Floats) -> HeldOutErrors:
    settings, lines = model.settings, model.predict(seen)
    positions = np.arange(LINE_BINS) - lines.alignment.shift[:, None]
    predicted = np.exp(cubic(lines.log_flux, positions))
    weight = truth.weight[:, :LINE_BINS] * predicted**2
    # In the forest the scatter is known too roughly to tell it from the prediction's error.
    clear_z, forest_end = settings.clear_forest
    usable = (forest_end < LINE_GRID) | (truth.z[:, None] < clear_z)
    usable &= between(*LINE_WAVELENGTH[[0, -1]])[:LINE_BINS] & (start > LINE_GRID)
    usable = ndimage.minimum_filter(usable & (weight > settings.min_truth_weight), (1, 3))
    # The median of three bins keeps narrow absorption lines from counting as errors of the intrinsic line.
    ratio = ndimage.median_filter(truth.flux[:, :LINE_BINS] / predicted, (1, 3))
    noise = _MEDIAN_OF_THREE_VARIANCE / np.maximum(ndimage.median_filter(weight, (1, 3)), 1e-9)
    return HeldOutErrors(
        error_predictors(lines, settings),
        np.log(np.maximum(ratio, settings.min_ratio)),
        cubic(np.square(lines.modes).sum(axis=2), positions),
        np.where(usable, noise, np.inf),
    )


def fit_calibration(errors: HeldOutErrors, settings: FactorSettings) -> ErrorCalibration:
    """The R and ν of greatest posterior density (quasar method, eq. 29)."""
    from scipy.optimize import minimize

    used = row, column = np.nonzero(np.isfinite(errors.noise_variance))
    residual, nominal, noise = (
        errors.residual[used],
        errors.nominal_variance[used],
        errors.noise_variance[used],
    )
    terms = _terms(errors.predictors.shape[1], settings)
    design = np.column_stack([errors.predictors[row, index] * profile[column] for index, profile in terms])
    evidence = 1 / (2 * settings.correlated_bins)  # Every spectrum is here twice.

    def cost(coefficients: Floats, dof: float) -> tuple[float, Floats]:
        variance = nominal * np.exp(2 * design @ coefficients)
        total = variance + noise
        squared = residual**2 / total
        normalisation = special.betaln(dof / 2, 0.5) + np.log(dof) / 2
        value = np.sum(np.log(total) / 2 + (dof + 1) / 2 * np.log1p(squared / dof) + normalisation)
        slope = design.T @ (variance / total * (1 - (dof + 1) * squared / (dof + squared)))
        prior = coefficients / settings.scale_sigma**2
        return evidence * value + prior @ coefficients / 2, evidence * slope + prior

    start = np.zeros(len(terms))
    fits = {dof: minimize(cost, start, args=(dof,), jac=True, method="L-BFGS-B") for dof in settings.dofs}
    dof = min(fits, key=lambda dof: fits[dof].fun)
    response = np.zeros((errors.predictors.shape[1], LINE_BINS), np.float32)
    for (index, profile), coefficient in zip(terms, fits[dof].x, strict=True):
        response[index] += coefficient * profile
    return ErrorCalibration(response, dof)


def _terms(predictors: int, settings: FactorSettings) -> list[tuple[int, Floats]]:
    """What R is a sum of: each term is one predictor's index and one profile in wavelength."""
    knots, (centre, width) = settings.scale_knots, settings.scale_core
    terms = [(0, np.interp(LINE_GRID, knots, one_knot)) for one_knot in np.eye(len(knots))]
    whole_and_core = np.ones(LINE_BINS), np.exp(-0.5 * ((LINE_GRID - centre) / width) ** 2)
    return terms + [(index, profile) for index in range(1, predictors) for profile in whole_and_core]
