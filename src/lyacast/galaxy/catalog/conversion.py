"""Turning a table's rows into `Galaxies`, by a mapping. A bad cell becomes a blank and a flag."""

from dataclasses import replace
from functools import cached_property, reduce
from itertools import permutations

import numpy as np
from astropy.table import Table

from lyacast.arrays import Bools, Floats, Ints
from lyacast.galaxy.catalog.cells import NO, read_cells, read_flags, words
from lyacast.galaxy.catalog.foreground import dereddened
from lyacast.galaxy.catalog.labels import summary_rows
from lyacast.galaxy.catalog.mapping import ColumnMapping, MappedColumn, Source
from lyacast.galaxy.catalog.units import NEGATED, ZERO_IS_LOCAL, UnitForm
from lyacast.galaxy.derived import fuv_from_m_uv, recognise_derived, with_dust
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.variables import DERIVED_COLUMN, LYA_STRENGTHS, VARIABLES
from lyacast.io.cells import SMALL_MARKERS, Cells, as_text, is_among, is_sentinel, parse_cells
from lyacast.io.redshift_columns import is_placeholder
from lyacast.io.tables.columns import MALFORMED
from lyacast.physics.cosmology import MAX_REDSHIFT, luminosity_distance

SUMMARY_ROW, NOT_JOINED = "summary_row", "not_joined"
# How far a limit over its error may lie from a whole number of σ, since tables round both.
_ROUNDING = 0.12
_LEAST_MARKER = 99


