"""Measuring the IGM's neutral fraction from the damping wing on a quasar's Lyα line."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError, Refusal
from lyacast.estimate import Estimate
from lyacast.inference.absorbers.chains import sample, seeded
from lyacast.inference.absorbers.dla.result import DampedAbsorber
from lyacast.inference.absorbers.dla.search import DlaCandidate, DlaSearch
from lyacast.inference.absorbers.exploration import explore
from lyacast.inference.absorbers.posterior import AbsorberPosterior
from lyacast.inference.absorbers.result import fit_flags, fitted_spectrum
from lyacast.inference.absorbers.settings import SETTINGS
from lyacast.inference.absorbers.sightline import STEP_KMS, VELOCITY, Sightline, prepare_sightline
from lyacast.inference.absorbers.wing.igm import PATCH_LENGTH, IgmKind, PatchyIgm, TabulatedIgm, UniformIgm
from lyacast.inference.absorbers.wing.result import X_HI_EDGES, WingFit, WingStatus, ionised_probability
from lyacast.inference.absorbers.wing.transmission_curves import (
    CurvesLike,
    TransmissionCurves,
    read_transmission_curves,
)
from lyacast.io.spectra.read import as_spectrum
from lyacast.physics.constants import LYA_WAVELENGTH
from lyacast.physics.igm import damping_wing_depth
from lyacast.provenance import provenance
from lyacast.quasar.model import DEFAULT_RED_MIN, SpectrumLike
from lyacast.quasar.predict import ModelChoice, load_model

DEFAULT_ZONE = (0.2, 10.0)
DEFAULT_VELOCITY = 2000.0
_SURELY_IONISED = 0.99  # a probability above which neutral gas is not worth the chains


@dataclass(frozen=True)
class WingOptions:
    """The checked options of `fit_damping_wing`."""

    igm: IgmKind | TransmissionCurves
    zone: tuple[float, float]
    z_end: float | None
    velocity: float

    @classmethod
    def checked(
        cls, igm: IgmKind | CurvesLike, zone: tuple[float, float], z_end: float | None, velocity: float
    ) -> Self:
        if len(zone) != 2 or not 0.01 <= zone[0] <= zone[1] <= 30:
            raise InputError(
                f"The zone's radius needs a lower and an upper bound within 0.01–30 Mpc; got {zone}."
            )
        if not 0 <= velocity <= 15_000:
            raise InputError(f"The wing's depth can be given from 0 to 15,000 km/s redward; got {velocity}.")
        if z_end is not None and not z_end >= 0:
            raise InputError(f"z_end must be a redshift; got {z_end}.")
        return cls(_checked_igm(igm), (float(zone[0]), float(zone[1])), z_end, float(velocity))

    @property
    def name(self) -> str:
        return str(self.igm) if isinstance(self.igm, IgmKind) else f"table {self.igm.checksum}"

    def recorded(self) -> dict[str, Any]:
        return {"igm": self.name, "zone": list(self.zone), "z_end": self.z_end, "velocity": self.velocity}

    def model_for(self, sightline: Sightline) -> tuple[UniformIgm | TabulatedIgm, str]:
        """The model, and its assumptions in words."""
        redshift = f"a redshift error of {sightline.z_err_kms:.0f} km/s"
        if isinstance(self.igm, TransmissionCurves):
            low, high = self.igm.x_hi_range
            curves = f"{self.igm.x_hi.size} tabulated curves; a flat prior on x_HI over {low:g}–{high:g}"
            return TabulatedIgm(sightline, self.igm), f"{curves}; {redshift}"
        z_end = min(6.0, sightline.z - 1) if self.z_end is None else self.z_end
        if z_end > sightline.z - 0.1:
            raise InputError(
                f"z_end = {z_end:g} must lie at least 0.1 below the quasar's z = {sightline.z:g}."
            )
        uniform = self.igm is IgmKind.UNIFORM
        gas = "uniform gas" if uniform else f"patches correlated over {PATCH_LENGTH:g} comoving Mpc"
        return (UniformIgm if uniform else PatchyIgm)(sightline, self.zone, z_end), (
            f"{gas} down to z = {z_end:.3g}; a flat prior on x_HI; an ionised zone of "
            f"{self.zone[0]:g}–{self.zone[1]:g} proper Mpc; {redshift}; the Miralda-Escudé cross-section"
        )


def _checked_igm(igm: IgmKind | CurvesLike) -> IgmKind | TransmissionCurves:
    if isinstance(igm, str) and igm in tuple(IgmKind):
        return IgmKind(igm)
    if isinstance(igm, str | PathLike) and not Path(igm).exists():
        raise InputError(
            f"The IGM model {igm} is not uniform, patchy or a table of transmission curves.",
            Refusal.UNREADABLE,
        )
    return read_transmission_curves(igm)


def fit_damping_wing(
    spectrum: SpectrumLike,
    *,
    z: float | None = None,
    igm: IgmKind | CurvesLike = "uniform",
    zone: tuple[float, float] = DEFAULT_ZONE,
    z_end: float | None = None,
    velocity: float = DEFAULT_VELOCITY,
    model: ModelChoice = "default",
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
        z_end: the redshift at which the neutral gas ends; by default the lower of 6 and z − 1.
        velocity: km/s redward of the quasar at which to report the wing's optical depth.
        model: the continuum predictor, as for `predict_quasar`.
        red_min: the rest wavelength in Å above which the predictor reads, and below which the fit does.
        seed: of the random draws.

    Returns:
        The neutral fraction, the wing's optical depth and the zone's radius, and any damped absorber that
        explains the wing as well.

    Raises:
        InputError: for a bad setting or table, or a spectrum that misses Lyα or `predict_quasar` refuses.

    Example:
        >>> import lyacast
        >>> fit = lyacast.fit_damping_wing(lyacast.simulate_quasar(z=4.5, seed=2))
        >>> print(fit.status, fit.x_hi.median)
        ionised 0.0
    """
    options = WingOptions.checked(igm, zone, z_end, velocity)
    model, rng = load_model(model), seeded(seed)
    sightline = prepare_sightline(as_spectrum(spectrum, z=z), far_wing, model=model, red_min=red_min)
    meta = provenance(
        model=model.name, checksum=model.checksum, seed=seed, red_min=red_min, **options.recorded()
    )
    return _fit(AbsorberPosterior(sightline), options, rng, meta)


