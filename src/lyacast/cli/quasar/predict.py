"""`lyacast quasar predict`."""

from typing import Any

import click

from lyacast.batch.quasars import prediction_job
from lyacast.batch.spectra import CHUNK_FILES
from lyacast.cli.batch_options import batch_options, files_argument, run_job
from lyacast.cli.options import model_option, output_option, overwrite_option, plot_option
from lyacast.cli.quasar.options import spectrum_options
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.quasar.model import DEFAULT_RED_MIN


@click.command()
@files_argument
@model_option
@click.option("--red-min", type=float, default=DEFAULT_RED_MIN, help="Read only redward of this rest Å.")
@output_option
@click.option("--curves/--no-curves", default=True, help="Write each predicted line, or only its properties.")
@plot_option
@overwrite_option
@spectrum_options
@batch_options
@click.option(
    "--chunk-size",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"Files in a task.  [default: {CHUNK_FILES}]",
)
def predict(
    files: tuple[str, ...],
    model: str,
    red_min: float,
    curves: bool,
    spectrum_options: SpectrumOptions,
    **how: Any,
) -> None:
    """Predict each quasar's intrinsic Lyα line from the red side of its spectrum.

    FILE is a spectrum, a file of many, a folder, a quoted glob, or @LIST with a path on each line.
    The output has a row for each quasar; a text output has a line for each of its wavelengths.
    After an interruption, the same command finishes the job.
    """
    run_job(prediction_job(model, red_min, curves=curves), files, spectrum_options, **how)
