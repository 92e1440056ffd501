"""Finding the columns that hold a value's errors and limits."""

import math
import re
from dataclasses import dataclass, replace
from difflib import get_close_matches

import numpy as np
from astropy.table import Column, Table

from lyacast.arrays import Ints
from lyacast.errors import InputError, listing
from lyacast.galaxy.catalog import spellings
from lyacast.galaxy.catalog.cells import description, read_cells, read_flags, scalar_columns
from lyacast.galaxy.catalog.evidence import TableCounts
from lyacast.galaxy.catalog.mapping import MappedColumn
from lyacast.galaxy.catalog.options import ColumnOptions, say_limit, say_unit
from lyacast.galaxy.catalog.spellings import normalise, readings
from lyacast.galaxy.catalog.units import ColumnUnit, UnitForm, read_unit
from lyacast.galaxy.variables import LYA_STRENGTHS, VARIABLES
from lyacast.io.cells import parse_cells

LIMIT_CONVENTIONS = ("negative", "negative-error", "no-error", "none")


def find_column(wanted: str, head: Table, key: str) -> str:
    """The column that the user means, in any letter case."""
    same = [name for name in head.colnames if name.lower() == wanted.lower()]
    if wanted not in same and len(same) != 1:
        close = same or get_close_matches(wanted, head.colnames, 3)
        guess = " or ".join(map(repr, close))
        shown = f"Is {guess} meant?" if close else f"It has: {listing(head.colnames)}."
        raise InputError(f"The table has no column {wanted!r} (for {key}). {shown}")
    column = wanted if wanted in same else same[0]
    if column not in scalar_columns(head):
        raise InputError(
            f"The column {column!r} (for {key}) has an array, a coordinate or a time in each row."
        )
    return column


def _count_enclosed(*columns: Column) -> Ints:
    """The rows that have a value and both partners, and those whose partners enclose the value."""
    value, low, high = (read_cells(column).values for column in columns)
    known = np.isfinite(value + low + high)
    brighter_is_upper = (high <= value) & (value <= low) & (low < 0)
    return np.array([known.sum(), np.sum(known & ((low <= value) & (value <= high) | brighter_is_upper))])


def _count_flags(column: Column) -> Ints:
    """The cells that are not NaN, those that are no flags, and those of text that mark a limit."""
    marked, unclear = read_flags(column)
    given = np.sum(~np.isnan(np.asarray(column))) if column.dtype.kind == "f" else len(column)
    return np.array([given, unclear.sum(), marked.sum() if column.dtype.kind == "U" else 0])


