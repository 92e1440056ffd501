"""A galaxy's UV continuum: its magnitude, its luminosity and its slope β, where L_λ ∝ λ^β."""

import numpy as np

from lyacast.physics.constants import C_ANGSTROM, MPC_CM

FUV_WAVELENGTH = 1500.0  # Å
FUV_HZ_PER_ANGSTROM = C_ANGSTROM / FUV_WAVELENGTH**2  # L_λ / L_ν
FLAT_BETA = -2.0  # the slope at which L_ν is constant
# erg/s/Å of a source with M_UV = 0: the AB zero point at 10 pc.
FUV_AT_ZERO_MAG = 4 * np.pi * (1e-5 * MPC_CM) ** 2 * 10 ** (-0.4 * 48.6) * FUV_HZ_PER_ANGSTROM
