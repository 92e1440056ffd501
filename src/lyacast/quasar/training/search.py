"""The random search over network architectures of Fathivavsari 2020."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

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
from lyacast.quasar.training.sample import HELD_OUT, MIN_SNR, Skipped, StageProgress, select_sample, silent
from lyacast.quasar.training.train import Training, prepare_splits, record_and_test
from lyacast.result import Result

if TYPE_CHECKING:
    from astropy.table import Table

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
    """The architectures that were tried, best first, and the best one's model and test.

    The winner's `scatter` is flattered by having been chosen; quote `best.test`.
    """

    trials: tuple[Trial, ...]
    best: Training

    _drawn_by = "quasar.training:plot_search"

    @property
    def skipped(self) -> Skipped:
        return self.best.skipped

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the best network as one file, which `--model` takes."""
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
        from astropy.table import Table

        rows = [{**vars(trial), "hidden": trial.label} for trial in self.trials]
        return Table(rows, meta=dict(self.best.test.meta))


def search_networks(
    sources: Any,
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

    A random one has 1 to 5 hidden layers of 20 to 400 neurons. The options are `train_quasar_model`'s.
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
    tested = record_and_test(best, splits, seed, {"kind": "network", **settings}, progress)
    return Search(tuple(sorted(tried, key=lambda trial: trial.scatter)), tested)