@dataclass(frozen=True)
class Partners:
    """The search among one table's columns."""

    head: Table
    options: ColumnOptions
    counts: TableCounts

    def added_to(self, term: MappedColumn, *, first: bool) -> MappedColumn:
        """With its errors and limits. The user's options for them apply to a variable's first column."""
        named = self.options.columns if first else {}
        found_rule, found_values = self._find_limits(term)
        term = self._with_errors(term, named.get(f"{term.variable}_err"))
        rule, values = self.options.limits.get(term.variable), named.get(key := f"{term.variable}_limit")
        if rule is None:
            rule = found_rule
        elif rule not in LIMIT_CONVENTIONS:
            column, *test = [rule] if rule in self.head.colnames else re.split("([=<])", rule, maxsplit=1)
            if test[:1] == ["<"] and np.isnan(parse_cells(np.array(test[1:])).values[0]):
                raise InputError(
                    f"The rule {rule!r} for the limits of {term.variable} needs a number after <."
                )
            if not test and re.fullmatch(spellings.TRUE_IF_DETECTED, spellings.without_lya(column)):
                raise InputError(
                    f"{column!r} seems to mark detections, not limits. Give the cell that marks a limit, "
                    f"as in {say_limit('lya', f'{column}=0')}."
                )
            rule = "".join([find_column(column, self.head, f"the limits of {term.variable}"), *test])
        if values is not None:
            values = None if values == "none" else find_column(values, self.head, key)
        elif rule != "none" and found_values not in term.errors:
            values = found_values
        term = replace(term, limit_rule=rule, limit_values=values)
        return replace(term, limit_sigma=self.options.limit_sigma or self._stated_sigma(term))

    def _stated_sigma(self, term: MappedColumn) -> float | None:
        """How many σ the limits are, if the names or descriptions of their columns agree on it."""
        clauses = re.split("[;,]", description(self.head[term.column]))
        texts = [clause for clause in clauses if "limit" in clause.lower()]
        for column in {term.limit_values, term.limit_flags} & set(self.head.colnames) - set(term.errors):
            texts += [str(column), description(self.head[column])]
        stated = {float(number) for text in texts for number in re.findall(spellings.SAYS_SIGMA, text, re.I)}
        return stated.pop() or None if len(stated) == 1 else None

    def _with_errors(self, term: MappedColumn, said: str | None) -> MappedColumn:
        key = f"{term.variable}_err"
        if said is None:
            errors = self._find_errors(term)
        else:
            parts = [said] if said in self.head.colnames else [] if said == "none" else said.split(",", 1)
            errors = tuple(find_column(part.strip(), self.head, key) for part in parts)
        unit = self.options.units.get(key, "")
        term = replace(term, errors=errors)
        if len(errors) == 2 and self._are_bounds(term, unit):
            return replace(term, bounds=True)
        if errors and term.variable in VARIABLES:
            return replace(term, error_meaning=self._error_meaning(term, unit))
        return term

    def _matches(self, pattern: str, column: str, *also: str) -> list[str]:
        """The other columns whose names fit a pattern around this one's, with or without units."""
        keys = {name.key for name in readings(column) if len(name.key) > 1 or name.key == "z"} | {*also}
        compiled = re.compile(pattern.replace("@", f"(?:{'|'.join(keys or '@')})"))
        others = [other for other in scalar_columns(self.head) if other != column]
        return [other for other in others if any(compiled.fullmatch(name.key) for name in readings(other))]

    def _find_errors(self, term: MappedColumn) -> tuple[str, ...]:
        column = term.column
        plain = scalar_columns(self.head)
        if own := [name for name in plain if name.lower() == f"{column.lower()}_err"]:
            return (max(own, key=lambda name: name.startswith(column)),)
        for names in (f"e_{column}", f"E_{column}"), (f"b_{column}", f"B_{column}"):  # as CDS names them
            if set(names) <= set(plain):
                return names
        sigma = f"|{spellings.SIGMA}" if term.variable in spellings.TAKES_SIGMA else ""
        for patterns in (spellings.ERROR_PAIR, (spellings.ERROR + sigma,), spellings.RANGE_PAIR):
            # The longest name is the one that carries the value's whole name.
            found = [sorted(self._matches(pattern, column), key=len) for pattern in patterns]
            if all(found):
                return tuple(names[-1] for names in found)
        # A shortened name, such as EW_err, is the error of the column before it.
        short = spellings.ERROR.replace("@", f"({'|'.join(spellings.SHORT_NAMES.get(term.variable, ()))})?")
        following = plain[plain.index(column) + 1 :][:1] if term.variable in spellings.SHORT_NAMES else []
        return tuple(name for name in following if re.fullmatch(short, normalise(name)))

    def _are_bounds(self, term: MappedColumn, unit: str) -> bool:
        if unit or all(
            set(self._matches(side, term.column)) & set(term.errors) for side in spellings.ERROR_PAIR
        ):
            return unit == "bounds"
        known, enclosed = self.counts(_count_enclosed, term.column, *term.errors)
        return bool(enclosed / known >= 0.8 if known else re.search("(?i)16|68|min|inf|^b_", term.errors[0]))

    def _error_meaning(self, term: MappedColumn, given: str) -> ColumnUnit | None:
        """The errors' own unit. "dex" is a relative error, and "log" the logarithm of a linear one."""
        column, value = term.errors[0], term.meaning
        labels = (name.unit for name in readings(column)[1:] if re.search(r"[/^]|1e|sun|pc", name.unit))
        in_file = str(self.head[column].unit or "") or next(labels, "")
        if (given or in_file) == "dex" and term.variable not in ("oh", "m_uv"):
            return None if value.log else ColumnUnit(form=UnitForm.RELATIVE, text="dex")
        if given in ("log", "linear"):
            return replace(value, log=given == "log", text=f"{given} units of the value")
        if given in ("", "offsets") and (value.log or in_file in ("", str(self.head[term.column].unit))):
            return None
        try:
            own = read_unit(term.variable, given=given or in_file)
        except InputError as error:
            advice = f"Give it with {say_unit(f'{term.variable}_err', 'UNIT')}."
            raise InputError(f"For the errors {column!r}, {error}. {advice}") from None
        if value.form == UnitForm.OBSERVED and not own.form:
            own = replace(own, form=value.form)
        is_same = (own.log, own.form) == (value.log, value.form) and math.isclose(own.scale, value.scale)
        return None if is_same else own

    def _find_limits(self, term: MappedColumn) -> tuple[str, str | None]:
        """A column that flags limits, and one that holds them."""
        names, short = scalar_columns(self.head), spellings.SHORT_NAMES.get(term.variable, ())
        candidates = self._matches(spellings.LIMIT_AT_SIGMA, term.column, *short)
        candidates += self._matches(spellings.LIMIT, term.column)
        as_cds = [name for name in names if name.lower() == f"l_{term.column.lower()}"]
        # With a capital, it may as well be a luminosity.
        candidates += [name for name in as_cds if name[0] == "l" or self._holds_flags(name)]
        flags = [name for name in candidates if self._holds_flags(name)]
        if term.variable in LYA_STRENGTHS:
            shared = [name for name in names if re.fullmatch(spellings.LYA_LIMIT, normalise(name))]
            flags += filter(self._holds_flags, shared)
        values = next((name for name in candidates if name not in flags), None)
        return next(iter(flags), ""), values

    def _holds_flags(self, column: str) -> bool:
        given, unclear, marked = self.counts(_count_flags, column)
        return bool(marked or not unclear if given else re.search(r"(?i)flag|is_|^l_", column))
