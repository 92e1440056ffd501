"""`lyacast quasar dla` and `lyacast quasar wing`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import click

from lyacast.batch.job import Job, one_by_one
from lyacast.batch.report import BatchReport
from lyacast.cli.batch_options import batch_options, files_argument, run_job
from lyacast.cli.messages import print_result
from lyacast.cli.options import model_option, output_option, overwrite_option, plot_option, seed_option
from lyacast.cli.quasar.options import spectrum_options
from lyacast.errors import InputError
from lyacast.inference.absorbers.dla.fit import checked_redshifts, fit_dla
from lyacast.inference.absorbers.dla.known import fit_listed, read_known_absorbers
from lyacast.inference.absorbers.result import UNITS
from lyacast.inference.absorbers.wing.combine import combine_damping_wings
from lyacast.inference.absorbers.wing.fit import DEFAULT_VELOCITY, DEFAULT_ZONE, WingOptions, fit_damping_wing
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.provenance import provenance
from lyacast.quasar.model import DEFAULT_RED_MIN
from lyacast.quasar.predict import load_model

red_min_option = click.option(
    "--red-min", default=DEFAULT_RED_MIN, help="Predict from above this rest wavelength, and fit below it."
)


def _fit_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The options that both commands have."""
    fitting = (model_option, red_min_option, seed_option)
    running = (output_option, overwrite_option, plot_option, spectrum_options, batch_options)
    for option in reversed((*fitting, *running)):
        command = option(command)
    return command


@click.command()
@files_argument
@click.option(
    "--z-abs",
    type=float,
    multiple=True,
    help="An absorber's redshift; repeat for several.  [default: sought]",
)
@click.option(
    "--absorbers", metavar="TABLE", help="Known absorbers, a row each, in the columns id and z_abs."
)
@_fit_options
def dla(
    files: tuple[str, ...],
    z_abs: tuple[float, ...],
    absorbers: str | None,
    model: str,
    red_min: float,
    seed: int,
    spectrum_options: SpectrumOptions,
    **running: Any,
) -> None:
    """Measure damped Lyα absorbers on each quasar's Lyα line.

    Gives log N(H I) and z_abs, or an upper limit, and says whether the data prefer no absorber, full cover,
    narrow emission in the trough (eclipsing) or partial cover (ghostly).
    """
    loaded = load_model(model)
    if z_abs and absorbers:
        raise InputError("Give the absorbers' redshifts with --z-abs or with --absorbers, not both.")
    known = read_known_absorbers(absorbers) if absorbers else None
    fit = partial(fit_listed, known=known) if known else partial(fit_dla, z_abs=z_abs)
    job = Job(
        one_by_one(partial(fit, model=loaded, red_min=red_min, seed=seed)),
        meta=provenance(
            model=loaded.name,
            checksum=loaded.checksum,
            seed=seed,
            z_abs=checked_redshifts(z_abs) or None,
            absorbers=absorbers,
            red_min=red_min,
        ),
        shown=("outcome", "cover", "log_nhi", "log_nhi_p16", "log_nhi_p84", "z_abs", "log_nhi_limit"),
        slow=True,
        units=UNITS,
        inputs=(model, absorbers) if absorbers else (model,),
    )
    run_job(job, files, spectrum_options, **running)


@click.command()
@files_argument
@click.option("--igm", default="uniform", help="uniform, patchy or a table of transmission curves.")
@click.option(
    "--zone",
    type=(float, float),
    default=DEFAULT_ZONE,
    metavar="MIN MAX",
    help="The ionised zone's radius, in proper Mpc.",
)
@click.option("--z-end", type=float, help="Where the neutral gas ends.  [default: 6, or z − 1 if lower]")
@click.option("--velocity", default=DEFAULT_VELOCITY, help="Report the optical depth at these km/s redward.")
@click.option("--combine", is_flag=True, help="Also print the one x_HI that all the quasars give together.")
@_fit_options
def wing(
    files: tuple[str, ...],
    igm: str,
    zone: tuple[float, float],
    z_end: float | None,
    velocity: float,
    combine: bool,
    model: str,
    red_min: float,
    seed: int,
    spectrum_options: SpectrumOptions,
    **running: Any,
) -> None:
    """Measure the IGM's neutral fraction from each quasar's damping wing.

    The result is marginalised over the continuum, the ionised zone and the redshift's error, and says
    when a damped absorber explains the wing as well.
    """
    loaded, options = load_model(model), WingOptions.checked(igm, zone, z_end, velocity)
    job = Job(
        one_by_one(partial(fit_damping_wing, model=loaded, red_min=red_min, seed=seed, **vars(options))),
        meta=provenance(
            model=loaded.name, checksum=loaded.checksum, seed=seed, red_min=red_min, **options.recorded()
        ),
        shown=("outcome", "x_hi", "x_hi_p16", "x_hi_p84", "optical_depth", "igm"),
        slow=True,
        units=UNITS,
        inputs=(model, igm),
    )
    run_job(job, files, spectrum_options, after=_print_combined if combine else None, **running)


def _print_combined(report: BatchReport) -> None:
    print_result(combine_damping_wings(report.output or report.columns).summary())
