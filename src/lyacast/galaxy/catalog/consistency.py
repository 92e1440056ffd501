"""Doubts that arise only from comparing a table's columns with one another."""

import re
from collections.abc import Iterator
from itertools import permutations, product

import numpy as np
from astropy.table import Column

from lyacast.galaxy.catalog.cells import scalar_columns, words
from lyacast.galaxy.catalog.conversion import Rows
from lyacast.galaxy.catalog.evidence import Evidence
from lyacast.galaxy.catalog.mapping import ColumnMapping, MappedColumn
from lyacast.galaxy.catalog.options import say_column, say_limit, say_unit
from lyacast.galaxy.catalog.spellings import ANY_LIMIT, normalise
from lyacast.galaxy.catalog.units import LINES
from lyacast.galaxy.variables import NEBULAR_LINES, VARIABLES

ENOUGH_ROWS = 5
_NO_LIMITS = f"If there are no limits, say {say_limit('lya', 'none')}."
_LIMIT_LABEL = r"(?i)(non?|un|not)[ _-]?detect\w*|upper[ _-]?lim\w*"
# How such labels start, so that a column of ids need not be searched cell by cell.
_LABEL_STARTS = np.array(["".join(start) for start in (*product("nN", "oO"), *product("uU", "nNpP"))])


def compare_columns(rows: Rows, seen: Evidence) -> tuple[list[str], tuple[str, ...]]:
    """Reasons to stop, and notes."""
    problems = [*_wrong_scales(rows, seen["scales"]), *_false_redshift(rows, seen["redshifts"])]
    lines = rows.mapping.terms(NEBULAR_LINES)
    undeclared = rows.mapping.options.dust_corrected is None and not any(term.corrected for term in lines)
    if not (undeclared and (signs := list(_signs_of_dust_correction(rows, seen["dust"])))):
        return problems, ()
    text, yes = f"The lines look corrected for dust: {signs[0]}.", "`ColumnOptions(dust_corrected=True)`"
    # Under our own names they are uncorrected by definition, and a model may well have no dust.
    if all(term.column in NEBULAR_LINES for term in lines):
        return problems, (f"{text} If they are, say {yes}.",)
    return [*problems, f"{text} Say {yes} or `ColumnOptions(dust_corrected=False)`."], ()


def _lies_outside(values: np.ndarray, low: float, high: float, seen: Evidence) -> bool:
    """Whether there are enough values, and their median is not between these."""
    size, below, above = seen.totals(np.isfinite(values), values <= low, values >= high)
    return size >= ENOUGH_ROWS and 2 * max(below, above) > size


def _wrong_scales(rows: Rows, seen: Evidence) -> Iterator[str]:
    """A wrong power of ten can leave a line plausible by itself, but not beside the continuum."""
    for name in filter(rows.mapping.column, LINES):
        column, widths = rows.mapping.column(name), rows.value(name) / rows.continuum
        widths[widths == 0] = np.nan  # a line that was not detected
        is_odd = False
        if name == "lum_lya" and column != name:
            excess = widths / rows.value("ew_lya")
            is_odd = _lies_outside(np.where(np.isinf(excess), np.nan, excess), 1 / 7, 7, seen["EW"])
        if _lies_outside(np.abs(widths), 1e-3, 2e4, seen[name]):
            yield (
                f"{column!r} is {seen[name].median(widths):.2g} Å times the UV continuum, which no galaxy's "
                f"line is. Check its unit, {say_unit(name, 'UNIT')}, and that of the continuum."
            )
        elif is_odd:
            yield (
                f"{column!r} is {seen['EW'].median(excess):.2g} times what the EW and the UV continuum give. "
                f"Check {say_unit(name, 'UNIT')}, or leave it out with {say_column(name, 'none')}."
            )


def _false_redshift(rows: Rows, seen: Evidence) -> Iterator[str]:
    """Beside another redshift, a bare z may be a magnitude and a bare Z a metallicity."""
    for bare, other in permutations([term.column for term in rows.mapping.terms(["z"])], 2):
        if bare.lower() == "z" and "z" not in rows.mapping.options.columns:
            first, second = (rows.cells(column).values for column in (bare, other))
            is_far = np.abs(np.log((1 + first) / (1 + second))) > 0.3
            enough = ENOUGH_ROWS if "ph" in other.lower() else 1  # a photometric redshift can be far out
            if seen[bare, other].mostly(is_far, (first > 0) & (second > 0), fewest=enough):
                yield (
                    f"{bare!r} is far from {other!r}, so only one can be the redshift. "
                    f"Choose, as in {say_column('z', other)}."
                )


