"""Turning a table's rows into `Galaxies`, by a mapping. A bad cell becomes a blank and a flag."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING

import numpy as np

from lyacast.arrays import Bools, Floats
from lyacast.galaxy.catalog.cells import read_cells, read_flags, words
from lyacast.galaxy.catalog.mapping import ColumnMapping, Source, Term
from lyacast.galaxy.derived import recognise_derived, with_dust
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.variables import DERIVED_COLUMN, LYA_STRENGTHS, VARIABLES
from lyacast.io.cells import Cells, as_text, is_sentinel
from lyacast.io.tables.columns import MALFORMED
from lyacast.physics.cosmology import MAX_REDSHIFT, luminosity_distance

if TYPE_CHECKING:
    from astropy.table import Table


@dataclass(frozen=True)
class Measured:
    """One variable's rows. `problems` holds the rows to flag, by the start of the flag."""

    value: Floats
    error: Floats | None = None
    limit: Bools | None = None
    problems: dict[str, Bools] = field(default_factory=dict)

    def without(self, rows: Bools, problem: str | None) -> Measured:
        if not rows.any():
            return self
        return Measured(
            np.where(rows, np.nan, self.value),
            None if self.error is None else np.where(rows, np.nan, self.error),
            None if self.limit is None else self.limit & ~rows,
            _merged(self.problems, {problem: rows} if problem else {}),
        )


def _merged(first: dict[str, Bools], second: dict[str, Bools]) -> dict[str, Bools]:
    return first | {name: rows | first.get(name, False) for name, rows in second.items()}


