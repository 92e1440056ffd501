"""The Planck 2018 cosmology, without the second that astropy.cosmology takes to import."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from lyacast.arrays import Floats
from lyacast.physics.constants import C_KMS, MPC_CM

H0 = 67.66  # km/s/Mpc
LITTLE_H = H0 / 100
OMEGA_BARYON = 0.04897
# Matter includes the massive neutrino. H(z) then follows astropy's Planck18 to 0.02% below z = 20.
OMEGA_MATTER = 0.30966 + 0.00143
OMEGA_RADIATION = 7.9e-5
MAX_REDSHIFT = 30.0


def hubble(z: ArrayLike) -> Floats:
    """H(z) in km/s/Mpc."""
    expansion = 1 + np.asarray(z, dtype=float)
    dark_energy = 1 - OMEGA_MATTER - OMEGA_RADIATION
    return H0 * np.sqrt(OMEGA_RADIATION * expansion**4 + OMEGA_MATTER * expansion**3 + dark_energy)


@cache
def _distance_table() -> tuple[Floats, Floats]:
    edges = np.expm1(np.linspace(0, np.log1p(MAX_REDSHIFT), 8193))
    steps = C_KMS * np.diff(edges) / hubble((edges[1:] + edges[:-1]) / 2)
    return edges, np.concatenate([[0], np.cumsum(steps)])


def comoving_distance(z: ArrayLike) -> Floats:
    """Comoving Mpc; NaN outside 0 ≤ z ≤ MAX_REDSHIFT."""
    return np.interp(np.asarray(z, dtype=float), *_distance_table(), left=np.nan, right=np.nan)


def luminosity_distance(z: ArrayLike) -> Floats:
    """Mpc."""
    return (1 + np.asarray(z, dtype=float)) * comoving_distance(z)


def luminosity_per_flux(z: ArrayLike) -> Floats:
    """4π d_L² in cm², which turns a line flux into a luminosity."""
    return 4 * np.pi * (luminosity_distance(z) * MPC_CM) ** 2