class Rows:
    """Some rows of a table, read by a mapping. Each column is read once, for the checks and the result.

    Attributes:
        summaries: the rows that sum up others, and so are read as blank; None if there are none.
        places: the row of a joined table that each has, or -1; None without a join.
    """

    def __init__(self, table: Table, mapping: ColumnMapping, places: Ints | None = None) -> None:
        self.table, self.mapping, self.size, self.places = table, mapping, len(table), places
        self.summaries = None if mapping.options.keep_summaries else summary_rows(table, mapping.labels)
        self._cells: dict[str, Cells] = {}
        self._read: dict[MappedColumn, Galaxies] = {}
        self._screened: dict[str, Galaxies] = {}

    def cells(self, column: str) -> Cells:
        if column not in self._cells:
            cells = read_cells(self.table[column], self.mapping.options.nulls)
            if self.summaries is not None:
                marks = {mark: rows & ~self.summaries for mark, rows in cells.marks.items()}
                cells = Cells(np.where(self.summaries, np.nan, cells.values), marks, cells.errors)
            self._cells[column] = cells
        return self._cells[column]

    def read(self, term: MappedColumn) -> Galaxies:
        """One column in our unit, with its errors and limits, before any value is judged."""
        if term not in self._read:
            self._read[term] = self._converted(term)
            if self.mapping.options.deredden and term.meaning.is_observed_light:
                self._read[term] = dereddened(self._read[term], self.value("ebv_mw"), self._place[0])
        return self._read[term]

    def variable(self, name: str) -> Galaxies:
        """One variable, without the values that it cannot have."""
        if name not in self._screened:
            source = self.mapping.sources.get(name, Source(()))
            if source.summed:
                parts = [self._screen(source.terms[0], reduce(_sum, map(self.read, source.terms)))]
            else:
                parts = [self._screen(term, self.read(term)) for term in source.terms]
            if source.constant is not None:
                parts.append(Galaxies(self.size, {name: np.full(self.size, source.constant)}))
            self._screened[name] = reduce(_first_given, parts) if parts else Galaxies(self.size, {})
        return self._screened[name]

    def value(self, name: str) -> Floats:
        return self.variable(name).value(name)

    @cached_property
    def continuum(self) -> Floats:
        """erg/s/Å in the FUV."""
        luminosity = self.value("lum_fuv")
        return np.where(np.isnan(luminosity), fuv_from_m_uv(self.value("m_uv")), luminosity)

    @cached_property
    def _place(self) -> tuple[Floats, Floats]:
        """Redshift and luminosity distance, each filled in from the other."""
        z, distance = self.value("z"), self.value("distance")
        if "distance" in self.mapping.sources:
            grid = np.expm1(np.linspace(0, np.log1p(MAX_REDSHIFT), 4096))[:-1]
            z = np.where(np.isnan(z), np.interp(distance, luminosity_distance(grid), grid), z)
        return z, np.where(np.isnan(distance), luminosity_distance(np.where(z > 0, z, np.nan)), distance)

    def _converted(self, term: MappedColumn) -> Galaxies:
        name, meaning = term.variable, term.meaning
        raw, marks = self._marked(term)
        if NEGATED in meaning.words:
            raw, marks = self._with_emission_positive(term, raw, marks)
        place = self._place if meaning.needs_redshift else (np.array(np.nan), np.array(np.nan))
        value, slope = meaning.apply(name, raw, *place)
        error, limit = self._errors(term), marks.get("<")
        if error is not None and (own := term.error_meaning):
            is_relative = own.form == UnitForm.RELATIVE
            error = np.log(10) * error * np.abs(value) if is_relative else own.apply(name, error, *place)[0]
        elif error is not None:
            error = error * slope
        flags = {f"unreadable_{name}": marks["?"]} if "?" in marks else {}
        if meaning.needs_redshift:
            flags[f"no_redshift_for_{name}"] = np.isnan(value) & ~np.isnan(raw)
        if limit is not None and term.limit_sigma and name != "m_uv":
            error = np.where(limit, value / term.limit_sigma, np.nan if error is None else error)
        elif limit is not None and error is not None and name in LYA_STRENGTHS:
            # Any other error beside a limit, such as the limit again, does not say how many σ the limit is.
            is_noise = _whole_sigmas(value, error) > 1
            error = np.where(limit & ~is_noise, np.nan, error)
        if error is not None:
            ceiling = np.abs(VARIABLES[name].possible).max() if name in VARIABLES else np.inf
            if (unusable := (error < 0) | (error > 1e3 * ceiling)).any():
                error = np.where(unusable, np.nan, error)
                flags[f"unusable_error_{name}"] = unusable & ~np.isnan(value) & ~marks.get("<", np.False_)
        errors, limits = {} if error is None else {name: error}, {} if limit is None else {name: limit}
        read = Galaxies(self.size, {name: value}, errors, limits, flags)
        if limit is not None and meaning.reverses_order:
            read = _dropped(read, limit, "lower_limit")
        return _dropped(read, marks[">"], "lower_limit") if ">" in marks else read

    def _marked(self, term: MappedColumn) -> tuple[Floats, dict[str, Bools]]:
        """The column's numbers, and the `Cells.marks` that they, the rule and the partner columns give."""
        cells, rule = self.cells(term.column), term.limit_rule
        raw, marks = self._without_placeholders(term), dict(cells.marks)
        if rule == "negative":
            raw, found = np.abs(raw), raw < 0
        elif rule == "negative-error":
            found = self.cells(term.errors[-1]).values < 0 if term.errors else np.zeros(self.size, bool)
        elif rule == "no-error":
            found = self._lacks_error(term) & (raw > 0 if NEGATED not in term.meaning.words else raw != 0)
        elif rule in self.table.colnames:
            found, unclear = read_flags(self.table[rule])
            for mark, rows in {"?": unclear, ">": np.asarray(self.table[rule]).astype("U1") == ">"}.items():
                raw, marks[mark] = np.where(rows, np.nan, raw), rows | marks.get(mark, False)
        elif rule != term.limit_flags:
            found = self._passing(term.limit_flags, rule.removeprefix(term.limit_flags))
        elif "<" in marks or term.limit_values:
            found = np.zeros(self.size, bool)
        else:
            return raw, marks
        found = found | marks.get("<", False)
        if term.limit_values:
            limits = self.cells(term.limit_values).values
            if self.table[term.limit_values].dtype.kind == "U":  # flags, where the user named the column
                found = found | (read_flags(self.table[term.limit_values])[0] & np.isnan(limits))
            # Tables that mark limits by their sign also write a non-detection as 0.
            unmeasured = np.isnan(raw) | (
                (raw == 0) & (rule == "negative" or term.limit_values in term.errors)
            )
            listed = ~np.isnan(limits) & (found | unmeasured)
            raw, found = np.where(listed, limits, raw), found | listed
        return raw, marks | {"<": found & ~np.isnan(raw)}

    def _passing(self, column: str, test: str) -> Bools:
        """The rows whose cell is "=A,B", any of those texts, or "<3", blank or below that number."""
        if test[0] == "<":
            return ~(self.cells(column).values >= parse_cells(np.array([test[1:]])).values[0])
        texts = {text.rstrip(".") for text in (test[1:].lower(), *test[1:].lower().split(","))}
        texts |= NO if "0" in texts else set()
        return np.isin(words(self.table[column]), [text + end for text in texts for end in ("", ".", ".0")])

    def _without_placeholders(self, term: MappedColumn) -> Floats:
        """The column's numbers, without a redshift of 0, or a 99 that no error shows to be a measurement."""
        cells = self.cells(term.column)
        raw = cells.values
        if term.variable == "z":
            is_local = (raw == 0) & (ZERO_IS_LOCAL in term.meaning.words)
            return np.where(is_placeholder(raw) & ~is_local, np.nan, raw)
        if term.errors and term.variable in LYA_STRENGTHS:
            is_blank = raw == self.cells(term.errors[-1]).values
            is_blank[is_blank] = is_among(raw[is_blank], SMALL_MARKERS)
            raw = np.where(is_blank, np.nan, raw)
        if not (term.errors or cells.errors is not None) or not (suspect := raw >= _LEAST_MARKER).any():
            return raw
        suspect[suspect] = is_sentinel(raw[suspect])
        if not suspect.any():
            return raw
        errors = self.cells(term.errors[-1]).values if term.errors else cells.errors
        is_bare = (
            self._lacks_error(term) & (term.variable in LYA_STRENGTHS) & ~cells.marks.get("<", np.False_)
        )
        is_doubled = errors == raw if term.bounds else is_sentinel(np.asarray(errors))
        return np.where(suspect & (is_bare | is_doubled), np.nan, raw)

    def _with_emission_positive(
        self, term: MappedColumn, raw: Floats, marks: dict[str, Bools]
    ) -> tuple[Floats, dict[str, Bools]]:
        """Turn the sign, and with it >-5 into <5. Any other upper limit is one on the line's strength."""
        none = np.zeros(self.size, bool)
        below = self.cells(term.column).marks.get("<", none) & (raw < 0)
        limit = marks.get("<", none) & ~below | marks.get(">", none) & (raw < 0)
        turned = {"<": limit, ">": below | marks.get(">", none) & ~limit}
        return np.where(limit, np.abs(raw), -raw), marks | turned

    def _lacks_error(self, term: MappedColumn) -> Bools:
        """The rows whose error is blank, zero or negative."""
        errors = self._errors(term)
        return np.ones(self.size, bool) if errors is None else ~(errors > 0)

    def _errors(self, term: MappedColumn) -> Floats | None:
        """One error a row, in the column's own terms: the mean of the two sides. Negative if unusable."""
        cells = self.cells(term.column)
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

    def _screen(self, term: MappedColumn, read: Galaxies) -> Galaxies:
        name, value = term.variable, read.value(term.variable)
        if name not in VARIABLES:
            return _dropped(read, np.isinf(value), "implausible")
        (low, high), positive = VARIABLES[name].possible, VARIABLES[name].positive
        outside = (value <= low if positive else value < low) | (value >= high)
        if name in LYA_STRENGTHS:
            outside |= read.is_limit(name) & (value <= 0)
        if not outside.any():
            return read
        raw = self.cells(term.column).values
        # Where they cannot be values, 99 and 100 are null markers too.
        null = outside & (is_sentinel(raw) | (raw == 100))
        non_positive = outside & ~null & (value <= 0) & positive
        read = _dropped(read.without({name: null}), non_positive, "non_positive")
        return _dropped(read, outside & ~null & ~non_positive, "implausible")

    def galaxies(self, first_row: int) -> Galaxies:
        sources = self.mapping.sources
        with np.errstate(all="ignore"):
            parts = [self.variable(name) for name in sources if name not in ("distance", "ebv_mw")]
            if "distance" in sources:
                parts.append(Galaxies(self.size, {"z": self._place[0]}))
        galaxies = Galaxies(self.size, {}, first_row=first_row)
        for part in parts:
            galaxies.values.update(part.values)
            galaxies.errors.update(part.errors)
            galaxies.upper_limits.update(part.upper_limits)
            galaxies.flags.update({flag: rows for flag, rows in part.flags.items() if rows.any()})
        _share_limits(galaxies)
        if MALFORMED in self.table.colnames and self.table[MALFORMED].dtype.kind == "U":
            galaxies.flags[MALFORMED] = as_text(self.table[MALFORMED]) != ""
        if self.places is not None and (unjoined := self.places < 0).any():
            galaxies.flags[NOT_JOINED] = unjoined
        if self.summaries is not None:
            galaxies = galaxies.set_aside(self.summaries, SUMMARY_ROW)
        if corrected := {term.variable for term in self.mapping.terms(sources) if term.corrected}:
            galaxies = with_dust(galaxies, sorted(corrected))
        if not (listing := [name for name in self.mapping.used if name.lower() == DERIVED_COLUMN]):
            return galaxies
        lists, row = np.unique(as_text(self.table[listing[0]]), return_inverse=True)
        named = {name: np.array([name in text.split(",") for text in lists], bool) for name in sources}
        return recognise_derived(galaxies, {name: among[row] for name, among in named.items() if among.any()})


