"""Reading a galaxy table into lyacast's names and units."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from lyacast.galaxy.column_options import ColumnOptions
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.variables import VARIABLES
from lyacast.io.tables.read import CHUNK_ROWS, iter_table, read_table

if TYPE_CHECKING:
    from astropy.table import Table

__all__ = ["Catalog", "ColumnOptions", "iter_galaxies", "read_galaxies"]


@dataclass(frozen=True)
class Catalog:
    table: Table
    galaxies: Galaxies
    mapping: Any


def _catalog(table: Table, first_row: int) -> Catalog:
    def numbers(name: str) -> Any:
        return np.ma.filled(np.ma.asarray(table[name].data, dtype=float), np.nan)

    values = {name: numbers(name) for name in VARIABLES if name in table.colnames}
    errors = {name: numbers(f"{name}_err") for name in values if f"{name}_err" in table.colnames}
    return Catalog(table, Galaxies(len(table), values, errors, first_row=first_row), ", ".join(values))


def read_galaxies(source: Any, columns: ColumnOptions | Mapping[str, str] | None = None) -> Catalog:
    return source if isinstance(source, Catalog) else _catalog(read_table(source), 0)


def iter_galaxies(
    source: Any,
    columns: ColumnOptions | Mapping[str, str] | None = None,
    *,
    chunk_rows: int = CHUNK_ROWS,
    keep: Collection[str] | None = None,
) -> Iterator[Catalog]:
    for index, table in enumerate(iter_table(source, chunk_rows=chunk_rows)):
        yield _catalog(table, index * chunk_rows)
