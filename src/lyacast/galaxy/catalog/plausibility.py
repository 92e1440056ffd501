"""Stopping where a column's values do not fit the meaning that its name suggests.

Values never choose a meaning; they only refuse one. Each judgement rests on a column's first values,
so it does not depend on how the table is cut into chunks.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from lyacast.errors import InputError
from lyacast.galaxy.catalog.consistency import compare_columns, continuum, finite, option, unmarked_limits
from lyacast.galaxy.catalog.conversion import Rows
from lyacast.galaxy.catalog.mapping import ColumnMapping, Term
from lyacast.galaxy.catalog.spellings import normalise
from lyacast.galaxy.catalog.units import LINES, read_meaning
from lyacast.galaxy.variables import NEBULAR_LINES, VARIABLES
from lyacast.io.cells import is_sentinel
from lyacast.io.tables.read import HEAD_ROWS

if TYPE_CHECKING:
    from astropy.table import Table

ENOUGH_VALUES = 50
_SFR_PER_FUV = 6e-41  # M☉/yr per erg/s/Å, roughly, and with no dust: a floor on the SFR
_RARE_CONTINUUM = 1e41  # erg/s/Å; M(UV) = -22.6
_OTHER_UNITS = {
    "m_uv": ("unsigned", "apparent"),
    "lum_fuv": ("erg/s/Hz", "log erg/s/Hz", "erg/s", "log erg/s", "erg/s/cm2/Angstrom", "1e40"),
    "uv_size": ("pc",),
    "v95": ("unsigned",),
    "w90": ("unsigned",),
    "f_cov": ("%",),
    "fesc_lya": ("%",),
    "oh": ("solar", "log solar"),
    "mass": ("1e10 Msun",),
    "ew_lya": ("negated",),
    **dict.fromkeys(
        LINES, ("erg/s/cm2", "log erg/s/cm2", "1e-17 erg/s/cm2", "1e-20 erg/s/cm2", "1e40 erg/s")
    ),
}


def stop_for(problems: list[str]) -> None:
    if len(problems := list(dict.fromkeys(problems))) > 1:
        raise InputError("The table's columns leave questions open:" + "".join(f"\n- {p}" for p in problems))
    if problems:
        raise InputError(problems[0])


class Plausibility:
    """Judges each column on the table's first rows or, if those hardly fill it, on its first values."""

    def __init__(self, head: Table, mapping: ColumnMapping) -> None:
        self._mapping = mapping
        self._waiting: dict[tuple[str, Term], list[Table]] = {}
        self.problems: list[str] = []
        self.notes: list[str] = []
        rows = Rows(head, mapping)
        with np.errstate(all="ignore"):
            for variable, source in mapping.sources.items():
                for term in source.terms:
                    if len(head) == HEAD_ROWS and _filled(rows, term).size < ENOUGH_VALUES:
                        self._waiting[variable, term] = []
                    else:
                        self.problems += _column_problems(variable, term, rows)
                if (
                    source.constant is not None
                    and np.clip(source.constant, *VARIABLES[variable].possible) != source.constant
                ):
                    self.problems.append(f"{source.constant:g} cannot be the {VARIABLES[variable].label}.")
            self.problems += unmarked_limits(rows)
            if not self.problems:
                self.problems, self.notes = compare_columns(rows)

    def watch(self, table: Table, *, last: bool) -> None:
        """Go on with the columns that had too few values at first."""
        for (variable, term), held in list(self._waiting.items()):
            wanted = ENOUGH_VALUES - sum(map(len, held))
            if (found := _filled(Rows(table, self._mapping), term)[:wanted]).size:
                held.append(table[list(self._mapping.used)][found])
            if held and (last or found.size == wanted):
                from astropy.table import vstack

                del self._waiting[variable, term]
                with np.errstate(all="ignore"):
                    stop_for(_column_problems(variable, term, Rows(vstack(held), self._mapping)))


def _filled(rows: Rows, term: Term) -> np.ndarray:
    cells = rows.cells(term.column)
    return np.flatnonzero((np.abs(cells.values) > 0) | cells.marks.get("?", False))


def _column_problems(variable: str, term: Term, rows: Rows) -> list[str]:
    cells, leave_out = rows.cells(term.column), option("column", variable, "none")
    unreadable = cells.marks.get("?", np.zeros(0, bool))
    if unreadable.sum() > np.isfinite(cells.values).sum():
        example = str(rows.table[term.column][unreadable][0])[:40]
        return [f"{term.column!r} holds text such as {example!r}, not numbers. Fix it, or say {leave_out}."]
    if variable not in VARIABLES:
        return []
    if term.meaning.needs_redshift and not {"z", "distance"} & rows.mapping.sources.keys():
        return [
            f"{term.column!r} ({term.meaning.text}) needs a redshift. Give --column z=COLUMN, or a number."
        ]
    if term.limit_rule == "negative-error" and not term.errors:
        return [f"{term.column!r} has no errors to mark its limits. Give --column {variable}_err=COLUMN."]
    label = VARIABLES[variable].label
    if not _fits(variable, term, rows):
        return [_misfit(variable, term, rows)]
    if _may_be_logarithm(variable, term, rows):
        return [
            f"{term.column!r} runs from {np.nanmin(cells.values):.2g} to {np.nanmax(cells.values):.2g}, so "
            f"it may be the logarithm of {label}. Say --unit {variable}=log or --unit {variable}=linear."
        ]
    if choices := _units_left_open(variable, term, rows):
        said = " or ".join(option("unit", variable, unit) for unit in choices)
        return [f"{term.column!r} has no unit. Say {said}, or {leave_out}."]
    return list(_error_problems(variable, term, rows))


