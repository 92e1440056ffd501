"""Measuring damped Lyα absorbers on a quasar's Lyα line."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.estimate import Estimate
from lyacast.inference.absorbers.chains import sample, seeded
from lyacast.inference.absorbers.dla.model import MAX_ABSORBERS, MAX_LOG_NHI, MIN_LOG_NHI, far_wing
from lyacast.inference.absorbers.dla.result import DampedAbsorber, DlaFit, TroughEmission
from lyacast.inference.absorbers.dla.search import Candidate, DlaSearch, largest_hidden_column
from lyacast.inference.absorbers.fitted_spectrum import fit_flags, fit_provenance, fitted_spectrum
from lyacast.inference.absorbers.posterior import Joint
from lyacast.inference.absorbers.sightline import Sightline, prepare_sightline
from lyacast.io.spectra.read import as_spectrum
from lyacast.physics.constants import C_KMS
from lyacast.physics.cosmology import luminosity_per_flux
from lyacast.quasar.model import DEFAULT_RED_MIN, QuasarModel
from lyacast.quasar.predict import load_model

DLA_THRESHOLD = 20.3
_GIVEN_KMS = (-16_000, 6000)
_MAX_LINEAR_REACH = 0.08
_HINT = 2.0  # ln Bayes factor
_UNSEEN_LOG_NHI = (17.0, MIN_LOG_NHI)


def fit_dla(
    spectrum: Any,
    z_abs: float | Sequence[float] | None = None,
    *,
    z: float | None = None,
    model: str | Path | QuasarModel = "default",
    red_min: float = DEFAULT_RED_MIN,
    seed: int = 0,
) -> DlaFit:
    """Fit damped absorbers together with the quasar's continuum.

    Args:
        spectrum: a Spectrum with a redshift, a specutils spectrum or a file's path.
        z_abs: the redshift of one absorber or of several, held fixed. If None, absorbers are sought from
            12,000 km/s blueward of the quasar to 3000 km/s redward.
        z: the quasar's redshift, in place of the spectrum's own.
        model: the continuum predictor, as for `predict_quasar`.
        red_min: the rest wavelength above which the predictor reads, and below which the fit does.
        seed: of the random draws.
    """
    redshifts, model, rng = checked_redshifts(z_abs), load_model(model), seeded(seed)
    spectrum = as_spectrum(spectrum, z=z)
    sightline = prepare_sightline(spectrum, far_wing, model=model, red_min=red_min)
    given = _velocities(redshifts, sightline)
    joint = Joint(sightline)
    candidates = DlaSearch(joint, rng).compare(given)
    best = max(candidates.values(), key=lambda candidate: candidate.score)
    reach = float(np.median(joint.excess_reach(best.model.transmit(best.exploration.parameters())[0])))
    if reach > _MAX_LINEAR_REACH:
        joint = Joint(prepare_sightline(spectrum, far_wing, model=model, red_min=red_min, reach=reach))
        candidates = DlaSearch(joint, rng).compare(given)
    return _result(
        joint, candidates, rng, fit_provenance(model, seed, z_abs=redshifts or None, red_min=red_min)
    )


def checked_redshifts(z_abs: float | Sequence[float] | None) -> list[float]:
    try:
        redshifts = [] if z_abs is None else np.asarray(z_abs, dtype=float).ravel().tolist()
    except (TypeError, ValueError):
        raise InputError(f"z_abs must be a redshift or a list of redshifts; got {z_abs!r}.") from None
    if not np.isfinite(redshifts).all() or min(redshifts, default=0) <= -1:
        raise InputError(f"z_abs = {z_abs} is not a redshift. Leave it out to have absorbers sought.")
    if len(set(redshifts)) < len(redshifts) or len(redshifts) > MAX_ABSORBERS:
        raise InputError(f"Give at most {MAX_ABSORBERS} absorber redshifts, each once; got {redshifts}.")
    return redshifts


def _velocities(redshifts: list[float], sightline: Sightline) -> list[float]:
    lowest = max(_GIVEN_KMS[0], sightline.velocity[0] - 3000)
    low, high = sightline.redshift(np.array([lowest, _GIVEN_KMS[1]]))
    for z_abs in redshifts:
        if not low <= z_abs <= high:
            raise InputError(
                f"z_abs = {z_abs:g} is off the part of the Lyα line that this spectrum covers: at z = "
                f"{sightline.z:g}, absorbers can be fitted from {low:.4f} to {high:.4f}. Check both."
            )
    return [C_KMS * float(np.log((1 + z_abs) / (1 + sightline.z))) for z_abs in redshifts]


def _result(
    joint: Joint, candidates: dict[str, Candidate], rng: np.random.Generator, meta: dict[str, Any]
) -> DlaFit:
    sightline, full, empty = joint.sightline, candidates["full"], candidates["none"]
    scores = np.array([candidate.score for candidate in candidates.values()])
    probabilities = dict(zip(candidates, np.exp(scores - np.logaddexp.reduce(scores)).tolist(), strict=True))
    log_bayes = {name: c.exploration.log_evidence - empty.score for name, c in candidates.items()}
    cover = list(candidates)[scores.argmax()]
    chosen = full if cover == "none" and meta["settings"]["z_abs"] else candidates[cover]
    draws = sample(joint, chosen.exploration, rng)
    if chosen is empty:
        model, named = full.model, _undetected(full, probabilities["full"], len(draws.xi), rng)
    else:
        model, named = chosen.model, chosen.model.named(draws.parameters)
    found = sorted(zip(model.clouds, named, strict=True), key=lambda c: (c[0].rank, -c[1]["log_nhi"].mean()))
    absorbers = tuple(DampedAbsorber.from_draws(cloud, values, sightline) for cloud, values in found)

    strongest, limit, flags = max(a.log_nhi.median for a in absorbers), None, fit_flags(joint, draws)
    if cover == "none" or strongest < MIN_LOG_NHI:
        status = cover = "none"
        # Light in a trough would hide a far larger column, so the limit covers any hint of that.
        leaky = [
            c for name, c in candidates.items() if name in ("emission", "partial") and log_bayes[name] > _HINT
        ]
        opaque = (
            largest_hidden_column(joint, empty) if chosen is empty else absorbers[0].log_nhi.quantile(0.95)
        )
        limit = max(MIN_LOG_NHI, opaque, *map(_upper_limit, leaky))
        flags += ("may_be_ghostly",) * bool(leaky)
    else:
        status = "dla" if strongest >= DLA_THRESHOLD else "sub_dla"
    if chosen is not empty:
        flags += _absorber_flags(absorbers, sightline)
    return DlaFit(
        status=status,
        cover=cover,
        absorbers=absorbers,
        log_nhi_limit=limit,
        covering_fraction=Estimate(named[-1]["covering"]) if cover == "partial" else None,
        emission=_emission(named[-1], sightline) if cover == "emission" else None,
        probabilities=probabilities,
        log_bayes=log_bayes,
        flags=flags,
        fitted=fitted_spectrum(joint, draws),
        meta=meta,
    )


def _undetected(
    best: Candidate, probability: float, count: int, rng: np.random.Generator
) -> list[dict[str, Floats]]:
    """Draws in which the best candidate counts as far as it is probable; the rest is gas without wings."""
    named = best.model.named(rng.permutation(best.exploration.parameters(count)))
    unseen = rng.random(count) > probability
    named[0]["log_nhi"][unseen] = rng.uniform(*_UNSEEN_LOG_NHI, np.count_nonzero(unseen))
    return named


def _upper_limit(candidate: Candidate) -> float:
    return float(
        np.quantile(candidate.model.named(candidate.exploration.parameters(400))[-1]["log_nhi"], 0.95)
    )


def _emission(values: dict[str, Floats], sightline: Sightline) -> TroughEmission:
    flux = np.exp(values["log_width"]) * sightline.level * (1 + sightline.z)
    calibrated = sightline.spectrum.calibrated
    return TroughEmission(
        Estimate(flux),
        Estimate(flux * luminosity_per_flux(sightline.z)) if calibrated else None,
        Estimate(np.exp(values["log_fwhm"])),
        Estimate(values["velocity"] + values["offset"]),
    )


def _absorber_flags(absorbers: Sequence[DampedAbsorber], sightline: Sightline) -> tuple[str, ...]:
    checks = {
        "trough_not_observed": not all(sightline.observes(a.velocity.median) for a in absorbers),
        "ghost_without_metals": any(a.cover == "partial" and a.z_source == "lyman_alpha" for a in absorbers),
        "column_at_limit": any(a.log_nhi.quantile(0.95) > MAX_LOG_NHI - 0.03 for a in absorbers),
    }
    return tuple(name for name, failed in checks.items() if failed)
