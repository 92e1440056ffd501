"""Galaxies' properties as a joint normal distribution, which fills in what a table leaves blank."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lyacast.arrays import Floats
from lyacast.galaxy.pooled.properties import COLUMNS, Measurement


def column_weights(measured: Sequence[Measurement]) -> Floats:
    """How the columns measure the properties, shape (columns, properties)."""
    return np.array([COLUMNS[column.name].weights for column in measured])


@dataclass(frozen=True)
class Conditioned:
    """What the measured columns say about each galaxy. The last axis of each array is the galaxies.

    Attributes:
        gain, pulls: the properties are expected at `distribution.mean + gain @ pulls`.
        before, explained: the covariance of the combinations of properties that were asked for, before the
            columns were seen, and a factor of what they remove from it.
        chi_square: of the columns against the distribution.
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
class PropertyDistribution:
    """A normal distribution of the properties: its mean, shape (properties,), and its covariance."""

    mean: Floats
    covariance: Floats

    def condition(self, measured: Sequence[Measurement], combinations: Floats) -> Conditioned:
        """Condition on each row's own columns and errors; `combinations` has shape (any, properties).

        One Cholesky factorisation runs down all the rows at once, with a blank as a huge variance, so the
        pattern of blanks costs nothing. Where all rows share their variances, it is done once for them all.
        """
        count = len(measured)
        weights = np.concatenate([column_weights(measured), combinations])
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
