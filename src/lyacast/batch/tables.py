"""Running a job over a galaxy table of any size, a chunk at a time, on many workers and resumably."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from lyacast.batch.progress import Progress
from lyacast.batch.report import BatchReport
from lyacast.batch.resume import Arrays, Journal
from lyacast.batch.workers import Task, Workers
from lyacast.errors import InputError
from lyacast.galaxy.catalog.read import Catalog, ColumnMapping, ColumnOptions, iter_galaxies
from lyacast.galaxy.predict import with_predictions
from lyacast.io.tables.read import count_rows, split_part
from lyacast.io.tables.write import write_chunks
from lyacast.provenance import with_provenance

# One process reads a table for all the workers and cannot feed more; they would only cost memory.
MOST_TABLE_WORKERS = 4


@dataclass(frozen=True)
class TableDriver:
    """Gives a table's chunks to workers, saves each outcome for resuming, and shows the progress."""

    journal: Journal
    workers: Workers | None
    bar: Progress

    def map(self, function: Callable[[Task], Arrays], chunks: Iterable[Task]) -> Iterator[Arrays]:
        """Like `map`. Each outcome says in `rows_read` how many of the table's rows it stands for."""
        with self.bar:  # which goes before the caller prints its result
            for outcome in self.journal.map(function, chunks, self.workers, most_workers=MOST_TABLE_WORKERS):
                self.bar.advance(int(outcome["rows_read"]), replayed=self.journal.replaying)
                yield outcome


@contextmanager
def table_driver(
    source: str | Path | None,
    output: str | Path | None,
    *,
    meta: Mapping[str, Any],
    columns: ColumnOptions,
    workers: Workers | None,
    progress: bool = True,
) -> Iterator[TableDriver]:
    """Write the output inside this context. `meta` holds every setting that changes a result or a chunk."""
    tables = [table for table in (source, columns.join) if table]
    identity = {**meta, "table": [split_part(table)[1] for table in tables]}
    with (
        Journal(output, meta=identity, inputs=tables) as journal,
        Progress(count_rows(source) if source else None, "galaxies", show=progress) as bar,
    ):
        yield TableDriver(journal, workers, bar)


@dataclass(frozen=True)
class TableJob:
    """Columns to add to every row of a galaxy table.

    Attributes:
        compute: gives a chunk's new columns: first one that is NaN where a row failed, and last `flags`.
            It is pickled, and no row may depend on the others.
        meta: gives the output's provenance, from how the columns were understood.
        own_columns: columns with no lyacast name that `compute` needs.
        hint: what to check if no row has a result.
    """

    compute: Callable[[Catalog], Arrays]
    meta: Callable[[Catalog], Mapping[str, Any]]
    own_columns: tuple[str, ...]
    hint: str


def extend_table(
    source: str | Path,
    job: TableJob,
    output: str | Path | None,
    *,
    columns: ColumnOptions,
    overwrite: bool,
    workers: Workers | None,
    chunk_rows: int,
    progress: bool = True,
    on_mapping: Callable[[ColumnMapping], None] | None = None,
    on_chunk: Callable[[Catalog], None] | None = None,
) -> BatchReport:
    """Write the table with the job's columns after its own. `predict_galaxy_file` describes the arguments."""
    catalogs = iter_galaxies(source, columns, chunk_rows=chunk_rows, extra=job.own_columns)
    first = next(catalogs)
    if on_mapping is not None:
        on_mapping(first.mapping)
    record, report = job.meta(first), BatchReport(None if output is None else Path(output))
    meta = with_provenance(first.table.meta, record)
    # The tables wait here while workers have their measurements, so only the new columns are saved.
    waiting: deque[Catalog] = deque()
    catalogs = chain(iter([first]), catalogs)
    del first  # Or it would stay in memory for the whole job.

    def tasks() -> Iterator[Catalog]:
        for catalog in catalogs:
            waiting.append(catalog)
            yield replace(catalog, table=Table())

    def extended(driver: TableDriver) -> Iterator[Table]:
        for outcome in driver.map(partial(_packed, job.compute), tasks()):
            catalog, added = waiting.popleft(), _unpacked(outcome)
            _count(report, catalog, added, replayed=driver.journal.replaying)
            catalog = replace(catalog, table=with_predictions(catalog.table, added))
            if on_chunk is not None:
                on_chunk(catalog)
            yield catalog.table
        if not report.rows:
            raise InputError(f"{source} has no rows.")
        if report.failed == report.rows:
            raise InputError(
                f"No row of {source} has a result; the first is flagged {report.failures[0][1]}. {job.hint}"
            )

    identity = {**record, "chunk rows": chunk_rows}
    with table_driver(
        source, output, meta=identity, columns=columns, workers=workers, progress=progress
    ) as driver:
        if output is None:
            deque(extended(driver), maxlen=0)
        else:
            write_chunks(extended(driver), output, meta=meta, overwrite=overwrite, extends=source)
    return report


def _packed(compute: Callable[[Catalog], Arrays], catalog: Catalog) -> Arrays:
    """The new columns, with `flags` as places in a list of texts: as text it would outweigh the rest."""
    added = compute(catalog)
    flags, texts = added["flags"], list[str]()
    places, left = np.zeros(flags.size, dtype=np.int32), np.arange(flags.size)
    while left.size:  # There are few texts, so this is quicker than sorting.
        same = flags[left] == flags[left[0]]
        places[left[same]] = len(texts)
        texts.append(flags[left[0]])
        left = left[~same]
    coded = {"flags": places, "flag_texts": np.array(texts, dtype=str)}
    return added | coded | {"rows_read": np.array(catalog.galaxies.size)}


def _unpacked(outcome: Arrays) -> Arrays:
    added = {name: values for name, values in outcome.items() if name not in ("flag_texts", "rows_read")}
    return added | {"flags": outcome["flag_texts"][outcome["flags"]]}


def _count(report: BatchReport, catalog: Catalog, added: Arrays, *, replayed: bool) -> None:
    def describe(row: int) -> tuple[str, str]:
        return f"row {catalog.galaxies.first_row + row + 1:,}", str(added["flags"][row])

    report.count(~np.isnan(next(iter(added.values()))), added["flags"] != "", describe, replayed=replayed)
