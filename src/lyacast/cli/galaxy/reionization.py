"""`lyacast galaxy transmission`."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from lyacast.cli.batch_options import SOME_FAILED
from lyacast.cli.galaxy.options import report_mapping, table_options
from lyacast.cli.options import output_option, overwrite_option, plot_option, relation_option
from lyacast.cli.outputs import DRAWN_ROWS, PRINTED_ROWS, Outputs
from lyacast.galaxy.catalog.read import ColumnOptions, iter_galaxies
from lyacast.galaxy.predict import load_relation, own_columns, with_predictions
from lyacast.inference.galaxies.transmission import Tally, transmission_columns, transmission_meta
from lyacast.io.tables.write import format_table, write_chunks

if TYPE_CHECKING:
    from astropy.table import Table


@click.command()
@click.argument("table")
@relation_option
@output_option
@plot_option
@overwrite_option
@table_options
def transmission(
    table: str,
    relation: str,
    output: Path | None,
    plot: bool,
    overwrite: bool,
    columns: ColumnOptions,
) -> None:
    """Each galaxy's observed Lyα over the predicted, with its 68% interval.

    TABLE, of any size, has predictors and an observed luminosity, flux or EW. A non-detection, written
    as <25 or measured below 2σ, gives an upper limit.
    """
    inputs = [name for name in (table, relation, columns.join) if name]
    outputs = Outputs(*inputs, overwrite=overwrite)
    outputs.claim_tables(output)
    figure = outputs.claim_figure(output) if plot else None
    loaded, tally = load_relation(relation), Tally()
    catalogs = iter_galaxies(table, columns, extra=own_columns(loaded))
    head = next(catalogs)
    report_mapping(head.mapping)
    shown: list[Table] = []

    def chunks() -> Iterator[Table]:
        for catalog in chain([head], catalogs):
            added = transmission_columns(catalog, loaded)
            result = with_predictions(catalog.table, added)
            tally.add(result)
            if catalog is head:
                shown.append(result[:DRAWN_ROWS][[result.colnames[0], *added]])
            yield result
        tally.check()

    if output:
        write_chunks(
            chunks(), output, meta=transmission_meta(loaded, head), overwrite=overwrite, inputs=inputs
        )
        click.echo(f"Wrote {output}.", err=True)
    else:
        if (rows := sum(map(len, chunks()))) > PRINTED_ROWS:
            click.echo(f"The first {PRINTED_ROWS} of {rows:,} rows. Write them all with -o.", err=True)
        click.echo(format_table(shown[0][:PRINTED_ROWS]))
    click.echo(tally.summary(), err=True)
    click.echo("Galaxies scatter widely about 1 on their own. For the IGM, use neutral-fraction.", err=True)
    if figure:
        from lyacast.plots.galaxy.reionization import plot_transmission_table

        z = head.galaxies.value("z")[:DRAWN_ROWS]
        outputs.draw(lambda: plot_transmission_table(shown[0], z), figure)
        if len(z) < tally.measured + tally.limits + tally.failed:
            click.echo(f"The figure shows the first {len(z):,} rows.", err=True)
    if tally.failed:
        raise click.exceptions.Exit(SOME_FAILED)
