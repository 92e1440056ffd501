"""Stopping where a column's values do not fit the meaning that its name suggests.

Values never choose a meaning; they only refuse one. Each judgement rests on a column's first values,
so it does not depend on how the table is cut into chunks.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from shlex import quote
from typing import TYPE_CHECKING

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.galaxy import derived
from lyacast.galaxy.columns.cells import is_sentinel, words
from lyacast.galaxy.columns.conversion import Rows
from lyacast.galaxy.columns.mapping import ColumnMapping, Term
from lyacast.galaxy.columns.meaning import LINES, read_meaning
from lyacast.galaxy.columns.spellings import ANY_LIMIT, normalise
from lyacast.galaxy.variables import NEBULAR_LINES, VARIABLES
from lyacast.io.tables.read import HEAD_ROWS

if TYPE_CHECKING:
    from astropy.table import Table

ENOUGH_VALUES = 50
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
                if source.constant is not None and not _within(source.constant, VARIABLES[variable].possible):
                    self.problems.append(f"{source.constant:g} cannot be the {VARIABLES[variable].label}.")
            self.problems = _lines_together(self.problems) + list(_unmarked_limits(rows))
            if not self.problems:
                self._compare_columns(rows)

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

    def _compare_columns(self, rows: Rows) -> None:
        sources = self._mapping.sources
        value = {
            name: rows.measure(name).value for name in (*LINES, "sfr", "ebv", "lum_fuv", "m_uv", "ew_lya")
        }
        continuum = np.where(
            np.isnan(value["lum_fuv"]), derived.fuv_from_m_uv(value["m_uv"]), value["lum_fuv"]
        )
        for name in LINES:
            widths = _finite(value[name] / continuum)
            if widths.size >= 5 and not 1e-3 < np.median(np.abs(widths)) < 2e4:
                self.problems.append(
                    f"{sources[name].option()!r} is {np.median(widths):.2g} Å times the UV continuum, which no "
                    f"galaxy's line is. Check its unit, --unit {name}=UNIT, and that of the continuum."
                )
        excess = _finite(value["lum_lya"] / (value["ew_lya"] * continuum))
        if (
            excess.size >= 5
            and not 1 / 7 < np.median(excess) < 7
            and sources["lum_lya"].option() != "lum_lya"
        ):
            self.problems.append(
                f"{sources['lum_lya'].option()!r} is {np.median(excess):.2g} times what the EW and the UV continuum "
                "give. Check --unit lum_lya=UNIT, or leave one out with --column lum_lya=none."
            )
        lines = [term for name in NEBULAR_LINES if name in sources for term in sources[name].terms]
        if self._mapping.options.dust_corrected is not None or any(term.corrected for term in lines):
            return
        if sign := _sign_of_dust_correction(value):
            text = f"The lines look corrected for dust: {sign}."
            # Under our own names they are uncorrected by definition, and a model may well have no dust.
            if all(term.column in NEBULAR_LINES for term in lines):
                self.notes.append(f"{text} If they are, say --dust-corrected.")
            else:
                self.problems.append(f"{text} Say --dust-corrected or --not-dust-corrected.")


def _finite(values: Floats) -> Floats:
    return values[np.isfinite(values)]


def _within(value: float, bounds: tuple[float, float]) -> bool:
    return bounds[0] <= value <= bounds[1]


def _filled(rows: Rows, term: Term) -> np.ndarray:
    cells = rows.cells(term.column)
    return np.flatnonzero((np.abs(cells.values) > 0) | cells.marks.get("?", False))


def _option(name: str, key: str, value: str) -> str:
    return f"--{name} {quote(f'{key}={value}')}"


def _column_problems(variable: str, term: Term, rows: Rows) -> list[str]:
    cells, leave_out = rows.cells(term.column), _option("column", variable, "none")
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
        middle = np.median(_finite(cells.values))
        unit = term.meaning.text or VARIABLES[variable].unit
        return [
            f"{term.column!r} has values near {middle:.3g}, which cannot be the {label}{f' in {unit}' * bool(unit)}. "
            f"Give the unit that its source states, such as {_suggestion(variable, term, rows)}, or leave it out with {leave_out}."
        ]
    if _may_be_logarithm(variable, term, _finite(cells.values)):
        return [
            f"{term.column!r} runs from {np.nanmin(cells.values):.2g} to {np.nanmax(cells.values):.2g}, so it may be "
            f"the logarithm of {label}. Say --unit {variable}=log or --unit {variable}=linear."
        ]
    return list(_error_problems(variable, term, rows))


def _fits(variable: str, term: Term, rows: Rows) -> bool:
    """Whether the middle of the values is where this variable's should be."""
    raw, values = rows.cells(term.column).values, rows.read(variable, term).value
    limits = VARIABLES[variable]
    values = values[~np.isnan(values) & (raw != 0) & ~is_sentinel(raw) & ((raw != -1) | (variable != "z"))]
    # Lyα in absorption and noise are negative, but a column of negative numbers alone is a logarithm.
    if (limits.positive or variable == "lum_lya") and (values > 0).any():
        values = values[values > 0]
    elif variable == "lum_lya" and np.nanmax(np.abs(raw), initial=0) > 1e30 or term.meaning.stated:
        values = np.abs(values) if variable == "lum_lya" else values
    elif limits.positive and values.size == 1 and len(rows.table) > 1:
        return True
    low, high = limits.possible if term.meaning.stated else limits.typical
    low = max(low, 1e25) if variable == "lum_lya" else low
    inside = (values >= low) & (values <= high)
    return 2 * inside.sum() >= values.size


