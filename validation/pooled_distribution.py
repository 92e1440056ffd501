"""Fitting the joint normal distribution of galaxies' properties, for the default relation."""

from collections.abc import Sequence

import numpy as np

from lyacast.arrays import Floats
from lyacast.galaxy.pooled.conditioning import PropertyDistribution, column_weights
from lyacast.galaxy.pooled.properties import BLANK, PROPERTIES, Measurement

_MAX_STEPS = 500
_TOLERANCE = 1e-3


def expected_properties(
    distribution: PropertyDistribution, measured: Sequence[Measurement]
) -> tuple[Floats, Floats]:
    """Each galaxy's expected properties, and their whole covariance. For training sets, which are small."""
    return _updated(distribution, *_information(measured))


def _updated(distribution: PropertyDistribution, precisions: Floats, shifts: Floats) -> tuple[Floats, Floats]:
    covariances = np.linalg.inv(np.linalg.inv(distribution.covariance) + precisions)
    pulls = shifts - precisions @ distribution.mean
    return distribution.mean + (covariances @ pulls[..., None])[..., 0], covariances


def _table(measured: Sequence[Measurement]) -> tuple[Floats, Floats]:
    """Values and inverse variances, shape (galaxies, columns)."""
    values = np.array([column.value for column in measured]).T
    variances = np.array([np.broadcast_to(column.variance, len(values)) for column in measured]).T
    return values, np.where(variances < BLANK, 1 / variances, 0)


def _information(measured: Sequence[Measurement]) -> tuple[Floats, Floats]:
    weights, (values, inverse) = column_weights(measured), _table(measured)
    return (inverse[:, None, :] * weights.T) @ weights, (inverse * values) @ weights


def fit_distribution(
    measured: Sequence[Measurement], *, prior_size: float, prior: PropertyDistribution | None = None
) -> PropertyDistribution:
    """Fit noisy, incomplete rows by expectation–maximisation.

    `prior_size` imaginary galaxies steady it. They come from `prior`, which then supplies the properties that
    were never measured; without one, they have the sample's own variances and no correlations.
    """
    precisions, shifts = _information(measured)
    # Properties that no column measures stay near 0, and have no effect.
    start = np.linalg.solve(precisions.sum(0) + 1e-6 * np.eye(len(PROPERTIES)), shifts.sum(0))
    distribution = prior or PropertyDistribution(start, 0.1 * np.eye(len(PROPERTIES)))
    share = prior_size / (prior_size + len(shifts))
    for _ in range(_MAX_STEPS):
        properties, covariances = _updated(distribution, precisions, shifts)
        mean, covariance = properties.mean(0), np.cov(properties.T, bias=True) + covariances.mean(0)
        other = prior or PropertyDistribution(mean, np.diag(covariance.diagonal()))
        apart = other.mean - mean
        covariance = (1 - share) * (covariance + share * np.outer(apart, apart)) + share * other.covariance
        before, distribution = distribution, PropertyDistribution(mean + share * apart, covariance)
        scale = np.sqrt(covariance.diagonal())
        moved = np.abs(distribution.mean - before.mean) / scale
        reshaped = np.abs(covariance - before.covariance) / np.outer(scale, scale)
        if max(moved.max(), reshaped.max()) < _TOLERANCE:
            break
    return distribution
