"""Training either kind of quasar model on your own spectra, and testing it on quasars it never saw."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Any

from astropy.table import Table

from lyacast.errors import InputError
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.provenance import provenance
from lyacast.quasar.factor.model import FactorModel
from lyacast.quasar.factor.train import train_factor_model
from lyacast.quasar.network.model import NetworkModel
from lyacast.quasar.network.train import (
    EPOCHS,
    PAPER_LAYERS,
    PATIENCE,
    Examples,
    check_network_settings,
    make_examples,
    train_network,
)
from lyacast.quasar.training.evaluate import Evaluation, evaluate_predictions, predict_each
from lyacast.quasar.training.identity import quasar_numbers, training_record
from lyacast.quasar.training.sample import (
    HELD_OUT,
    MIN_SNR,
    Skipped,
    Sources,
    Splits,
    StageProgress,
    select_sample,
    silent,
)
from lyacast.result import Result
from lyacast.spectrum import Spectrum

_FIRM_BAND = 200  # validation spectra


class ModelKind(StrEnum):
    """What can be trained."""

    FACTOR = "default"  # the factor model, as shipped
    NETWORK = "network"  # the network of Fathivavsari 2020


@dataclass(frozen=True, repr=False, eq=False)
class Training(Result):
    """A trained model and its test.

    Attributes:
        model: what `predict_quasar` takes as `model`.
        splits: "training", "validation" and "test" → the names of their spectra.
        test: the model's errors on the test split, which neither its fit nor its band saw.
        skipped: the spectra that were left out before the test, and why.

    Example:
        >>> import lyacast
        >>> quasars = [lyacast.simulate_quasar(seed=seed) for seed in range(32)]
        >>> trained = lyacast.train_quasar_model(quasars, "network", hidden=[8], epochs=2, held_out=0.25)
        >>> [len(names) for names in trained.splits.values()]
        [16, 8, 8]
    """

    model: FactorModel | NetworkModel
    splits: Mapping[str, tuple[str, ...]]
    test: Evaluation
    skipped: Skipped

    _drawn_by = "quasar.training:plot_training"

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the model as one file, which `predict_quasar` takes as its model.

        Args:
            path: the file, usually NAME.npz.
            overwrite: replace a file that exists.
        """
        self.model.save(path, overwrite=overwrite)

    def summary(self) -> str:
        sizes = ", ".join(f"{len(names):,} {split}" for split, names in self.splits.items())
        lines = [f"Spectra, split by quasar: {sizes}", str(self.skipped)]
        if losses := (record := self.model.file.metadata).get("losses"):
            lines.append(
                f"Hidden layers {'-'.join(map(str, record['hidden']))}: "
                f"kept epoch {record['best_epoch']} of {len(losses)}"
            )
            if (count := len(self.splits["validation"])) < _FIRM_BAND:
                lines.append(
                    f"Its band rests on {count} spectra, so its width is only known to {count**-0.5:.0%}."
                )
        return "\n".join([*lines, "", "On the test split:", self.test.summary()])

    def to_table(self) -> Table:
        """The test split's errors, a row a wavelength."""
        return self.test.to_table()


