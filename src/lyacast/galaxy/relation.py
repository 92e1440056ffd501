"""What any galaxy relation provides."""

from typing import Literal, Protocol

from numpy.typing import ArrayLike

from lyacast.arrays import Bools, Floats
from lyacast.galaxy.galaxies import Galaxies

Target = Literal["luminosity", "ew", "ew_fuv", "fesc", "v_red"]


class Predictive(Protocol):
    """For each galaxy, the distribution of log10 of a target. NaN where there is no prediction."""

    @property
    def flags(self) -> dict[str, Bools]:
        """Reasons to distrust rows; "outside_training_range" is always among the keys."""

    def quantile(self, probability: ArrayLike) -> Floats:
        """Broadcast against shape (galaxies,): a scalar, one value a galaxy, or shape (n, 1)."""

    def cdf(self, log_value: ArrayLike) -> Floats:
        """The inverse of `quantile`, broadcast in the same way."""

    def mean(self) -> Floats:
        """The mean of the target itself, not of its logarithm."""


class Relation(Protocol):
    """One that depends on the redshift also has a true `uses_redshift`, so that tables must give it."""

    @property
    def name(self) -> str: ...

    @property
    def checksum(self) -> str: ...

    def predict(self, galaxies: Galaxies, target: Target) -> Predictive: ...
