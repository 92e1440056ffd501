"""Reading a galaxy table into lyacast's names and units."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from astropy.table import Table

from lyacast.arrays import Ints
from lyacast.galaxy.catalog.conversion import NOT_JOINED, Rows
from lyacast.galaxy.catalog.evidence import Evidence, TableCounts
from lyacast.galaxy.catalog.joining import Join
from lyacast.galaxy.catalog.limit_signs import lya_without_limits
from lyacast.galaxy.catalog.mapping import ColumnMapping
from lyacast.galaxy.catalog.matching import match_columns
from lyacast.galaxy.catalog.options import ColumnOptions
from lyacast.galaxy.catalog.plausibility import Verdict, judge
from lyacast.galaxy.galaxies import Galaxies
from lyacast.io.tables.columns import MALFORMED, require_columns
from lyacast.io.tables.read import CHUNK_ROWS, iter_table, peek_table, read_table

__all__ = ["Catalog", "ColumnMapping", "ColumnOptions", "iter_galaxies", "options_for", "read_galaxies"]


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


class NamedColumns(Protocol):
    """A table in memory, such as an astropy Table, a DataFrame or a dict."""

    def keys(self) -> Iterable[Any]: ...

    def __getitem__(self, name: Any, /) -> Any: ...


TableLike = str | Path | NamedColumns | Catalog
ColumnsLike = ColumnOptions | Mapping[str, str] | str | Path | None


def options_for(source: TableLike, columns: ColumnsLike) -> ColumnOptions:
    """The options to read `source` with: `columns`, on top of those that a `Catalog` was read with."""
    given = ColumnOptions.of(columns)
    return source.mapping.options.overridden_by(given) if isinstance(source, Catalog) else given


class _CatalogReader:
    """Settles a table's mapping. With `whole`, or for a source in memory, the table is held as `source`."""

    def __init__(self, source: TableLike, columns: ColumnsLike, extra: Sequence[str], *, whole: bool) -> None:
        options, given = options_for(source, columns), source.table if isinstance(source, Catalog) else source
        is_streamed = isinstance(given, str | os.PathLike) and not whole
        self.source = given if is_streamed else read_table(given)
        self.head = read_table(self.source) if whole else peek_table(self.source)
        self.own_columns = [name for name in self.head.colnames if name != MALFORMED]
        joined = isinstance(source, Catalog) and source.mapping.options.join == options.join
        self._join = Join(self.head, options) if options.join and not joined else None
        self.head, self._head_places = self._joined(self.head)
        # A catalogue that was joined before remembers which rows had no match.
        self._unjoined = (
            source.galaxies.flags.get(NOT_JOINED) if isinstance(source, Catalog) and joined else None
        )
        counts = TableCounts(self.head)
        self.mapping, self._problems = match_columns(self.head, options, extra, counts)
        if counts.columns and not whole:
            counts.recount(table for table, _ in self._tables(counts.columns, CHUNK_ROWS))
            self.mapping, self._problems = match_columns(self.head, options, extra, counts)

    def _joined(self, table: Table) -> tuple[Table, Ints | None]:
        if self._join is None:
            return table, None
        places = self._join.places(table)
        return self._join(table, places), places

    def _tables(self, wanted: Collection[str] | None, chunk_rows: int) -> Iterator[tuple[Table, Ints | None]]:
        key = self._join.key if self._join else None
        names = (
            None if wanted is None else [name for name in self.own_columns if name in wanted or name == key]
        )
        return map(self._joined, iter_table(self.source, chunk_rows=chunk_rows, columns=names))

    def chunks(self, wanted: Collection[str] | None, chunk_rows: int = CHUNK_ROWS) -> Iterator[Rows]:
        """Chunks with at least the wanted columns, or with all."""
        for index, (table, places) in enumerate(self._tables(wanted, chunk_rows)):
            yield self._rows(table, places, index * chunk_rows)

    def all_rows(self) -> Rows:
        return self._rows(self.head, self._head_places, 0)

    def _rows(self, table: Table, places: Ints | None, start: int) -> Rows:
        if self._unjoined is not None:
            places = np.where(self._unjoined[start : start + len(table)], -1, 0)
        return Rows(table, self.mapping, places)

    @property
    def judged_columns(self) -> tuple[str, ...]:
        mapping = self.mapping
        return mapping.used + mapping.labels + (mapping.unused if lya_without_limits(mapping) else ())

    def judge(self, rows: Rows, seen: Evidence) -> Verdict:
        verdict = judge(rows, seen)
        unjoined, notes = self._join.judge(rows, seen["join"]) if self._join else ([], [])
        return Verdict(unjoined or self._problems + verdict.problems, (*verdict.notes, *notes))

    def judge_whole(self) -> Verdict:
        seen = Evidence()
        for rows in self.chunks(self.judged_columns):
            verdict = self.judge(rows, seen)
        return verdict


