"""Training a network as Fathivavsari 2020 did: Adam on the squared error of a smooth continuum."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError, Refusal
from lyacast.quasar.network.calibration import MIN_RESIDUALS, fit_band
from lyacast.quasar.network.inputs import OUTPUT_GRID, fit_line_continuum, prepare_inputs
from lyacast.quasar.network.model import Layers, NetworkModel, run_layers
from lyacast.spectrum import Spectrum

PAPER_LAYERS = (300, 295, 95)
EPOCHS, PATIENCE = 500, 20

_MAX_LAYERS, _MAX_NEURONS = 10, 2000
_BATCH = 32
_MAX_CONTRAST = 30.0  # of a line over the power law


@dataclass(frozen=True)
class Examples:
    """Spectra reduced to 3 kB each.

    Attributes:
        features: shape (spectra, 450).
        targets: the continuum over the power law, shape (spectra, 240); NaN where it is unknown.
        noise: each spectrum's relative noise.
        used: each row's place among the spectra that were offered.
    """

    features: Floats
    targets: Floats
    noise: Floats
    used: list[int]

    def residuals(self, layers: Layers) -> Floats:
        """ln(continuum / prediction)."""
        return np.log(self.targets / run_layers(layers, self.features))


def make_examples(spectra: Iterable[Spectrum]) -> Examples:
    """Prepare spectra one at a time, passing over those that lack a window or the line."""
    features, targets, noise, used = [], [], [], []
    for place, spectrum in enumerate(spectra):
        try:
            inputs = prepare_inputs(spectrum)
            target = fit_line_continuum(spectrum).at(OUTPUT_GRID) / inputs.power_law
        except InputError:
            continue
        # Under a squared error, one spectrum with a broken normalisation would outweigh all the rest.
        if max(inputs.features.max(), np.nanmax(target)) > _MAX_CONTRAST:
            continue
        features.append(inputs.features.astype(np.float32))
        targets.append(target.astype(np.float32))
        noise.append(inputs.noise)
        used.append(place)
    if len(used) < MIN_RESIDUALS:
        raise InputError(
            f"Only {len(used)} spectra of a split cover rest 1220–1950 Å, and the network needs at least "
            f"{MIN_RESIDUALS} in each. Give more spectra, or train with `kind='default'`."
        )
    return Examples(np.array(features), np.array(targets), np.array(noise), used)


def check_network_settings(hidden: Sequence[int], epochs: int, patience: int) -> None:
    if not (1 <= len(hidden) <= _MAX_LAYERS and all(1 <= size <= _MAX_NEURONS for size in hidden)):
        raise InputError(f"A network takes 1 to {_MAX_LAYERS} hidden layers of 1 to {_MAX_NEURONS} neurons.")
    if min(epochs, patience) < 1:
        raise InputError("`epochs=` and `patience=` must be at least 1.")


def train_network(
    training: Examples,
    validation: Examples,
    *,
    hidden: Sequence[int] = PAPER_LAYERS,
    epochs: int = EPOCHS,
    patience: int = PATIENCE,
    seed: int = 0,
    progress: Callable[[float], None] = lambda fraction: None,
) -> NetworkModel:
    """Keep the epoch with the least validation loss, stopping after `patience` epochs without a better.

    The model's metadata holds each epoch's `losses`: training, then validation.
    """
    from sklearn.neural_network import MLPRegressor

    known = np.isfinite(training.targets)
    if not known.any(axis=0).all():
        raise InputError(
            "No training spectrum shows all of rest 1170–1290 Å. Add some at z < 4 that do.",
            Refusal.NO_COVERAGE,
        )
    # Centred, so that the optimiser starts from the mean line; the offsets go back into the biases.
    feature_mean, target_mean = training.features.mean(axis=0), np.nanmean(training.targets, axis=0)
    features, targets = training.features - feature_mean, np.nan_to_num(training.targets - target_mean)
    regressor = MLPRegressor(
        hidden_layer_sizes=tuple(hidden),
        alpha=0,
        batch_size=min(_BATCH, len(features)),
        learning_rate_init=1e-3,
        random_state=np.random.RandomState(np.random.MT19937(seed)),
    )
    # The output layer's random start would survive a short training as jitter from pixel to pixel.
    _run_epoch(regressor, features[:_BATCH], targets[:_BATCH])
    regressor.coefs_[-1][:], regressor.intercepts_[-1][:] = 0, 0

    losses: list[list[float]] = []
    best_epoch = 0
    for epoch in range(epochs):
        _run_epoch(regressor, features, targets)
        weights, biases = [w.copy() for w in regressor.coefs_], [b.copy() for b in regressor.intercepts_]
        biases[0] -= feature_mean @ weights[0]
        biases[-1] += target_mean
        layers = list(zip(weights, biases, strict=True))

        output = run_layers(layers, training.features)
        # An unknown target takes the network's own value, and so teaches it nothing.
        targets = np.where(known, targets, output - target_mean)
        errors = output - training.targets, run_layers(layers, validation.features) - validation.targets
        losses.append([float(np.nanmean(error**2)) for error in errors])
        if epoch == 0 or losses[epoch][1] < losses[best_epoch][1]:
            best_epoch, best = epoch, layers
        elif epoch - best_epoch >= patience:
            break
        progress((epoch + 1) / min(epochs, best_epoch + patience + 1))

    band = fit_band(validation.residuals(best), validation.noise)
    return NetworkModel(best, band, {"hidden": list(hidden), "best_epoch": best_epoch + 1, "losses": losses})


def _run_epoch(regressor: Any, features: Floats, targets: Floats) -> None:
    # scikit-learn turns Ctrl-C into a warning, after which the next epoch would simply begin.
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Training interrupted", UserWarning)
        try:
            regressor.partial_fit(features, targets)
        except UserWarning:
            raise KeyboardInterrupt from None
