"""Refusing variables that a linear fit cannot take."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.galaxy.catalog.matching import match_columns
from lyacast.galaxy.catalog.read import Catalog, ColumnOptions
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.linear.least_squares import collinear, correlations
from lyacast.galaxy.linear.terms import Term, own_columns
from lyacast.galaxy.variables import OBSERVED_LYA, VARIABLES
from lyacast.limits import check_size

if TYPE_CHECKING:
    from lyacast.galaxy.linear.sample import Sample

MAX_VARIABLES = 100


def refuse_response(catalog: Catalog, terms: Sequence[Term], response: Term) -> None:
    """Refuse a predictor that is a measurement of Lyα."""
    # The red peak's velocity may predict how much Lyα escapes, as in Yang et al. 2017.
    barred = {response.name} | set(OBSERVED_LYA) - {"v_red"}
    for term in terms:
        if barred & _meanings(catalog, term.name):
            raise _own_response(term.name)


def refuse_skewed(galaxies: Galaxies, names: Sequence[str]) -> None:
    """Refuse a column that would enter as it stands, though it spreads like a luminosity or a mass."""
    for name in names:
        values = galaxies.value(name)
        if (values := values[np.isfinite(values)]).size and values.min() > 0:
            low, median, high = np.percentile(values, [16, 50, 84])
            if high > 6 * low and values.mean() > 1.5 * median:
                raise InputError(
                    f"{name} runs from {values.min():.3g} to {values.max():.3g}, so it may belong in a power "
                    f"law. List it as log:{name}, or as linear:{name} to use it as it stands."
                )


def check_fit(sample: Sample) -> Sample:
    """Refuse a sample that least squares cannot fit and cross-validate."""
    names, count = sample.names, len(sample.terms)
    if not names:
        raise InputError("There is no variable to fit. Name some of the table's columns with --variables.")
    check_size(count, MAX_VARIABLES, "variables")
    if not sample.is_large_enough:
        raise InputError(
            f"Too few galaxies for {count} variable{'s' * (count > 1)}: a fit and its test take at least "
            f"{count + 3}, and there are {sample.describe()}. Use fewer variables or more galaxies."
        )
    for name, spread in zip([*names, sample.cuts.response.name], np.ptp(sample.data, axis=0), strict=True):
        if not spread:
            raise InputError(f"{name} is the same for every galaxy, so it cannot be in a fit. Leave it out.")
    for name in own_columns(sample.terms):
        if _copies_lya(sample, sample.values[:, names.index(name)]):
            raise _own_response(name)
    if group := collinear(sample.data[:, :-1]):
        raise InputError(
            f"The variables {', '.join(names[place] for place in group)} are collinear: one follows from the "
            "others, so their coefficients are not determined. Leave one of them out, as in "
            f"--variables {','.join(_word(term) for term in sample.terms if term.name != names[group[-1]])}"
        )
    return sample


def _word(term: Term) -> str:
    """How --variables names the term."""
    return term.name if term.name in VARIABLES else f"{'log' if term.log else 'linear'}:{term.name}"


def _meanings(catalog: Catalog, name: str) -> set[str]:
    """The variables that a column holds, by the user's mapping or going by its name."""
    if name in VARIABLES or name not in catalog.table.colnames:
        return {name}
    by_name = match_columns(catalog.table[[name]][:0], ColumnOptions())[0].sources
    return {*by_name, *(variable for variable in VARIABLES if catalog.mapping.column(variable) == name)}


def _copies_lya(sample: Sample, column: Floats) -> bool:
    """Whether a column is the response in another unit, or as a logarithm or magnitude."""
    response = sample.values[:, -1]
    forms = [response, np.log10(response)] if response.min() > 0 else [response]
    return bool(np.abs(correlations(np.column_stack([*forms, column]))[-1, :-1]).max() > 0.9999)


def _own_response(name: str) -> InputError:
    return InputError(
        f"{name} is the response, or is worked out from it, so it cannot be its own predictor. "
        "Leave it out of the variables."
    )
