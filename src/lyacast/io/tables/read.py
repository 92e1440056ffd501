"""Reading a table, whole or in chunks."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lyacast.errors import InputError

if TYPE_CHECKING:
    from astropy.table import Table

CHUNK_ROWS = 250_000


def read_table(source: Any) -> Table:
    from astropy.table import Table

    if hasattr(source, "iloc"):
        return Table.from_pandas(source)
    if not isinstance(source, str | Path):
        return Table(source, copy=False)
    try:
        return Table.read(source, format="ascii" if Path(source).suffix in (".dat", ".txt") else None)
    except Exception as error:
        raise InputError(f"Cannot read {source} as a table: {error}") from error


def iter_table(
    source: Any, *, chunk_rows: int = CHUNK_ROWS, columns: Collection[str] | None = None
) -> Iterator[Table]:
    table = read_table(source)
    if columns is not None:
        table = table[list(columns)]
    for start in range(0, max(len(table), 1), chunk_rows):
        yield table[start : start + chunk_rows]


def count_rows(source: Any) -> int | None:
    return None