def _signs_of_dust_correction(rows: Rows, seen: Evidence) -> Iterator[str]:
    balmer = [line for line in ("lum_halpha", "lum_hbeta") if line in rows.mapping.sources]
    if len(balmer) == 2:
        ratio = rows.value("lum_halpha") / rows.value("lum_hbeta")
        size, dust_free = seen.totals(np.isfinite(ratio), (ratio > 2.7) & (ratio < 3.0))
        if size >= ENOUGH_ROWS and dust_free / size >= 0.9:
            yield f"Hα/Hβ is {seen.median(ratio):.2f} in nearly every row"
    for line in balmer if {"sfr", "ebv"} <= rows.mapping.sources.keys() else ():
        excess = np.log10(rows.value("sfr") / rows.value(line))
        known = np.isfinite(excess + rows.value("ebv"))
        excess, ebv = excess[known], rows.value("ebv")[known]
        size, *sums = seen[line].totals(known, excess, ebv, excess**2, ebv**2)
        means, squares = np.reshape(sums, (2, 2)) / size
        excess_variance, ebv_variance = squares - means**2
        if size >= ENOUGH_ROWS and ebv_variance > 0.03**2 and excess_variance < 0.015**2:
            yield f"the SFR is proportional to {VARIABLES[line].label} whatever the E(B−V)"


def lya_without_limits(mapping: ColumnMapping) -> list[MappedColumn]:
    """The observed Lyα columns whose limits, if there are any, some unused column might mark."""
    return [term for term in mapping.terms(["lum_lya", "ew_lya"]) if not term.limit_rule]


def unmarked_limits(rows: Rows, seen: Evidence) -> Iterator[str]:
    """Signs that some of the observed Lyα values are limits, which would otherwise pass for detections."""
    terms = lya_without_limits(rows.mapping)
    unused = [name for name in scalar_columns(rows.table) if name in rows.mapping.unused] if terms else []
    rules = {name: _limit_rule(rows.table[name], seen[name]) for name in unused}
    for term in terms:
        cells, mirrors = rows.cells(term.column), []
        negative = cells.values < 0
        for column in filter(None, [term.limit_values, *term.errors]):
            same = negative & (rows.cells(column).values == -cells.values)
            size, mirrored = seen[term, column].totals(negative, same)
            if size > 1 and mirrored / size > 0.8:
                mirrors.append(column)
        if seen[term].totals("<" in cells.marks) != [0]:
            continue
        for column in mirrors:
            yield (
                f"Negative values of {term.column!r} equal {column!r}, so they look like upper limits. "
                f"If so, say {say_limit(term.variable, 'negative')}. {_NO_LIMITS}"
            )
        for column, rule in rules.items():
            if rule:
                advice = f"If of Lyα, say {say_limit('lya', rule)}. {_NO_LIMITS}"
                yield f"{column!r} seems to mark upper limits. {advice}"


def _limit_rule(column: Column, seen: Evidence) -> str | None:
    """The rule for limits that a column's name or labels suggest."""
    name = column.name
    if column.dtype.kind == "U":
        cells = np.asarray(column)
        likely = np.unique(cells[np.isin(cells.astype("U2"), _LABEL_STARTS)]).tolist()
        labels = seen["labels"].distinct([cell for cell in likely if re.fullmatch(_LIMIT_LABEL, cell)], 1)
        is_flag = re.search(r"(?i)^(flag|sign|type)$|ly(a|α)|^(._)?ew_?(flag|lim\w*)?$", name)
        if is_flag and seen.totals(cells == "<") != [0]:
            return name
        if labels:
            return f"{name}={labels[0]}"
    if not re.fullmatch(ANY_LIMIT, normalise(name)):
        return None
    if not re.match("(is)?detect", normalise(name)):
        return name
    negations = seen.distinct(np.intersect1d(words(column), ["0", "0.0", "false", "f", "no", "n"]), 1)
    return f"{name}={negations[0]}" if negations else None