def train_quasar_model(
    sources: Sources,
    kind: ModelKind | str = "default",
    *,
    options: SpectrumOptions | None = None,
    min_snr: float = MIN_SNR,
    keep_flagged: bool = False,
    held_out: float = HELD_OUT,
    hidden: Sequence[int] | None = None,
    epochs: int | None = None,
    patience: int | None = None,
    seed: int = 0,
    progress: StageProgress = silent,
) -> Training:
    """Train a quasar model on your own spectra, and test it on quasars that it never saw.

    Args:
        sources: a file, folder, glob or @list, several of them, or spectra in memory. Files are streamed,
            never held together.
        kind: "default" for the factor model, or "network" for that of Fathivavsari 2020.
        options: how to read the files. Its catalogue also gives flags, and tells repeats of one quasar.
        min_snr: the least median S/N over rest 1290–1450 Å, in an SDSS pixel of 69 km/s.
        keep_flagged: also take what the catalogue flags, such as BAL quasars, or does not list.
        held_out: the share of the quasars in the validation split, and again in the test split; up to 0.4.
        hidden: the neurons in each hidden layer of a network; the paper's 300, 295 and 95 unless given.
        epochs: the most epochs for a network; 500 unless given.
        patience: how many epochs without a better validation loss end its training; 20 unless given.
        seed: of the split and of the fit.
        progress: called with a stage's name and its fraction done.

    Returns:
        The model, its splits and its errors on the test split.

    Raises:
        InputError: for a bad setting, or too few usable quasars to fill the splits.

    Example:
        >>> import lyacast
        >>> quasars = [lyacast.simulate_quasar(seed=seed) for seed in range(32)]
        >>> trained = lyacast.train_quasar_model(quasars, "network", hidden=[8], epochs=2, held_out=0.25)
        >>> lyacast.predict_quasar(quasars[0], trained.model).flux.shape
        (240,)
    """
    if kind not in list(ModelKind):
        raise InputError(f"There is no model kind {kind!r}. Choose {' or '.join(ModelKind)}.")
    if kind == ModelKind.FACTOR and any(value is not None for value in (hidden, epochs, patience)):
        raise InputError("Only a network has `hidden=`, `epochs=` and `patience=`. Add `kind='network'`.")
    hidden = PAPER_LAYERS if hidden is None else hidden
    epochs = EPOCHS if epochs is None else epochs
    patience = PATIENCE if patience is None else patience
    check_network_settings(hidden, epochs, patience)

    sample = select_sample(sources, options, min_snr=min_snr, keep_flagged=keep_flagged, progress=progress)
    splits = sample.split(held_out, seed)
    model: FactorModel | NetworkModel
    if kind == ModelKind.FACTOR:
        splits, model = _train_factor_kind(splits, seed, progress)
    else:
        splits, training, validation = prepare_splits(splits, progress)
        model = train_network(
            training,
            validation,
            hidden=hidden,
            epochs=epochs,
            patience=patience,
            seed=seed,
            progress=partial(progress, "Training"),
        )
    settings = {"kind": str(kind), "min_snr": min_snr, "keep_flagged": keep_flagged, "held_out": held_out}
    return record_and_test(model, splits, seed, settings, progress)


def _train_factor_kind(splits: Splits, seed: int, progress: StageProgress) -> tuple[Splits, FactorModel]:
    """The model, and the splits less the quasars that it passed over."""
    parts = {"training": splits.training, "validation": splits.validation}
    # It calibrates its band on folds drawn by name, so repeats of one quasar must share theirs.
    names = {
        split: [f"{split} {n}" for n in quasar_numbers(part.identities)] for split, part in parts.items()
    }

    def renamed(split: str) -> Iterator[Spectrum]:
        spectra = parts[split].stream(f"Binning {split} spectra", progress)
        return (spectrum.replace(name=name) for spectrum, name in zip(spectra, names[split], strict=True))

    fitting = partial(progress, "Training")
    model = train_factor_model(
        renamed("training"), validation=renamed("validation"), seed=seed, progress=fitting
    )
    used = set(model.file.metadata["trained_on"])
    training, validation = (
        part.only([row for row, name in enumerate(names[split]) if name in used], "lacking Lyα or a red side")
        for split, part in parts.items()
    )
    return Splits(training, validation, splits.test), model


def prepare_splits(splits: Splits, progress: StageProgress) -> tuple[Splits, Examples, Examples]:
    """A network's training and validation examples, and the splits less the spectra that gave none."""
    training = make_examples(splits.training.stream("Fitting training continua", progress))
    validation = make_examples(splits.validation.stream("Fitting validation continua", progress))
    reason = "lacking the network's windows or Lyα"
    usable = splits.training.only(training.used, reason), splits.validation.only(validation.used, reason)
    return Splits(*usable, splits.test), training, validation


def record_and_test(
    model: FactorModel | NetworkModel,
    splits: Splits,
    seed: int,
    settings: Mapping[str, Any],
    progress: StageProgress,
) -> Training:
    """Write into the model which quasars it saw and how it was made, then measure it on the test split."""
    seen = [*splits.training.identities, *splits.validation.identities]
    record = {**training_record(seen), "training": provenance(seed=seed, **settings)}
    file = replace(model.file, metadata={**model.file.metadata, **record})
    model = NetworkModel.from_file(file) if isinstance(model, NetworkModel) else FactorModel(file)
    meta = provenance(model=model.name, checksum=model.checksum, seed=seed, **settings)
    predictions = predict_each(splits.test.stream("Testing", progress), model)
    test = evaluate_predictions(predictions, meta=meta, seed=seed)
    names = {split: tuple(each.name for each in part.identities) for split, part in splits._asdict().items()}
    return Training(model, names, test, splits.training.skipped + splits.validation.skipped)
