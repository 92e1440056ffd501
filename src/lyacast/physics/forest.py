"""The mean absorption of the Lyα forest."""

import numpy as np
from numpy.typing import ArrayLike

from lyacast.arrays import Floats


def mean_transmission(z: ArrayLike) -> Floats:
    """Mean Lyα transmission of gas at redshift z.

    Becker et al. 2013 (MNRAS 430, 2067) measured it over 2 < z < 5. Below z = 2 their fit would pass 1,
    so the optical depth continues as (1 + z)^2.9 from its value there.
    """
    expansion = 1 + np.asarray(z, dtype=float)
    measured = 0.751 * (np.maximum(expansion, 3) / 4.5) ** 2.9 - 0.132
    return np.exp(-measured * np.minimum(expansion / 3, 1) ** 2.9)
