"""Numbers as people write them in cells: null markers, limits (<5), errors (5±1) and footnote marks."""

import math
import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lyacast.arrays import Bools, Floats
from lyacast.io.latex import plain_text

NULL_MARKERS = (
    *("", "-", "--", "---", "–", "—", "...", "…", "?", "\\nodata", "INDEF", "<NA>", "NaN", "⋯", "−"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#NUM!"),
    *(form for word in ("nan", "na", "n/a", "null", "none") for form in (word, word.upper(), word.title())),
)
# Only these exact values: -675.4 is a real flux.
_SENTINELS = (99, 99.9, 99.99, 99.999, 999, 999.9, 999.99, 999.999, 9999, 9999.9, 9999.99, 99999)
# These mean missing only where something else shows that they are no values.
SMALL_MARKERS = (-1, -9, -9.9, -9.99, -9.999)
YES = {"1", "1.0", "true", "t", "yes", "y"}
_DIGITS = r"(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?"
_NUMBER = rf"[+-]?{_DIGITS}"
_USUAL_CELL = re.compile(rf"([<>]?)({_NUMBER})(?:±({_DIGITS}))?")
_IN_BRACKETS = re.compile(r"[\s$]*\(\s*[\d.][\d.eE+-]*\s*\)[\s$]*")
_ERRORS = (
    rf"(?:±|\+/?-)(?P<error>[+-]?{_DIGITS})",
    rf"\^?\+(?P<up>{_DIGITS})[_/,]?-(?P<down>{_DIGITS})",
    rf"_-(?P<down_first>{_DIGITS})\^\+(?P<up_last>{_DIGITS})",
)
# Not the letters that are also units or multiples, such as h, k, m and s.
_FOOTNOTE = r"[*†‡§¶:?]+|[a-g](?:,[a-g])*|\([a-z]\)|\[[a-z]\]|\^\(?\d\)?|\(\d(?:σ|sig(?:ma)?)\)"
_CELL = re.compile(
    rf"(?P<mark>[<>]?)[=~]?(?P<open>\()?(?:10\^(?P<log>[+-]?[\d.]+)|(?P<value>{_NUMBER}))"
    rf"(?:{_FOOTNOTE})??(?:{'|'.join(_ERRORS)})?(?(open)\))"
    rf"(?:(?:[×x*·]10(?:\^|\*\*)|(?<=\))e)(?P<power>[+-]?\d+))?(?:{_FOOTNOTE})?"
)
_MARKUP = re.compile(r"[\\${^]|--\d")
# Fortran's exponent, and raised digits.
_TO_RESPELL = re.compile(r"(?<=[\d.])d(?=[+-]?\d)|[⁺⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_PLAIN = str.maketrans("−–≤≲⩽≥≳⩾≈∼≃DE", "--<<<>>>~~~ee", " ")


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


def parse_cells(cells: np.ndarray, *, positive: bool = False) -> Cells:
    """A column of numbers, masked or not, or of text.

    A journal's (2.1) is an uncertain 2.1 and a spreadsheet's is −2.1, so it is read only where the quantity
    must be `positive`.
    """
    if cells.dtype.kind not in "USO":
        with np.errstate(invalid="ignore"):
            return Cells(np.asarray(np.ma.filled(cells.astype(float, copy=False), np.nan)))
    values, errors, marks = np.full(len(cells), np.nan), np.full(len(cells), np.nan), np.full(len(cells), "")
    for row, cell in enumerate(np.asarray(cells, str).tolist()):
        if found := _USUAL_CELL.fullmatch(cell):
            marks[row], values[row] = found[1], float(found[2])
            if found[3]:
                errors[row] = float(found[3])
        elif not positive and _IN_BRACKETS.fullmatch(cell):
            marks[row] = "?"
        elif cell not in NULL_MARKERS:
            marks[row], values[row], errors[row] = _parse(cell)
    found_marks = {mark: rows for mark in "<>?" if (rows := marks == mark).any()}
    return Cells(values, found_marks, None if np.isnan(errors).all() else errors)


def is_number(cell: str) -> bool:
    """Whether a cell holds a number, however marked. A bare power of ten is more likely a column's unit."""
    return not math.isnan(_parse(cell)[1]) and not cell.lstrip("([$").startswith("10^")


def _parse(cell: str) -> tuple[str, float, float]:
    """A cell's mark, value and error. Unequal errors give the mean of the two."""
    if not (found := _CELL.fullmatch(cell)):
        text = plain_text(cell) if _MARKUP.search(cell) else cell.strip()
        if text in NULL_MARKERS:
            return "", math.nan, math.nan
        text = _TO_RESPELL.sub(lambda found: "e" if found[0] == "d" else f"^{found[0]}", text)
        if not (found := _CELL.fullmatch(unicodedata.normalize("NFKC", text).translate(_PLAIN))):
            return "?", math.nan, math.nan
    sides = [float(side) for side in found.group("error", "up", "down", "down_first", "up_last") if side]
    try:
        value = float(found["value"]) if found["value"] else 10 ** float(found["log"])
    except (ValueError, OverflowError):
        return "?", math.nan, math.nan
    scale = float(f"1e{found['power'] or 0}")
    return found["mark"], value * scale, scale * sum(sides) / len(sides) if sides else math.nan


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
