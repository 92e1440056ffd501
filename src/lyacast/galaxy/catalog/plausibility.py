"""Stopping where a column's values do not fit the meaning that its name suggests.

Values here never choose a unit; they only refuse one. Each judgement rests on counts over the whole table.
"""

from dataclasses import dataclass, replace

import numpy as np

from lyacast.errors import InputError, Refusal
from lyacast.galaxy.catalog.consistency import compare_columns
from lyacast.galaxy.catalog.conversion import Rows
from lyacast.galaxy.catalog.evidence import Evidence
from lyacast.galaxy.catalog.limit_signs import unmarked_limits
from lyacast.galaxy.catalog.logarithms import may_be_logarithm
from lyacast.galaxy.catalog.mapping import MappedColumn
from lyacast.galaxy.catalog.options import say_column, say_limit, say_unit
from lyacast.galaxy.catalog.spellings import normalise
from lyacast.galaxy.catalog.units import LINES, ZERO_IS_LOCAL, read_unit
from lyacast.galaxy.variables import LYA_STRENGTHS, NEBULAR_LINES, VARIABLES
from lyacast.io.cells import is_sentinel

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


@dataclass(frozen=True)
class Verdict:
    """Reasons to stop, and notes that are none."""

    problems: list[InputError]
    notes: tuple[str, ...]

    def enforce(self) -> None:
        if len(distinct := dict.fromkeys(map(str, self.problems))) > 1:
            questions = "".join(f"\n- {problem}" for problem in distinct)
            raise InputError(f"The table's columns leave questions open:{questions}", Refusal.AMBIGUOUS)
        if self.problems:
            raise self.problems[0]


def judge(rows: Rows, seen: Evidence) -> Verdict:
    """Add these rows to the evidence, and give the verdict on all the rows that it holds."""
    terms = rows.mapping.terms(rows.mapping.sources)
    with np.errstate(all="ignore"):
        misfits = [
            term for term in terms if term.variable in VARIABLES and not _fits(term, rows, seen["fit", term])
        ]
        doubts = []
        for term in terms:
            found = [_unreadable(term, rows, seen["text", term])]
            if term in misfits:
                found.append(_misfit(term, misfits, rows, seen["misfit", term]))
            if term.variable in VARIABLES:
                checks = [may_be_logarithm, _units_left_open, _doubtful_errors]
                checks += [] if term.variable in LYA_STRENGTHS else [repeated_marker]
                found += [check(term, rows, seen[check, term]) for check in checks]
            doubts += [doubt for doubt in found if doubt][:1]
        doubts += unmarked_limits(rows, seen["limits"])
        disagreements, notes = compare_columns(rows, seen["pairs"])
    if seen["summaries"].totals(rows.summaries is not None) != [0]:
        notes += (
            "Rows labelled Total, Mean, Stack or the like are no galaxies, and get no result. "
            "If they should, say `ColumnOptions(keep_summaries=True)`.",
        )
    for term in rows.mapping.terms(["z"]):
        if ZERO_IS_LOCAL in term.meaning.words and "z" not in rows.mapping.options.units:
            notes += (f"{term.column!r} has no value above 0, so the galaxies are taken as local.",)
    return Verdict([InputError(doubt, Refusal.AMBIGUOUS) for doubt in doubts or disagreements], notes)


def _unreadable(term: MappedColumn, rows: Rows, seen: Evidence) -> str | None:
    cells = rows.cells(term.column)
    is_text = cells.marks.get("?", np.zeros(rows.size, bool))
    texts, numbers = seen.totals(is_text, np.isfinite(cells.values))
    examples = seen.distinct(np.asarray(rows.table[term.column])[is_text].astype(str), 1)
    if texts <= numbers:
        return None
    return (
        f"{term.column!r} holds text such as {examples[0][:40]!r}, not numbers. "
        f"Fix it, writing any upper limit as <25, or say {say_column(term.variable, 'none')}."
    )


def _fits(term: MappedColumn, rows: Rows, seen: Evidence) -> bool:
    """Whether at least half of the values lie where this variable's should."""
    name, variable = term.variable, VARIABLES[term.variable]
    raw, values = rows.cells(term.column).values, rows.read(term).value(name)
    counted = ~np.isnan(values) & (raw != 0) & ~is_sentinel(raw)
    low, high = variable.possible if term.meaning.stated else variable.typical
    if name == "lum_lya":  # absorption is negative
        values, low = np.abs(values), variable.typical[0]
    is_inside = counted & (values >= low) & (values <= high)
    inside, given, positive, size = seen.totals(is_inside, counted, counted & (values > 0), rows.size)
    if variable.positive and (positive or given == 1 < size):
        given = positive  # the others are bad cells, unless the whole column is a logarithm
    return 2 * inside >= given


