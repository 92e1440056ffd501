"""From the red side's factors to the line: a linear map plus a kernel expansion."""

from dataclasses import dataclass

import numpy as np

from lyacast.arrays import Floats
from lyacast.quasar.factor.grid import times


def squared_distances(features: Floats, centres: Floats) -> Floats:
    cross = times(features, centres.T)
    return np.maximum((features**2).sum(axis=1)[:, None] + (centres**2).sum(axis=1) - 2 * cross, 0)


def matern(squared_distance: Floats) -> Floats:
    """The Matérn 3/2 kernel."""
    scaled = np.sqrt(3 * squared_distance)
    return (1 + scaled) * np.exp(-scaled)


@dataclass(frozen=True)
class LineRegression:
    """line = `offset` + factors @ `linear` + kernel(factors @ `to_features`, `centres`) @ `coefficients`."""

    offset: Floats
    linear: Floats
    to_features: Floats
    centres: Floats
    coefficients: Floats

    def predict(self, factors: Floats) -> tuple[Floats, Floats]:
        """ln flux on the line's bins, and how far each spectrum is from the nearest training one."""
        distances = squared_distances(times(factors, self.to_features), self.centres)
        line = self.offset + times(factors, self.linear) + times(matern(distances), self.coefficients)
        return line, np.sqrt(distances.min(axis=1))
