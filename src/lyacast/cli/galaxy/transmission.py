"""`lyacast galaxy transmission`."""

from pathlib import Path

import click

from lyacast.batch.galaxies import transmission_job
from lyacast.batch.tables import extend_table
from lyacast.batch.workers import Workers
from lyacast.cli.batch_options import batch_options, chunk_rows_option, finish
from lyacast.cli.galaxy.options import report_mapping, table_options
from lyacast.cli.galaxy.preview import Preview
from lyacast.cli.options import output_option, overwrite_option, plot_option, relation_option
from lyacast.cli.outputs import Outputs
from lyacast.estimate import SUFFIXES
from lyacast.galaxy.catalog.read import Catalog, ColumnOptions
from lyacast.galaxy.predict import load_relation
from lyacast.inference.galaxies.transmission import Tally


@click.command()
@click.argument("table")
@relation_option
@output_option
@plot_option
@overwrite_option
@table_options
@batch_options
@chunk_rows_option
def transmission(
    table: str,
    relation: str,
    output: Path | None,
    plot: bool,
    overwrite: bool,
    columns: ColumnOptions,
    workers: Workers,
    chunk_rows: int,
) -> None:
    """Each galaxy's observed Lyα over the predicted, with its 68% interval.

    TABLE, of any size, has predictors and an observed luminosity, flux or EW. A non-detection, written
    as <25 or measured below 2σ, gives an upper limit.
    After an interruption, the same command finishes the job.
    """
    outputs = Outputs(table, relation, columns.join, overwrite=overwrite)
    outputs.claim_tables(output)
    figure = outputs.claim_figure(output) if plot else None
    preview, tally = Preview(len(SUFFIXES) + 2, draw=plot), Tally()

    def watch(catalog: Catalog) -> None:
        preview(catalog)
        tally.add(catalog.table)

    report = extend_table(
        table,
        transmission_job(table, load_relation(relation), columns, chunk_rows),
        output,
        columns=columns,
        overwrite=overwrite,
        workers=workers,
        chunk_rows=chunk_rows,
        on_mapping=report_mapping,
        on_chunk=watch,
    )
    if output is None:
        preview.print_first_rows()
    click.echo(tally.summary(), err=True)
    click.echo("Galaxies scatter widely about 1 on their own. For the IGM, use neutral-fraction.", err=True)
    if figure:
        from lyacast.plots.galaxy.reionization import plot_transmission_table

        outputs.draw(lambda: plot_transmission_table(preview.drawn(), preview.redshifts), figure)
        preview.say_if_thinned()
    finish(report)
