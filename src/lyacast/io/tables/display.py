"""A table as aligned text, for a terminal."""

import re
from typing import Any

import numpy as np

from lyacast.io.tables.columns import concatenate, row_count, rows_between
from lyacast.io.tables.memory import unpack
from lyacast.io.tables.text_writer import flatten

BLANK = "--"
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def format_table(table: Any, max_rows: int | None = None) -> str:
    """A header and the rows, with six significant digits; past `max_rows`, a count of the rest."""
    whole = unpack(table)[0]
    columns = concatenate(list(flatten(iter([rows_between(whole, 0, max_rows)]))))
    padded = []
    for name, values in columns.items():
        cells = [_CONTROL.sub(" ", cell) for cell in [name, *_cells(values)]]
        width = max(map(len, cells))
        padded.append(
            [cell.ljust(width) if values.dtype.kind == "U" else cell.rjust(width) for cell in cells]
        )
    lines = ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
    if max_rows is not None and row_count(whole) > max_rows:
        lines.append(f"… and {row_count(whole) - max_rows:,} more rows")
    return "\n".join(lines)


def _cells(values: np.ndarray) -> list[str]:
    if values.dtype.kind == "f":
        return [BLANK if cell != cell else f"{cell:.6g}" for cell in values.tolist()]
    return [BLANK if cell in (None, "") else str(cell) for cell in values.tolist()]
