"""Signs that some of the observed Lyα values are limits, which would otherwise pass for detections."""

import re
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from astropy.table import Column

from lyacast.arrays import Bools
from lyacast.galaxy.catalog import spellings
from lyacast.galaxy.catalog.cells import NO, scalar_columns, words
from lyacast.galaxy.catalog.consistency import ENOUGH_ROWS
from lyacast.galaxy.catalog.conversion import Rows
from lyacast.galaxy.catalog.evidence import Evidence
from lyacast.galaxy.catalog.mapping import ColumnMapping, MappedColumn
from lyacast.galaxy.catalog.options import say_column, say_limit
from lyacast.galaxy.catalog.spellings import ANY_LIMIT, normalise, without_lya
from lyacast.galaxy.galaxies import Galaxies
from lyacast.io.cells import YES, is_sentinel

_NO_LIMITS = f"If there are no limits, say {say_limit('lya', 'none')}."
_LIMIT_LABEL = r"(?i)(non?|un|not)[ _-]?detect\w*|upper[ _-]?lim\w*"
# How such labels start, so that a column of ids need not be searched cell by cell.
_LABEL_STARTS = np.array(["".join(start) for start in (*product("nN", "oO"), *product("uU", "nNpP"))])
_MOST_GRADES = 8  # a column with more distinct values is no flag
_DETECTION_SNR = 3
_LEAST_LIMIT_SIGMA = 0.85  # No limit is under 1σ, but tables round.


def lya_without_limits(mapping: ColumnMapping) -> list[MappedColumn]:
    """The observed Lyα columns whose limits, if there are any, some unused column might mark."""
    return [term for term in mapping.terms(["lum_lya", "ew_lya"]) if not term.limit_rule]


def _marks_limits(column: str, rule: str) -> str:
    return f"{column!r} seems to mark upper limits. If of Lyα, say {say_limit('lya', rule)}. {_NO_LIMITS}"


def unmarked_limits(rows: Rows, seen: Evidence) -> Iterator[str]:
    """The plain signs, at which any reading of the table stops."""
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
            if rule and (doubt := _plain_doubt(rows, term, column, rule, seen[term, column, "marked"])):
                yield doubt


def _plain_doubt(rows: Rows, term: MappedColumn, column: str, rule: str, seen: Evidence) -> str | None:
    """The question about a column that is named or labelled as for limits; None if its rows are measured."""
    values = rows.cells(term.column).values
    if rule == column:
        numbers = rows.cells(column).values
        if seen.totals(np.isnan(values) & (numbers > 0) & (numbers != 1)) != [0]:
            advice = say_column(f"{term.variable}_limit", column)
            return f"{column!r} seems to hold upper limits. If of Lyα, say {advice}. {_NO_LIMITS}"
    elif term.errors:
        errors = rows.cells(term.errors[-1]).values
        marked = (words(rows.table[column]) == rule.partition("=")[2].lower()) & ~np.isnan(values)
        bare, near_zero = seen.totals(
            marked & ~(errors > 0), marked & (np.abs(values) < _LEAST_LIMIT_SIGMA * errors)
        )
        if near_zero and not bare:
            return None
    return _marks_limits(column, rule)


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
    negations = seen.distinct(np.intersect1d(words(column), list(NO)), 1)
    return f"{name}={negations[0]}" if negations else None


class _Group(NamedTuple):
    """Totals over some rows' Lyα. A row's level is its value over its error or, without one, its value."""

    given: float
    bare: float  # positive, and without an error
    near_zero: float  # under 1σ, as no limit is
    total: float
    levels: float
    squares: float

    @property
    def is_level(self) -> bool:
        """Whether they are all alike, as limits are."""
        return self.given >= 3 and self.given * self.squares < 1.005 * self.levels**2

    @property
    def may_be_limits(self) -> bool:
        return bool(self.bare or (self.given and not self.near_zero))


class _Lya:
    """One column of Lyα in some rows, without those that are known to be limits."""

    def __init__(self, term: MappedColumn, rows: Rows, galaxies: Galaxies) -> None:
        self.value, error = galaxies.value(term.variable), galaxies.error(term.variable)
        self.given = np.isfinite(self.value) & ~galaxies.is_limit(term.variable)
        self.given &= ~galaxies.derived.get(term.variable, np.False_)
        self.has_error = error > 0
        self.bare = self.given & ~self.has_error & (self.value > 0)
        self.level = np.where(self.has_error, self.value / error, rows.cells(term.column).values)

    def group(self, chosen: Bools, seen: Evidence) -> _Group:
        chosen = chosen & self.given
        level, near_zero = self.level[chosen], chosen & self.has_error & (self.level < _LEAST_LIMIT_SIGMA)
        return _Group(
            *seen.totals(chosen, chosen & self.bare, near_zero, self.value[chosen], level, level**2)
        )