def read_galaxies(source: TableLike, columns: ColumnsLike = None, *, extra: Sequence[str] = ()) -> Catalog:
    """Read a table of galaxies, and convert the columns that lyacast recognises to its own names and units.

    Args:
        source: a file, a folder of Parquet files, an astropy Table, a DataFrame, a dict of columns, or what
            this function returned before.
        columns: `ColumnOptions`, a dict of variable → column, or a saved mapping's path. A source that was
            read before keeps the options that it was read with, except where these say otherwise.
        extra: columns with no lyacast name, to put among the variables as they are.

    Returns:
        A catalogue with the input as `.table`, the variables as `.galaxies.values`, `.galaxies.errors` and
        `.galaxies.upper_limits`, and how the one became the other as `.mapping`.

    Raises:
        InputError: where a column's meaning is open to doubt. The message gives the options that settle it.

    Example:
        >>> import lyacast
        >>> catalog = lyacast.read_galaxies({"Muv": [-20.4], "logM": [9.0]})
        >>> catalog.galaxies.values["mass"].round().tolist()
        [1000000000.0]
    """
    if isinstance(source, Catalog):
        is_unchanged = options_for(source, columns) == source.mapping.options
        if is_unchanged and set(extra) <= set(source.galaxies.values):
            return source
    reader = _CatalogReader(source, columns, extra, whole=True)
    rows = reader.all_rows()
    verdict = reader.judge(rows, Evidence())
    verdict.enforce()
    return Catalog(reader.head, rows.galaxies(0), replace(reader.mapping, notes=verdict.notes))


def iter_galaxies(
    source: TableLike,
    columns: ColumnsLike = None,
    *,
    chunk_rows: int = CHUNK_ROWS,
    keep: Collection[str] | None = None,
    extra: Sequence[str] = (),
) -> Iterator[Catalog]:
    """`read_galaxies` in chunks, in flat memory. With `keep`, tables hold only those and the mapped columns.

    The table is judged as a whole. If its first chunk raises a doubt, that is settled at once by a pass over
    the rest. Otherwise the refusal can come as late as after the last chunk, so keep no result before then.
    """
    reader = _CatalogReader(source, columns, extra, whole=False)
    mapping, seen, is_settled = reader.mapping, Evidence(), False
    require_columns(reader.head, keep or ())
    wanted = None if keep is None else {*keep, *reader.judged_columns}
    first_row = 0
    for rows in reader.chunks(wanted, chunk_rows):
        table = rows.table
        if not is_settled:
            verdict, is_settled = reader.judge(rows, seen), len(table) < chunk_rows
            if first_row == 0 and not is_settled and (verdict.problems or verdict.notes):
                verdict, is_settled = reader.judge_whole(), True
            if is_settled:
                verdict.enforce()
                mapping = replace(mapping, notes=verdict.notes)
        galaxies, first_row = rows.galaxies(first_row), first_row + chunk_rows
        del rows  # or its arrays would stay in memory while the caller works
        if keep is not None and (kept := [name for name in table.colnames if name in {*keep, *mapping.used}]):
            table.keep_columns(kept)
        yield Catalog(table, galaxies, mapping)
    verdict.enforce()
