from dataclasses import dataclass

import numpy as np
import pytest
from scipy.special import ndtr, ndtri

from lyacast.galaxy.derived import fuv_from_m_uv


@dataclass(frozen=True)
class Lognormal:
    centre: np.ndarray
    scatter: float
    flags: dict

    def quantile(self, probability):
        return self.centre + self.scatter * ndtri(probability)

    def cdf(self, log_value):
        return ndtr((log_value - self.centre) / self.scatter)

    def mean(self):
        return 10**self.centre * np.exp((np.log(10) * self.scatter) ** 2 / 2)


@dataclass(frozen=True)
class FixedWidth:
    """A relation whose answers are known in closed form: one median EW, with lognormal scatter."""

    scatter: float = 0.3
    ew: float = 30.0
    name: str = "fixed-width"
    checksum: str = ""

    def predict(self, galaxies, target):
        m_uv = galaxies.value("m_uv")
        centre = np.log10(self.ew * (fuv_from_m_uv(m_uv) if target == "luminosity" else m_uv * 0 + 1))
        return Lognormal(
            centre, self.scatter, {"outside_training_range": m_uv > -18, "blank": np.isnan(m_uv)}
        )


@pytest.fixture
def fixed_width():
    return FixedWidth
