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

__all__ = ["Catalog", "ColumnMapping", "ColumnOptions", "iter_galaxies", "read_galaxies"]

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


class _Reader:
    """Settles the mapping on a table's first rows, then reads any of its rows by it."""

    def __init__(self, source: Any, columns: ColumnsLike, extra: Sequence[str]) -> None:
        options, head = ColumnOptions.of(columns), peek_table(source)
        self.own_columns = [name for name in head.colnames if name != MALFORMED]
        self.join = Join(head, options) if options.join else None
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
        columns: `ColumnOptions`, a dict of variable → column, or a saved mapping's path.
        extra: columns with no lyacast name, to put into `galaxies` as they are.

    Raises:
        InputError: where a column's meaning is open to doubt. The message gives the options that settle it.
    """
    if isinstance(source, Catalog) and columns is None:
        if set(extra) <= set(source.galaxies.values):
            return source
        columns = source.mapping.options
    source = _opened(source)
    return _Reader(source, columns, extra).read(read_table(source), 0, last=True)


def iter_galaxies(
    source: Any,
    columns: ColumnsLike = None,
    *,
    chunk_rows: int = CHUNK_ROWS,
    keep: Collection[str] | None = None,
    extra: Sequence[str] = (),
) -> Iterator[Catalog]:
    """`read_galaxies` in chunks, in flat memory. With `keep`, only those and the mapped columns are read."""
    if isinstance(source, Catalog) and columns is None:
        columns = source.mapping.options
    source = _opened(source)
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
    for index, table in enumerate(iter_table(source, chunk_rows=chunk_rows, columns=wanted)):
        yield reader.read(table, index * chunk_rows, last=len(table) < chunk_rows)
    reader.read(table[:0], 0, last=True)
