"""Refusing a sample that a linear fit cannot take."""

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.galaxy.linear.least_squares import collinear, correlations
from lyacast.galaxy.linear.sample import FitSample, own_response_error
from lyacast.galaxy.linear.terms import LinearTerm, own_columns
from lyacast.galaxy.variables import VARIABLES
from lyacast.limits import check_size

MAX_VARIABLES = 100


def check_fit(sample: FitSample) -> None:
    """Refuse a sample that least squares cannot fit and cross-validate."""
    names, count = sample.names, len(sample.terms)
    if not names:
        raise InputError("There is no variable to fit. Name some of the table's columns with `variables=`.")
    check_size(count, MAX_VARIABLES, "variables")
    if not sample.is_large_enough:
        noun = "variables" if count > 1 else "variable"
        raise InputError(
            f"Too few galaxies for {count} {noun}: a fit and its test take at least "
            f"{count + 3}, and there are {sample.describe()}. Use fewer variables or more galaxies."
        )
    for name, spread in zip([*names, sample.cuts.response.name], np.ptp(sample.data, axis=0), strict=True):
        if not spread:
            raise InputError(f"{name} is the same for every galaxy, so it cannot be in a fit. Leave it out.")
    for name in own_columns(sample.terms):
        if _copies_lya(sample, sample.values[:, names.index(name)]):
            raise own_response_error(name)
    if group := collinear(sample.data[:, :-1]):
        others = ",".join(_word(term) for term in sample.terms if term.name != names[group[-1]])
        raise InputError(
            f"The variables {', '.join(names[place] for place in group)} are collinear: one follows from the "
            "others, so their coefficients are not determined. Leave one of them out, as in "
            f"`variables={others!r}`"
        )


def _word(term: LinearTerm) -> str:
    """How `variables=` names the term."""
    return term.name if term.name in VARIABLES else f"{'log' if term.log else 'linear'}:{term.name}"


def _copies_lya(sample: FitSample, column: Floats) -> bool:
    """Whether a column is the response in another unit, or as a logarithm or magnitude."""
    response = sample.values[:, -1]
    forms = [response, np.log10(response)] if response.min() > 0 else [response]
    return bool(np.abs(correlations(np.column_stack([*forms, column]))[-1, :-1]).max() > 0.9999)