class Rows:
    """Some rows of a table, read by a mapping."""

    def __init__(self, table: Table, mapping: ColumnMapping) -> None:
        self.table, self.mapping = table, mapping
        self.blank = np.broadcast_to(np.nan, len(table))

    def cells(self, column: str) -> Cells:
        return read_cells(self.table[column], self.mapping.options.nulls)

    @cached_property
    def _place(self) -> tuple[Floats, Floats]:
        """Redshift and luminosity distance, each filled in from the other."""
        z, distance = (self.measure(name).value for name in ("z", "distance"))
        if "distance" in self.mapping.sources:
            grid = np.expm1(np.linspace(0, np.log1p(MAX_REDSHIFT), 4096))[:-1]
            z = np.where(np.isnan(z), np.interp(distance, luminosity_distance(grid), grid), z)
        return z, np.where(np.isnan(distance), luminosity_distance(np.where(z > 0, z, np.nan)), distance)

    def read(self, variable: str, term: Term) -> Measured:
        """One column in our unit, with its errors and limits, before any value is judged."""
        cells = self.cells(term.column)
        raw, limit = self._limits(term, cells)
        z, distance = self._place if term.meaning.needs_redshift else (self.blank, self.blank)
        value, slope = term.meaning.apply(variable, raw, z, distance)
        error = self._errors(term, cells)
        if error is not None and (own := term.error_meaning):
            relative = own.form == "relative"
            error = (
                np.log(10) * error * np.abs(value) if relative else own.apply(variable, error, z, distance)[0]
            )
        elif error is not None:
            error = error * slope
        problems = {"unreadable": cells.marks["?"]} if "?" in cells.marks else {}
        if term.meaning.needs_redshift and (lost := np.isnan(value) & ~np.isnan(raw)).any():
            problems["no_redshift_for"] = lost
        if limit is not None and term.limit_sigma and variable != "m_uv":
            error = np.where(limit, value / term.limit_sigma, self.blank if error is None else error)
        if error is not None:
            ceiling = np.abs(VARIABLES[variable].possible).max() if variable in VARIABLES else np.inf
            unusable = (error < 0) | (error > 1e3 * ceiling)
            if unusable.any():
                error = np.where(unusable, np.nan, error)
                problems["unusable_error"] = unusable & ~np.isnan(value) & (True if limit is None else ~limit)
        measured = Measured(value, error, limit, problems)
        if limit is not None and term.meaning.form in ("residual", "negated", "unsigned"):
            measured = measured.without(limit, "lower_limit")
        return measured.without(cells.marks[">"], "lower_limit") if ">" in cells.marks else measured

    def _limits(self, term: Term, cells: Cells) -> tuple[Floats, Bools | None]:
        raw, rule, marked = cells.values, term.limit_rule, cells.marks.get("<")
        if rule == "negative":
            raw, found = np.abs(raw), raw < 0
        elif rule == "negative-error":
            found = self.cells(term.errors[-1]).values < 0
        elif rule in self.table.colnames:
            found, unclear = read_flags(self.table[rule])
            for mark, rows in {"?": unclear, ">": np.asarray(self.table[rule]).astype("U1") == ">"}.items():
                if rows.any():
                    raw, cells.marks[mark] = np.where(rows, np.nan, raw), rows | cells.marks.get(mark, False)
        elif "=" in rule:
            column, _, text = rule.partition("=")
            found = np.isin(words(self.table[column]), [text.lower(), f"{text}.0"])
        elif marked is None and term.limit_values is None:
            return raw, None
        else:
            found = np.zeros(raw.size, bool)
        found = found if marked is None else found | marked
        if term.limit_values:
            limits = self.cells(term.limit_values).values
            if self.table[term.limit_values].dtype.kind == "U":  # flags, after a start that was all blank
                found = found | (read_flags(self.table[term.limit_values])[0] & np.isnan(limits))
            # Tables that mark limits by their sign also write a non-detection as 0.
            unmeasured = np.isnan(raw) | ((raw == 0) & (rule == "negative"))
            listed = ~np.isnan(limits) & (found | unmeasured)
            raw, found = np.where(listed, limits, raw), found | listed
        return raw, found & ~np.isnan(raw)

    def _errors(self, term: Term, cells: Cells) -> Floats | None:
        """One error a row, in the column's own terms: the mean of the two sides. Negative if unusable."""
        if not term.errors:
            return cells.errors
        sides = [self.cells(column).values for column in term.errors]
        if term.bounds:
            sides = [np.abs(side - cells.values) for side in sides]
        if term.error_meaning and term.error_meaning.log:
            return sides[0] if len(sides) == 1 else (sides[0] + sides[1]) / 2
        # A lower error may be written with its sign, and that of a ratio may have taken the value's.
        unusable = (sides[-1] < 0) & ((cells.values > 0) | term.meaning.log | (sides[-1] == -1))
        low, high = np.abs(sides[0]), np.abs(sides[-1])
        error = low if len(sides) == 1 else (np.fmin(low, high) + np.fmax(low, high)) / 2
        return np.where(unusable, -error, error)

    def measure(self, variable: str) -> Measured:
        """A variable, without the values that it cannot have."""
        source = self.mapping.sources.get(variable, Source(()))
        terms = [self.read(variable, term) for term in source.terms]
        if source.summed:
            return self._screen(variable, source.terms[0], reduce(_sum, terms))
        terms = [self._screen(variable, term, read) for term, read in zip(source.terms, terms, strict=True)]
        if source.constant is not None:
            terms.append(Measured(np.full(len(self.table), source.constant)))
        return reduce(_first_given, terms) if terms else Measured(self.blank)

    def _screen(self, variable: str, term: Term, measured: Measured) -> Measured:
        if variable not in VARIABLES:
            return measured.without(np.isinf(measured.value), "implausible")
        value, (low, high) = measured.value, VARIABLES[variable].possible
        outside = (value <= low if VARIABLES[variable].positive else value < low) | (value >= high)
        if measured.limit is not None and variable in LYA_STRENGTHS:
            outside |= measured.limit & (value <= 0)
        if not outside.any():
            return measured
        raw = self.cells(term.column).values
        # Where they cannot be values, 99 and a redshift of -1 are null markers too.
        null = outside & (is_sentinel(raw) | (raw == (-1 if variable == "z" else 100)))
        non_positive = outside & ~null & (value <= 0) & VARIABLES[variable].positive
        measured = measured.without(null, None).without(non_positive, "non_positive")
        return measured.without(outside & ~null & ~non_positive, "implausible")

    def galaxies(self, first_row: int) -> Galaxies:
        sources = self.mapping.sources
        with np.errstate(all="ignore"):
            found = {name: self.measure(name) for name in sources if name != "distance"}
            if "distance" in sources:
                found["z"] = replace(found.get("z", Measured(self.blank)), value=self._place[0])
        flags = {
            f"{problem}_{name}": measured.problems[problem]
            for name, measured in found.items()
            for problem in sorted(measured.problems)
            if measured.problems[problem].any()
        }
        if MALFORMED in self.table.colnames and self.table[MALFORMED].dtype.kind == "U":
            flags[MALFORMED] = np.asarray(self.table[MALFORMED] != "")
        galaxies = Galaxies(
            len(self.table),
            {name: measured.value for name, measured in found.items()},
            {name: measured.error for name, measured in found.items() if measured.error is not None},
            {name: measured.limit for name, measured in found.items() if measured.limit is not None},
            flags,
            first_row,
        )
        corrected = [name for name, source in sources.items() if any(term.corrected for term in source.terms)]
        galaxies = with_dust(galaxies, corrected) if corrected else galaxies
        if DERIVED_COLUMN not in self.mapping.used:
            return galaxies
        lists, row = np.unique(as_text(self.table[DERIVED_COLUMN]), return_inverse=True)
        named = {name: np.array([name in text.split(",") for text in lists], bool) for name in found}
        return recognise_derived(galaxies, {name: among[row] for name, among in named.items() if among.any()})


def _errors_and_limits(parts: tuple[Measured, ...]) -> tuple[list[Floats], list[Bools]]:
    """Each part's errors and limits, or none if no part has any."""
    size = parts[0].value.size
    errors = [np.full(size, np.nan) if part.error is None else part.error for part in parts]
    limits = [np.zeros(size, bool) if part.limit is None else part.limit for part in parts]
    return errors * any(p.error is not None for p in parts), limits * any(p.limit is not None for p in parts)


def _sum(first: Measured, second: Measured) -> Measured:
    errors, limits = _errors_and_limits((first, second))
    value = first.value + second.value
    # An error that only one column has is taken as that of the sum.
    error = np.where(np.isnan(errors[0] + errors[1]), np.fmax(*errors), np.hypot(*errors)) if errors else None
    limit = (limits[0] | limits[1]) & ~np.isnan(value) if limits else None
    return Measured(value, error, limit, _merged(first.problems, second.problems))


def _first_given(first: Measured, second: Measured) -> Measured:
    errors, limits = _errors_and_limits((first, second))
    given = ~np.isnan(first.value)
    value = np.where(given, first.value, second.value)
    problems = {
        name: rows & np.isnan(value) for name, rows in _merged(first.problems, second.problems).items()
    }
    return Measured(
        value,
        np.where(given, *errors) if errors else None,
        np.where(given, *limits) if limits else None,
        {name: rows for name, rows in problems.items() if rows.any()},
    )
