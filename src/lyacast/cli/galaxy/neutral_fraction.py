"""`lyacast galaxy neutral-fraction`."""

from pathlib import Path

import click

from lyacast.cli.galaxy.options import report_mapping, table_options
from lyacast.cli.messages import print_note, print_result
from lyacast.cli.options import output_option, overwrite_option, plot_option, relation_option
from lyacast.cli.outputs import Outputs
from lyacast.errors import InputError
from lyacast.galaxy.catalog.read import ColumnOptions
from lyacast.galaxy.predict import load_relation, read_for
from lyacast.inference.galaxies.neutral_fraction import fit_neutral_fraction
from lyacast.physics.bubbles import BUBBLE_SIZE


def _edges(text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(edge) for edge in text.split(",")]
    except ValueError:
        raise InputError(
            f"--z-bins takes edges with commas between, such as 6.5,7.5,9; got {text!r}."
        ) from None


@click.command()
@click.argument("table")
@click.option("--z-bins", metavar="EDGES", help="Edges of the redshift bins.  [default: 4.5,6,7,8,10,30]")
@relation_option
@click.option("--min-ew", type=float, default=0.0, help="The sample was cut at this observed rest EW (Å).")
@click.option("--min-flux", type=float, default=0.0, help="The sample was cut at this flux (erg/s/cm²).")
@click.option("--complete", is_flag=True, help="A sample without non-detections was not chosen for its Lyα.")
@click.option("--anchor", metavar="TABLE", help="Your own galaxies in an ionised IGM, to refine the anchor.")
@click.option("--no-anchor", is_flag=True, help="Take the relation at face value.")
@click.option(
    "--bubble-size",
    type=float,
    default=BUBBLE_SIZE,
    help="Median comoving Mpc to a bubble's edge at x_HI = 0.5.",
)
@click.option("--transmission-table", metavar="TABLE", help="Your own sightlines: x_hi and transmission.")
@output_option
@plot_option
@overwrite_option
@table_options
def neutral_fraction(
    table: str,
    z_bins: str | None,
    relation: str,
    min_ew: float,
    min_flux: float,
    complete: bool,
    anchor: str | None,
    no_anchor: bool,
    bubble_size: float,
    transmission_table: str | None,
    output: Path | None,
    plot: bool,
    overwrite: bool,
    columns: ColumnOptions,
) -> None:
    """The IGM's neutral fraction in redshift bins, from a sample of galaxies.

    TABLE has z, predictors such as m_uv, and each galaxy's observed Lyα luminosity, flux or EW. Include
    the non-detections, as limits such as <25 or as measurements with errors.
    """
    if anchor and no_anchor:
        raise InputError("Give --anchor or --no-anchor, not both.")
    outputs = Outputs(table, relation, anchor, transmission_table, columns.join, overwrite=overwrite)
    outputs.claim_tables(output)
    figure = outputs.claim_figure(output) if plot else None
    loaded = load_relation(relation)
    catalog = read_for(loaded, table, columns)
    report_mapping(catalog.mapping)
    result = fit_neutral_fraction(
        catalog,
        z_bins=_edges(z_bins),
        relation=loaded,
        min_ew=min_ew,
        min_flux=min_flux,
        complete=complete,
        anchor=anchor or not no_anchor,
        bubble_size=bubble_size,
        transmission_table=transmission_table,
        columns=columns,
    )
    for note in result.notes:
        print_note(note)
    print_result(result.summary(notes=False))
    outputs.write(result.to_table(), output)
    outputs.draw(result.plot, figure)
