"""Damped absorbers in front of a quasar, as a model to fit."""

from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache, cached_property
from typing import Self

import numpy as np

from lyacast.arrays import Floats
from lyacast.inference.absorbers.posterior import Prior, attenuate
from lyacast.inference.absorbers.settings import SETTINGS
from lyacast.inference.absorbers.sightline import REST, STEP_KMS, VELOCITY, Sightline
from lyacast.physics.constants import C_KMS, FWHM_PER_SIGMA, LYA_WAVELENGTH
from lyacast.physics.voigt import voigt_depth

MAX_ABSORBERS = 4
MIN_LOG_NHI, MAX_LOG_NHI = SETTINGS.log_nhi
NEAR_QUASAR = Prior((-SETTINGS.proximate_velocity, SETTINGS.proximate_velocity))

_EMISSION_PRIORS = {
    "log_width": Prior(np.log(SETTINGS.emission_width)),
    "offset": Prior.normal(0, SETTINGS.emission_offset),
    "log_fwhm": Prior(np.log(SETTINGS.emission_fwhm)),
}
_LEVEL_WAVELENGTH = 1283  # rest Å; the middle of the window in which the sightline's flux is 1
_OVERSAMPLING = 16


class Cover(StrEnum):
    """How an absorber covers the quasar."""

    NONE = "none"
    FULL = "full"
    EMISSION = "emission"  # eclipsing: narrow emission shows in the trough
    PARTIAL = "partial"  # ghostly: part of the broad-line region shines past it


LEAKY_COVERS = (Cover.EMISSION, Cover.PARTIAL)


class RedshiftSource(StrEnum):
    """Where an absorber's redshift came from."""

    GIVEN = "given"
    METAL_LINES = "metal_lines"
    LYMAN_ALPHA = "lyman_alpha"


@dataclass(frozen=True)
class Cloud:
    """One absorber's priors. `velocity` is in km/s from the quasar."""

    velocity: Prior | float
    z_source: RedshiftSource = RedshiftSource.LYMAN_ALPHA
    cover: Cover = Cover.FULL
    rank: int = MAX_ABSORBERS  # given clouds are reported first, in the order given

    @property
    def given(self) -> bool:
        return self.z_source is RedshiftSource.GIVEN

    @property
    def priors(self) -> dict[str, Prior]:
        if self.cover in LEAKY_COVERS:
            lowest = SETTINGS.min_leaky_log_nhi  # A narrower trough with light in it is just an uneven line.
        else:
            lowest = SETTINGS.min_given_log_nhi if self.given else MIN_LOG_NHI
        priors = {"log_nhi": Prior((lowest, MAX_LOG_NHI))}
        if isinstance(self.velocity, Prior):
            priors["velocity"] = self.velocity
        if self.cover is Cover.PARTIAL:
            priors["covering"] = Prior((0.0, SETTINGS.max_covering))
        if self.cover is Cover.EMISSION:
            priors |= _EMISSION_PRIORS
        return priors


@dataclass(frozen=True)
class Clouds:
    """Any number of absorbers. With none, it is the unabsorbed quasar.

    With `shielding`, a cloud ends the quasar's proximity zone, and the IGM in front of it is opaque.
    """

    sightline: Sightline
    clouds: tuple[Cloud, ...] = ()
    shielding: bool = False

    @cached_property
    def priors(self) -> list[Prior]:
        return [prior for cloud in self.clouds for prior in cloud.priors.values()]

    def adding(self, *clouds: Cloud) -> Self:
        return replace(self, clouds=self.clouds + clouds)

    def named(self, parameters: Floats) -> list[dict[str, Floats]]:
        """Each cloud's parameters by name, shape (models,), with its velocity whether fitted or not."""
        columns = iter(parameters.T)
        named = [{name: next(columns) for name in cloud.priors} for cloud in self.clouds]
        for cloud, values in zip(self.clouds, named, strict=True):
            if not isinstance(cloud.velocity, Prior):
                values["velocity"] = np.full(len(parameters), cloud.velocity)
        return named

    def transmit(self, parameters: Floats) -> tuple[Floats, Floats | None]:
        """T and A (absorber method, eq. 8). At most one cloud is leaky, and it lies nearest the quasar."""
        transmission: Floats = np.ones((len(parameters), VELOCITY.size), dtype=np.float32)
        in_front, added = transmission.copy(), None
        for cloud, values in zip(self.clouds, self.named(parameters), strict=True):
            through = attenuate(_depth(values["log_nhi"], values["velocity"]))
            if self.shielding:
                through *= values["velocity"][:, None] < VELOCITY
            if cloud.cover is Cover.FULL:
                in_front *= through
            elif cloud.cover is Cover.EMISSION:
                transmission, added = through, _narrow_emission(values)
            else:
                # The accretion disc is hidden wholly, and the broad-line region in part.
                leak = (1 - values["covering"][:, None]).astype(np.float32) * (1 - through)
                transmission, added = through + leak, -leak * self._power_law
        return transmission * in_front, None if added is None else added * in_front

    @cached_property
    def _power_law(self) -> Floats:
        """P, the accretion disc's share of the continuum."""
        disc = (REST / _LEVEL_WAVELENGTH) ** SETTINGS.disc_slope
        return np.minimum(disc, self.sightline.intrinsic).astype(np.float32)


def searched_velocities(sightline: Sightline) -> Prior:
    """Near the quasar, and at a lower density as far blueward as a trough could be told."""
    near, red = NEAR_QUASAR.values
    bluest = np.clip(sightline.velocity[0], SETTINGS.farthest_velocity, near)
    farthest = near if sightline.z > SETTINGS.forest_mimics_dla_z else bluest
    far = (near - farthest) / SETTINGS.intervening_odds
    return Prior((farthest, near, red), (0, far / (far + red - near), 1))


def far_wing(rest: Floats) -> Floats:
    """The shape of a damped absorber's wing at the quasar's redshift."""
    return voigt_depth(rest, 0, 21)


def _narrow_emission(values: dict[str, Floats]) -> Floats:
    """J, a Gaussian line (absorber method, eq. 9)."""
    sigma = np.exp(values["log_fwhm"]) / FWHM_PER_SIGMA
    peak = np.exp(values["log_width"]) * C_KMS / (LYA_WAVELENGTH * sigma * np.sqrt(2 * np.pi))
    deviate = (VELOCITY - (values["velocity"] + values["offset"])[:, None]) / sigma[:, None]
    return peak[:, None].astype(np.float32) * attenuate(0.5 * deviate**2)


def _depth(log_nhi: Floats, velocity: Floats) -> Floats:
    """τ on the grid, shape (models, grid) (absorber method, eq. 7)."""
    position = np.rint((VELOCITY[-1] - velocity) * _OVERSAMPLING / STEP_KMS).astype(int)
    return _shifted_profiles()[position] * (10 ** (log_nhi - 20)).astype(np.float32)[:, None]


@cache
def _shifted_profiles() -> Floats:
    """The Voigt depth of 10²⁰ cm⁻² on the grid, for centres from its red end to its blue.

    A redshift only slides the profile along ln λ, so the rows are views of one finely sampled curve.
    """
    half = (VELOCITY.size - 1) * _OVERSAMPLING
    offsets = np.arange(-half, half + 1) * STEP_KMS / _OVERSAMPLING
    profile = voigt_depth(LYA_WAVELENGTH * np.exp(offsets / C_KMS), 0, 20).astype(np.float32)
    return np.lib.stride_tricks.sliding_window_view(profile, half + 1)[:, ::_OVERSAMPLING]