def hidden_limits(rows: Rows, galaxies: Galaxies, seen: Evidence, *, needs_every_row: bool) -> Iterator[str]:
    """The subtler signs, which matter only to what infers something from the Lyα.

    With `needs_every_row`, a non-detection without any limit is a doubt too.
    """
    unused = [name for name in scalar_columns(rows.table) if name in rows.mapping.unused]
    no_lya = np.isnan(galaxies.value("lum_lya")) & np.isnan(galaxies.value("ew_lya")) & needs_every_row
    no_lya &= np.isfinite(galaxies.value("z"))
    for term in lya_without_limits(rows.mapping):
        lya, here = _Lya(term, rows, galaxies), seen[term]
        doubts = [_flagged(rows, name, lya, no_lya, needs_every_row, here[name, "flags"]) for name in unused]
        doubts += [_low_snr(rows, name, lya, here[name, "S/N"]) for name in unused]
        doubts += [_holds_limits(rows, name, term, no_lya, here[name, "limits"]) for name in unused]
        doubts += _by_their_errors(term, rows, lya, no_lya, here["errors"])
        doubts.append(_piled_at_a_floor(term, rows, lya, here["floor"]))
        if here.totals(galaxies.is_limit(term.variable)) == [0]:
            yield from [doubt for doubt in doubts if doubt][:1]


def _low_snr(rows: Rows, name: str, lya: _Lya, seen: Evidence) -> str | None:
    """The doubt that a column of signal-to-noise ratios raises."""
    if not re.fullmatch(spellings.SIGNAL_TO_NOISE, without_lya(name)):
        return None
    snr = rows.cells(name).values
    unexplained = ~(snr >= _DETECTION_SNR) & (lya.bare | (lya.level > 1.5 * np.maximum(snr, 1)))
    low, others = lya.group(unexplained, seen["low"]), lya.group(~unexplained, seen["high"])
    # A bare S/N may be the continuum's, so it counts only where those rows stand out.
    stands_out = low.given >= ENOUGH_ROWS and low.is_level and not others.is_level
    is_odd = stands_out or (low.given > 0 and _names_lya(name))
    return _marks_limits(name, f"{name}<{_DETECTION_SNR}") if is_odd else None


def _names_lya(column: str) -> bool:
    return bool(re.search(spellings.NAMES_LYA, normalise(column)))


def _holds_limits(rows: Rows, name: str, term: MappedColumn, no_lya: Bools, seen: Evidence) -> str | None:
    """The doubt that a column named as limits raises, if it has numbers for rows without Lyα."""
    if not re.fullmatch(spellings.HOLDS_LIMITS, without_lya(name)):
        return None
    limits = rows.cells(name).values
    if seen.totals(no_lya & np.isfinite(limits) & (limits != 0) & (limits != 1)) == [0]:
        return None
    is_ew, is_flux = ("ew" in normalise(name), "flux" in normalise(name))
    key = f"{'ew_lya' if is_ew else 'lum_lya' if is_flux else term.variable}_limit"
    return (
        f"{name!r} has values in rows without Lyα. If those are its upper limits, in the same unit, say "
        f"{say_column(key, name)}. {_NO_LIMITS}"
    )


def _flagged(
    rows: Rows, name: str, lya: _Lya, no_lya: Bools, needs_every_row: bool, seen: Evidence
) -> str | None:
    """The doubt that a column of flags or grades raises."""
    key = without_lya(name)
    if re.fullmatch(spellings.TRUE_IF_DETECTED, key):
        meant = {*NO, "", "nan", "-", "--", "-1"}
    elif re.fullmatch(spellings.TRUE_IF_LIMIT, key):
        meant = YES
    elif re.fullmatch(spellings.QUALITY, key):
        meant = set()
    else:
        return _of_any_name(rows.table[name], lya, seen)
    cells = words(rows.table[name])
    labels = [
        text for text in np.unique(cells).tolist() if text in meant or re.match(spellings.NOT_DETECTED, text)
    ]
    marked, labels = np.isin(cells, labels), seen["labels"].distinct(labels, _MOST_GRADES)
    unmeasured, unmarked = seen.totals(marked & no_lya, ~marked)
    faintest = _faintest_grade(
        cells, lya, seen["grades"], names_lya=(needs_every_row or _names_lya(name)) and not labels
    )
    if lya.group(marked, seen["marked"]).may_be_limits and (unmarked or any(labels)):
        return _marks_limits(name, f"{name}={','.join(label.rstrip('.') for label in labels)}")
    if unmeasured and unmarked:
        return (
            f"{name!r} marks non-detections that have no Lyα limit, and leaving them out would bias the "
            f"result. Name a column of their limits, as with {say_column('ew_lya_limit', 'COLUMN')}, or give "
            f"the cut that the others passed with `min_ew=` or `min_flux=`. {_NO_LIMITS}"
        )
    return None if faintest is None else _marks_limits(name, f"{name}={faintest}")


