"""A neutral IGM in front of a quasar, as models to fit. Each has x_HI as its first parameter."""

from enum import StrEnum
from functools import cached_property

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.special import ndtri

from lyacast.arrays import Floats
from lyacast.inference.absorbers.posterior import Prior, attenuate
from lyacast.inference.absorbers.sightline import REST, STEP_KMS, VELOCITY, Sightline, velocity_of
from lyacast.inference.absorbers.wing.transmission_curves import TransmissionCurves
from lyacast.physics.constants import LYA_WAVELENGTH
from lyacast.physics.cosmology import hubble
from lyacast.physics.igm import damping_wing_depth

PATCH_LENGTH = 10.0  # comoving Mpc over which the patchy IGM forgets whether it was neutral
_UNIT = Prior((0.0, 1.0))
_QUANTILES = np.linspace(0, 1, 129)
_LATTICE = 1009


class IgmKind(StrEnum):
    """The IGM models that need no table."""

    UNIFORM = "uniform"
    PATCHY = "patchy"


class UniformIgm:
    """Gas of one neutral fraction from `z_end` up to the edge of the quasar's ionised zone.

    The spectrum sees only where that edge lies, so the zone's radius (log-uniform over `zone`, in proper
    Mpc) and the error of the quasar's redshift enter as one parameter (absorber method, eqs. 10 and 11).
    """

    def __init__(self, sightline: Sightline, zone: tuple[float, float], z_end: float) -> None:
        self.sightline, self.zone = sightline, zone
        self.kms_per_mpc = float(hubble(sightline.z))
        end = float(velocity_of(np.array(LYA_WAVELENGTH * (1 + z_end) / (1 + sightline.z))))
        near = np.arange(VELOCITY[0], 5 * sightline.z_err_kms + STEP_KMS, STEP_KMS)
        self._edges = np.concatenate([-np.geomspace(max(-end, -near[0] + 1), -near[0], 20)[:-1], near])
        z_edges = sightline.redshift(self._edges)[:, None]
        self._depths = damping_wing_depth(REST * (1 + sightline.z), z_edges, z_end, 1).astype(np.float32)

    @cached_property
    def priors(self) -> list[Prior]:
        return [_UNIT, Prior(np.quantile(self._zone_edges, _QUANTILES), _QUANTILES)]

    def transmit(self, parameters: Floats) -> tuple[Floats, None]:
        x_hi, edge = parameters.T
        return attenuate(x_hi[:, None].astype(np.float32) * self._neutral_beyond(edge)), None

    def edge(self, parameters: Floats) -> Floats:
        """Where the neutral gas begins, in km/s from the quasar's given redshift."""
        return parameters[:, 1]

    def zone_radius(self, parameters: Floats, rng: np.random.Generator) -> Floats:
        """Draws of the proper Mpc from the quasar to the neutral gas, with the redshift's error."""
        radii = np.geomspace(
            self.zone[0], max(self.zone[1], -self.edge(parameters).min() / self.kms_per_mpc), 200
        )
        miss = (radii * self.kms_per_mpc + self.edge(parameters)[:, None]) / max(self.sightline.z_err_kms, 1)
        return radii[(rng.gumbel(size=miss.shape) - 0.5 * miss**2).argmax(axis=1)]

    @cached_property
    def _zone_edges(self) -> Floats:
        radius = self.zone[0] * (self.zone[1] / self.zone[0]) ** _lattice(1)
        return self.sightline.z_err_kms * ndtri(_lattice(390)) - radius * self.kms_per_mpc

    def _neutral_beyond(self, edge: Floats) -> Floats:
        """The depth of wholly neutral gas from each edge down to `z_end`."""
        position = np.interp(edge, self._edges, np.arange(self._edges.size))
        below = np.minimum(position.astype(int), self._edges.size - 2)
        share = (position - below)[:, None].astype(np.float32)
        return (1 - share) * self._depths[below] + share * self._depths[below + 1]


class PatchyIgm(UniformIgm):
    """Beyond the quasar's zone, wholly neutral and wholly ionised stretches alternate at random.

    Their lengths are exponential, with means L / (1 − x_HI) and L / x_HI for L = `PATCH_LENGTH`, so that
    a share x_HI of the path is neutral. The first neutral patch and the gap after it are parameters. The
    gas farther off, whose pattern hardly matters, is given the mean neutral fraction
    (absorber method, eq. 12).
    """

    @cached_property
    def priors(self) -> list[Prior]:
        exponential = Prior(-np.log1p(-0.999 * _QUANTILES), _QUANTILES)
        return [_UNIT, _UNIT, exponential, exponential]

    def transmit(self, parameters: Floats) -> tuple[Floats, None]:
        x_hi, _, patch, gap = parameters.T
        start = self.edge(parameters)
        stop = start - self._patch_kms * patch / np.maximum(1 - x_hi, 1e-6)
        resume = stop - self._patch_kms * gap / np.maximum(x_hi, 1e-6)
        first = np.maximum(self._neutral_beyond(start) - self._neutral_beyond(stop), 0)
        return attenuate(first + x_hi[:, None].astype(np.float32) * self._neutral_beyond(resume)), None

    def edge(self, parameters: Floats) -> Floats:
        return map_coordinates(self._edge_quantiles, parameters[:, :2].T * (_QUANTILES.size - 1), order=1)

    @property
    def _patch_kms(self) -> float:
        return PATCH_LENGTH * self.kms_per_mpc / (1 + self.sightline.z)

    @cached_property
    def _edge_quantiles(self) -> Floats:
        """Quantiles of the first neutral gas, for each x_HI: the zone may open into an ionised stretch."""
        x_hi = np.clip(_QUANTILES, 0.002, 1)[:, None]
        stretch = np.log(np.maximum((1 - x_hi) / _lattice(285), 1)) * self._patch_kms / x_hi
        return np.quantile(self._zone_edges - stretch, _QUANTILES, axis=1).T


class TabulatedIgm:
    """A user's curves. The parameters are x_HI, a curve's rank among those at that x_HI, and the redshift."""

    def __init__(self, sightline: Sightline, curves: TransmissionCurves) -> None:
        self.priors = [Prior(curves.x_hi_range), _UNIT, Prior.normal(0, sightline.z_err_kms)]
        self._curves = curves
        self._margin = int(5 * sightline.z_err_kms / STEP_KMS) + 1
        padded = VELOCITY[0] + STEP_KMS * np.arange(-self._margin, VELOCITY.size + self._margin)
        table = np.maximum(curves.at(padded), 1e-9).astype(np.float32)
        self._shifted = np.lib.stride_tricks.sliding_window_view(table, VELOCITY.size, axis=1)

    def transmit(self, parameters: Floats) -> tuple[Floats, None]:
        x_hi, rank, shift = parameters.T
        return self._shifted[
            self._curves.pick(x_hi, rank), self._margin - np.rint(shift / STEP_KMS).astype(int)
        ], None


def _lattice(generator: int) -> Floats:
    """One coordinate of points that fill the unit cube evenly."""
    return (generator * np.arange(_LATTICE) % _LATTICE + 0.5) / _LATTICE
