"""Predicting Lyα for a table of galaxies of any size."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lyacast.batch.journal import Columns, Journal
from lyacast.batch.progress import Progress
from lyacast.batch.report import BatchReport
from lyacast.batch.workers import MOST_TABLE_WORKERS, Workers
from lyacast.errors import InputError
from lyacast.galaxy.catalog.read import Catalog, ColumnMapping, ColumnOptions, ColumnsLike, iter_galaxies
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.predict import (
    load_relation,
    own_columns,
    prediction_columns,
    prediction_meta,
    with_predictions,
)
from lyacast.galaxy.relation import Relation, Target
from lyacast.io.tables.read import CHUNK_ROWS, count_rows, split_part
from lyacast.io.tables.write import check_table_output, write_chunks

if TYPE_CHECKING:
    from astropy.table import Table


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
        chunk_rows: rows to read at a time. It changes no result.
        on_mapping: is told how the columns were understood, before the work.
        on_chunk: is given each chunk, with the predictions in its table.

    Raises:
        InputError: if no row could be predicted. Nothing is written then.
    """
    loaded = load_relation(relation)
    options, (path, part) = ColumnOptions.of(columns), split_part(source)
    inputs = [path, *([split_part(options.join)[0]] if options.join else [])]
    if output is not None:
        check_table_output(output, overwrite=overwrite, inputs=[*inputs, relation, columns])
    catalogs = iter_galaxies(source, options, chunk_rows=chunk_rows, extra=own_columns(loaded))
    first = next(catalogs)
    if on_mapping is not None:
        on_mapping(first.mapping)
    meta = prediction_meta(loaded, target, columns=first.mapping.settings())
    identity = {**meta, "table": part, "chunk rows": chunk_rows}
    report = BatchReport(None if output is None else Path(output))
    # The tables wait here while workers have their measurements, so only the new columns are saved.
    waiting: deque[Catalog] = deque()

    def tasks() -> Iterator[Galaxies]:
        for catalog in chain([first], catalogs):
            waiting.append(catalog)
            yield catalog.galaxies

    def tables(predictions: Iterable[Columns]) -> Iterator[Table]:
        for packed in predictions:
            catalog, new = waiting.popleft(), _unpack_flags(packed)
            _tally(report, catalog, new, replayed=journal.replaying)
            catalog = replace(catalog, table=with_predictions(catalog.table, new))
            if on_chunk is not None:
                on_chunk(catalog)
            bar.advance(catalog.galaxies.size, replayed=journal.replaying)
            yield catalog.table
        if report.failed == report.rows:
            raise InputError(_why_nothing(report, source))

    with (
        Journal(output, meta=identity, inputs=inputs) as journal,
        Progress(count_rows(source), "galaxies", show=progress) as bar,
    ):
        work = partial(_predict, relation=loaded, target=target)
        chunks = tables(journal.map(work, tasks(), workers, most_workers=MOST_TABLE_WORKERS))
        if output is None:
            deque(chunks, maxlen=0)
        else:
            write_chunks(chunks, output, meta=meta, overwrite=overwrite)
    return report


def _predict(galaxies: Galaxies, relation: Relation, target: Target) -> Columns:
    """The new columns, with `flags` as places in a list of texts: as text it would outweigh the rest."""
    columns = prediction_columns(galaxies, relation, target)
    flags, texts = columns["flags"], list[str]()
    places, left = np.zeros(flags.size, dtype=np.int32), np.arange(flags.size)
    while left.size:
        same = flags[left] == flags[left[0]]
        places[left[same]] = len(texts)
        texts.append(flags[left[0]])
        left = left[~same]
    return {**columns, "flags": places, "flag texts": np.array(texts, dtype=str)}


def _unpack_flags(packed: Columns) -> Columns:
    texts = packed.pop("flag texts")
    return {**packed, "flags": texts[packed["flags"]]}


def _tally(report: BatchReport, catalog: Catalog, new: Columns, *, replayed: bool) -> None:
    def describe(row: int) -> tuple[str, str]:
        return f"row {catalog.galaxies.first_row + row + 1:,}", str(new["flags"][row])

    median = next(iter(new.values()))
    report.count(~np.isnan(median), new["flags"] != "", describe, replayed=replayed)


def _why_nothing(report: BatchReport, source: Any) -> str:
    if not report.rows:
        return f"{source} has no rows."
    return (
        f"No row of {source} can be predicted; the first is flagged {report.failures[0][1]}. "
        "Check which columns were used, and that they hold the values that the relation needs."
    )
