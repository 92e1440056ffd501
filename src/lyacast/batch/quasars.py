"""Predicting the Lyα line of every quasar in a set of files."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from lyacast.batch.job import Job
from lyacast.batch.report import BatchReport
from lyacast.batch.spectra import process_spectra
from lyacast.estimate import SUFFIXES
from lyacast.provenance import provenance
from lyacast.quasar.model import DEFAULT_RED_MIN, QuasarModel
from lyacast.quasar.predict import load_model, predict_quasars

_UNITS = {"wavelength_rest": "Angstrom"} | {
    name + suffix: unit
    for name, unit in (("ew", "Angstrom"), ("peak_velocity", "km/s"), ("luminosity", "erg/s"))
    for suffix in SUFFIXES
}
_SHOWN = ("line_flux", "ew", "ew_p16", "ew_p84", "peak_velocity")


def prediction_job(model: str | Path | QuasarModel, red_min: float, *, curves: bool) -> Job:
    loaded = load_model(model)
    measure = partial(predict_quasars, model=loaded, red_min=red_min)
    measure([])  # A bad setting stops the run, not each object.
    meta = provenance(model=loaded.name, checksum=loaded.checksum, red_min=red_min)
    inputs = (model,) if isinstance(model, str | Path) else ()
    return Job(measure, meta, shown=_SHOWN, curves=curves, units=_UNITS, inputs=inputs)


def predict_quasar_files(
    sources: str | Path | Iterable[str | Path],
    output: str | Path | None = None,
    *,
    model: str | Path | QuasarModel = "default",
    red_min: float = DEFAULT_RED_MIN,
    curves: bool = True,
    **how: Any,
) -> BatchReport:
    """What `lyacast quasar predict` does. The other keywords are those of `process_spectra`."""
    return process_spectra(sources, prediction_job(model, red_min, curves=curves), output, **how)
