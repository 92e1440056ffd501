"""Numbers as people write them in cells: null markers, limits such as <5, and errors such as 5±1."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lyacast.arrays import Bools, Floats

NULL_MARKERS = (
    *("", "-", "--", "---", "–", "—", "...", "…", "?", "\\nodata", "INDEF", "#N/A", "<NA>", "NaN"),
    *(form for word in ("nan", "na", "n/a", "null", "none") for form in (word, word.upper(), word.title())),
)
# Only these exact values: -675.4 is a real flux.
_SENTINELS = (99, 99.9, 99.99, 99.999, 999, 999.9, 999.99, 999.999, 9999, 9999.9, 9999.99, 99999)
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?"
_CELL = re.compile(rf"([<>]?)=?({_NUMBER})(?:(?:±|\+/?-|\\pm)({_NUMBER}))?")
_PLAIN = str.maketrans("−–≤≲≥≳dDE", "--<<>>eee", " $\u00a0")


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


def parse_cells(cells: np.ndarray) -> Cells:
    """A column of numbers, masked or not, or of text."""
    if cells.dtype.kind not in "USO":
        with np.errstate(invalid="ignore"):
            return Cells(np.asarray(np.ma.filled(cells.astype(float, copy=False), np.nan)))
    values, errors, marks = np.full(len(cells), np.nan), np.full(len(cells), np.nan), np.full(len(cells), "")
    for row, cell in enumerate(np.asarray(cells, str).tolist()):
        if found := _CELL.fullmatch(cell) or _CELL.fullmatch(cell.translate(_PLAIN)):
            marks[row], values[row] = found[1], float(found[2])
            if found[3]:
                errors[row] = float(found[3])
        elif cell.strip() not in NULL_MARKERS:
            marks[row] = "?"
    found_marks = {mark: rows for mark in "<>?" if (rows := marks == mark).any()}
    return Cells(values, found_marks, None if np.isnan(errors).all() else errors)


def as_text(column: Any) -> np.ndarray:
    """An astropy column's cells as str, with "" for masked ones."""
    return np.ma.filled(np.ma.asarray(column.data).astype(str), "")


def is_among(values: Floats, markers: Any) -> Bools:
    """Whether each value is one of the markers, which may have been through single precision."""
    with np.errstate(over="ignore"):
        return np.isin(values, [*markers, *np.array(list(markers), np.float32)])


def is_sentinel(values: Floats) -> Bools:
    """Whether each is 99, 999 or the like, which are null only where they cannot be values."""
    return is_among(values, _SENTINELS)


def is_null(values: Floats) -> Bools:
    """Whether each is -99, -999 or the like."""
    null = values <= -_SENTINELS[0]
    if null.any():
        null[null] = is_sentinel(-values[null])
    return null
