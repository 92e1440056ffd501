"""Training the default kind of quasar model."""

from collections.abc import Callable, Iterable
from itertools import islice

import numpy as np

from lyacast.arrays import Bools
from lyacast.errors import InputError
from lyacast.quasar.factor.bins import Binned, bin_spectra
from lyacast.quasar.factor.calibration_training import held_out_errors, train_band
from lyacast.quasar.factor.grid import EDGES, between
from lyacast.quasar.factor.line_training import train_line_model, without_forest
from lyacast.quasar.factor.model import DefaultModel
from lyacast.quasar.factor.screening import unusable
from lyacast.spectrum import Spectrum

MIN_SPECTRA = 40
_INNER_FOLDS = 5
_ENOUGH_HELD_OUT = 1500
_MIN_SNR_PER_BIN = 4.0
_LINE = between(1218, 1250)


def train_default(
    spectra: Iterable[Spectrum],
    *,
    validation: Iterable[Spectrum] = (),
    seed: int = 0,
    progress: Callable[[float], None] | None = None,
) -> DefaultModel:
    """Train on spectra with redshifts that show both Lyα and the red side; others are passed over.

    The band is calibrated on spectra that a preliminary model did not see: `validation` if there
    are enough, else folds of all the spectra, split by name. The final model is fitted to them all.
    """
    rng = np.random.default_rng(seed)
    report = progress or (lambda fraction: None)
    (training, names), (checking, checked_names) = _usable(spectra), _usable(validation)
    names += checked_names
    if len(names) < MIN_SPECTRA:
        raise InputError(
            f"Only {len(names)} spectra have a redshift, S/N above 2 and pixels on both the line "
            f"(rest 1218–1250 Å) and its red side. Training needs at least {MIN_SPECTRA}."
        )
    binned = Binned.join(training + checking)
    folds = _held_out_folds(names, len(checked_names), rng)

    errors = []
    for done, held_out in enumerate(folds):
        report(done / (len(folds) + 1))
        checked = rng.permutation(np.flatnonzero(held_out))[:_ENOUGH_HELD_OUT]
        errors += held_out_errors(train_line_model(binned[~held_out], rng), binned[checked], rng)
    report(len(folds) / (len(folds) + 1))
    lines = train_line_model(binned, rng)
    report(1.0)
    return DefaultModel.from_parts(lines, train_band(errors), {"trained_on": names, "seed": seed})


def _usable(spectra: Iterable[Spectrum]) -> tuple[list[Binned], list[str]]:
    """Bin a stream of spectra a few at a time, keeping those that can teach something."""
    parts, names = [], []
    stream = (spectrum for spectrum in spectra if spectrum.z is not None)
    while chunk := list(islice(stream, 256)):
        binned = bin_spectra(chunk, EDGES[0])
        keep = (binned.signal_to_noise > _MIN_SNR_PER_BIN) & ((binned.covered & _LINE).sum(axis=1) >= 5)
        keep[list(unusable(binned))] = False
        parts.append(without_forest(binned[keep]))
        names += [spectrum.name for spectrum, kept in zip(chunk, keep, strict=True) if kept]
    return parts, names


def _held_out_folds(names: list[str], validation_size: int, rng: np.random.Generator) -> list[Bools]:
    if min(validation_size, len(names) - validation_size) >= _ENOUGH_HELD_OUT:
        return [np.arange(len(names)) >= len(names) - validation_size]
    objects = np.unique([name or f"unnamed {row}" for row, name in enumerate(names)], return_inverse=True)[1]
    if objects.max() + 1 < MIN_SPECTRA:
        raise InputError(f"The spectra have only {objects.max() + 1} different names. Name each quasar.")
    fold = rng.permutation(objects.max() + 1)[objects] % _INNER_FOLDS
    needed = min(_INNER_FOLDS, -(-_ENOUGH_HELD_OUT * _INNER_FOLDS // len(names)))
    return [fold == index for index in range(needed)]
