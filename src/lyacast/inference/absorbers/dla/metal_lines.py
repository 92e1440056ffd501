"""Finding an absorber's redshift from its low-ionisation metal lines."""

from typing import NamedTuple

import numpy as np

from lyacast.arrays import Floats
from lyacast.inference.absorbers.sightline import Sightline, velocity_of
from lyacast.physics.constants import C_KMS, LYA_WAVELENGTH

# Vacuum Å, and a rough optical depth relative to Si II 1260.
LINES = {
    1260.422: 1.0,  # Si II
    1302.168: 1.0,  # O I
    1304.370: 0.35,  # Si II
    1334.532: 1.0,  # C II
    1526.707: 0.55,  # Si II
    1608.451: 0.25,  # Fe II
    1670.789: 0.45,  # Al II
    2344.214: 0.45,  # Fe II
    2382.765: 0.8,  # Fe II
    2600.173: 0.7,  # Fe II
    2796.354: 1.5,  # Mg II
    2803.532: 1.2,  # Mg II
}
_STRENGTHS = np.geomspace(0.03, 3, 9)[:, None, None]
_LINE_SIGMA_KMS = 35.0
_CONTINUUM_KMS = 1500.0
_SEPARATION_KMS = 500.0
_SECURE = 4.0  # ln Bayes factor, after allowing for every redshift tried
_MAX_SYSTEMS = 3


class MetalSystem(NamedTuple):
    velocity: float  # km/s from the quasar
    log_bayes: float


def find_metal_systems(sightline: Sightline, lowest: float, highest: float) -> list[MetalSystem]:
    """The secure systems between two velocities, best first.

    Each line counts for a bounded amount, since any one may be a chance neighbour or be lost in a blend.
    """
    grid, depth, error = _line_depths(sightline)
    if grid.size == 0:
        return []
    trials = np.arange(lowest, highest, 20.0)
    where = trials + C_KMS * np.log(np.array(list(LINES)) / LYA_WAVELENGTH)[:, None]
    crowding = 0.02 + np.mean(depth > 3 * error)
    depth, error = np.interp(where, grid, depth), np.interp(where, grid, error, left=1e3, right=1e3)

    def normal(mean: Floats | float, scatter: Floats | float) -> Floats:
        variance = error**2 + scatter**2
        return np.exp(-0.5 * (depth - mean) ** 2 / variance) / np.sqrt(variance)

    chance = (1 - crowding) * normal(0, 0) + crowding * normal(0.05, 0.15) + 0.2 * crowding * normal(0.3, 0.5)
    expected = -np.expm1(-_STRENGTHS * np.array(list(LINES.values()))[:, None])
    ratio = 0.05 + 0.95 * normal(expected, 0.4 * expected) / (chance + 1e-30)
    ratio[:, error > 1] = 1
    bayes = ratio.prod(axis=1).mean(axis=0) / trials.size
    systems: list[MetalSystem] = []
    while len(systems) < _MAX_SYSTEMS:
        near = np.abs(trials - trials[bayes.argmax()]) < _SEPARATION_KMS
        if bayes[near].sum() < np.exp(_SECURE):
            break
        # A square root weighs the components of a wide system more evenly.
        centre = np.average(trials[near], weights=np.sqrt(bayes[near]))
        systems.append(MetalSystem(float(centre), float(np.log(bayes[near].sum()))))
        bayes[near] = 0
    return systems


def _line_depths(sightline: Sightline) -> tuple[Floats, Floats, Floats]:
    """Velocities redward of the forest, the best central depth of a narrow line at each, and its error."""
    from scipy.ndimage import gaussian_filter1d, median_filter

    spectrum = sightline.spectrum
    rest = spectrum.wavelength / (1 + sightline.z)
    used = (spectrum.ivar > 0) & (rest > 1225) & (rest < 2850)
    if np.count_nonzero(used) < 50:
        return np.empty(0), np.empty(0), np.empty(0)
    velocity = velocity_of(rest[used])
    step = max(30.0, float(np.median(np.diff(velocity))))
    index = np.rint((velocity - velocity[0]) / step).astype(int)
    weight = np.bincount(index, spectrum.ivar[used] * sightline.level**2)
    seen = weight > 0
    flux = np.bincount(index, (spectrum.ivar * spectrum.flux)[used] * sightline.level)[seen] / weight[seen]
    grid = velocity[0] + step * np.arange(weight.size)
    flux = np.interp(grid, grid[seen], flux)
    continuum = np.maximum(median_filter(flux, max(int(_CONTINUUM_KMS / step), 7) | 1), 1e-3)
    weight *= continuum**2
    sigma = max(float(np.hypot(sightline.smoothing, _LINE_SIGMA_KMS)) / step, 0.6)
    # A matched filter: Σ k w d / Σ k² w, for a Gaussian k of unit height.
    information = gaussian_filter1d(weight, sigma / np.sqrt(2)) * sigma * np.sqrt(np.pi) + 1e-6
    signal = gaussian_filter1d(weight * (1 - flux / continuum), sigma) * sigma * np.sqrt(2 * np.pi)
    depth, error = signal / information, np.hypot(information**-0.5, 0.005)
    # Telluric residuals and correlated pixels scatter more than the errors say.
    excess = 1.4826 * median_filter(np.abs(depth) / error, 201)
    return grid, depth, error * np.maximum(excess, 1)
