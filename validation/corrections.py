"""What each correction to the absorber fits buys: `python -m validation.corrections [NAME...] [--scale S]`.

Each is changed in turn, on the same real quasars, absorbers and seeds. All five folds are used.
"""

import argparse
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from astropy.table import vstack
from scipy import stats

from lyacast.arrays import Floats
from lyacast.inference.absorbers import sightline
from lyacast.inference.absorbers.dla.fit import fit_dla
from lyacast.inference.absorbers.dla.model import LEAKY_COVERS
from lyacast.inference.absorbers.settings import SETTINGS
from lyacast.quasar.model import QuasarModel
from lyacast.quasar.predict import predict_quasar
from lyacast.quasar.prediction import QuasarPrediction
from lyacast.spectrum import Spectrum
from validation import dla, wing
from validation.injection import Recovery, clean_rows, quasars, thick_forest


def _settings(**changes: Any) -> AbstractContextManager[Any]:
    return patch.dict(vars(SETTINGS), changes)


def _predictions(change: Callable[[QuasarPrediction], QuasarPrediction]) -> AbstractContextManager[Any]:
    def changed(spectrum: Spectrum, model: QuasarModel, red_min: float) -> QuasarPrediction:
        return change(predict_quasar(spectrum, model, red_min))

    return patch.object(sightline, "predict_quasar", changed)


CHANGES = {
    # Only the random draws differ.
    "control": _settings(burn_in=SETTINGS.burn_in + 1, enough_points=SETTINGS.enough_points + 1),
    "ripples": _settings(ripple=(0, 4)),
    "noise": _settings(noise_window=(0, 0)),
    "weights": _settings(far_weight=(1, 1), near_weight=(1, 1), red_weight=1),
    "gain": _settings(max_last_gain=np.inf),
    # Two that the fits do without.
    "wider": _predictions(lambda line: replace(line, error_modes=1.1 * line.error_modes)),
    "tails": _predictions(lambda line: replace(line, dof=16)),
}
_TAILS = stats.t(4)


class Outcome(NamedTuple):
    """The recovery of each kind of injection, and how many fits went wrong in each way."""

    recoveries: dict[str, Recovery]
    counts: dict[str, int]


def run(scale: float) -> Outcome:
    rows = vstack([clean_rows(tuning=True), clean_rows(tuning=False)])
    early = rows[rows["z"] < 5.3]
    dlas = {
        "DLAs": list(dla.trials(quasars(rows, 160 * scale))),
        "In the forest": list(dla.trials(quasars(thick_forest(rows), 50 * scale), velocities=(-8000, -3500))),
        "Errors halved": list(dla.trials(quasars(rows, 60 * scale), snr=5, error_scale=0.5)),
        "S/N > 50": list(dla.trials(quasars(rows[rows["snr"] > 50], 100 * scale))),
    }
    wings = list(wing.trials(quasars(early, 120 * scale)))
    clear = [
        fit_dla(spectrum, model=model) for spectrum, model, _ in quasars(rows, len(rows) * min(scale, 1))
    ]
    recoveries = {name: dla.recovery(trials) for name, trials in dlas.items()} | {
        "Wings": wing.recovery(wings)
    }
    return Outcome(
        recoveries,
        {
            "Called leaky": sum(
                trial.fit.cover in LEAKY_COVERS for trials in dlas.values() for trial in trials
            ),
            "False detections": sum(
                fit.status != "none" and fit.absorbers[0].z_source != "metal_lines" for fit in clear
            ),
        },
    )


def loss(recovery: Recovery) -> Floats:
    """−ln density of the truth, under a Student t with each fit's median and 68% interval."""
    scale = np.maximum(recovery.sigma, 1e-4) / _TAILS.ppf(0.84)
    return np.log(scale) - _TAILS.logpdf(recovery.error / scale)


def table_row(name: str, outcome: Outcome, baseline: Outcome) -> str:
    changes = [loss(outcome.recoveries[case]) - loss(before) for case, before in baseline.recoveries.items()]
    pooled = Recovery(*np.hstack(list(outcome.recoveries.values())))
    cells = [f"{change.mean():+.3f} ± {stats.sem(change):.3f}" for change in [*changes, np.hstack(changes)]]
    cells.append(f"{pooled.inside(0.68):.0%} / {pooled.inside(0.95):.0%}")
    return " | ".join([name, *cells, *map(str, outcome.counts.values())])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=CHANGES, help=f"any of {', '.join(CHANGES)}")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of fits")
    options = parser.parse_args()
    baseline = run(options.scale)
    print(" | ".join(["Change", *baseline.recoveries, "All", "Inside 68% / 95%", *baseline.counts]))
    print(table_row("nothing", baseline, baseline), flush=True)
    for name in options.names:
        with CHANGES[name]:
            print(table_row(name, run(options.scale), baseline), flush=True)


if __name__ == "__main__":
    main()