def _suggestion(variable: str, term: Term, rows: Rows) -> str:
    """The usual units under which the values would fit."""
    fitting = []
    for unit in ("linear" if term.meaning.log else "log", *_OTHER_UNITS.get(variable, ())):
        implied = term.meaning.text.removeprefix("log").strip(" ×") if unit in ("log", "linear") else ""
        meaning = read_meaning(variable, log=False, implied=implied, in_file="", given=unit)
        if _fits(variable, replace(term, meaning=replace(meaning, stated=False)), rows):
            fitting.append(unit)
    fitting = ["log"] if "log" in fitting else fitting
    return " or ".join(_option("unit", variable, unit) for unit in fitting[:2] or ["UNIT"])


def _lines_together(problems: list[str]) -> list[str]:
    """One question for all the nebular lines, since they share a unit."""
    pattern = re.compile(rf"'(.+?)' has values near .*--column ({'|'.join(NEBULAR_LINES)})=none")
    found = {problem: match for problem in problems if (match := pattern.match(problem))}
    if not found:
        return problems
    first, variable = next((problem, match[2]) for problem, match in found.items())
    if len(found) > 1:
        others = ", ".join(repr(match[1]) for match in list(found.values())[1:])
        first = first.replace(f"{variable}=", "lines=") + f" The same goes for {others}."
    return [problem for problem in problems if problem not in found] + [
        f"{first} Add --dust-corrected if the lines are corrected for dust."
    ]


def _may_be_logarithm(variable: str, term: Term, raw: Floats) -> bool:
    """For quantities of order one, whose logarithms are plausible values too."""
    if variable not in ("o32", "sfr", "uv_size") or term.meaning.log or term.meaning.stated or not raw.size:
        return False
    small = np.percentile(np.abs(raw), 90) < (3 if variable == "sfr" else 2)
    negatives = np.unique(raw[raw < 0]).size
    return small and ((negatives >= max(3, raw.size / 20)) or (variable == "o32" and term.column != "o32"))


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
            f"--unit {variable}_err=log if they are logarithms of linear errors, or --unit {variable}_err=linear."
        )
    elif negative.size > 1 and np.ptp(negative) == 0 and not term.limit_rule:
        yield (
            f"The errors {column!r} are {negative[0]:g} in several rows. If that marks upper limits, say "
            f"--limit {variable}=negative-error; if a missing error, --limit {variable}=none."
        )


def _unmarked_limits(rows: Rows) -> Iterator[str]:
    """Signs that some of the observed Lyα values are limits, which would otherwise pass for detections."""
    sources, table = rows.mapping.sources, rows.table
    terms = {name: term for name in ("lum_lya", "ew_lya") if name in sources for term in sources[name].terms}
    for variable, term in terms.items():
        cells = rows.cells(term.column)
        if term.limit_rule or term.limit_values == term.column or "<" in cells.marks:
            continue
        otherwise = "If there are no limits, say --limit lya=none."
        negative = cells.values < 0
        for column in filter(None, [term.limit_values, *term.errors]):
            if (
                negative.sum() > 1
                and np.mean(rows.cells(column).values[negative] == -cells.values[negative]) > 0.8
            ):
                yield (
                    f"Negative values of {term.column!r} equal {column!r}, so they look like upper limits. "
                    f"If so, say --limit {variable}=negative. {otherwise}"
                )
        for column in (name for name in rows.mapping.unused if table[name].ndim == 1):
            marks = []
            if table[column].dtype.kind == "U":
                pattern = r"(?i)(non?|un|not)[ _-]?detect\w*|upper[ _-]?lim\w*"
                marks = [cell for cell in np.unique(table[column]).tolist() if re.fullmatch(pattern, cell)]
            if re.fullmatch(ANY_LIMIT, key := normalise(column)) and not marks:
                is_detection = key.removeprefix("is").startswith("detect")
                off = [
                    cell
                    for cell in np.unique(words(table[column])).tolist()
                    if re.match("[0fn]($|[^a]|al)", cell)
                ]
                marks = off if is_detection else [""]
            if marks:
                rule = f"{column}={marks[0]}" if marks[0] else column
                yield f"{column!r} seems to mark upper limits. If of Lyα, say {_option('limit', 'lya', rule)}. {otherwise}"


def _sign_of_dust_correction(value: dict[str, Floats]) -> str | None:
    ratio = _finite(value["lum_halpha"] / value["lum_hbeta"])
    if ratio.size >= 5 and np.mean((ratio > 2.7) & (ratio < 3.0)) >= 0.9:
        return f"Hα/Hβ is {np.median(ratio):.2f} in nearly every row"
    for line in ("lum_halpha", "lum_hbeta"):
        excess = np.log10(value["sfr"] / value[line])
        known = np.isfinite(excess + value["ebv"])
        if known.sum() >= 5 and np.std(value["ebv"][known]) > 0.03 and np.std(excess[known]) < 0.015:
            return f"the SFR is proportional to {VARIABLES[line].label} whatever the E(B−V)"
    return None
