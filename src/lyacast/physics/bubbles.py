"""How much of a galaxy's Lyα line gets through a partly neutral IGM, from inside an ionised bubble.

Transmissions are relative to an ionised IGM, which already removes all light blueward of line centre.
The red peak is a Gaussian whose FWHM equals its velocity offset. Beyond the bubble's edge the gas has the
mean density and a uniform neutral fraction. The distance to that edge is log-normal.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import map_coordinates
from scipy.special import ndtri

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.physics.constants import C_KMS, LYA_WAVELENGTH
from lyacast.physics.cosmology import MAX_REDSHIFT, hubble
from lyacast.physics.igm import damping_wing_depth

BUBBLE_SIZE = 12.0  # comoving Mpc to the edge: the median when half of the gas is neutral
BUBBLE_SCATTER = 0.4  # dex
_GROWTH = 0.8  # the median goes as this power of the ratio of ionised to neutral gas
_SMALLEST_MEDIAN = 0.5  # comoving Mpc, which a galaxy ionises by itself
_PATH = 1.0  # the gas reaches this far in redshift; what lies farther adds little

# The grids that transmissions are tabulated on.
LOG_RADII = np.linspace(-1.5, 3.5, 101)
LOG_VELOCITIES = np.linspace(1.4, 3.2, 13)
_PROFILE_STEPS = np.linspace(-0.95, 1.45, 25)  # from the peak, in units of the FWHM


def log_median_radius(x_hi: ArrayLike, bubble_size: ArrayLike = BUBBLE_SIZE) -> Floats:
    """log10 of the median comoving Mpc from a galaxy to the edge of its bubble."""
    x_hi = np.maximum(np.asarray(x_hi, dtype=float), 1e-6)
    return np.log10(np.asarray(bubble_size) * ((1 - x_hi) / x_hi) ** _GROWTH + _SMALLEST_MEDIAN)


def line_transmission(z: float, x_hi: ArrayLike, radius: ArrayLike, v_red: ArrayLike) -> Floats:
    """The share of the line that arrives. `radius` is in comoving Mpc, `v_red` in km/s; arrays broadcast."""
    if not _PATH <= z <= MAX_REDSHIFT:
        raise InputError(f"A neutral IGM needs a redshift from {_PATH:g} to {MAX_REDSHIFT:g}; got {z:g}.")
    x_hi, radius, v_red = (np.asarray(each, dtype=float)[..., None] for each in (x_hi, radius, v_red))
    wavelength = LYA_WAVELENGTH * (1 + z) * (1 + v_red * (1 + _PROFILE_STEPS) / C_KMS)
    z_edge = np.maximum(z - radius * hubble(z) / C_KMS, z - _PATH)
    profile = 0.5 ** (4 * _PROFILE_STEPS**2)
    return np.exp(-x_hi * damping_wing_depth(wavelength, z_edge, z - _PATH, 1.0)) @ (profile / profile.sum())


@lru_cache(maxsize=256)
def _table(z: float, x_hi: float) -> Floats:
    return line_transmission(z, x_hi, 10 ** LOG_RADII[:, None], 10**LOG_VELOCITIES)


def transmission_quantile(probability: ArrayLike, *, z: float, x_hi: float, v_red: ArrayLike) -> Floats:
    """The transmission at this quantile of the bubble sizes. `probability` and `v_red` broadcast."""
    if not 0 <= x_hi <= 1:
        raise InputError(f"The neutral fraction must lie between 0 and 1; got {x_hi}.")
    log_radius = log_median_radius(x_hi) + BUBBLE_SCATTER * ndtri(probability)
    places = np.broadcast_arrays(
        _place(log_radius, LOG_RADII), _place(np.log10(np.maximum(v_red, 1)), LOG_VELOCITIES)
    )
    flat = map_coordinates(_table(z, x_hi), np.reshape(places, (2, -1)), order=1, mode="nearest")
    return np.minimum(flat, 1).reshape(places[0].shape)


def _place(value: Floats, grid: Floats) -> Floats:
    return np.clip((value - grid[0]) / (grid[1] - grid[0]), 0, len(grid) - 1)
