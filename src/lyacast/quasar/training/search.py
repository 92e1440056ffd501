"""The random search over network architectures of Fathivavsari 2020."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy.table import Table

from lyacast.io.spectra.options import SpectrumOptions
from lyacast.limits import check_size
from lyacast.quasar.network.train import (
    EPOCHS,
    PAPER_LAYERS,
    PATIENCE,
    check_network_settings,
    train_network,
)
from lyacast.quasar.training.evaluate import wing_scatter
from lyacast.quasar.training.sample import (
    HELD_OUT,
    MIN_SNR,
    Skipped,
    Sources,
    StageProgress,
    select_sample,
    silent,
)
from lyacast.quasar.training.train import ModelKind, Training, prepare_splits, record_and_test
from lyacast.result import Result

TRIALS = 20

_MAX_TRIALS = 10_000
_DEPTHS = np.arange(1, 6)
_WIDTHS = np.arange(20, 405, 5)
_SHOWN = 10


@dataclass(frozen=True)
class Trial:
    """One architecture.

    Attributes:
        hidden: the neurons in each hidden layer.
        parameters: how many weights and biases it has.
        epoch: the epoch that was kept.
        scatter: the validation split's clipped scatter of ε_C, averaged over 1210–1250 Å.
    """

    hidden: tuple[int, ...]
    parameters: int
    epoch: int
    scatter: float

    @property
    def label(self) -> str:
        return "-".join(map(str, self.hidden))


@dataclass(frozen=True, repr=False, eq=False)
class Search(Result):
    """A search over network architectures.

    Attributes:
        trials: the architectures, best first. Each has `hidden`, `parameters`, `epoch` and `scatter`.
        best: the winner's model and test. Its `scatter` is flattered by the choice, so quote `best.test`.

    Example:
        >>> import lyacast
        >>> quasars = [lyacast.simulate_quasar(seed=seed) for seed in range(32)]
        >>> search = lyacast.search_networks(quasars, 2, epochs=1, held_out=0.25)
        >>> search.to_table().colnames
        ['hidden', 'parameters', 'epoch', 'scatter']
    """

    trials: tuple[Trial, ...]
    best: Training

    _drawn_by = "quasar.training:plot_search"

    @property
    def skipped(self) -> Skipped:
        return self.best.skipped

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the best network as one file, which `predict_quasar` takes as its model.

        Args:
            path: the file, usually NAME.npz.
            overwrite: replace a file that exists.
        """
        self.best.save(path, overwrite=overwrite)

    def summary(self) -> str:
        lines = [
            f"{len(self.trials)} architectures, by the validation scatter of ε_C over 1210–1250 Å",
            f"{'rank':>4}  {'hidden layers':21}{'parameters':>10}{'scatter':>9}",
        ]
        for rank, trial in enumerate(self.trials, 1):
            note = "  (the paper's)" if trial.hidden == PAPER_LAYERS else ""
            if rank <= _SHOWN or note:
                lines.append(f"{rank:4}  {trial.label:21}{trial.parameters:10,}{trial.scatter:9.1%}{note}")
        return "\n".join([*lines, "", self.best.summary()])

    def to_table(self) -> Table:
        """A row an architecture."""
        rows = [{**vars(trial), "hidden": trial.label} for trial in self.trials]
        return Table(rows, meta=dict(self.best.test.meta))


def search_networks(
    sources: Sources,
    trials: int = TRIALS,
    *,
    options: SpectrumOptions | None = None,
    min_snr: float = MIN_SNR,
    keep_flagged: bool = False,
    held_out: float = HELD_OUT,
    epochs: int = EPOCHS,
    patience: int = PATIENCE,
    seed: int = 0,
    progress: StageProgress = silent,
) -> Search:
    """Train the paper's architecture and `trials` − 1 random ones on one split, and test only the best.

    Args:
        sources: a file, folder, glob or @list, several of them, or spectra in memory. Files are streamed,
            never held together.
        trials: how many architectures. A random one has 1 to 5 hidden layers of 20 to 400 neurons.
        options: how to read the files. Its catalogue also gives flags, and tells repeats of one quasar.
        min_snr: the least median S/N over rest 1290–1450 Å, in an SDSS pixel of 69 km/s.
        keep_flagged: also take what the catalogue flags, such as BAL quasars, or does not list.
        held_out: the share of the quasars in the validation split, and again in the test split; up to 0.4.
        epochs: the most epochs for each network.
        patience: how many epochs without a better validation loss end its training.
        seed: of the split, the architectures and the fits.
        progress: called with a stage's name and its fraction done.

    Returns:
        The architectures ranked by their validation scatter, and the best one's model and test.

    Raises:
        InputError: for a bad setting, or too few usable quasars to fill the splits.

    Example:
        >>> import lyacast
        >>> quasars = [lyacast.simulate_quasar(seed=seed) for seed in range(32)]
        >>> search = lyacast.search_networks(quasars, 2, epochs=1, held_out=0.25)
        >>> len(search.trials)
        2
    """
    check_size(trials, _MAX_TRIALS, "trials")
    check_network_settings(PAPER_LAYERS, epochs, patience)
    sample = select_sample(sources, options, min_snr=min_snr, keep_flagged=keep_flagged, progress=progress)
    splits, training, validation = prepare_splits(sample.split(held_out, seed), progress)

    rng = np.random.default_rng(seed)
    drawn = [tuple(rng.choice(_WIDTHS, rng.choice(_DEPTHS)).tolist()) for _ in range(trials - 1)]
    tried: list[Trial] = []
    for hidden in [PAPER_LAYERS, *drawn]:
        network = train_network(
            training,
            validation,
            hidden=hidden,
            epochs=epochs,
            patience=patience,
            seed=seed,
            progress=lambda fraction: progress("Searching", (len(tried) + fraction) / trials),
        )
        scatter = wing_scatter(np.expm1(-validation.residuals(network.layers)))
        if all(scatter < trial.scatter for trial in tried):
            best = network
        parameters = sum(weights.size + biases.size for weights, biases in network.layers)
        tried.append(Trial(hidden, parameters, network.metadata["best_epoch"], scatter))

    settings = {"min_snr": min_snr, "keep_flagged": keep_flagged, "held_out": held_out, "trials": trials}
    tested = record_and_test(best, splits, seed, {"kind": ModelKind.NETWORK.value, **settings}, progress)
    return Search(tuple(sorted(tried, key=lambda trial: trial.scatter)), tested)
