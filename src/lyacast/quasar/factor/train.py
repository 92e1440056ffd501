"""Training a factor model on spectra that show both the line and the red side."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice

import numpy as np

from lyacast.arrays import Bools, Floats
from lyacast.errors import InputError
from lyacast.physics.constants import C_KMS, LYA_WAVELENGTH
from lyacast.physics.forest import mean_transmission
from lyacast.pixels import row_quantile
from lyacast.quasar.factor.bins import EDGES, GRID, LINE_BINS, BinnedSpectra, between, bin_spectra
from lyacast.quasar.factor.calibration import HeldOutErrors, fit_calibration, held_out_errors
from lyacast.quasar.factor.em import align_all, chunks, train_basis
from lyacast.quasar.factor.factors import floor_variance
from lyacast.quasar.factor.line import LineModel
from lyacast.quasar.factor.model import FactorModel
from lyacast.quasar.factor.regression import train_regression
from lyacast.quasar.factor.screening import unusable
from lyacast.quasar.factor.settings import FactorSettings
from lyacast.spectrum import Spectrum

MIN_SPECTRA = 40
_SETTINGS = FactorSettings()


def train_factor_model(
    spectra: Iterable[Spectrum],
    *,
    validation: Iterable[Spectrum] = (),
    settings: FactorSettings = _SETTINGS,
    seed: int = 0,
    progress: Callable[[float], None] = lambda fraction: None,
) -> FactorModel:
    """Train on spectra with redshifts that show both Lyα and the red side; others are passed over.

    The errors are calibrated on spectra that a preliminary model did not see: `validation` if there
    are enough, else folds of all the spectra, split by name. The final model is fitted to them all.
    """
    lines, errors, names = train_uncalibrated(spectra, validation, settings, seed, progress)
    return FactorModel.from_parts(
        lines, fit_calibration(errors, settings), {"trained_on": names, "seed": seed}
    )


def train_uncalibrated(
    spectra: Iterable[Spectrum],
    validation: Iterable[Spectrum] = (),
    settings: FactorSettings = _SETTINGS,
    seed: int = 0,
    progress: Callable[[float], None] = lambda fraction: None,
) -> tuple[LineModel, HeldOutErrors, list[str]]:
    """The final line model, the preliminary ones' errors, and the names of the spectra that were used."""
    rng = np.random.default_rng(seed)
    (training, names), (checking, checked_names) = _usable(spectra, settings), _usable(validation, settings)
    names += checked_names
    if len(names) < MIN_SPECTRA:
        raise InputError(
            f"Only {len(names)} spectra have a redshift, S/N above 2 and pixels on both the line "
            f"(rest 1218–1250 Å) and its red side. Training needs at least {MIN_SPECTRA}."
        )
    binned = BinnedSpectra.join(training + checking)
    folds = _held_out_folds(names, len(checked_names), rng, settings)

    errors = []
    for done, held_out in enumerate(folds):
        progress(done / (len(folds) + 1))
        checked = rng.permutation(np.flatnonzero(held_out))[: settings.enough_held_out]
        errors += held_out_errors(_train_line_model(binned[~held_out], rng, settings), binned[checked], rng)
    progress(len(folds) / (len(folds) + 1))
    lines = _train_line_model(binned, rng, settings)
    progress(1.0)
    return lines, HeldOutErrors.join(errors), names


def _usable(spectra: Iterable[Spectrum], settings: FactorSettings) -> tuple[list[BinnedSpectra], list[str]]:
    """Bin a stream of spectra a few at a time, keeping those that can teach something."""
    parts, names = [], []
    stream = (spectrum for spectrum in spectra if spectrum.z is not None)
    while chunk := list(islice(stream, 256)):
        binned = bin_spectra(chunk, EDGES[0], settings)
        keep = (binned.covered & between(*settings.wing_range)).sum(axis=1) >= settings.min_wing_bins
        keep &= binned.signal_to_noise(settings) > settings.low_snr
        keep[list(unusable(binned, settings))] = False
        parts.append(without_forest(binned[keep], settings))
        names += [spectrum.name for spectrum, kept in zip(chunk, keep, strict=True) if kept]
    return parts, names


