"""Doubts that arise only from comparing a table's columns with one another."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np

from lyacast.galaxy.catalog.conversion import Rows
from lyacast.galaxy.catalog.evidence import Evidence
from lyacast.galaxy.catalog.foreground import is_bare_ebv
from lyacast.galaxy.catalog.options import say_column, say_unit
from lyacast.galaxy.catalog.units import LINES
from lyacast.galaxy.variables import NEBULAR_LINES, VARIABLES

ENOUGH_ROWS = 5
_GALACTIC_EBV = (0.002, 0.1)  # where the Milky Way's lies in extragalactic fields


def compare_columns(rows: Rows, seen: Evidence) -> tuple[list[str], tuple[str, ...]]:
    """Reasons to stop, and notes."""
    problems = [*_wrong_scales(rows, seen["scales"]), *_false_redshift(rows, seen["redshifts"])]
    problems += _foreground_doubts(rows, seen["foreground"])
    lines = rows.mapping.terms(NEBULAR_LINES)
    undeclared = rows.mapping.options.dust_corrected is None and not any(term.corrected for term in lines)
    if not (undeclared and (signs := list(_signs_of_dust_correction(rows, seen["dust"])))):
        return problems, ()
    text, yes = f"The lines look corrected for dust: {signs[0]}.", "`ColumnOptions(dust_corrected=True)`"
    # Under our own names they are uncorrected by definition, and a model may well have no dust.
    if all(term.has_own_name for term in lines):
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
        if name == "lum_lya" and str(column).lower() != name:
            excess = widths / rows.value("ew_lya")
            # An EW in the wrong frame is for `check_lya` to find, which can say so.
            excess[
                np.isinf(excess) | (excess < 0) | (excess < 1) & (excess * (1 + rows.value("z")) > 0.5)
            ] = np.nan
            is_odd = _lies_outside(excess, 1 / 7, 7, seen["EW"])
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


def _foreground_doubts(rows: Rows, seen: Evidence) -> Iterator[str]:
    mapping, options = rows.mapping, rows.mapping.options
    fluxes = [term.column for term in mapping.terms(mapping.sources) if term.meaning.is_observed_light]
    if options.deredden and not (fluxes and "ebv_mw" in mapping.sources):
        yield (
            "`ColumnOptions(deredden=True)` needs fluxes or apparent magnitudes, and the Milky Way's E(B−V), "
            f"as from {say_column('ebv_mw', 'COLUMN')}. Luminosities and M(UV) are taken as corrected."
        )
    elif "ebv_mw" in mapping.sources:
        if fluxes and options.deredden is None:
            yield (
                "The table has the Milky Way's E(B−V). Say `ColumnOptions(deredden=True)` to correct fluxes "
                f"such as {fluxes[0]!r} for it, or `ColumnOptions(deredden=False)` if that has been done."
            )
        return
    for term in mapping.terms(["ebv"]):
        if is_bare_ebv(term.column) and not term.errors and "ebv" not in options.columns:
            ebv = rows.cells(term.column).values
            size, low = seen.totals(np.isfinite(ebv), (ebv > _GALACTIC_EBV[0]) & (ebv < _GALACTIC_EBV[1]))
            if size >= 3 and low >= 0.9 * size:
                yield (
                    f"{term.column!r} is small in every row, as the Milky Way's reddening is. If it is "
                    f"that, say {say_column('ebv_mw', term.column)}; if the galaxies' own, "
                    f"{say_column('ebv', term.column)}."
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
