"""A population's traits as a joint normal distribution, which fills in what a table leaves blank."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lyacast.arrays import Floats
from lyacast.galaxy.pooled.properties import BLANK, COLUMNS, TRAITS, Measurement

_MAX_STEPS = 500
_TOLERANCE = 1e-3


def _weights(measured: Sequence[Measurement]) -> Floats:
    return np.array([COLUMNS[column.name].weights for column in measured])


@dataclass(frozen=True)
class Conditioned:
    """What the measured columns say about each galaxy. The last axis of each array is the galaxies.

    Attributes:
        gain, pulls: the traits are expected at `population.mean + gain @ pulls`.
        before, explained: the covariance of the combinations of traits that were asked for, before the
            columns were seen, and a factor of what they remove from it.
        chi_square: of the columns against the population.
    """

    gain: Floats
    pulls: Floats
    before: Floats
    explained: Floats
    chi_square: Floats

    def covariance(self, first: int, second: int) -> Floats:
        """Between two of the combinations."""
        removed = np.einsum("kn,kn->n", self.explained[first], self.explained[second])
        return self.before[first, second] - removed


@dataclass(frozen=True, eq=False)
class Population:
    """The mean, shape (traits,), and covariance of the traits."""

    mean: Floats
    covariance: Floats

    def condition(self, measured: Sequence[Measurement], combinations: Floats) -> Conditioned:
        """Condition on each row's own columns and errors; `combinations` has shape (any, traits).

        One Cholesky factorisation runs down all the rows at once, with a blank as a huge variance, so the
        pattern of blanks costs nothing. Where all rows share their variances, it is done once for them all.
        """
        count = len(measured)
        weights = np.concatenate([_weights(measured), combinations])
        joint = (weights @ self.covariance @ weights.T)[..., None]
        factor = np.empty((len(weights), count, max(len(column.variance) for column in measured)))
        pulls = np.array([column.value for column in measured]) - (weights[:count] @ self.mean)[:, None]
        for j, column in enumerate(measured):
            left = np.einsum("ikn,kn->in", factor[j:, :j], factor[j, :j], out=factor[j:, j])
            np.subtract(joint[j:, j], left, out=left)
            left[0] = 1 / np.sqrt(left[0] + column.variance)  # the diagonal is kept inverted
            left[1:] *= left[0]
            if j:
                pulls[j] -= np.einsum("kn,kn->n", factor[j, :j], pulls[:j])
            pulls[j] *= factor[j, j]
        chi_square = np.einsum("kn,kn->n", pulls, pulls)
        for j in reversed(range(count)):
            if j < count - 1:
                pulls[j] -= np.einsum("kn,kn->n", factor[j + 1 : count, j], pulls[j + 1 :])
            pulls[j] *= factor[j, j]
        gain = self.covariance @ weights[:count].T
        return Conditioned(gain, pulls, joint[count:, count:], factor[count:], chi_square)

    def traits(self, measured: Sequence[Measurement]) -> tuple[Floats, Floats]:
        """Each galaxy's expected traits, and their whole covariance. For training sets, which are small."""
        return self._updated(*_information(measured))

    def _updated(self, precisions: Floats, shifts: Floats) -> tuple[Floats, Floats]:
        covariances = np.linalg.inv(np.linalg.inv(self.covariance) + precisions)
        pulls = shifts - precisions @ self.mean
        return self.mean + (covariances @ pulls[..., None])[..., 0], covariances


def _table(measured: Sequence[Measurement]) -> tuple[Floats, Floats]:
    """Values and inverse variances, shape (galaxies, columns)."""
    values = np.array([column.value for column in measured]).T
    variances = np.array([np.broadcast_to(column.variance, len(values)) for column in measured]).T
    return values, np.where(variances < BLANK, 1 / variances, 0)


def _information(measured: Sequence[Measurement]) -> tuple[Floats, Floats]:
    weights, (values, inverse) = _weights(measured), _table(measured)
    return (inverse[:, None, :] * weights.T) @ weights, (inverse * values) @ weights


def fit_population(
    measured: Sequence[Measurement], *, prior_size: float, prior: Population | None = None
) -> Population:
    """Fit noisy, incomplete rows by expectation–maximisation.

    `prior_size` imaginary galaxies steady it. They come from `prior`, which then supplies the traits that
    were never measured; without one, they have the sample's own variances and no correlations.
    """
    precisions, shifts = _information(measured)
    # Traits that no column measures stay near 0, and have no effect.
    start = np.linalg.solve(precisions.sum(0) + 1e-6 * np.eye(len(TRAITS)), shifts.sum(0))
    population = prior or Population(start, 0.1 * np.eye(len(TRAITS)))
    share = prior_size / (prior_size + len(shifts))
    for _ in range(_MAX_STEPS):
        traits, covariances = population._updated(precisions, shifts)
        mean, covariance = traits.mean(0), np.cov(traits.T, bias=True) + covariances.mean(0)
        other = prior or Population(mean, np.diag(covariance.diagonal()))
        apart = other.mean - mean
        covariance = (1 - share) * (covariance + share * np.outer(apart, apart)) + share * other.covariance
        before, population = population, Population(mean + share * apart, covariance)
        scale = np.sqrt(covariance.diagonal())
        moved = np.abs(population.mean - before.mean) / scale
        reshaped = np.abs(covariance - before.covariance) / np.outer(scale, scale)
        if max(moved.max(), reshaped.max()) < _TOLERANCE:
            break
    return population
