"""The lopsided scatter of galaxies about the default relation, and the distributions that follow."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, ndtr, ndtri

from lyacast.arrays import Bools, Floats

_LN10 = np.log(10)
_FARTHEST = 8.0  # σ; beyond it the quantiles stay put
_TABLE_SHAPE = (129, 1025)
_BLOCK = 2**14  # values worked on at once, so that temporaries stay in the cache


@dataclass(frozen=True)
class Scatter:
    """Two normal distributions, in dex.

    Most galaxies lie within `width` of the relation. A share `absorbed_share`, seen through thick gas, lie
    `absorbed_drop` below it, within `absorbed_width`. Each method takes a further `variance` for both.
    """

    width: float
    absorbed_share: float = 0.0
    absorbed_drop: float = 0.0
    absorbed_width: float = 1.0

    def parts(self, variance: Floats) -> list[tuple[float, float, Floats]]:
        """The share, centre and width of each normal distribution."""
        return [
            (1 - self.absorbed_share, 0.0, np.sqrt(self.width**2 + variance)),
            (self.absorbed_share, -self.absorbed_drop, np.sqrt(self.absorbed_width**2 + variance)),
        ]

    def cdf(self, residual: Floats, variance: Floats) -> Floats:
        usual, absorbed = (share * ndtr((residual - at) / width) for share, at, width in self.parts(variance))
        return usual + absorbed

    @cached_property
    def _table(self) -> Floats:
        """Quantiles in units of the narrower width, against its ratio to `width` and the normal deviate."""
        deviates = np.linspace(-_FARTHEST, _FARTHEST, _TABLE_SHAPE[1])
        table = np.tile(deviates, (_TABLE_SHAPE[0], 1))
        for row, ratio in zip(table[1:], np.linspace(0, 1, _TABLE_SHAPE[0])[1:], strict=True):
            scale = self.width / ratio
            parts = self.parts(np.array(scale**2 - self.width**2))
            span = (_FARTHEST + 0.1) * max(float(width) for _, _, width in parts) + abs(self.absorbed_drop)
            grid = scale * np.sinh(np.linspace(-1, 1, 2001) * np.arcsinh(span / scale))
            below, above = (sum(p * ndtr(side * (grid - at) / w) for p, at, w in parts) for side in (1, -1))
            reached = np.where(below < 0.5, ndtri(below), -ndtri(above))
            row[:] = np.interp(deviates, np.clip(reached, -40, 40), grid) / scale
        return table.ravel()

    def quantile(self, probability: Floats, variance: Floats) -> Floats:
        rows, columns = _TABLE_SHAPE
        scale = np.sqrt(self.width**2 + variance)
        down = self.width * (rows - 1 - 1e-9) / scale
        deviate = np.fmin(np.fmax(ndtri(probability), -_FARTHEST), _FARTHEST)
        across = (deviate + _FARTHEST) * ((columns - 1 - 1e-9) / (2 * _FARTHEST))
        row, column = down.astype(np.intp), across.astype(np.intp)
        down, across, at = down - row, across - column, row * columns + column
        a, b, c, d = (self._table[step:].take(at) for step in (0, 1, columns, columns + 1))
        near = a + across * (b - a)
        return scale * (near + down * (c + across * (d - c) - near))


@dataclass(frozen=True, eq=False)
class CappedPredictive:
    """`centre` plus the scatter, cut off at `cap`. Arrays have shape (galaxies,); `centre` may be NaN.

    `shared_variance` is an error that a whole sample may have. It widens the reported interval, but is kept
    out of the distribution, since as scatter it would inflate every sum of light.
    """

    centre: Floats
    variance: Floats
    cap: Floats
    shared_variance: Floats
    scatter: Scatter
    flags: dict[str, Bools]

    @cached_property
    def _allowed(self) -> Floats:
        """The probability below the cap, before the cut."""
        return np.maximum(self.scatter.cdf(self.cap - self.centre, self.variance), 1e-300)

    def quantile(self, probability: ArrayLike) -> Floats:
        probability = np.asarray(probability, dtype=float)
        result = np.empty(np.broadcast_shapes(probability.shape, self.centre.shape))
        probability = np.broadcast_to(probability, result.shape)
        step = max(_BLOCK * len(self.centre) // max(result.size, 1), 64)
        for start in range(0, len(self.centre), step):
            rows = slice(start, start + step)
            wanted = probability[..., rows] * self._allowed[rows]
            residual = self.scatter.quantile(wanted, self.variance[rows]) + 0 * wanted  # keeps NaN
            result[..., rows] = np.minimum(self.centre[rows] + residual, self.cap[rows])
        return result

    def widened(self, median: Floats, low: Floats, high: Floats) -> Floats:
        """The median and a 1σ interval, with the shared error added to each side."""
        below, above = (np.sqrt((end - median) ** 2 + self.shared_variance) for end in (low, high))
        return np.array([median, median - below, np.minimum(median + above, self.cap)])

    def cdf(self, log_value: ArrayLike) -> Floats:
        below = self.scatter.cdf(np.asarray(log_value, dtype=float) - self.centre, self.variance)
        return np.minimum(below / self._allowed, 1)

    def mean(self) -> Floats:
        room, total = self.cap - self.centre, np.zeros(len(self.centre))
        for share, at, width in self.scatter.parts(self.variance):
            spread = _LN10 * width
            total += share * np.exp(_LN10 * at + spread**2 / 2 + log_ndtr((room - at) / width - spread))
        return 10**self.centre * total / self._allowed
