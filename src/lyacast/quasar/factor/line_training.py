"""Fitting a LineModel to spectra that show both the line and the red side."""

from dataclasses import replace

import numpy as np

from lyacast.arrays import Floats
from lyacast.physics.constants import C_KMS, LYA_WAVELENGTH
from lyacast.physics.forest import mean_transmission
from lyacast.pixels import row_quantile
from lyacast.quasar.factor.bins import Binned
from lyacast.quasar.factor.factors import FLOOR_VARIANCE
from lyacast.quasar.factor.factors_training import align_all, chunks, train_latent
from lyacast.quasar.factor.grid import GRID, LINE_BINS, between
from lyacast.quasar.factor.line import LineModel
from lyacast.quasar.factor.regression_training import train_regression
from lyacast.quasar.model import DEFAULT_RED_MIN

_INTRINSIC_MODES = 22
_INPUT_MODES = 6
_OPAQUE_FOREST_Z = 4.7
_DAMPING_WING_Z = 5.7
_HALF_WEIGHT_SNR = 29.0  # per bin


def without_forest(binned: Binned) -> Binned:
    """Divide out the forest's mean absorption, and count its scatter as noise."""
    z = binned.z[:, None]
    blueward_kms = C_KMS * (1 - GRID / LYA_WAVELENGTH)
    far_depth = -np.log(mean_transmission((1 + z) * GRID / LYA_WAVELENGTH - 1))
    # Assumed: the quasar's light thins the forest within this distance, more so in luminous high-z samples.
    proximity_kms = np.interp(z, [2, 3, 4], [300, 1000, 3000])
    thinning = 1 / np.hypot(1, proximity_kms / np.maximum(blueward_kms, 50))
    transmission = np.exp(-far_depth * thinning * np.clip(blueward_kms / 600 + 0.5, 0, 1))

    # The line's height is guessed from its red wing: weights that followed the forest would bias it low.
    wing = row_quantile(binned.flux, (binned.weight > 0) & between(1217, 1228), 0.6)[:, None]
    line = 1.2 + (np.clip(wing, 1.2, 8) - 1.2) * np.exp(-np.abs(blueward_kms) / 3500)
    depth = far_depth * np.clip(blueward_kms / 600 + 1, 0, 1)
    forest_variance = line**2 * (0.35 * depth + 0.5 * depth**2)
    weight = binned.weight / (transmission**-2 + binned.weight * forest_variance)
    weight[(z > _OPAQUE_FOREST_Z) & (GRID < 1217)] = 0
    # Neutral gas may already dim these lines, and must not be learned as their shape.
    weight[(z > _DAMPING_WING_Z) & (GRID < 1226)] = 0
    weight[np.abs(GRID * (1 + z) - LYA_WAVELENGTH) < 12] = 0  # the Earth's own Lyα glow
    flux = binned.flux / transmission
    return replace(binned, flux=flux.astype(np.float32), weight=weight.astype(np.float32))


def train_line_model(binned: Binned, rng: np.random.Generator) -> LineModel:
    """`binned` has been through `without_forest`."""
    latent = train_latent(binned)
    shift = align_all(latent, binned)
    weight = 1 / (1 + (_HALF_WEIGHT_SNR / binned.signal_to_noise.astype(float)) ** 2)
    line_basis = latent.basis[:, :LINE_BINS].astype(float)

    factors, lines = np.empty((len(binned), len(latent.basis))), np.empty((len(binned), LINE_BINS))
    unseen = np.zeros((len(latent.basis),) * 2)
    for rows in chunks(len(binned)):
        factors[rows] = latent.fit(binned[rows].above(DEFAULT_RED_MIN).shifted(shift[rows])).factors
        whole = latent.fit(binned[rows].shifted(shift[rows]))
        lines[rows] = whole.log_flux[:, :LINE_BINS]
        unseen += np.einsum("n,nij->ij", weight[rows] / weight.sum(), np.linalg.inv(whole.precision))
    regression, residuals = train_regression(latent, factors, lines, weight, rng)

    # The fitted lines vary less than the true ones, by what their own data left unknown.
    covariance = (residuals.T * weight) @ residuals / weight.sum() + line_basis.T @ unseen @ line_basis
    distance = np.subtract.outer(*[np.arange(LINE_BINS)] * 2)
    fine_structure = np.sqrt(FLOOR_VARIANCE[:LINE_BINS]) / 2
    covariance += np.outer(fine_structure, fine_structure) * np.exp(-0.5 * (distance / 3) ** 2)
    variance, vectors = np.linalg.eigh(covariance)
    intrinsic = (vectors * np.sqrt(np.abs(variance)))[:, ::-1][:, :_INTRINSIC_MODES]

    directions, modes = _sensitivity(factors, regression.predict(factors)[0], weight, line_basis)
    return LineModel(latent, regression, *(a.astype(np.float32) for a in (intrinsic, directions, modes)))


def _sensitivity(factors: Floats, lines: Floats, weight: Floats, prior: Floats) -> tuple[Floats, Floats]:
    """The predicted line's mean response to the factors, as a product of two thin matrices."""
    centred = factors - np.average(factors, axis=0, weights=weight)
    gram = (centred.T * weight) @ centred + 0.1 * np.eye(factors.shape[1])
    response = prior + np.linalg.solve(gram, (centred.T * weight) @ (lines - factors @ prior))
    modes = np.linalg.svd(response, full_matrices=False)[2][:_INPUT_MODES].T
    return response @ modes, modes
