"""How the Milky Way's dust dims what lies behind it."""

import numpy as np
from astropy import units as u

from lyacast.arrays import Floats

R_V = 3.1
_CURVE_RANGE = (912.1, 3.19e5)  # Å; it spans any spectrum that reaches the Earth


def galactic_transmission(wavelength: Floats, ebv: Floats | float) -> Floats:
    """The share of light at observed Å that passes, by the curve of Gordon et al. 2023 (ApJ 950, 86)."""
    from dust_extinction.parameter_averages import G23

    return 10 ** (-0.4 * R_V * ebv * G23(Rv=R_V)(np.clip(wavelength, *_CURVE_RANGE) * u.AA))
