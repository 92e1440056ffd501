"""The neutral fraction's posterior in each bin of redshift."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from scipy.special import logsumexp

from lyacast.arrays import Floats
from lyacast.estimate import Estimate
from lyacast.inference.galaxies.survey import Survey

_DRAWS = 4000


class Constraint(StrEnum):
    """What a posterior of x_HI amounts to."""

    MEASURED = "measured"
    UPPER_LIMIT = "upper limit"
    LOWER_LIMIT = "lower limit"
    UNCONSTRAINED = "unconstrained"


@dataclass(frozen=True, eq=False)
class RedshiftBin:
    """One bin's posterior.

    Attributes:
        z_low, z_high: the bin's edges.
        z, z_span: the median of its galaxies' redshifts, and their least and greatest.
        galaxies, detected: how many it holds, and how many of them show Lyα.
        x_hi: the neutral fraction.
        grid, density: the same posterior as a curve.
    """

    z_low: float
    z_high: float
    z: float
    z_span: tuple[float, float]
    galaxies: int
    detected: int
    x_hi: Estimate
    grid: Floats
    density: Floats

    @property
    def constraint(self) -> Constraint:
        """What the posterior amounts to: an end of the range is allowed if it has 1/e² of the peak."""
        ionised, neutral = self.density[[0, -1]] > 0.135 * self.density.max()
        if ionised:
            return Constraint.UNCONSTRAINED if neutral else Constraint.UPPER_LIMIT
        return Constraint.LOWER_LIMIT if neutral else Constraint.MEASURED

    def summary(self) -> str:
        low, high = self.x_hi.interval()
        # A limit comes without a median, which would only reflect the prior.
        found = {
            Constraint.MEASURED: f"= {self.x_hi.median:.2f} (68%: {low:.2f}–{high:.2f})",
            Constraint.UPPER_LIMIT: f"< {self.x_hi.quantile(0.95):.2f} at 95%, consistent with 0",
            Constraint.LOWER_LIMIT: f"> {self.x_hi.quantile(0.05):.2f} at 95%",
            Constraint.UNCONSTRAINED: "is unconstrained",
        }
        return (
            f"z = {self.z_span[0]:.2f}–{self.z_span[1]:.2f}, "
            f"{self.detected:,} of {self.galaxies:,} detected: x_HI {found[self.constraint]}"
        )


def posterior_densities(log_likelihoods: Floats, log_prior: Floats, x_hi: Floats) -> Floats:
    """Each bin's density in x_HI. The bins share the bubble size and the zero point.

    `log_likelihoods` has shape (bins, variants, x_hi, offsets), and `log_prior` (variants, offsets).
    """
    widths = np.gradient(x_hi) * np.where((x_hi == x_hi[0]) | (x_hi == x_hi[-1]), 0.5, 1)
    evidence = logsumexp(log_likelihoods, axis=2, b=widths[:, None], keepdims=True)
    shared = log_prior[:, None] + evidence.sum(axis=0)
    return np.exp(log_likelihoods - evidence + shared - logsumexp(shared)).sum(axis=(1, 3))


def redshift_bin(edges: tuple[float, float], survey: Survey, x_hi: Floats, density: Floats) -> RedshiftBin:
    """The bin of these galaxies, with evenly spaced quantiles of the density as its draws."""
    fine = np.linspace(x_hi[0], x_hi[-1], 1001)
    below = np.cumsum(np.interp((fine[1:] + fine[:-1]) / 2, x_hi, density))
    draws = np.interp((np.arange(_DRAWS) + 0.5) / _DRAWS, np.append(0, below / below[-1]), fine)
    z = survey.galaxies.value("z")
    return RedshiftBin(
        z_low=float(edges[0]),
        z_high=float(edges[1]),
        z=float(np.median(z)),
        z_span=(float(z.min()), float(z.max())),
        galaxies=len(z),
        detected=int(survey.detected().sum()),
        x_hi=Estimate(np.random.default_rng(0).permutation(draws)),
        grid=x_hi,
        density=density,
    )
