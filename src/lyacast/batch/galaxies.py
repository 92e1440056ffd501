"""Predicting Lyα, or the IGM's transmission, for a table of galaxies of any size."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from pathlib import Path

from lyacast.batch.report import BatchReport
from lyacast.batch.tables import TableJob, extend_table
from lyacast.batch.workers import Workers
from lyacast.galaxy.catalog.lya_sense import check_lya
from lyacast.galaxy.catalog.read import Catalog, ColumnMapping, ColumnOptions, ColumnsLike, iter_galaxies
from lyacast.galaxy.predict import (
    check_mapping,
    load_relation,
    own_columns,
    prediction_columns,
    prediction_meta,
)
from lyacast.galaxy.relation import Relation, Target
from lyacast.inference.galaxies.transmission import WHAT_A_ROW_NEEDS, transmission_columns, transmission_meta
from lyacast.io.tables.read import CHUNK_ROWS
from lyacast.io.tables.write import check_table_output


def predict_galaxy_file(
    source: str | Path,
    output: str | Path | None,
    *,
    target: Target = "luminosity",
    relation: str | Path | Relation = "default",
    columns: ColumnsLike = None,
    overwrite: bool = False,
    workers: Workers | None = None,
    chunk_rows: int = CHUNK_ROWS,
    progress: bool = True,
    on_mapping: Callable[[ColumnMapping], None] | None = None,
    on_chunk: Callable[[Catalog], None] | None = None,
) -> BatchReport:
    """`predict_galaxies` from file to file, in flat memory. After an interruption, call it again.

    Args:
        source: a table, or a folder of Parquet files.
        output: the table to write; None only shows the rows to `on_chunk`.
        target: "luminosity" (erg/s), "ew" (rest Å), "fesc" or "v_red" (km/s).
        relation: "default", "runnholm2020-observable", "runnholm2020-physical", or a fitted one or its file.
        columns: which of the table's columns hold which variables, if their names do not say.
        overwrite: whether an existing output may be replaced.
        workers: where to work; by default on every core.
        chunk_rows: rows to read at a time. It changes no result.
        progress: whether to show progress on standard error.
        on_mapping: is told how the columns were understood, before the work.
        on_chunk: is given each chunk, with the predictions in its table.

    Returns:
        The numbers of `rows`, and of those that `failed` or were `flagged`.

    Raises:
        InputError: if the relation needs a redshift that the table lacks, or no row could be predicted.
            Nothing is written then.

    Example:
        >>> import lyacast
        >>> lyacast.write_table({"z": [6.0, 7.0], "m_uv": [-20.0, -19.0]}, "galaxies.csv")
        >>> lyacast.predict_galaxy_file("galaxies.csv", "predicted.csv").rows
        2
    """
    loaded, options = load_relation(relation), ColumnOptions.of(columns)
    if output is not None:
        check_table_output(output, overwrite=overwrite, inputs=[source, options.join, relation, columns])

    def check_and_tell(mapping: ColumnMapping) -> None:
        check_mapping(loaded, mapping)
        if on_mapping is not None:
            on_mapping(mapping)

    job = TableJob(
        lambda catalog: prediction_columns(catalog.galaxies, loaded, target),
        lambda catalog: prediction_meta(loaded, target, columns=catalog.mapping.settings()),
        own_columns(loaded),
        hint="Check which columns were used, and that they hold the values that the relation needs.",
    )
    return extend_table(
        source,
        job,
        output,
        columns=options,
        overwrite=overwrite,
        workers=workers,
        chunk_rows=chunk_rows,
        progress=progress,
        on_mapping=check_and_tell,
        on_chunk=on_chunk,
    )


def transmission_job(
    source: str | Path, relation: Relation, columns: ColumnOptions, chunk_rows: int
) -> TableJob:
    """The job for a table, once a first pass has shown that its Lyα makes sense as a whole."""
    chunks = iter_galaxies(source, columns, chunk_rows=chunk_rows, extra=own_columns(relation))
    first = next(chunks)
    check_mapping(relation, first.mapping)
    check_lya(chain([first], chunks))
    return TableJob(
        partial(transmission_columns, relation=relation),
        partial(transmission_meta, relation),
        own_columns(relation),
        hint=WHAT_A_ROW_NEEDS,
    )
