"""How the Milky Way's dust dims what lies behind it."""

from functools import cache

import numpy as np
from astropy import units as u

from lyacast.arrays import Floats

R_V = 3.1
_CURVE_RANGE = (912.1, 3.19e5)  # Å; it spans any spectrum that reaches the Earth


@cache
def _extinction_curve() -> tuple[Floats, Floats]:
    """Å and A(λ) / A(V), fine enough to interpolate to 10⁻⁵. The model takes milliseconds for each call."""
    from dust_extinction.parameter_averages import G23

    wavelength = np.geomspace(*_CURVE_RANGE, 8192)
    return wavelength, G23(Rv=R_V)(wavelength * u.AA)


def galactic_transmission(wavelength: Floats, ebv: Floats | float) -> Floats:
    """The share of light at observed Å that passes, by the curve of Gordon et al. 2023 (ApJ 950, 86)."""
    return 10 ** (-0.4 * R_V * ebv * np.interp(wavelength, *_extinction_curve()))
