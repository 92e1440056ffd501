"""The chance of a measurement or a limit, given a prediction that something may have dimmed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from lyacast.arrays import Bools, Floats
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.relation import Predictive

STEP = 0.025  # dex; the width of the cells that predictions are summed over
# The cells' edges, in steps from the predicted median. The first cell also holds all that is fainter.
_FIRST, _LAST = -140, 120
ASSUMED_ERROR = 0.1  # of a measurement that has none, as a share of it
# Only for uses that do not depend on it: the neutral fraction refuses limits of unstated significance.
_NOMINAL_LIMIT_SIGMA = 3.0


@dataclass(frozen=True)
class Observed:
    """Measurements in linear units, each of shape (galaxies,). Where `is_limit`, the true value plus noise
    of size `error` fell short of `value`."""

    value: Floats
    error: Floats
    is_limit: Bools

    @classmethod
    def of(cls, galaxies: Galaxies, name: str) -> Observed:
        """One variable of a table. A limit's error is the noise, where the table or the user states it."""
        value, error = galaxies.value(name), galaxies.error(name)
        is_limit = galaxies.is_limit(name) & np.isfinite(value)
        assumed = value * np.where(is_limit, 1 / _NOMINAL_LIMIT_SIGMA, ASSUMED_ERROR)
        return cls(value, np.where((error > 0) & ~(is_limit & (error > value)), error, assumed), is_limit)

    def _per_cell(self, edges: Floats) -> Floats:
        """The likelihood averaged over true values between `edges`, of shape (cells + 1, galaxies)."""
        # Mirrored to stay in the tail where ndtr is exact.
        low, high = ((edge - self.value) / self.error for edge in (edges[:-1], edges[1:]))
        side = np.where(low > 0, -1, 1)
        measured = side * (ndtr(side * high) - ndtr(side * low)) / (high - low)
        return np.where(self.is_limit, ndtr(-(low + high) / 2), measured)


def likelihoods(observed: Observed, predicted: Predictive, shifts: range = range(1)) -> Floats:
    """The likelihood if the prediction is multiplied by 10^(STEP × shift), of shape (galaxies, shifts).

    For a limit it is a probability, and for a measurement a density times the error.
    """
    median = predicted.quantile(0.5)
    below = predicted.cdf(median + STEP * np.arange(_FIRST + 1, _LAST)[:, None])
    shares = np.diff(below, axis=0, prepend=0, append=1)
    steps = np.arange(_FIRST + shifts[0], _LAST + shifts[-1] + 1)
    per_cell = np.ascontiguousarray(observed._per_cell(10 ** (median + STEP * steps[:, None])).T)
    windows = np.lib.stride_tricks.sliding_window_view(per_cell, len(shares), axis=1)
    return np.einsum("nsk,nk->ns", windows[:, :: shifts.step], np.ascontiguousarray(shares.T))
