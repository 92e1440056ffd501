"""Finding the columns that hold a value's errors and limits."""

from __future__ import annotations

import re
from dataclasses import replace
from difflib import get_close_matches
from typing import TYPE_CHECKING

import numpy as np

from lyacast.errors import InputError, listing
from lyacast.galaxy.catalog import spellings
from lyacast.galaxy.catalog.cells import read_cells, read_flags
from lyacast.galaxy.catalog.mapping import Term
from lyacast.galaxy.catalog.options import ColumnOptions
from lyacast.galaxy.catalog.spellings import normalise, readings
from lyacast.galaxy.catalog.units import Meaning, read_meaning
from lyacast.galaxy.variables import LYA_STRENGTHS, VARIABLES

if TYPE_CHECKING:
    from astropy.table import Table

LIMIT_CONVENTIONS = ("negative", "negative-error", "none")


def find_column(wanted: str, head: Table, key: str) -> str:
    """The column that the user means, in any letter case."""
    same = [name for name in head.colnames if name.lower() == wanted.lower()]
    if wanted not in same and len(same) != 1:
        close = same or get_close_matches(wanted, head.colnames, 3)
        guess = " or ".join(map(repr, close))
        shown = f"Is {guess} meant?" if close else f"It has: {listing(head.colnames)}."
        raise InputError(f"The table has no column {wanted!r} (for {key}). {shown}")
    column = wanted if wanted in same else same[0]
    if head[column].ndim > 1:
        raise InputError(f"The column {column!r} (for {key}) has an array in each row, not one value.")
    return column


def unit_in_file(head: Table, column: str) -> str:
    return str(head[column].unit or "")


def with_partners(variable: str, term: Term, head: Table, options: ColumnOptions, *, first: bool) -> Term:
    """A term with its errors and limits. The user's options for them apply to a variable's first column."""
    named = {key: text for key, text in options.columns.items() if first}
    if (text := named.get(f"{variable}_err")) is None:
        errors = _find_errors(variable, term.column, head)
    else:
        parts = [text] if text in head.colnames else [] if text == "none" else text.split(",", 1)
        errors = tuple(find_column(part.strip(), head, f"{variable}_err") for part in parts)
    unit = options.units.get(f"{variable}_err", "")
    term = replace(
        term, errors=errors, bounds=len(errors) == 2 and _are_bounds(term.column, errors, head, unit)
    )
    if errors and variable in VARIABLES and not term.bounds:
        term = replace(term, error_meaning=_error_meaning(variable, term, head, unit))

    rule, values = options.limits.get(variable), named.get(f"{variable}_limit")
    found_rule, found_values, sigma = _find_limits(variable, term.column, head)
    if rule is not None and rule not in LIMIT_CONVENTIONS and rule not in head.colnames:
        column, equals, text = rule.partition("=")
        rule = find_column(column, head, f"--limit {variable}") + equals + text
    if values is not None:
        found_values = None if values == "none" else find_column(values, head, f"{variable}_limit")
    rule = found_rule if rule is None else rule
    if rule == "none" or found_values in errors:
        found_values = None if values is None else found_values
    return replace(term, limit_rule=rule, limit_values=found_values, limit_sigma=options.limit_sigma or sigma)


def _matches(pattern: str, column: str, head: Table) -> dict[str, re.Match[str]]:
    """The other columns whose names fit a pattern around this one's, with or without units."""
    keys = "|".join({name.key for name in readings(column) if len(name.key) > 1 or name.key == "z"} or {"@"})
    compiled = re.compile(pattern.replace("@", f"(?:{keys})"))
    return {
        other: found
        for other in head.colnames
        if other != column and head[other].ndim == 1
        for name in readings(other)
        if (found := compiled.fullmatch(name.key))
    }


def _find_errors(variable: str, column: str, head: Table) -> tuple[str, ...]:
    if f"{column}_err" in head.colnames:
        return (f"{column}_err",)
    for pair in (f"e_{column}", f"E_{column}"), (f"b_{column}", f"B_{column}"):  # as CDS names them
        if set(pair) <= set(head.colnames):
            return pair
    single = spellings.ERROR + f"|{spellings.SIGMA}" * (variable in spellings.TAKES_SIGMA)
    for patterns in (spellings.ERROR_PAIR, (single,), spellings.RANGE_PAIR):
        # The longest name is the one that carries the value's whole name.
        found = [sorted(_matches(pattern, column, head), key=len) for pattern in patterns]
        if all(found):
            return tuple(names[-1] for names in found)
    return ()


def _are_bounds(column: str, errors: tuple[str, ...], head: Table, unit: str) -> bool:
    if unit or all(_matches(pattern, column, head).keys() & errors for pattern in spellings.ERROR_PAIR):
        return unit == "bounds"
    value, low, high = (read_cells(head[name]).values for name in (column, *errors))
    known = np.isfinite(value + low + high)
    if not known.any():
        return bool(re.search("16|68|min|^b_", errors[0]))
    brighter_is_upper = (high <= value) & (value <= low) & (low < 0)
    return bool(np.mean(((low <= value) & (value <= high) | brighter_is_upper)[known]) >= 0.8)


def _error_meaning(variable: str, term: Term, head: Table, given: str) -> Meaning | None:
    """The errors' own unit. "dex" is a relative error, and "log" the logarithm of a linear one."""
    column, value = term.errors[0], term.meaning
    label = next((name.unit for name in readings(column)[1:] if re.search(r"[/^]|1e|sun|pc", name.unit)), "")
    in_file = unit_in_file(head, column) or label
    if (given or in_file) == "dex" and variable not in ("oh", "m_uv"):
        return None if value.log else Meaning(form="relative", text="dex")
    if given in ("log", "linear"):
        return replace(value, log=given == "log", text=f"{given} units of the value")
    if given in ("", "offsets") and (value.log or not in_file or in_file == unit_in_file(head, term.column)):
        return None
    try:
        own = read_meaning(variable, log=False, implied="", in_file="", given=given or in_file)
    except InputError as error:
        raise InputError(
            f"For the errors {column!r}, {error}. Give it with --unit {variable}_err=UNIT."
        ) from None
    own = replace(own, form=own.form or ("observed" if value.form == "observed" else ""))
    return None if (own.log, own.scale, own.form) == (value.log, value.scale, value.form) else own


def _find_limits(variable: str, column: str, head: Table) -> tuple[str, str | None, float | None]:
    """A column that flags limits, one that holds them, and the σ in that one's name."""
    at_sigma = _matches(spellings.LIMIT_AT_SIGMA, column, head)
    candidates = [*at_sigma, *_matches(spellings.LIMIT, column, head)]
    candidates += [name for name in head.colnames if name == f"l_{column}"]  # as CDS names it
    flags = [name for name in candidates if name not in at_sigma and _holds_flags(head, name)]
    if variable in LYA_STRENGTHS:
        shared = [name for name in head.colnames if re.fullmatch(spellings.LYA_LIMIT, normalise(name))]
        flags += [name for name in shared if _holds_flags(head, name)]
    values = next((name for name in candidates if name not in flags), None)
    return next(iter(flags), ""), values, float(at_sigma[values][1]) if values in at_sigma else None


def _holds_flags(head: Table, column: str) -> bool:
    marked, unclear = read_flags(head[column])
    is_blank = head[column].dtype.kind == "f" and np.isnan(head[column]).all()
    if is_blank:  # so far; then only the name can tell
        return bool(re.search(r"(?i)flag|is_|^l_", column))
    return not unclear.any() or (head[column].dtype.kind == "U" and bool(marked.any()))