def _misfit(term: MappedColumn, misfits: list[MappedColumn], rows: Rows, seen: Evidence) -> str:
    """The question about a column that does not fit. The nebular lines share a unit, and so a question."""
    key, advice = term.variable, ""
    if key in NEBULAR_LINES:
        term, *others = [line for line in misfits if line.variable in NEBULAR_LINES]
        if others:
            key, advice = "lines", f" The same goes for {', '.join(repr(line.column) for line in others)}."
        advice += " Add `ColumnOptions(dust_corrected=True)` if the lines are corrected for dust."
    variable = VARIABLES[term.variable]
    unit = term.meaning.text or variable.unit
    choices = " or ".join(say_unit(key, unit) for unit in _fitting_units(term, rows, seen[term]))
    return (
        f"{term.column!r} has values near {seen[term].median(rows.cells(term.column).values):.3g}, which "
        f"cannot be the {variable.label}{f' in {unit}' if unit else ''}. Give the unit that its source "
        f"states, such as {choices}, or leave it out with {say_column(key, 'none')}.{advice}"
    )


def _fitting_units(term: MappedColumn, rows: Rows, seen: Evidence) -> list[str]:
    """The usual units under which the values would fit."""
    fitting = []
    for unit in ("linear" if term.meaning.log else "log", *_OTHER_UNITS.get(term.variable, ())):
        implied = term.meaning.text.removeprefix("log").strip(" ×") if unit in ("log", "linear") else ""
        meaning = replace(read_unit(term.variable, implied=implied, given=unit), stated=False)
        if _fits(replace(term, meaning=meaning), rows, seen[unit]):
            fitting.append(unit)
    return ["log"] if "log" in fitting else fitting[:2] or ["UNIT"]


def repeated_marker(term: MappedColumn, rows: Rows, seen: Evidence) -> str | None:
    """The question about a 99, 999 or the like that could be a value, but is too common to be one."""
    raw, read = rows.cells(term.column).values, rows.read(term).value(term.variable)
    (size,), rows_near = seen.totals(~np.isnan(read)), (raw > 88) & (raw < 1e5 + 10)
    large = raw[rows_near][np.abs(read[rows_near]) < VARIABLES[term.variable].possible[1]]
    is_marker = is_sentinel(large)
    whole, doubt = large[~is_marker & (large == np.rint(large))], None
    # In a table of whole numbers 99 is as common as its neighbours, so those show what chance gives.
    neighbours = seen["neighbours"].totals(
        *(np.abs(whole - centre) <= 10 for centre in (99, 999, 9999, 99999))
    )
    for marker in seen.distinct(large[is_marker], 24):
        (count,), digits = seen[marker].totals(large == marker), len(str(int(marker)))
        fewest = 1 if digits > 2 and term.variable == "ew_lya" and not term.errors else 2
        if fewest + neighbours[digits - 2] / 2 <= count < size and not rows.mapping.options.nulls:
            doubt = doubt or (
                f"{term.column!r} is exactly {marker:g} in {count:,.0f} rows. If that means missing, say "
                f"`ColumnOptions(nulls=[{marker:g}])`; if they are measured, `ColumnOptions(nulls=[-99])`."
            )
    return doubt


def _units_left_open(term: MappedColumn, rows: Rows, seen: Evidence) -> str | None:
    """For a column that states no unit, and that two usual ones would each fit."""
    name, choices = term.variable, list[str]()
    if term.meaning.text.removeprefix("log") or normalise(term.column) == normalise(name):
        return None
    if name == "uv_size" and "phys" not in term.column.lower():
        choices = ["kpc", "arcsec"]
    elif name == "lum_fuv":  # a faint galaxy's λL_λ is a very bright one's L_λ
        values = rows.read(term).value(name)
        choices = ["erg/s/A", "erg/s"] if seen.mostly(values > _RARE_CONTINUUM, np.isfinite(values)) else []
    said = " or ".join(say_unit(name, unit) for unit in choices)
    return f"{term.column!r} has no unit. Say {said}, or {say_column(name, 'none')}." if choices else None


def _doubtful_errors(term: MappedColumn, rows: Rows, seen: Evidence) -> str | None:
    if not term.errors or term.bounds or term.error_meaning:
        return None
    name, key, column = term.variable, f"{term.variable}_err", term.errors[-1]
    raw, errors = rows.cells(term.column).values, rows.cells(column).values
    known = np.isfinite(raw) & np.isfinite(errors)
    too_large = term.meaning.log and seen["large"].mostly(np.abs(errors) > 3, known)
    too_small = seen["small"].mostly((raw > 1e5) & (errors > 0) & (errors < 3), known)
    negative = known & (errors < 0) & ((raw > 0) | term.meaning.log | (errors == -1))
    (repeats,), markers = seen.totals(negative), seen.distinct(errors[negative], 2)
    if too_large:
        return (
            f"The errors {column!r} are near {seen.median(errors[known]):.3g}, too large for dex. Say "
            f"{say_unit(key, 'log')} if they are logarithms of linear errors, or {say_unit(key, 'linear')}."
        )
    if too_small:
        return (
            f"The errors {column!r} are near {seen.median(errors[known]):.2g}, far too small beside "
            f"{term.column!r}. If they are in dex, say {say_unit(key, 'dex')}."
        )
    if repeats > 1 and len(markers) == 1 and not term.limit_rule:
        return (
            f"The errors {column!r} are {markers[0]:g} in several rows. If that marks upper limits, say "
            f"{say_limit(name, 'negative-error')}; if a missing error, {say_limit(name, 'none')}."
        )
    return None
