"""The absorption profile of one cloud of gas."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import voigt_profile

from lyacast.arrays import Floats
from lyacast.physics.constants import (
    C_ANGSTROM,
    C_KMS,
    CLASSICAL_CROSS_SECTION,
    LYA_DECAY_RATE,
    LYA_OSCILLATOR_STRENGTH,
    LYA_WAVELENGTH,
)

DEFAULT_DOPPLER_KMS = 30.0


def voigt_depth(
    wavelength_observed: ArrayLike, z: ArrayLike, log_nhi: ArrayLike, b: ArrayLike = DEFAULT_DOPPLER_KMS
) -> Floats:
    """Lyα optical depth of a cloud at redshift z (absorber method, eq. 7). The arguments broadcast.

    Wavelengths are in Å, the column density in cm⁻² and the Doppler parameter `b` in km/s.
    """
    centre = C_ANGSTROM / LYA_WAVELENGTH  # Hz
    # In frequency: a profile linearised in wavelength is 5% too shallow 35 Å from the centre.
    detuning = centre * (LYA_WAVELENGTH * (1 + np.asarray(z)) / np.asarray(wavelength_observed) - 1)
    doppler_sigma = centre * np.asarray(b) / C_KMS / np.sqrt(2)
    profile = voigt_profile(detuning, doppler_sigma, LYA_DECAY_RATE / (4 * np.pi))
    return 10.0 ** np.asarray(log_nhi) * CLASSICAL_CROSS_SECTION * LYA_OSCILLATOR_STRENGTH * profile
