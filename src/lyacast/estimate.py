"""A number known through draws from its distribution."""

from dataclasses import dataclass

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError


def central_quantiles(level: float) -> tuple[float, float]:
    """The two quantiles that enclose a central share `level` of a distribution."""
    if not 0 < level < 1:
        raise InputError(f"An interval's level must lie between 0 and 1, such as 0.68; got {level}.")
    return 0.5 - level / 2, 0.5 + level / 2


# A table gives a number as its median and the ends of its 68% interval, in columns with these endings.
SUFFIXES = ("", "_p16", "_p84")
PROBABILITIES = np.array([0.5, *central_quantiles(0.68)])


@dataclass(frozen=True, repr=False, eq=False)
class Estimate:
    """A fitted number, known through draws from its posterior.

    Attributes:
        samples: equally weighted draws, in the quantity's own unit, shape (draws,).

    Example:
        >>> import lyacast, numpy as np
        >>> estimate = lyacast.Estimate(np.arange(101.0))
        >>> estimate.median, estimate.interval(0.5)
        (50.0, (25.0, 75.0))
    """

    samples: Floats

    @property
    def median(self) -> float:
        return self.quantile(0.5)

    def quantile(self, probability: float) -> float:
        """The value below which a share of the draws lies.

        Args:
            probability: that share, from 0 to 1.
        """
        return float(np.quantile(self.samples, probability))

    def interval(self, level: float = 0.68) -> tuple[float, float]:
        """The two ends of a central interval.

        Args:
            level: the share of the probability that it holds, such as 0.68.
        """
        low, high = central_quantiles(level)
        return self.quantile(low), self.quantile(high)

    def columns(self, name: str) -> dict[str, float]:
        """The median and its `_p16` and `_p84` partners, as table cells.

        Args:
            name: of the median's column.
        """
        return {name + suffix: self.quantile(p) for suffix, p in zip(SUFFIXES, PROBABILITIES, strict=True)}

    def __repr__(self) -> str:
        median, (low, high) = self.median, self.interval()
        return f"{median:.5g} (+{high - median:.2g} −{median - low:.2g})"
