"""Predicting the Lyα line of every quasar in a set of files."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from lyacast.batch.job import Job
from lyacast.batch.report import BatchReport
from lyacast.batch.spectra import process_spectra
from lyacast.batch.workers import Workers
from lyacast.estimate import SUFFIXES
from lyacast.io.spectra.options import SpectrumOptions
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
    return Job(
        measure, meta, shown=_SHOWN, curves=curves, units=_UNITS, inputs=inputs, line_per_wavelength=True
    )


def predict_quasar_files(
    sources: str | Path | Iterable[str | Path],
    output: str | Path | None = None,
    *,
    model: str | Path | QuasarModel = "default",
    red_min: float = DEFAULT_RED_MIN,
    curves: bool = True,
    options: SpectrumOptions | None = None,
    figures: str | Path | None = None,
    overwrite: bool = False,
    workers: Workers | None = None,
    chunk_size: int | None = None,
    progress: bool = True,
) -> BatchReport:
    """`predict_quasars` from files to a file, in flat memory. After an interruption, call it again.

    Args:
        sources: files, folders, globs and @list files.
        output: the table to write. Without one the rows come back in the report's `columns`.
        model: "default", "fathivavsari2020", a model file's path or a trained model.
        red_min: only rest wavelengths above this (Å) are read.
        curves: whether to keep each predicted line, or only its properties.
        options: how to read the files.
        figures: a folder in which to draw each quasar.
        overwrite: whether an existing output and figures may be replaced.
        workers: where to work; by default on every core.
        chunk_size: the most files in a task.
        progress: whether to show progress on standard error.

    Returns:
        The numbers of `rows`, and of those that `failed` or were `flagged`.

    Raises:
        InputError: if no quasar could be predicted. Nothing is written then.

    Example:
        >>> import lyacast
        >>> quasar = lyacast.simulate_quasar(z=2.5)
        >>> pixels = {"wavelength": quasar.wavelength, "flux": quasar.flux, "ivar": quasar.ivar}
        >>> lyacast.write_table(pixels, "quasar.fits")
        >>> lyacast.predict_quasar_files("quasar.fits", "lines.fits", options=lyacast.SpectrumOptions(z=2.5))
        Wrote 1 row to lines.fits.
    """
    return process_spectra(
        sources,
        prediction_job(model, red_min, curves=curves),
        output,
        options=options,
        figures=figures,
        overwrite=overwrite,
        workers=workers,
        chunk_size=chunk_size,
        progress=progress,
    )
