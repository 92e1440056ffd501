"""Calibrating the band on held-out spectra, both as they are and made worse."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage, optimize, special

from lyacast.arrays import Floats
from lyacast.quasar.factor.bins import Binned
from lyacast.quasar.factor.calibration import Band, traits
from lyacast.quasar.factor.grid import BIN_KMS, GRID, LINE_BINS, between, cubic
from lyacast.quasar.factor.line import LineModel
from lyacast.quasar.model import DEFAULT_RED_MIN, UNKNOWN_Z_ERR_KMS
from lyacast.quasar.properties import half_width

_WAVELENGTH = GRID[:LINE_BINS]
_KNOTS = (1150, 1185, 1205, 1215, 1224, 1236, 1250, 1264, 1285)
_PROFILES = np.array([np.interp(_WAVELENGTH, _KNOTS, row) for row in np.eye(len(_KNOTS))])
_WHOLE_AND_CORE = np.array([np.ones(LINE_BINS), np.exp(-0.5 * ((_WAVELENGTH - 1215) / 7) ** 2)])
_BINS_PER_INDEPENDENT_ERROR = 10
_RED_WING = between(1218, 1250)
_MEDIAN_OF_THREE_VARIANCE = 0.449
_PRIOR_SIGMA = 0.3
_CLEAR_FOREST_Z = 1.7


@dataclass(frozen=True)
class HeldOut:
    """Errors of predictions for unseen spectra. All but `traits` have shape (spectra, bins)."""

    traits: Floats
    residual: Floats
    nominal_variance: Floats
    noise_variance: Floats  # infinite where the line was not seen, or was input


def degraded(binned: Binned, rng: np.random.Generator) -> tuple[Binned, Floats]:
    """With noise, a gap, wide pixels, an early end or a late start; and each spectrum's start."""
    size = (len(binned), 1)

    def sometimes(values: Floats, otherwise: float) -> Floats:
        return np.where(rng.random(size) < 0.4, values, otherwise)

    added_noise = sometimes(10 ** rng.uniform(-1.5, -0.7, size), 0.0)
    gap = np.abs(GRID - sometimes(rng.uniform(1280, 1600, size), 0.0)) < rng.uniform(10, 30, size)
    kept = ~gap & (sometimes(rng.uniform(1560, 1700, size), np.inf) > GRID)
    start = sometimes(rng.uniform(DEFAULT_RED_MIN, 1350, size), DEFAULT_RED_MIN)
    flux, weight = binned.flux.copy(), binned.weight.copy()
    for row in np.flatnonzero(rng.random(len(binned)) < 0.15):
        flux[row], weight[row] = _with_wide_pixels(flux[row], weight[row], int(rng.integers(2, 9)))
    flux = flux + added_noise * rng.standard_normal(flux.shape)
    weight = kept * weight / (1 + weight * added_noise**2)
    return replace(binned, flux=flux.astype(np.float32), weight=weight.astype(np.float32)).above(start), start


def _with_wide_pixels(flux: Floats, weight: Floats, step: int) -> tuple[Floats, Floats]:
    """As a spectrograph with two pixels of `step` bins to its resolution would see it."""
    seen = (weight > 0).astype(float)
    total, share, blurred_weight = (
        ndimage.gaussian_filter1d(a, 0.85 * step) for a in (flux * seen, seen, weight)
    )
    return total / (share + 1e-9), step * blurred_weight * seen * (np.arange(GRID.size) % step == 0)


def held_out_errors(model: LineModel, truth: Binned, rng: np.random.Generator) -> list[HeldOut]:
    """Errors on the spectra as they are, and on a degraded copy."""
    z_error = rng.normal(0, UNKNOWN_Z_ERR_KMS / BIN_KMS, len(truth)) * (rng.random(len(truth)) < 0.4)
    moved = truth.shifted(z_error)
    return [
        _errors(model, truth, truth, np.full((len(truth), 1), DEFAULT_RED_MIN)),
        _errors(model, moved, *degraded(moved, rng)),
    ]


def _errors(model: LineModel, truth: Binned, seen: Binned, start: Floats) -> HeldOut:
    raw = model.predict(seen)
    positions = np.arange(LINE_BINS) - raw.alignment.shift[:, None]
    predicted = np.exp(cubic(raw.log_flux, positions))
    weight = truth.weight[:, :LINE_BINS] * predicted**2
    # In the forest the scatter is known too roughly to tell it from the prediction's error.
    usable = (_WAVELENGTH > 1217) | (truth.z[:, None] < _CLEAR_FOREST_Z)
    usable &= between(1150, 1290)[:LINE_BINS] & (start > _WAVELENGTH) & (weight > 25)
    # The median of three bins keeps narrow absorption lines from counting as errors of the intrinsic line.
    ratio = ndimage.median_filter(truth.flux[:, :LINE_BINS] / predicted, (1, 3))
    usable = ndimage.minimum_filter(usable, (1, 3))
    noise = _MEDIAN_OF_THREE_VARIANCE / np.maximum(ndimage.median_filter(weight, (1, 3)), 1e-9)
    return HeldOut(
        traits(raw),
        np.log(np.maximum(ratio, 0.05)),
        cubic(np.square(raw.modes).sum(axis=2), positions),
        np.where(usable, noise, np.inf),
    )


def train_band(parts: Sequence[HeldOut]) -> Band:
    """The Student t scale and tail of greatest posterior density."""
    trait, residual, nominal, noise = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("traits", "residual", "nominal_variance", "noise_variance")
    )
    row, column = np.nonzero(np.isfinite(noise))
    residual, nominal, noise = residual[row, column], nominal[row, column], noise[row, column]
    # Each term is one trait times one profile in wavelength.
    terms = [(0, profile) for profile in _PROFILES]
    terms += [(index, profile) for index in range(1, trait.shape[1]) for profile in _WHOLE_AND_CORE]
    design = np.column_stack([trait[row, index] * profile[column] for index, profile in terms])
    evidence = 1 / (2 * _BINS_PER_INDEPENDENT_ERROR)  # Every spectrum is here twice.

    def cost(coefficients: Floats, dof: float) -> tuple[float, Floats]:
        variance = nominal * np.exp(2 * design @ coefficients)
        total = variance + noise
        squared = residual**2 / total
        normalisation = special.betaln(dof / 2, 0.5) + np.log(dof) / 2
        value = np.sum(np.log(total) / 2 + (dof + 1) / 2 * np.log1p(squared / dof) + normalisation)
        slope = design.T @ (variance / total * (1 - (dof + 1) * squared / (dof + squared)))
        prior = coefficients / _PRIOR_SIGMA**2
        return evidence * value + prior @ coefficients / 2, evidence * slope + prior

    fits = {
        dof: optimize.minimize(cost, np.zeros(len(terms)), args=(dof,), jac=True, method="L-BFGS-B")
        for dof in (5.0, 7.0, 10.0, 20.0)
    }
    dof = min(fits, key=lambda dof: fits[dof].fun)
    response = np.zeros((trait.shape[1], LINE_BINS), np.float32)
    for (index, profile), coefficient in zip(terms, fits[dof].x, strict=True):
        response[index] += coefficient * profile

    # Real errors are not quite Student t, so one overall factor makes the 68% band hold 68% on the red wing.
    variance = nominal * np.exp(2 * design @ fits[dof].x) * half_width(0.68, dof) ** 2
    needed = ((residual**2 - noise) / variance)[_RED_WING[column]]
    response[0] += np.log(np.clip(np.quantile(needed, 0.68), 0.5, 2)) / 2
    return Band(response, dof)