def _share_limits(galaxies: Galaxies) -> None:
    """Where Lyα was not detected, its other measures are limits too, unless they have errors of their own."""
    for marked, other in permutations(sorted(galaxies.values.keys() & set(LYA_STRENGTHS)), 2):
        if marked != "fesc_lya" and marked in galaxies.upper_limits:
            rows = galaxies.is_limit(marked) & ~galaxies.is_limit(other)
            if (rows := rows & (galaxies.values[other] > 0) & (galaxies.error(other) == 0)).any():
                noise = galaxies.values[other] * galaxies.errors.get(marked, np.nan) / galaxies.values[marked]
                galaxies.errors[other] = np.where(rows, noise, galaxies.errors.get(other, np.nan))
                galaxies.upper_limits[other] = galaxies.is_limit(other) | rows


def _whole_sigmas(value: Floats, error: Floats) -> Floats:
    """Each value over its error where that is a whole number from 1 to 10, as a limit's is; otherwise 0."""
    ratio = np.abs(value) / error
    whole = np.rint(ratio)
    return np.where((np.abs(ratio - whole) <= _ROUNDING * whole) & (whole <= 10), whole, 0)


# The functions below take and give `Galaxies` of one variable.


def _merged(first: dict[str, Bools], second: dict[str, Bools]) -> dict[str, Bools]:
    return first | {name: rows | first.get(name, False) for name, rows in second.items()}


def _dropped(read: Galaxies, rows: Bools, problem: str) -> Galaxies:
    if not rows.any():
        return read
    (name,) = read.values
    return replace(read.without({name: rows}), flags=_merged(read.flags, {f"{problem}_{name}": rows}))


def _sum(first: Galaxies, second: Galaxies) -> Galaxies:
    (name,) = first.values
    value = first.values[name] + second.values[name]
    total = Galaxies(first.size, {name: value}, flags=_merged(first.flags, second.flags))
    if first.errors or second.errors:
        one, other = (part.errors.get(name, np.nan) for part in (first, second))
        # An error that only one column has is taken as that of the sum.
        total.errors[name] = np.where(np.isnan(one + other), np.fmax(one, other), np.hypot(one, other))
    if first.upper_limits or second.upper_limits:
        total.upper_limits[name] = (first.is_limit(name) | second.is_limit(name)) & ~np.isnan(value)
    return total


def _first_given(first: Galaxies, second: Galaxies) -> Galaxies:
    (name,) = first.values
    both = first.overlaid(second, {name: np.isnan(first.values[name])})
    blank = np.isnan(both.values[name])
    return replace(
        both, flags={flag: rows & blank for flag, rows in _merged(first.flags, second.flags).items()}
    )
