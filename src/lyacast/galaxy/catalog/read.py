"""Reading a galaxy table into lyacast's names and units."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from astropy.table import Table

from lyacast.galaxy.catalog.consistency import lya_without_limits
from lyacast.galaxy.catalog.conversion import Rows
from lyacast.galaxy.catalog.evidence import Evidence
from lyacast.galaxy.catalog.joining import Join
from lyacast.galaxy.catalog.mapping import ColumnMapping
from lyacast.galaxy.catalog.matching import match_columns
from lyacast.galaxy.catalog.options import ColumnOptions
from lyacast.galaxy.catalog.partners import PartnerCounts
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
        self.head = self._join(self.head) if self._join else self.head
        counts = PartnerCounts(self.head)
        self.mapping, self._problems = match_columns(self.head, options, extra, counts)
        if counts.columns and not whole:
            counts.recount(self.tables(counts.columns))
            self.mapping, self._problems = match_columns(self.head, options, extra, counts)

    def tables(self, wanted: Collection[str] | None, chunk_rows: int = CHUNK_ROWS) -> Iterator[Table]:
        """Chunks with at least the wanted columns, or with all."""
        key = self._join.key if self._join else None
        names = (
            None if wanted is None else [name for name in self.own_columns if name in wanted or name == key]
        )
        for table in iter_table(self.source, chunk_rows=chunk_rows, columns=names):
            yield self._join(table) if self._join else table

    @property
    def judged_columns(self) -> tuple[str, ...]:
        return self.mapping.used + (self.mapping.unused if lya_without_limits(self.mapping) else ())

    def judge(self, rows: Rows, seen: Evidence) -> Verdict:
        verdict = judge(rows, seen)
        unjoined = self._join.problems if self._join else []
        return replace(verdict, problems=unjoined or self._problems + verdict.problems)

    def judge_whole(self) -> Verdict:
        seen = Evidence()
        for table in self.tables(self.judged_columns):
            verdict = self.judge(Rows(table, self.mapping), seen)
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
    rows = Rows(reader.head, reader.mapping)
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
    for index, table in enumerate(reader.tables(wanted, chunk_rows)):
        rows = Rows(table, mapping)
        if not is_settled:
            verdict, is_settled = reader.judge(rows, seen), len(table) < chunk_rows
            if index == 0 and not is_settled and (verdict.problems or verdict.notes):
                verdict, is_settled = reader.judge_whole(), True
            if is_settled:
                verdict.enforce()
                mapping = replace(mapping, notes=verdict.notes)
        galaxies = rows.galaxies(index * chunk_rows)
        del rows  # or its arrays would stay in memory while the caller works
        if keep is not None and (kept := [name for name in table.colnames if name in {*keep, *mapping.used}]):
            table.keep_columns(kept)
        yield Catalog(table, galaxies, mapping)
    verdict.enforce()
