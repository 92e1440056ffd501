"""A galaxy table's columns as numbers, words or limit flags."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from astropy.table import Column, Table

from lyacast.arrays import Bools
from lyacast.io.cells import NULL_MARKERS, YES, Cells, as_text, is_among, is_null, parse_cells
from lyacast.io.redshift_columns import redshift_kind

NO = {"0", "0.0", "false", "f", "no", "n"}
_TRUE = {*YES, "<", "<=", "≤", "u", "ul", "upper", "limit", "upper limit"}
_FALSE = {*NO, "=", "~", ">", *(marker.lower() for marker in NULL_MARKERS)}


def scalar_columns(table: Table) -> list[str]:
    """The columns that hold one number or text a row, unlike arrays, coordinates and times."""
    plain = {name: column for name, column in table.columns.items() if isinstance(column, Column)}
    return [name for name, column in plain.items() if column.ndim == 1 and column.dtype.kind in "biufUO"]


def read_cells(column: Column, nulls: Collection[float] = ()) -> Cells:
    """A column's numbers, with -99 and the like, and the user's `nulls`, as NaN."""
    cells = parse_cells(column.data, positive=redshift_kind(column.name) is not None)
    null = is_null(cells.values)
    if nulls:
        null |= is_among(cells.values, nulls)
    return replace(cells, values=np.where(null, np.nan, cells.values)) if null.any() else cells


def description(column: Column) -> str:
    return column.description or ""


def words(column: Column) -> np.ndarray:
    """Any column's cells as lower-case text."""
    return np.char.lower(np.char.strip(as_text(column)))


def read_flags(column: Column) -> tuple[Bools, Bools]:
    """Where a column of flags says "upper limit", and where it says neither that nor the opposite."""
    if column.dtype.kind != "U":
        values = read_cells(column).values
        return values == 1, (values != 1) & (np.abs(values) > 0)
    cells = words(column)
    marked = np.isin(cells, list(_TRUE))
    return marked, ~marked & ~np.isin(cells, list(_FALSE))
