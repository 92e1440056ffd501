"""Least squares with an intercept, for many resamplings or folds at once.

`data` has shape (..., galaxies, variables + 1), with the response in its last column. Columns are
standardised first, so luminosities of 1e42 and fractions of 0.1 can stand side by side.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from lyacast.arrays import Floats, Ints

# A variable is collinear when the others give it to within this share of its own spread. Identities among
# printed columns, such as O32 = [O III] / [O II], hold only to their rounding.
COLLINEAR_SHARE = 0.005


def rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))


def r_squared(observed: Floats, predicted: Floats) -> float:
    """NaN when the observed values do not vary."""
    return float(1 - np.mean((observed - predicted) ** 2) / np.var(observed)) if np.ptp(observed) else np.nan


def standardised(data: Floats) -> Floats:
    """Columns of mean 0 and length 1; a constant one becomes 0."""
    centred = data - data.mean(axis=-2, keepdims=True)
    lengths = np.linalg.norm(centred, axis=-2, keepdims=True)
    return centred / np.where(np.ptp(data, axis=-2, keepdims=True) > 0, lengths, np.inf)


def correlations(data: Floats) -> Floats:
    """Between columns, none of which may be constant."""
    centred = data - data.mean(axis=-2, keepdims=True)
    products = centred.mT @ centred
    lengths = np.sqrt(np.diagonal(products, axis1=-2, axis2=-1))
    return products / lengths[..., :, None] / lengths[..., None, :]


def solve(data: Floats) -> tuple[Floats, Floats]:
    """The intercepts, shape (...), and the coefficients, shape (..., variables)."""
    matrix, spread, mean = correlations(data), data.std(axis=-2), data.mean(axis=-2)
    slopes = np.linalg.solve(matrix[..., :-1, :-1], matrix[..., :-1, -1:])[..., 0]
    slopes *= spread[..., -1:] / spread[..., :-1]
    return mean[..., -1] - np.sum(slopes * mean[..., :-1], axis=-1), slopes


def unit_covariance(design: Floats) -> Floats:
    """The covariance of the coefficients when the response scatters by 1."""
    lengths = design.std(axis=0) * np.sqrt(len(design))
    return np.linalg.inv(correlations(design)) / np.outer(lengths, lengths)


def collinear(design: Floats) -> list[int]:
    """The places of one group of columns that determine one another; empty when there is none."""
    _, strengths, directions = np.linalg.svd(standardised(design), full_matrices=False)
    inflation = np.sum((directions / np.maximum(strengths, 1e-12)[:, None]) ** 2, axis=0)
    if inflation.max(initial=0) < COLLINEAR_SHARE**-2:
        return []
    weights = np.abs(directions[-1])
    return np.flatnonzero(weights > 0.05 * weights.max()).tolist()


def leverages(design: Floats) -> Floats:
    """How far each galaxy draws the fit to itself, from 1 / galaxies to 1."""
    basis, strengths, _ = np.linalg.svd(standardised(design), full_matrices=False)
    return 1 / len(design) + np.sum(basis[:, strengths > 1e-7] ** 2, axis=1)


def held_out(data: Floats, groups: Iterable[Ints]) -> Iterator[Floats]:
    """For each group of rows, the response that a fit to all other rows predicts for them."""
    unit = standardised(data)
    total, scale = unit.T @ unit, data[:, -1].std() * np.sqrt(len(data))
    for rows in groups:
        test, remaining = unit[rows], len(data) - len(rows)
        mean = -test.sum(axis=0) / remaining
        matrix = total - test.T @ test - remaining * np.outer(mean, mean)
        # A variable that varies only inside the group gets no weight.
        strengths, directions = np.linalg.eigh(matrix[:-1, :-1])
        kept = strengths > 1e-12
        slopes = directions[:, kept] @ (matrix[-1, :-1] @ directions[:, kept] / strengths[kept])
        yield data[:, -1].mean() + scale * (mean[-1] + (test - mean)[:, :-1] @ slopes)


def leave_one_out(data: Floats) -> Floats:
    """Each galaxy's response as a fit to all the others predicts it, without refitting (Allen's PRESS)."""
    unit, response = standardised(data), data[:, -1]
    centred = response - response.mean()
    residuals = centred - unit[:, :-1] @ np.linalg.lstsq(unit[:, :-1], centred, rcond=1e-7)[0]
    freedom = 1 - leverages(data[:, :-1])
    predicted = response - residuals / np.maximum(freedom, 1e-6)
    alone = np.flatnonzero(freedom < 1e-6)
    predicted[alone] = [value[0] for value in held_out(data, list(alone[:, None]))]
    return predicted


def missed_when_left_out(data: Floats) -> Floats:
    """The residuals of `leave_one_out`."""
    return leave_one_out(data) - data[:, -1]


def missed_by_mean(response: Floats) -> Floats:
    """The residuals of predicting each galaxy by the mean of the others."""
    return (response.mean() - response) * len(response) / (len(response) - 1)


def gain(before: Floats, after: Floats) -> tuple[float, float]:
    """By how much the RMS falls from one set of residuals to another, and the standard error of that."""
    # Each galaxy's first-order pull on the difference.
    pull_before, pull_after = (each**2 / (2 * rms(each) or 1) for each in (before, after))
    return rms(before) - rms(after), float(np.std(pull_before - pull_after, ddof=1) / np.sqrt(len(before)))
