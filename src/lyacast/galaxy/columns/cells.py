"""A column's cells as numbers: null markers, limits such as <5, and errors such as 5±1."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lyacast.arrays import Bools, Floats
from lyacast.io.tables.text_layout import NULL_MARKERS

# Only these exact values: -675.4 is a real flux.
SENTINELS = np.array([99, 99.9, 99.99, 99.999, 999, 999.9, 999.99, 999.999, 9999, 9999.9, 9999.99, 99999])
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?"
_CELL = re.compile(rf"([<>]?)=?({_NUMBER})(?:(?:±|\+/?-|\\pm)({_NUMBER}))?")
_PLAIN = str.maketrans("−–≤≲≥≳dDE", "--<<>>eee", " $\u00a0")
_TRUE = {"1", "1.0", "true", "t", "yes", "y", "<", "<=", "≤", "u", "ul", "upper", "limit", "upper limit"}
_FALSE = {"0", "0.0", "false", "f", "no", "n", "=", "~", ">", *(marker.lower() for marker in NULL_MARKERS)}


@dataclass(frozen=True)
class Cells:
    """A column's numbers, NaN where there is none.

    Attributes:
        marks: the rows that start with "<", with ">", and ("?") that are not numbers, where there are any.
        errors: from cells such as 5±1.
    """

    values: Floats
    marks: dict[str, Bools] = field(default_factory=dict)
    errors: Floats | None = None


def is_sentinel(values: Floats) -> Bools:
    """Whether each is 99, 999 or the like."""
    return _is_among(values, SENTINELS)


def _is_among(values: Floats, markers: Any) -> Bools:
    """A marker may have been through single precision."""
    with np.errstate(over="ignore"):
        return np.isin(values, [*markers, *np.array(list(markers), np.float32)])


def read_cells(column: Any, nulls: Collection[float] = ()) -> Cells:
    data = column.data
    if data.dtype.kind == "U":
        cells = _read_text(np.asarray(data))
    else:
        cells = Cells(np.asarray(np.ma.filled(data.astype(float, copy=False), np.nan)))
    values = cells.values
    null = values <= -SENTINELS[0]
    if null.any():
        null[null] = is_sentinel(-values[null])
    if nulls:
        null |= _is_among(values, nulls)
    return Cells(np.where(null, np.nan, values), cells.marks, cells.errors) if null.any() else cells


def _read_text(text: np.ndarray) -> Cells:
    values, errors, marks = np.full(text.size, np.nan), np.full(text.size, np.nan), np.full(text.size, "")
    for row, cell in enumerate(text.tolist()):
        if found := _CELL.fullmatch(cell) or _CELL.fullmatch(cell.translate(_PLAIN)):
            marks[row], values[row] = found[1], float(found[2])
            if found[3]:
                errors[row] = float(found[3])
        elif cell.strip() not in NULL_MARKERS:
            marks[row] = "?"
    found_marks = {mark: rows for mark in "<>?" if (rows := marks == mark).any()}
    return Cells(values, found_marks, None if np.isnan(errors).all() else errors)


def words(column: Any) -> np.ndarray:
    """Any column's cells as lower-case text."""
    return np.char.lower(np.char.strip(np.ma.filled(np.ma.asarray(column.data).astype(str), "")))


def read_flags(column: Any) -> tuple[Bools, Bools]:
    """Where a column of flags says "upper limit", and where it says neither that nor the opposite."""
    if column.dtype.kind != "U":
        values = read_cells(column).values
        return values == 1, (values != 1) & (np.abs(values) > 0)
    cells = words(column)
    marked = np.isin(cells, list(_TRUE))
    return marked, ~marked & ~np.isin(cells, list(_FALSE))
