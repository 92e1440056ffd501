"""A table as plain columns, and as aligned text for a terminal."""

import re
from typing import Any

import numpy as np
from astropy.table import Table

from lyacast.io.tables.memory import as_table
from lyacast.io.tables.metadata import without_mixins

BLANK = "--"
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def flat_columns(table: Table) -> dict[str, np.ndarray]:
    """One value a cell: an array in each row is spread over `NAME_0`, `NAME_1` and so on."""
    columns = {}
    for name, column in without_mixins(table).columns.items():
        if column.ndim == 1:
            columns[name] = column.data
        else:
            parts = column.data.reshape(len(column), np.prod(column.shape[1:])).T
            columns |= {f"{name}_{place}": part for place, part in enumerate(parts)}
    return columns


def format_table(table: Any, max_rows: int | None = None) -> str:
    """A header and the rows, with six significant digits; past `max_rows`, a count of the rest."""
    whole, padded = as_table(table), []
    for name, values in flat_columns(whole[:max_rows]).items():
        cells = [_CONTROL.sub(" ", cell) for cell in [name, *map(_shown, values.tolist())]]
        align = str.ljust if values.dtype.kind == "U" else str.rjust
        width = max(map(len, cells))
        padded.append([align(cell, width) for cell in cells])
    lines = ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
    if max_rows is not None and len(whole) > max_rows:
        lines.append(f"… and {len(whole) - max_rows:,} more rows")
    return "\n".join(lines)


def _shown(cell: Any) -> str:
    if isinstance(cell, float):
        return BLANK if cell != cell else f"{cell:.6g}"
    return BLANK if cell is None else str(cell) or BLANK
