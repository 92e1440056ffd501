"""`lyacast galaxy predict`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from lyacast.batch.galaxies import predict_galaxy_file
from lyacast.cli.batch_options import batch_options, finish
from lyacast.cli.galaxy.options import report_mapping, table_options
from lyacast.cli.options import output_option, overwrite_option, plot_option, relation_option
from lyacast.cli.outputs import DRAWN_ROWS, PRINTED_ROWS, Outputs
from lyacast.estimate import SUFFIXES
from lyacast.galaxy.catalog.read import Catalog, ColumnMapping, ColumnOptions
from lyacast.galaxy.predict import load_relation
from lyacast.galaxy.relation import Target
from lyacast.io.tables.read import CHUNK_ROWS
from lyacast.io.tables.write import format_table

if TYPE_CHECKING:
    from astropy.table import Table

_LOCAL_ONLY = (
    "Note: The table has no redshifts, so these are predictions for local galaxies. "
    "For distant ones give z, as with --column z=6."
)


class _Preview:
    """Keeps the first rows to print and evenly spaced ones to draw."""

    def __init__(self, *, draw: bool) -> None:
        self.first: list[Table] = []
        self.spaced: list[Table] = []
        self._draw, self._step = draw, 1

    def __call__(self, catalog: Catalog) -> None:
        table, start = catalog.table, catalog.galaxies.first_row
        if start < PRINTED_ROWS:
            self.first.append(_printable(table[: PRINTED_ROWS - start], catalog.mapping.id_column, start))
        if self._draw:
            self.spaced.append(table[-start % self._step :: self._step].copy())
            while sum(map(len, self.spaced)) > DRAWN_ROWS:
                self.spaced, self._step = [_joined(self.spaced)[::2]], 2 * self._step


def _printable(table: Table, id_column: str | None, start: int) -> Table:
    """The predictions and flags, after each row's id or else its number."""
    shown = table[table.colnames[-len(SUFFIXES) - 1 :]]
    labels = table[id_column] if id_column else range(start + 1, start + len(table) + 1)
    shown.add_column(labels, name=id_column or "row", index=0)
    return shown


def _joined(tables: list[Table]) -> Table:
    from astropy.table import vstack

    return vstack(tables, metadata_conflicts="silent")


@click.command()
@click.argument("table")
@click.option("--target", type=click.Choice(get_args(Target)), default="luminosity", help="What to predict.")
@relation_option
@output_option
@plot_option
@overwrite_option
@table_options
@batch_options
@click.option("--chunk-rows", type=click.IntRange(min=1), default=CHUNK_ROWS, help="Rows to read at a time.")
def predict(
    table: str,
    target: Target,
    relation: str,
    output: Path | None,
    plot: bool,
    overwrite: bool,
    columns: ColumnOptions,
    **how: Any,
) -> None:
    """Predict each galaxy's Lyα from its other properties.

    TABLE is a table of any size, or a folder of Parquet files. The output keeps its rows and columns,
    and adds log10 of the target, its 68% interval and flags. After an interruption, the same command
    finishes the job.
    """
    figure = Outputs(table, overwrite=overwrite).claim_figure(output) if plot else None

    def explain(mapping: ColumnMapping) -> None:
        report_mapping(mapping)
        if relation == "default" and "z" not in mapping.sources:
            click.echo(_LOCAL_ONLY, err=True)

    preview = _Preview(draw=plot)
    report = predict_galaxy_file(
        table,
        output,
        target=target,
        relation=relation,
        columns=columns,
        overwrite=overwrite,
        on_mapping=explain,
        on_chunk=preview,
        **how,
    )
    if output is None:
        first = _joined(preview.first)
        click.echo(format_table(first))
        if report.rows > len(first):
            click.echo(f"… and {report.rows - len(first):,} more rows. Write them all with -o.")
    if figure:
        from lyacast.plots.galaxy.predictions import plot_predictions
        from lyacast.plots.style import save_figure

        drawn = _joined(preview.spaced)
        drawn.meta["model"] = load_relation(relation).name
        save_figure(plot_predictions(drawn, target, columns=columns), figure)
        which = f"{len(drawn):,} evenly spaced rows in " if len(drawn) < report.rows else ""
        click.echo(f"Drew {which}{figure}.", err=True)
    finish(report)
