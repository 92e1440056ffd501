"""Doubts that arise only from comparing a table's columns with one another."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import permutations
from shlex import quote
from typing import Any

import numpy as np

from lyacast.arrays import Floats
from lyacast.galaxy.catalog.cells import words
from lyacast.galaxy.catalog.conversion import Rows
from lyacast.galaxy.catalog.spellings import ANY_LIMIT, normalise
from lyacast.galaxy.catalog.units import LINES
from lyacast.galaxy.derived import fuv_from_m_uv
from lyacast.galaxy.variables import NEBULAR_LINES, VARIABLES

_ENOUGH_ROWS = 5
_NO_LIMITS = "If there are no limits, say --limit lya=none."


def finite(values: Floats) -> Floats:
    return values[np.isfinite(values)]


def option(name: str, key: str, value: str) -> str:
    """An option as it must be typed in a shell."""
    return f"--{name} {quote(f'{key}={value}')}"


def continuum(rows: Rows) -> Floats:
    luminosity = rows.measure("lum_fuv").value
    return np.where(np.isnan(luminosity), fuv_from_m_uv(rows.measure("m_uv").value), luminosity)


def compare_columns(rows: Rows) -> tuple[list[str], list[str]]:
    """Reasons to stop, and notes."""
    sources, notes = rows.mapping.sources, []
    value = {name: rows.measure(name).value for name in (*LINES, "sfr", "ebv", "ew_lya")}
    problems = [*_wrong_scales(value, rows), *_false_redshift(rows)]
    lines = [term for name in NEBULAR_LINES if name in sources for term in sources[name].terms]
    undeclared = rows.mapping.options.dust_corrected is None and not any(term.corrected for term in lines)
    if undeclared and (sign := _sign_of_dust_correction(value)):
        text = f"The lines look corrected for dust: {sign}."
        # Under our own names they are uncorrected by definition, and a model may well have no dust.
        if all(term.column in NEBULAR_LINES for term in lines):
            notes.append(f"{text} If they are, say --dust-corrected.")
        else:
            problems.append(f"{text} Say --dust-corrected or --not-dust-corrected.")
    return problems, notes


def _wrong_scales(value: dict[str, Floats], rows: Rows) -> Iterator[str]:
    """A wrong power of ten can leave a line plausible by itself, but not beside the continuum."""
    for name in (name for name in LINES if rows.mapping.column(name)):
        column, widths = rows.mapping.column(name), value[name] / continuum(rows)
        widths = np.where(widths == 0, np.nan, widths)  # a line that was not detected
        if finite(widths).size >= _ENOUGH_ROWS and not 1e-3 < np.nanmedian(np.abs(widths)) < 2e4:
            yield (
                f"{column!r} is {np.nanmedian(widths):.2g} Å times the UV continuum, which no galaxy's line "
                f"is. Check its unit, --unit {name}=UNIT, and that of the continuum."
            )
        elif name == "lum_lya" and column != name:
            excess = finite(widths / value["ew_lya"])
            if excess.size >= _ENOUGH_ROWS and not 1 / 7 < np.median(excess) < 7:
                yield (
                    f"{column!r} is {np.median(excess):.2g} times what the EW and the UV continuum give. "
                    "Check --unit lum_lya=UNIT, or leave it out with --column lum_lya=none."
                )


def _false_redshift(rows: Rows) -> Iterator[str]:
    """Beside another redshift, a bare z may be a magnitude and a bare Z a metallicity."""
    if "z" in rows.mapping.options.columns or "z" not in rows.mapping.sources:
        return
    columns = [term.column for term in rows.mapping.sources["z"].terms]
    for bare, other in permutations(columns, 2):
        if bare.lower() == "z":
            first, second = (rows.cells(column).values for column in (bare, other))
            known = (first > 0) & (second > 0)
            enough = _ENOUGH_ROWS if "ph" in other.lower() else 1  # a photometric redshift can be far out
            if known.sum() >= enough and np.median(np.abs(np.log1p(first) - np.log1p(second))[known]) > 0.3:
                yield (
                    f"{bare!r} is far from {other!r}, so only one can be the redshift. "
                    f"Choose, as in {option('column', 'z', other)}."
                )


def _sign_of_dust_correction(value: dict[str, Floats]) -> str | None:
    ratio = finite(value["lum_halpha"] / value["lum_hbeta"])
    if ratio.size >= _ENOUGH_ROWS and np.mean((ratio > 2.7) & (ratio < 3.0)) >= 0.9:
        return f"Hα/Hβ is {np.median(ratio):.2f} in nearly every row"
    for line in ("lum_halpha", "lum_hbeta"):
        excess = np.log10(value["sfr"] / value[line])
        known = np.isfinite(excess + value["ebv"])
        if (
            known.sum() >= _ENOUGH_ROWS
            and np.std(value["ebv"][known]) > 0.03
            and np.std(excess[known]) < 0.015
        ):
            return f"the SFR is proportional to {VARIABLES[line].label} whatever the E(B−V)"
    return None


def unmarked_limits(rows: Rows) -> Iterator[str]:
    """Signs that some of the observed Lyα values are limits, which would otherwise pass for detections."""
    sources = rows.mapping.sources
    terms = {name: term for name in ("lum_lya", "ew_lya") if name in sources for term in sources[name].terms}
    for variable, term in terms.items():
        cells = rows.cells(term.column)
        if term.limit_rule or "<" in cells.marks:
            continue
        negative = cells.values < 0
        for column in filter(None, [term.limit_values, *term.errors]):
            mirrored = rows.cells(column).values[negative] == -cells.values[negative]
            if mirrored.size > 1 and mirrored.mean() > 0.8:
                yield (
                    f"Negative values of {term.column!r} equal {column!r}, so they look like upper limits. "
                    f"If so, say --limit {variable}=negative. {_NO_LIMITS}"
                )
        for column in rows.mapping.unused:
            if rule := _limit_rule(column, rows.table[column]):
                yield (
                    f"{column!r} seems to mark upper limits. "
                    f"If of Lyα, say {option('limit', 'lya', rule)}. {_NO_LIMITS}"
                )


def _limit_rule(name: str, column: Any) -> str | None:
    """The --limit that a column's name or labels suggest."""
    if column.dtype.kind == "U":
        cells = np.unique(column.data).tolist()
        if "<" in cells and re.search(r"(?i)^(flag|sign|type)$|ly(a|α)|^(._)?ew_?(flag|lim\w*)?$", name):
            return name
        for cell in cells:
            if re.fullmatch(r"(?i)(non?|un|not)[ _-]?detect\w*|upper[ _-]?lim\w*", cell):
                return f"{name}={cell}"
    if column.ndim > 1 or not re.fullmatch(ANY_LIMIT, normalise(name)):
        return None
    if not re.match("(is)?detect", normalise(name)):
        return name
    negations = set(words(column).tolist()) & {"0", "0.0", "false", "f", "no", "n"}
    return f"{name}={min(negations)}" if negations else None
