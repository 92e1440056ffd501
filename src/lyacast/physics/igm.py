"""The Lyα optical depth of a neutral intergalactic medium."""

import numpy as np
from numpy.typing import ArrayLike

from lyacast.arrays import Floats
from lyacast.physics.constants import (
    C_ANGSTROM,
    CLASSICAL_CROSS_SECTION,
    LYA_DECAY_RATE,
    LYA_OSCILLATOR_STRENGTH,
    LYA_WAVELENGTH,
    MPC_CM,
)
from lyacast.physics.cosmology import H0, OMEGA_BARYON, hubble

HYDROGEN_MASS_FRACTION = 0.76
_GRAVITATIONAL_CONSTANT = 6.6743e-8
_PROTON_MASS = 1.672622e-24
_CRITICAL_DENSITY = 3 * (H0 * 1e5 / MPC_CM) ** 2 / (8 * np.pi * _GRAVITATIONAL_CONSTANT)
_HYDROGEN_TODAY = HYDROGEN_MASS_FRACTION * OMEGA_BARYON * _CRITICAL_DENSITY / _PROTON_MASS  # cm⁻³
_DAMPING_RATIO = LYA_DECAY_RATE * LYA_WAVELENGTH / (4 * np.pi * C_ANGSTROM)


def gunn_peterson_depth(z: ArrayLike) -> Floats:
    """Resonant optical depth of wholly neutral gas at the mean density (absorber method, eq. 10)."""
    density = _HYDROGEN_TODAY * (1 + np.asarray(z, dtype=float)) ** 3
    strength = CLASSICAL_CROSS_SECTION * LYA_OSCILLATOR_STRENGTH * LYA_WAVELENGTH * 1e-8
    return strength * density / (hubble(z) * 1e5 / MPC_CM)


def damping_wing_depth(
    wavelength_observed: ArrayLike, z_edge: ArrayLike, z_end: ArrayLike, x_hi: ArrayLike
) -> Floats:
    """Optical depth of gas with a uniform neutral fraction from `z_end` up to `z_edge`.

    This is the red wing of Miralda-Escudé 1998 (ApJ 501, 15), whose cross-section has the ν⁴ factor of
    Rayleigh scattering; a Lorentzian gives 5–28% more between 1218 and 1250 Å. At and blueward of the
    edge, where that formula does not hold, it is the resonant depth at the edge. There is no gas, and
    no depth, where `z_edge` ≤ `z_end`. Wavelengths are in Å, and the arguments broadcast.
    """
    stretch = np.asarray(wavelength_observed, dtype=float) / LYA_WAVELENGTH
    near, far = (1 + np.asarray(z_edge)) / stretch, (1 + np.asarray(z_end)) / stretch
    # Just short of 1 the wing already passes the resonant depth, which caps it.
    near_side, far_side = (_wing_integral(np.minimum(x, 1 - 1e-10)) for x in (near, far))
    wing = _DAMPING_RATIO / np.pi * near**-1.5 * (near_side - far_side)
    share = np.where(near < 1, np.minimum(wing, 1), 1) * (near > far)
    return np.asarray(x_hi) * gunn_peterson_depth(z_edge) * share


def _wing_integral(x: Floats) -> Floats:
    root = np.sqrt(x)
    return root * (x**4 / (1 - x) + 9 + x * (3 + x * (9 / 5 + x * 9 / 7))) - 9 * np.arctanh(root)