def _held_out_folds(
    names: list[str], validation_size: int, rng: np.random.Generator, settings: FactorSettings
) -> list[Bools]:
    if min(validation_size, len(names) - validation_size) >= settings.enough_held_out:
        return [np.arange(len(names)) >= len(names) - validation_size]
    objects = np.unique([name or f"unnamed {row}" for row, name in enumerate(names)], return_inverse=True)[1]
    if objects.max() + 1 < MIN_SPECTRA:
        raise InputError(f"The spectra have only {objects.max() + 1} different names. Name each quasar.")
    fold = rng.permutation(objects.max() + 1)[objects] % settings.folds
    needed = min(settings.folds, -(-settings.enough_held_out * settings.folds // len(names)))
    return [fold == index for index in range(needed)]


def without_forest(binned: BinnedSpectra, settings: FactorSettings) -> BinnedSpectra:
    """Divide out the forest's mean absorption, and count its scatter as noise."""
    z = binned.z[:, None]
    velocity = C_KMS * (1 - GRID / LYA_WAVELENGTH)  # to the blue
    onset = velocity / settings.forest_edge_kms
    far_depth = -np.log(mean_transmission((1 + z) * GRID / LYA_WAVELENGTH - 1))
    # T: the quasar's light thins the nearby forest, more so at high z (quasar method, eq. 22).
    proximity = np.interp(z, *settings.proximity_kms) / np.maximum(velocity, settings.min_velocity_kms)
    transmission = np.exp(-far_depth / np.hypot(1, proximity) * np.clip(onset + 0.5, 0, 1))

    # The forest's variance (quasar method, eq. 23). The line's height H is guessed from its red wing:
    # weights that followed the forest would bias the line low.
    near_peak = (binned.weight > 0) & between(*settings.peak_range)
    base, highest = settings.peak_limits
    height = np.clip(row_quantile(binned.flux, near_peak, settings.peak_quantile), base, highest)[:, None]
    line = base + (height - base) * np.exp(-np.abs(velocity) / settings.peak_width_kms)
    depth = far_depth * np.clip(onset + 1, 0, 1)
    linear, quadratic = settings.forest_variance
    forest_variance = line**2 * (linear * depth + quadratic * depth**2)
    weight = binned.weight / (transmission**-2 + binned.weight * forest_variance)

    for above_z, below_wavelength in (settings.opaque_forest, settings.damping_wing):
        weight[(z > above_z) & (below_wavelength > GRID)] = 0
    weight[np.abs(GRID * (1 + z) - LYA_WAVELENGTH) < settings.airglow_width] = 0
    flux = binned.flux / transmission
    return replace(binned, flux=flux.astype(np.float32), weight=weight.astype(np.float32))


def _train_line_model(binned: BinnedSpectra, rng: np.random.Generator, settings: FactorSettings) -> LineModel:
    """`binned` has been through `without_forest`."""
    basis = train_basis(binned, settings)
    shift = align_all(basis, binned)
    weight = 1 / (1 + (settings.half_weight_snr / binned.signal_to_noise(settings).astype(float)) ** 2)
    line_shapes = basis.shapes[:, :LINE_BINS].astype(float)

    factors, lines = np.empty((len(binned), len(basis.shapes))), np.empty((len(binned), LINE_BINS))
    unknown = np.zeros((len(basis.shapes),) * 2)
    for rows in chunks(len(binned)):
        factors[rows] = basis.fit(binned[rows].above(settings.red_start).shifted(shift[rows])).factors
        whole = basis.fit(binned[rows].shifted(shift[rows]))
        lines[rows] = whole.log_flux[:, :LINE_BINS]
        unknown += np.einsum("n,nij->ij", weight[rows] / weight.sum(), np.linalg.inv(whole.precision))
    regression, residuals = train_regression(basis, factors, lines, weight, rng)

    # The fitted lines vary less than the true ones, by what their own data left unknown.
    covariance = (residuals.T * weight) @ residuals / weight.sum() + line_shapes.T @ unknown @ line_shapes
    errors = (
        _intrinsic_modes(covariance, settings),
        *_response(factors, regression.predict(factors)[0], weight, line_shapes, settings),
    )
    return LineModel(basis, regression, *(array.astype(np.float32) for array in errors))


def _intrinsic_modes(covariance: Floats, settings: FactorSettings) -> Floats:
    """E_int: the leading modes, once structure too fine for the factors is added (quasar method, eq. 28)."""
    share, length = settings.fine_structure
    fine = share * np.sqrt(floor_variance(settings)[:LINE_BINS])
    distance = np.subtract.outer(np.arange(LINE_BINS), np.arange(LINE_BINS))
    variance, vectors = np.linalg.eigh(
        covariance + np.outer(fine, fine) * np.exp(-0.5 * (distance / length) ** 2)
    )
    return (vectors * np.sqrt(np.abs(variance)))[:, ::-1][:, : settings.intrinsic_modes]


def _response(
    factors: Floats, lines: Floats, weight: Floats, prior: Floats, settings: FactorSettings
) -> tuple[Floats, Floats]:
    """G and M, whose product G Mᵀ is the predicted line's mean response to the factors."""
    centred = factors - np.average(factors, axis=0, weights=weight)
    gram = (centred.T * weight) @ centred + settings.response_ridge * np.eye(factors.shape[1])
    response = prior + np.linalg.solve(gram, (centred.T * weight) @ (lines - factors @ prior))
    modes = np.linalg.svd(response, full_matrices=False)[2][: settings.factor_modes].T
    return response @ modes, modes