def _fit(
    posterior: AbsorberPosterior, options: WingOptions, rng: np.random.Generator, meta: dict[str, Any]
) -> WingFit:
    """Weigh neutral gas against a transparent IGM and against a DLA (absorber method, eqs. 25 and 26)."""
    sightline = posterior.sightline
    gas, assumptions = options.model_for(sightline)
    neutral, search = explore(posterior, gas, rng), DlaSearch(posterior, rng)
    clear = search.empty.exploration

    # Uniform gas is opaque at any x_HI that a wing could show, so a transparent IGM is a case of its own.
    log_bayes_ionised = (
        clear.log_evidence - neutral.log_evidence if options.igm is IgmKind.UNIFORM else -np.inf
    )
    p_ionised = ionised_probability(log_bayes_ionised, sightline.z)
    ionised = p_ionised > 0.5
    dla = search.mimicking_igm()
    log_bayes_dla = dla.exploration.log_evidence + dla.credit - (clear if ionised else neutral).log_evidence
    dla_seen = dla.score > search.empty.score

    draws = sample(posterior, neutral, rng) if p_ionised < _SURELY_IONISED else None
    shown = draws if draws and not ionised else sample(posterior, dla.exploration if dla_seen else clear, rng)
    parameters = draws.parameters if draws else rng.permutation(neutral.parameters(len(shown.xi)))
    is_neutral = rng.random(len(parameters)) >= p_ionised
    x_hi = Estimate(parameters[:, 0] * is_neutral)
    interpolation = np.maximum(1 - np.abs(VELOCITY - options.velocity) / STEP_KMS, 0)
    depth = np.abs(np.log(gas.transmit(parameters)[0] @ interpolation))

    if ionised:
        status = WingStatus.IONISED
    else:
        status = WingStatus.WING if x_hi.quantile(0.01) > SETTINGS.wing_x_hi else WingStatus.NO_DETECTION
    # A DLA's wider priors cost it about 3 in ln evidence for an equal fit.
    dla_fits = log_bayes_dla > SETTINGS.dla_as_good and (dla_seen or status is WingStatus.WING)
    if dla_fits and not ionised and log_bayes_dla > SETTINGS.dla_better:
        status = WingStatus.DLA
    radius = gas.zone_radius(parameters, rng) if isinstance(gas, UniformIgm) and not ionised else None
    counts = np.histogram(parameters[:, 0], X_HI_EDGES)[0] + 0.5
    flags = fit_flags(posterior, shown)
    if sightline.velocity[0] > -sightline.z_err_kms:
        flags = (*flags, "blue_side_not_observed")
    return WingFit(
        status=status,
        x_hi=x_hi,
        optical_depth=Estimate(depth * is_neutral),
        velocity=options.velocity,
        zone_radius=None if radius is None else Estimate(radius),
        dla=_rival(dla, sightline) if dla_fits else None,
        log_bayes_dla=log_bayes_dla,
        log_bayes_ionised=log_bayes_ionised,
        x_hi_shares=counts / counts.sum(),
        igm=options.name,
        assumptions=assumptions,
        flags=(*flags, "dla_explains_wing") if dla_fits else flags,
        fitted=fitted_spectrum(posterior, shown),
        meta=meta,
    )


def far_wing(rest: Floats) -> Floats:
    """The shape of a typical IGM wing, which is nearly the same at any redshift."""
    return damping_wing_depth(rest * 8.5, 8.5 * 1208 / LYA_WAVELENGTH - 1, 6, 1)


def _rival(dla: DlaCandidate, sightline: Sightline) -> DampedAbsorber:
    (values,), (cloud,) = dla.model.named(dla.exploration.parameters(256)), dla.model.clouds
    return DampedAbsorber.from_draws(cloud, values, sightline)