def _of_any_name(column: Column, lya: _Lya, seen: Evidence) -> str | None:
    """The doubt that a column raises by how it divides the rows, though its name says nothing."""
    cells = np.asarray(column)[lya.given]
    # Most columns have too many values to be flags, which their first rows soon show.
    for some in cells[:100], cells:
        if len(seen["variety"].distinct(np.unique(some).astype(str), _MOST_GRADES + 1)) > _MOST_GRADES:
            return None
    faintest = _faintest_grade(words(column), lya, seen["grades"], names_lya=False, fewest=ENOUGH_ROWS)
    return None if faintest is None else _marks_limits(column.name, f"{column.name}={faintest}")


def _faintest_grade(
    cells: np.ndarray, lya: _Lya, seen: Evidence, *, names_lya: bool, fewest: int = 1
) -> str | None:
    """The grade with the least Lyα, if its rows are all alike, or if no errors show them to be measured."""
    grades = seen.distinct(cells[lya.given], _MOST_GRADES + 1)
    groups = {grade: lya.group(cells == grade, seen[grade]) for grade in grades}
    if not 1 < len(grades) <= _MOST_GRADES:
        return None
    has_no_errors = all(group.bare == group.given for group in groups.values())
    grade = min(grades, key=lambda grade: groups[grade].total / groups[grade].given)
    faintest = groups.pop(grade)
    others_vary = any(group.given >= 3 and not group.is_level for group in groups.values())
    stands_out = faintest.given >= fewest and faintest.is_level and others_vary
    is_said = (names_lya and has_no_errors) or re.match(spellings.NOT_DETECTED, grade)
    return grade.rstrip(".") if (stands_out or is_said) and faintest.may_be_limits else None


def _piled_at_a_floor(term: MappedColumn, rows: Rows, lya: _Lya, seen: Evidence) -> str | None:
    """The doubt that many rows raise by sharing the least value, as they would a survey's one limit."""
    raw = rows.cells(term.column).values
    least = seen.distinct(raw[lya.given], ENOUGH_ROWS)
    size, not_positive = seen.totals(lya.given, lya.given & (lya.value <= 0))
    (count,) = seen[least[0]].totals(lya.given & (raw == least[0])) if least else (0,)
    if not_positive or len(least) < ENOUGH_ROWS or count < max(ENOUGH_ROWS, size / 4):
        return None
    return (
        f"{term.column!r} is exactly {least[0]:g}, its least value, in {count:,.0f} rows. If those are upper "
        f"limits, say {say_limit('lya', f'{term.column}<{(least[0] + least[1]) / 2:g}')}. {_NO_LIMITS}"
    )


def _by_their_errors(term: MappedColumn, rows: Rows, lya: _Lya, no_lya: Bools, seen: Evidence) -> list[str]:
    name, column, doubts = term.variable, term.column, []
    bare, measured = seen.totals(lya.bare, lya.given & lya.has_error)
    if bare and measured:
        doubts.append(
            f"{column!r} has no error in {bare:,.0f} rows, where others have one. If those are upper limits, "
            f"say {say_limit(name, 'no-error')}. {_NO_LIMITS}"
        )
    negative, others = lya.group(lya.value < 0, seen["negative"]), lya.group(lya.value > 0, seen["positive"])
    is_significant = negative.near_zero >= ENOUGH_ROWS and -negative.levels > 0.9 * negative.given
    if is_significant and negative.is_level and others.given >= 3 and not others.is_level:
        doubts.append(
            f"Negative values of {column!r} are all the same multiple of their errors, so they look like "
            f"upper limits. If so, say {say_limit(name, 'negative')}. {_NO_LIMITS}"
        )
    if len(term.errors) == 1:
        errors = rows.cells(term.errors[0]).values
        only_error = no_lya & (errors > 0) & ~is_sentinel(errors)
        blank, zero = seen["alone"].totals(only_error, lya.given & lya.has_error & (lya.value == 0))
        if blank or (zero >= max(3, measured / 5) and others.given and not negative.given):
            doubts.append(
                f"In {blank + zero:,.0f} rows {term.errors[0]!r} has a value and {column!r} is blank or 0. "
                f"If it holds their upper limits, say {say_column(f'{name}_limit', term.errors[0])}. "
                f"{_NO_LIMITS}"
            )
    return doubts
