"""`lyacast galaxy predict`."""

from pathlib import Path
from typing import get_args

import click

from lyacast.batch.galaxies import predict_galaxy_file
from lyacast.batch.workers import Workers
from lyacast.cli.batch_options import batch_options, chunk_rows_option, finish
from lyacast.cli.galaxy.options import report_mapping, table_options
from lyacast.cli.galaxy.preview import Preview
from lyacast.cli.options import output_option, overwrite_option, plot_option, relation_option
from lyacast.cli.outputs import Outputs
from lyacast.estimate import SUFFIXES
from lyacast.galaxy.catalog.read import ColumnOptions
from lyacast.galaxy.predict import load_relation
from lyacast.galaxy.relation import Target


@click.command()
@click.argument("table")
@click.option("--target", type=click.Choice(get_args(Target)), default="luminosity", help="What to predict.")
@relation_option
@output_option
@plot_option
@overwrite_option
@table_options
@batch_options
@chunk_rows_option
def predict(
    table: str,
    target: Target,
    relation: str,
    output: Path | None,
    plot: bool,
    overwrite: bool,
    columns: ColumnOptions,
    workers: Workers,
    chunk_rows: int,
) -> None:
    """Predict each galaxy's Lyα from its other properties.

    TABLE is a table of any size, or a folder of Parquet files. The output keeps its rows and columns,
    and adds log10 of the target, its 68% interval and flags. After an interruption, the same command
    finishes the job.
    """
    outputs = Outputs(table, overwrite=overwrite)
    figure = outputs.claim_figure(output) if plot else None

    preview = Preview(len(SUFFIXES) + 1, draw=plot)
    report = predict_galaxy_file(
        table,
        output,
        target=target,
        relation=relation,
        columns=columns,
        overwrite=overwrite,
        on_mapping=report_mapping,
        on_chunk=preview,
        workers=workers,
        chunk_rows=chunk_rows,
    )
    if output is None:
        preview.print_first_rows()
    if figure:
        from lyacast.plots.galaxy.predictions import plot_predictions

        drawn = preview.drawn()
        drawn.meta["model"] = load_relation(relation).name
        outputs.draw(lambda: plot_predictions(drawn, target, columns=columns), figure)
        preview.say_if_thinned()
    finish(report)
