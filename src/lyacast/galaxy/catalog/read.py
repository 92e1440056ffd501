"""Reading a galaxy table into lyacast's names and units."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lyacast.errors import InputError, listing
from lyacast.galaxy.catalog.conversion import Rows
from lyacast.galaxy.catalog.joining import Join
from lyacast.galaxy.catalog.mapping import ColumnMapping
from lyacast.galaxy.catalog.matching import match_columns
from lyacast.galaxy.catalog.options import ColumnOptions
from lyacast.galaxy.catalog.plausibility import Plausibility, stop_for
from lyacast.galaxy.galaxies import Galaxies
from lyacast.io.tables.columns import MALFORMED
from lyacast.io.tables.read import CHUNK_ROWS, iter_table, peek_table, read_table

if TYPE_CHECKING:
    from astropy.table import Table

__all__ = ["Catalog", "ColumnMapping", "ColumnOptions", "iter_galaxies", "options_for", "read_galaxies"]

ColumnsLike = ColumnOptions | Mapping[str, str] | str | Path | None


@dataclass(frozen=True, eq=False)
class Catalog:
    """A table of galaxies, or a chunk of one.

    Attributes:
        table: the input's own rows and columns.
        galaxies: their measurements, in lyacast's names and units.
        mapping: how the one became the other.
    """

    table: Table
    galaxies: Galaxies
    mapping: ColumnMapping

    def __repr__(self) -> str:
        return f"{self.galaxies.size:,} galaxies. {self.mapping}"


def options_for(source: Any, columns: ColumnsLike) -> ColumnOptions:
    """The options to read `source` with: `columns`, on top of those that a `Catalog` was read with."""
    given = ColumnOptions.of(columns)
    return source.mapping.options.overridden_by(given) if isinstance(source, Catalog) else given


class _Reader:
    """Settles the mapping on a table's first rows, then reads any of its rows by it."""

    def __init__(self, source: Any, columns: ColumnsLike, extra: Sequence[str]) -> None:
        self.source, options = _opened(source), options_for(source, columns)
        head = peek_table(self.source)
        self.own_columns = [name for name in head.colnames if name != MALFORMED]
        joined = isinstance(source, Catalog) and source.mapping.options.join == options.join
        self.join = Join(head, options) if options.join and not joined else None
        head = self.join(head) if self.join else head
        mapping, problems = match_columns(head, options, extra)
        self._plausibility = Plausibility(head, mapping)
        stop_for(problems + self._plausibility.problems)
        self.mapping = replace(mapping, notes=(*mapping.notes, *self._plausibility.notes))

    def read(self, table: Table, first_row: int, *, last: bool) -> Catalog:
        table = self.join(table) if self.join else table
        self._plausibility.watch(table, last=last)
        return Catalog(table, Rows(table, self.mapping).galaxies(first_row), self.mapping)


def _opened(source: Any) -> Any:
    """A path as it is; anything else as a Table, so that it is converted only once."""
    if isinstance(source, Catalog):
        return source.table
    return source if isinstance(source, str | os.PathLike) else read_table(source)


def read_galaxies(source: Any, columns: ColumnsLike = None, *, extra: Sequence[str] = ()) -> Catalog:
    """Read a file, a folder of Parquet files, an astropy Table, a DataFrame or a dict of columns.

    Args:
        columns: `ColumnOptions`, a dict of variable → column, or a saved mapping's path. A `Catalog`
            keeps the options that it was read with, except where these say otherwise.
        extra: columns with no lyacast name, to put into `galaxies` as they are.

    Raises:
        InputError: where a column's meaning is open to doubt. The message gives the options that settle it.
    """
    unchanged = isinstance(source, Catalog) and options_for(source, columns) == source.mapping.options
    if unchanged and set(extra) <= set(source.galaxies.values):
        return source
    reader = _Reader(source, columns, extra)
    return reader.read(read_table(reader.source), 0, last=True)


def iter_galaxies(
    source: Any,
    columns: ColumnsLike = None,
    *,
    chunk_rows: int = CHUNK_ROWS,
    keep: Collection[str] | None = None,
    extra: Sequence[str] = (),
) -> Iterator[Catalog]:
    """`read_galaxies` in chunks, in flat memory. With `keep`, only those and the mapped columns are read."""
    reader = _Reader(source, columns, extra)
    wanted = None
    if keep is not None:
        mapping = reader.mapping
        if absent := set(keep) - {*mapping.used, *mapping.unused, mapping.id_column}:
            raise InputError(
                f"The table has no column {min(absent)!r}. It has: {listing(reader.own_columns)}."
            )
        needed = {*keep, *mapping.used, *([reader.join.key] if reader.join else [])}
        wanted = [name for name in reader.own_columns if name in needed]
    for index, table in enumerate(iter_table(reader.source, chunk_rows=chunk_rows, columns=wanted)):
        yield reader.read(table, index * chunk_rows, last=len(table) < chunk_rows)
    reader.read(table[:0], 0, last=True)
