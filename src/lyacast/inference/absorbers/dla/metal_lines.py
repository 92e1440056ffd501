"""Finding an absorber's redshift from its low-ionisation metal lines."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter
from scipy.special import ndtri

from lyacast.arrays import Floats
from lyacast.inference.absorbers.settings import SETTINGS
from lyacast.inference.absorbers.sightline import Sightline, velocity_of
from lyacast.physics.constants import C_KMS, LYA_WAVELENGTH

# Vacuum Å, and r, a rough optical depth relative to Si II 1260.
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
_SEARCHED = (1225, 2850)  # rest Å
_MIN_PIXELS = 50
_FINEST_STEP_KMS = 30.0
_TRIAL_STEP_KMS = 20.0
_ERROR_WINDOW = 201  # pixels
_STRENGTHS = 9
_MAX_SYSTEMS = 3


class MetalSystem(NamedTuple):
    velocity: float  # km/s from the quasar
    log_bayes: float


def find_metal_systems(sightline: Sightline, lowest: float, highest: float) -> list[MetalSystem]:
    """The secure systems between two velocities, best first."""
    grid, depth, error = _line_depths(sightline)
    if grid.size == 0:
        return []
    trials = np.arange(lowest, highest, _TRIAL_STEP_KMS)
    where = trials + C_KMS * np.log(np.array(list(LINES)) / LYA_WAVELENGTH)[:, None]
    crowding = SETTINGS.min_crowding + float(np.mean(depth > 3 * error))
    depth, error = np.interp(where, grid, depth), np.interp(where, grid, error, left=1e3, right=1e3)
    bayes = _bayes_factors(depth, error, crowding) / trials.size
    systems: list[MetalSystem] = []
    while len(systems) < _MAX_SYSTEMS:
        near = np.abs(trials - trials[bayes.argmax()]) < SETTINGS.metal_system_width
        if bayes[near].sum() < np.exp(SETTINGS.secure_metal_system):
            break
        # A square root weighs the components of a wide system more evenly.
        centre = np.average(trials[near], weights=np.sqrt(bayes[near]))
        systems.append(MetalSystem(float(centre), float(np.log(bayes[near].sum()))))
        bayes[near] = 0
    return systems


def _bayes_factors(depth: Floats, error: Floats, crowding: float) -> Floats:
    """Of a system against chance, from depths of shape (lines, trials) (absorber method, eq. 24).

    A missing line costs a bounded amount, since it may be lost in a blend. A deep one gains a bounded
    amount, since it may be a chance neighbour.
    """

    def normal(mean: Floats | float, scatter: Floats | float) -> Floats:
        variance = error**2 + scatter**2
        return np.exp(-0.5 * (depth - mean) ** 2 / variance) / np.sqrt(variance)

    weak, strong = normal(*SETTINGS.weak_chance_line), normal(*SETTINGS.strong_chance_line)
    chance = (1 - crowding) * normal(0, 0) + crowding * (weak + SETTINGS.strong_chance_share * strong)
    strengths = np.geomspace(*SETTINGS.metal_strength, _STRENGTHS)[:, None, None]
    expected = -np.expm1(-strengths * np.array(list(LINES.values()))[:, None])
    in_system = normal(expected, SETTINGS.metal_depth_scatter * expected)
    ratio = SETTINGS.lost_line_share + (1 - SETTINGS.lost_line_share) * in_system / (chance + 1e-30)
    ratio[:, error > 1] = 1
    return ratio.prod(axis=1).mean(axis=0)


def _line_depths(sightline: Sightline) -> tuple[Floats, Floats, Floats]:
    """Velocities redward of the forest, the best central depth of a narrow line at each, and its error."""
    spectrum = sightline.spectrum
    rest = spectrum.wavelength / (1 + sightline.z)
    used = (spectrum.ivar > 0) & (rest > _SEARCHED[0]) & (rest < _SEARCHED[1])
    if np.count_nonzero(used) < _MIN_PIXELS:
        return np.empty(0), np.empty(0), np.empty(0)
    velocity = velocity_of(rest[used])
    step = max(_FINEST_STEP_KMS, float(np.median(np.diff(velocity))))
    index = np.rint((velocity - velocity[0]) / step).astype(int)
    weight = np.bincount(index, spectrum.ivar[used] * sightline.level**2)
    seen = weight > 0
    flux = np.bincount(index, (spectrum.ivar * spectrum.flux)[used] * sightline.level)[seen] / weight[seen]
    grid = velocity[0] + step * np.arange(weight.size)
    flux = np.interp(grid, grid[seen], flux)
    continuum = np.maximum(median_filter(flux, max(int(SETTINGS.metal_continuum / step), 7) | 1), 1e-3)
    weight *= continuum**2
    sigma = max(float(np.hypot(sightline.smoothing, SETTINGS.metal_line_sigma)) / step, 0.6)
    # A matched filter: D = Σ k w a / Σ k² w, for a Gaussian k of unit height (absorber method, eq. 23).
    information = gaussian_filter1d(weight, sigma / np.sqrt(2)) * sigma * np.sqrt(np.pi) + 1e-6
    signal = gaussian_filter1d(weight * (1 - flux / continuum), sigma) * sigma * np.sqrt(2 * np.pi)
    depth, error = signal / information, np.hypot(information**-0.5, SETTINGS.metal_depth_floor)
    # Telluric residuals and correlated pixels scatter more than the errors say.
    excess = median_filter(np.abs(depth) / error, _ERROR_WINDOW) / ndtri(0.75)
    return grid, depth, error * np.maximum(excess, 1)
