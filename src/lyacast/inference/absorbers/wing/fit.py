"""Measuring the IGM's neutral fraction from the damping wing on a quasar's Lyα line."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.estimate import Estimate
from lyacast.inference.absorbers.chains import sample, seeded
from lyacast.inference.absorbers.dla.result import DampedAbsorber
from lyacast.inference.absorbers.dla.search import Candidate, DlaSearch
from lyacast.inference.absorbers.exploration import explore
from lyacast.inference.absorbers.fitted_spectrum import fit_flags, fit_provenance, fitted_spectrum
from lyacast.inference.absorbers.posterior import Joint
from lyacast.inference.absorbers.sightline import STEP_KMS, VELOCITY, Sightline, prepare_sightline
from lyacast.inference.absorbers.wing.igm import PATCH_LENGTH, PatchyIgm, TabulatedIgm, UniformIgm
from lyacast.inference.absorbers.wing.result import X_HI_EDGES, WingFit, ionised_probability
from lyacast.inference.absorbers.wing.transmission_curves import TransmissionCurves, read_transmission_curves
from lyacast.io.spectra.read import as_spectrum
from lyacast.physics.constants import LYA_WAVELENGTH
from lyacast.physics.igm import damping_wing_depth
from lyacast.quasar.model import DEFAULT_RED_MIN, QuasarModel
from lyacast.quasar.predict import load_model

DEFAULT_ZONE = (0.2, 10.0)
DEFAULT_VELOCITY = 2000.0
# ln Bayes factors of a DLA against the IGM. A DLA's wider priors cost it about 3 for an equal fit.
_AS_GOOD, _BETTER = -4.0, 6.0
_DETECTED = 0.1  # a wing is detected when 99% of x_HI lies above this


@dataclass(frozen=True)
class WingSettings:
    """The checked options of `fit_damping_wing`."""

    igm: str | TransmissionCurves
    zone: tuple[float, float]
    z_end: float | None
    velocity: float

    @staticmethod
    def checked(igm: Any, zone: tuple[float, float], z_end: float | None, velocity: float) -> WingSettings:
        if len(zone) != 2 or not 0.01 <= zone[0] <= zone[1] <= 30:
            raise InputError(
                f"The zone's radius needs a lower and an upper bound within 0.01–30 Mpc; got {zone}."
            )
        if not 0 <= velocity <= 15_000:
            raise InputError(f"The wing's depth can be given from 0 to 15,000 km/s redward; got {velocity}.")
        if z_end is not None and not z_end >= 0:
            raise InputError(f"z_end must be a redshift; got {z_end}.")
        if not (isinstance(igm, str) and igm in ("uniform", "patchy")):
            if isinstance(igm, str | Path) and not Path(igm).exists():
                raise InputError(
                    f"The IGM model {igm} is not uniform, patchy or a table of transmission curves."
                )
            igm = read_transmission_curves(igm)
        return WingSettings(igm, (float(zone[0]), float(zone[1])), z_end, float(velocity))

    @property
    def name(self) -> str:
        return self.igm if isinstance(self.igm, str) else f"table {self.igm.checksum}"

    def recorded(self) -> dict[str, Any]:
        return {"igm": self.name, "zone": list(self.zone), "z_end": self.z_end, "velocity": self.velocity}

    def model_for(self, sightline: Sightline) -> tuple[UniformIgm | TabulatedIgm, str]:
        """The model, and its assumptions in words."""
        redshift = f"a redshift error of {sightline.z_err_kms:.0f} km/s"
        if not isinstance(self.igm, str):
            low, high = self.igm.x_hi_range
            curves = f"{self.igm.x_hi.size} tabulated curves; a flat prior on x_HI over {low:g}–{high:g}"
            return TabulatedIgm(sightline, self.igm), f"{curves}; {redshift}"
        z_end = min(6.0, sightline.z - 1) if self.z_end is None else self.z_end
        if z_end > sightline.z - 0.1:
            raise InputError(
                f"z_end = {z_end:g} must lie at least 0.1 below the quasar's z = {sightline.z:g}."
            )
        uniform = self.igm == "uniform"
        gas = "uniform gas" if uniform else f"patches correlated over {PATCH_LENGTH:g} comoving Mpc"
        return (UniformIgm if uniform else PatchyIgm)(sightline, self.zone, z_end), (
            f"{gas} down to z = {z_end:.3g}; a flat prior on x_HI; an ionised zone of "
            f"{self.zone[0]:g}–{self.zone[1]:g} proper Mpc; {redshift}; the Miralda-Escudé cross-section"
        )


def fit_damping_wing(
    spectrum: Any,
    *,
    z: float | None = None,
    igm: Any = "uniform",
    zone: tuple[float, float] = DEFAULT_ZONE,
    z_end: float | None = None,
    velocity: float = DEFAULT_VELOCITY,
    model: str | Path | QuasarModel = "default",
    red_min: float = DEFAULT_RED_MIN,
    seed: int = 0,
) -> WingFit:
    """Fit the IGM's damping wing together with the quasar's continuum.

    Args:
        spectrum: a Spectrum with a redshift, a specutils spectrum or a file's path. Its `z_err` is
            marginalised over, and taken as 500 km/s if unknown.
        z: the quasar's redshift, in place of the spectrum's own.
        igm: "uniform", "patchy", or a table of transmission curves or its path.
        zone: bounds of the log-uniform prior on the radius of the quasar's ionised zone, in proper Mpc.
        z_end: where the neutral gas ends; by default 6, or 1 below the quasar if that is lower.
        velocity: km/s redward of the quasar at which to report the wing's optical depth.
        model: the continuum predictor, as for `predict_quasar`.
        red_min: the rest wavelength above which the predictor reads, and below which the fit does.
        seed: of the random draws.
    """
    settings = WingSettings.checked(igm, zone, z_end, velocity)
    model, rng = load_model(model), seeded(seed)
    spectrum = as_spectrum(spectrum, z=z)
    sightline = prepare_sightline(spectrum, far_wing, model=model, red_min=red_min)
    gas, assumptions = settings.model_for(sightline)
    joint = Joint(sightline)
    neutral, search = explore(joint, gas, rng), DlaSearch(joint, rng)
    clear = search.empty.exploration

    # Uniform gas is opaque at any x_HI that a wing could show, so a transparent IGM is a case of its own.
    log_bayes_ionised = clear.log_evidence - neutral.log_evidence if settings.igm == "uniform" else -np.inf
    p_ionised = ionised_probability(log_bayes_ionised, sightline.z)
    ionised = p_ionised > 0.5
    dla = search.mimicking_igm()
    log_bayes_dla = dla.exploration.log_evidence + dla.credit - (clear if ionised else neutral).log_evidence
    dla_seen = dla.score > search.empty.score

    draws = sample(joint, neutral, rng) if p_ionised < 0.99 else None
    shown = draws if draws and not ionised else sample(joint, dla.exploration if dla_seen else clear, rng)
    parameters = draws.parameters if draws else rng.permutation(neutral.parameters(len(shown.xi)))
    is_neutral = rng.random(len(parameters)) >= p_ionised
    x_hi = Estimate(parameters[:, 0] * is_neutral)
    interpolation = np.maximum(1 - np.abs(VELOCITY - velocity) / STEP_KMS, 0)
    depth = np.abs(np.log(gas.transmit(parameters)[0] @ interpolation))
    status = "ionised" if ionised else "wing" if x_hi.quantile(0.01) > _DETECTED else "no_detection"
    dla_fits = log_bayes_dla > _AS_GOOD and (dla_seen or status == "wing")
    if dla_fits and not ionised and log_bayes_dla > _BETTER:
        status = "dla"
    radius = gas.zone_radius(parameters, rng) if isinstance(gas, UniformIgm) and not ionised else None
    counts = np.histogram(parameters[:, 0], X_HI_EDGES)[0] + 0.5
    return WingFit(
        status=status,
        x_hi=x_hi,
        optical_depth=Estimate(depth * is_neutral),
        velocity=settings.velocity,
        zone_radius=None if radius is None else Estimate(radius),
        dla=_rival(dla, sightline) if dla_fits else None,
        log_bayes_dla=log_bayes_dla,
        log_bayes_ionised=log_bayes_ionised,
        x_hi_shares=counts / counts.sum(),
        igm=settings.name,
        assumptions=assumptions,
        flags=fit_flags(joint, shown) + ("dla_explains_wing",) * dla_fits,
        fitted=fitted_spectrum(joint, shown),
        meta=fit_provenance(model, seed, red_min=red_min, **settings.recorded()),
    )


def far_wing(rest: Floats) -> Floats:
    """The shape of a typical IGM wing, which is nearly the same at any redshift."""
    return damping_wing_depth(rest * 8.5, 8.5 * 1208 / LYA_WAVELENGTH - 1, 6, 1)


def _rival(dla: Candidate, sightline: Sightline) -> DampedAbsorber:
    (values,), (cloud,) = dla.model.named(dla.exploration.parameters(256)), dla.model.clouds
    return DampedAbsorber.from_draws(cloud, values, sightline)
