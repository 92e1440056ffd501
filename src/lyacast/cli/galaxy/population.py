"""`lyacast galaxy lf` and `lyacast galaxy map`."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import click

from lyacast.batch.tables import table_driver
from lyacast.batch.workers import Workers
from lyacast.cli.batch_options import SOME_FAILED, batch_options, chunk_rows_option
from lyacast.cli.galaxy.options import report_mapping, table_options
from lyacast.cli.messages import print_note, print_result
from lyacast.cli.options import (
    option_group,
    output_option,
    overwrite_option,
    plot_option,
    refuse_options,
    relation_option,
    seed_option,
)
from lyacast.cli.outputs import Outputs
from lyacast.errors import InputError
from lyacast.galaxy.predict import load_relation
from lyacast.io.tables.read import read_table
from lyacast.io.tables.write import format_table
from lyacast.physics.cosmology import LITTLE_H
from lyacast.population.chunk import Mapper
from lyacast.population.coverage import IncompletePopulationWarning, PopulationCoverage
from lyacast.population.intensity import cube as intensity
from lyacast.population.intensity.cube_file import check_cube_format
from lyacast.population.lengths import LENGTH_UNITS
from lyacast.population.luminosity.function import luminosity_function
from lyacast.population.luminosity.observed import read_observed
from lyacast.population.schechter import UVLuminosityFunction
from lyacast.provenance import provenance

_PATH = click.Path(path_type=Path)
_shared_options = option_group(
    click.option("--z-range", type=(float, float), metavar="LOW HIGH", help="Keep the rows of a light cone."),
    click.option(
        "--length-unit",
        type=click.Choice(LENGTH_UNITS),
        default="cMpc",
        help="Of the input: c is comoving, p proper. Results are always in comoving Mpc, without h.",
    ),
    click.option(
        "--little-h", type=float, help=f"The h of a unit such as cMpc/h.  [default: {LITTLE_H:.4f}]"
    ),
    click.option("--x-hi", type=float, help="Attenuate by an IGM of this neutral fraction."),
    relation_option,
    seed_option,
    output_option,
    plot_option,
    overwrite_option,
    chunk_rows_option,
    batch_options,
    table_options,
)


@contextmanager
def _resumable(
    table: Path | None, output: Path | None, workers: Workers, settings: dict[str, Any]
) -> Iterator[Mapper]:
    """A parallel `map` with a progress bar, whose finished chunks outlive a kill until the block ends."""
    meta = provenance(checksum=load_relation(settings["relation"]).checksum, **settings)
    with (
        table_driver(table, output, meta=meta, columns=settings["columns"], workers=workers) as driver,
        warnings.catch_warnings(action="ignore", category=IncompletePopulationWarning),
    ):
        yield driver.map


def _exit_if_incomplete(coverage: PopulationCoverage) -> None:
    if coverage.warning:
        print_note(f"Warning: {coverage.warning}")
        raise click.exceptions.Exit(SOME_FAILED)


@click.command()
@click.argument("table", type=_PATH, required=False)
@click.option("--volume", type=float, metavar="MPC3", help="The catalogue's volume, in --length-unit cubed.")
@click.option(
    "--weight", metavar="COLUMN", help="Galaxies that each row stands for; without --volume, per Mpc³."
)
@click.option("--sightlines", type=int, metavar="N", help="Each galaxy has N rows, seen from N directions.")
@click.option(
    "--uv-schechter",
    type=(float, float, float),
    metavar="M* PHI* ALPHA",
    help="In place of TABLE: a UV luminosity function, with PHI* per comoving Mpc³.",
)
@click.option("--uv-faint", type=float, default=UVLuminosityFunction.m_faint, help="Its faintest magnitude.")
@click.option("--z", type=float, help="The population's redshift; it picks one snapshot of several.")
@click.option("--min-ew", type=float, help="Count only galaxies above this rest EW, in Å.")
@click.option("--min-flux", type=float, help="Count only galaxies above this flux, in erg/s/cm².")
@click.option("--bin-width", type=float, default=0.2, help="In dex.")
@click.option(
    "--fit-above", type=float, metavar="LOG_L", help="Fit from here.  [default: 0.5 dex above the peak]"
)
@click.option("--fit-alpha", type=float, help="Hold the fitted faint-end slope at this.")
@click.option("--observed", type=_PATH, help="A table of observed points to draw the figure over.")
@_shared_options
def lf(
    table: Path | None,
    uv_schechter: tuple[float, float, float] | None,
    uv_faint: float,
    observed: Path | None,
    output: Path | None,
    plot: bool,
    overwrite: bool,
    workers: Workers,
    **settings: Any,
) -> None:
    """The Lyα luminosity function, EW distribution and emitter fraction of a catalogue.

    With -o lf.csv, the last two go to lf_ew.csv and lf_emitters.csv.
    """
    if (table is None) == (uv_schechter is None):
        raise InputError("Give either a TABLE or --uv-schechter M* PHI* ALPHA.")
    source: Any = table
    if uv_schechter is not None:
        m_star, phi_star, alpha = uv_schechter
        source = UVLuminosityFunction(m_star=m_star, phi_star=phi_star, alpha=alpha, m_faint=uv_faint)
    else:
        refuse_options("TABLE lists its own galaxies", "uv_faint")
    outputs = Outputs(table, observed, settings["columns"].join, overwrite=overwrite)
    paths = [output and _sibling(output, part) for part in ("", "_ew", "_emitters")]
    outputs.claim_tables(*paths)
    figure = outputs.claim_figure(output) if plot or observed else None
    if observed:  # A bad table should not wait for the work. Without --z, its points cannot be chosen yet.
        points = read_table(observed)
        if settings["z"] is not None:
            read_observed(points, settings["z"])

    with _resumable(table, output if table else None, workers, settings) as mapper:
        result = luminosity_function(source, mapper=mapper, **settings)
        if table:
            report_mapping(result.mapping)
        tables = result.to_table(), result.ew_distribution, result.emitter_fraction
        for content, path in zip(tables, paths, strict=True):
            outputs.write(content, path)
    print_result(result.summary())
    if not output:
        click.echo("".join(f"\n{format_table(content)}\n" for content in tables), nl=False)
    outputs.draw(partial(result.plot, observed=observed), figure)
    _exit_if_incomplete(result.coverage)


def _sibling(path: Path, part: str) -> Path:
    """lf.csv.gz with the part "_ew" is lf_ew.csv.gz."""
    stem = Path(path.name.removesuffix(".gz")).stem
    return path.parent / f"{stem}{part}{path.name.removeprefix(stem)}"


@click.command()
@click.argument("table", type=_PATH)
@click.option(
    "--box-size", type=float, required=True, metavar="MPC", help="The box's side, in --length-unit."
)
@click.option("--z", type=float, required=True, help="The box's redshift; it picks one snapshot of several.")
@click.option("--cells", type=int, default=128, help="Along each side.")
@click.option(
    "--positions", metavar="X,Y,Z", help="Their columns; the last is the line of sight.  [default: x,y,z]"
)
@click.option(
    "--velocity", metavar="COLUMN", help="Peculiar km/s along the line of sight, for redshift space."
)
@click.option("--beam-fwhm", type=float, metavar="ARCSEC", help="Smooth on the sky.")
@click.option("--resolving-power", type=float, metavar="R", help="Smooth along the line of sight.")
@click.option("--power", type=_PATH, help="Also write the power spectrum here, as a table.")
@_shared_options
def intensity_map(
    table: Path,
    power: Path | None,
    output: Path | None,
    plot: bool,
    overwrite: bool,
    workers: Workers,
    **settings: Any,
) -> None:
    """A Lyα intensity cube, its mean and its power spectrum, from a catalogue with positions.

    The output is FITS (.fits) or HDF5 (.h5), and holds the power spectrum too.
    """
    outputs = Outputs(table, settings["columns"].join, overwrite=overwrite)
    if output:
        check_cube_format(output)
    outputs.claim(output)
    outputs.claim_tables(power)
    figure = outputs.claim_figure(output or power) if plot else None

    with _resumable(table, output or power, workers, settings) as mapper:
        result = intensity.intensity_map(table, mapper=mapper, **settings)
        report_mapping(result.mapping)
        if output:
            result.save(output, overwrite=overwrite)
            click.echo(f"Wrote {output}.", err=True)
        outputs.write(result.to_table(), power)
    print_result(result.summary())
    if not (output or power):
        click.echo(f"\n{format_table(result.to_table())}")
    outputs.draw(result.plot, figure)
    _exit_if_incomplete(result.coverage)