def _units_left_open(variable: str, term: Term, rows: Rows) -> tuple[str, ...]:
    """The usual units that would each fit a column that states none."""
    if term.meaning.text.removeprefix("log") or normalise(term.column) == normalise(variable):
        return ()
    if variable == "uv_size" and "phys" not in term.column.lower():
        return "kpc", "arcsec"
    if variable == "lum_fuv":  # a faint galaxy's λL_λ is a very bright one's L_λ
        values = finite(rows.read(variable, term).value)
        return ("erg/s/A", "erg/s") if values.size and np.median(values) > _RARE_CONTINUUM else ()
    return ()


def _fits(variable: str, term: Term, rows: Rows) -> bool:
    """Whether the middle of the values is where this variable's should be."""
    raw, values = rows.cells(term.column).values, rows.read(variable, term).value
    limits = VARIABLES[variable]
    values = values[~np.isnan(values) & (raw != 0) & ~is_sentinel(raw) & ((raw != -1) | (variable != "z"))]
    if variable == "lum_lya":  # absorption is negative
        values = np.abs(values)
    elif limits.positive and ((values > 0).any() or values.size == 1 < len(rows.table)):
        values = values[values > 0]  # the others are bad cells, unless the whole column is a logarithm
    low, high = limits.possible if term.meaning.stated else limits.typical
    low = max(low, 1e25) if variable == "lum_lya" else low
    inside = (values >= low) & (values <= high)
    return 2 * inside.sum() >= values.size


def _fitting_units(variable: str, term: Term, rows: Rows) -> list[str]:
    """The usual units under which the values would fit."""
    fitting = []
    for unit in ("linear" if term.meaning.log else "log", *_OTHER_UNITS.get(variable, ())):
        implied = term.meaning.text.removeprefix("log").strip(" ×") if unit in ("log", "linear") else ""
        meaning = read_meaning(variable, log=False, implied=implied, in_file="", given=unit)
        if _fits(variable, replace(term, meaning=replace(meaning, stated=False)), rows):
            fitting.append(unit)
    return ["log"] if "log" in fitting else fitting[:2] or ["UNIT"]


def _misfit(variable: str, term: Term, rows: Rows) -> str:
    """The question about a column that does not fit. The nebular lines share a unit, and so a question."""
    key, advice = variable, ""
    if variable in NEBULAR_LINES:
        sources = rows.mapping.sources
        lines = [(name, term) for name in NEBULAR_LINES if name in sources for term in sources[name].terms]
        (variable, term), *others = [line for line in lines if not _fits(*line, rows)]
        key = "lines" if others else variable
        same = f" The same goes for {', '.join(repr(other.column) for _, other in others)}."
        advice = same * bool(others) + " Add --dust-corrected if the lines are corrected for dust."
    unit = term.meaning.text or VARIABLES[variable].unit
    choices = " or ".join(option("unit", key, unit) for unit in _fitting_units(variable, term, rows))
    middle = np.nanmedian(rows.cells(term.column).values)
    return (
        f"{term.column!r} has values near {middle:.3g}, which cannot be "
        f"the {VARIABLES[variable].label}{f' in {unit}' if unit else ''}. Give the unit that its source "
        f"states, such as {choices}, or leave it out with {option('column', key, 'none')}.{advice}"
    )


def _may_be_logarithm(variable: str, term: Term, rows: Rows) -> bool:
    """For quantities of order one, whose logarithms are plausible values too."""
    raw = finite(rows.cells(term.column).values)
    settled = term.meaning.log or variable in rows.mapping.options.units
    if variable not in ("o32", "sfr", "uv_size") or settled or not raw.size:
        return False
    if np.percentile(np.abs(raw), 90) >= (3 if variable == "sfr" else 2):
        return False
    if np.unique(raw[raw < 0]).size >= max(3, raw.size / 20):
        return True
    if term.meaning.stated or term.column == variable:
        return False
    if variable == "sfr":
        share = finite(rows.cells(term.column).values / (_SFR_PER_FUV * continuum(rows)))
        return share.size >= 5 and bool(np.median(share) < 0.25)
    return variable == "o32"


def _error_problems(variable: str, term: Term, rows: Rows) -> Iterator[str]:
    if not term.errors or term.bounds:
        return
    raw, errors = rows.cells(term.column).values, rows.cells(term.errors[-1]).values
    known, column = np.isfinite(raw + errors), term.errors[-1]
    negative = errors[known & (errors < 0) & ((raw > 0) | term.meaning.log | (errors == -1))]
    if term.error_meaning or not known.any():
        return
    if term.meaning.log and np.median(np.abs(errors[known])) > 3:
        yield (
            f"The errors {column!r} are near {np.median(errors[known]):.3g}, too large for dex. Say "
            f"--unit {variable}_err=log if they are logarithms of linear errors, "
            f"or --unit {variable}_err=linear."
        )
    elif np.median(raw[known]) > 1e5 and 0 < np.median(errors[known]) < 3:
        yield (
            f"The errors {column!r} are near {np.median(errors[known]):.2g}, far too small beside "
            f"{term.column!r}. If they are in dex, say --unit {variable}_err=dex."
        )
    elif negative.size > 1 and np.ptp(negative) == 0 and not term.limit_rule:
        yield (
            f"The errors {column!r} are {negative[0]:g} in several rows. If that marks upper limits, say "
            f"--limit {variable}=negative-error; if a missing error, --limit {variable}=none."
        )
