"""Damped absorbers in front of a quasar, as a model to fit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Literal

import numpy as np

from lyacast.arrays import Floats
from lyacast.inference.absorbers.posterior import Prior, attenuate
from lyacast.inference.absorbers.sightline import REST, STEP_KMS, VELOCITY, Sightline
from lyacast.physics.constants import C_KMS, FWHM_PER_SIGMA, LYA_WAVELENGTH
from lyacast.physics.voigt import voigt_depth

Cover = Literal["full", "emission", "partial"]

MAX_ABSORBERS = 4
MIN_LOG_NHI, MAX_LOG_NHI = 19.0, 22.7
NEAR_QUASAR = Prior((-3000, 3000))  # km/s
OPAQUE_FOREST_Z = 5.5  # above it, the forest alone makes troughs as wide as a DLA's

_FARTHEST_KMS = -12_000
_MIN_LEAKY_LOG_NHI = 20.0  # a narrower trough with light in it is just an uneven line
_COVERING = Prior((0.0, 0.95))
_LOG_EMISSION_WIDTH = Prior(np.log([0.1, 40]))  # rest Å of the continuum at 1280 Å
_EMISSION_OFFSET = Prior.normal(0, 400)  # km/s from the absorber
_LOG_EMISSION_FWHM = Prior(np.log([200, 1500]))  # km/s
_POWER_LAW_SLOPE = -1.5
_OVERSAMPLING = 16


@dataclass(frozen=True)
class Cloud:
    """One absorber's priors. `velocity` is in km/s from the quasar; `origin` says where it came from."""

    velocity: Prior | float
    origin: Literal["given", "metal_lines", "lyman_alpha"]
    cover: Cover = "full"
    rank: int = MAX_ABSORBERS  # given clouds are reported first, in the order given

    @property
    def priors(self) -> dict[str, Prior]:
        # A given redshift may hold nothing, so its column may fall until it leaves no wings.
        lowest = MIN_LOG_NHI - (self.origin == "given") if self.cover == "full" else _MIN_LEAKY_LOG_NHI
        priors = {"log_nhi": Prior((lowest, MAX_LOG_NHI))}
        if isinstance(self.velocity, Prior):
            priors["velocity"] = self.velocity
        if self.cover == "partial":
            priors["covering"] = _COVERING
        if self.cover == "emission":
            priors |= {
                "log_width": _LOG_EMISSION_WIDTH,
                "offset": _EMISSION_OFFSET,
                "log_fwhm": _LOG_EMISSION_FWHM,
            }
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

    def adding(self, *clouds: Cloud) -> Clouds:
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
        transmission: Floats = np.ones((len(parameters), VELOCITY.size), dtype=np.float32)
        in_front, added = transmission.copy(), None
        for cloud, values in zip(self.clouds, self.named(parameters), strict=True):
            through = attenuate(_depth(values["log_nhi"], values["velocity"]))
            if self.shielding:
                through *= values["velocity"][:, None] < VELOCITY
            if cloud.cover == "full":
                in_front *= through
            elif cloud.cover == "emission":
                transmission, added = through, _narrow_emission(values)
            else:
                # The accretion disc is hidden wholly, and the broad-line region in part.
                leak = (1 - values["covering"][:, None]).astype(np.float32) * (1 - through)
                transmission, added = through + leak, -leak * self._power_law
        return transmission * in_front, None if added is None else added * in_front

    @cached_property
    def _power_law(self) -> Floats:
        return np.minimum((REST / 1283) ** _POWER_LAW_SLOPE, self.sightline.intrinsic).astype(np.float32)


def searched_velocities(sightline: Sightline) -> Prior:
    """Near the quasar, and with a third of that density as far blueward as a trough could be told."""
    near, red = NEAR_QUASAR.values
    farthest = near if sightline.z > OPAQUE_FOREST_Z else np.clip(sightline.velocity[0], _FARTHEST_KMS, near)
    far = (near - farthest) / 3
    return Prior((farthest, near, red), (0, far / (far + red - near), 1))


def far_wing(rest: Floats) -> Floats:
    """The shape of a damped absorber's wing at the quasar's redshift."""
    return voigt_depth(rest, 0, 21)


def _narrow_emission(values: dict[str, Floats]) -> Floats:
    sigma = np.exp(values["log_fwhm"]) / FWHM_PER_SIGMA
    peak = np.exp(values["log_width"]) * C_KMS / (LYA_WAVELENGTH * sigma * np.sqrt(2 * np.pi))
    deviate = (VELOCITY - (values["velocity"] + values["offset"])[:, None]) / sigma[:, None]
    return peak[:, None].astype(np.float32) * attenuate(0.5 * deviate**2)


def _depth(log_nhi: Floats, velocity: Floats) -> Floats:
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
