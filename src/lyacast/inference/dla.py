"""Measuring damped Lyα absorbers on a quasar's Lyα line."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.estimate import Estimate
from lyacast.inference.chains import Draws, sample
from lyacast.inference.dla_model import MAX_ABSORBERS, MAX_LOG_NHI, MIN_LOG_NHI, far_wing
from lyacast.inference.dla_result import DampedAbsorber, DlaFit, TroughEmission
from lyacast.inference.dla_search import Candidate, DlaSearch
from lyacast.inference.fitted_spectrum import fit_flags, fit_provenance, fitted_spectrum
from lyacast.inference.joint import Joint
from lyacast.inference.sightline import Sightline, prepare_sightline
from lyacast.physics.constants import C_KMS
from lyacast.physics.cosmology import luminosity_per_flux
from lyacast.quasar.model import DEFAULT_RED_MIN, QuasarModel
from lyacast.quasar.predict import load_model

DLA_THRESHOLD = 20.3
_GIVEN_KMS = (-16_000, 6000)
_MAX_LINEAR_REACH = 0.08
_UNSEEN_LOG_NHI = (17.0, MIN_LOG_NHI)
_CORE_KMS = 400


def fit_dla(
    spectrum: Any,
    z_abs: float | Sequence[float] | None = None,
    *,
    model: str | Path | QuasarModel = "default",
    red_min: float = DEFAULT_RED_MIN,
    seed: int = 0,
) -> DlaFit:
    """Fit damped absorbers together with the quasar's continuum.

    Args:
        spectrum: a Spectrum with a redshift, a specutils spectrum or a file's path.
        z_abs: the redshift of one absorber or of several, held fixed. If None, absorbers are sought from
            12,000 km/s blueward of the quasar to 3000 km/s redward.
        model: the continuum predictor, as for `predict_quasar`.
        red_min: the rest wavelength above which the predictor reads, and below which the fit does.
        seed: of the random draws.
    """
    redshifts, model, rng = checked_redshifts(z_abs), load_model(model), np.random.default_rng(seed)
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
                f"{sightline.z:g}, absorbers can be fitted from {low:.4f} to {high:.4f}. Check both redshifts."
            )
    return [C_KMS * float(np.log((1 + z_abs) / (1 + sightline.z))) for z_abs in redshifts]


def _result(
    joint: Joint, candidates: dict[str, Candidate], rng: np.random.Generator, meta: dict[str, Any]
) -> DlaFit:
    sightline, full, empty = joint.sightline, candidates["full"], candidates["none"]
    cover = max(candidates, key=lambda name: candidates[name].score)
    given = meta["settings"]["z_abs"]
    chosen = full if cover == "none" and given else candidates[cover]
    draws = sample(joint, chosen.exploration, rng)
    if chosen is empty:
        clouds, named = (
            full.model,
            full.model.named(rng.permutation(full.exploration.parameters(len(draws.xi)))),
        )
    else:
        clouds, named = chosen.model, chosen.model.named(draws.parameters)
    order = sorted(range(len(named)), key=lambda i: (clouds.clouds[i].rank, -np.median(named[i]["log_nhi"])))
    limit = max(float(np.quantile(named[order[0]]["log_nhi"], 0.95)), MIN_LOG_NHI)
    scores = np.array([candidate.score for candidate in candidates.values()])
    probabilities = dict(zip(candidates, np.exp(scores - np.logaddexp.reduce(scores)).tolist(), strict=True))
    if chosen is empty:
        # The best candidate counts only as far as it is probable; the rest is gas too thin to show wings.
        unseen = rng.random(len(draws.xi)) > probabilities["full"]
        named[0]["log_nhi"][unseen] = rng.uniform(*_UNSEEN_LOG_NHI, np.count_nonzero(unseen))
    absorbers = tuple(DampedAbsorber.from_draws(clouds.clouds[i], named[i], sightline) for i in order)
    strongest = max(absorber.log_nhi.median for absorber in absorbers)
    if cover == "none" or strongest < MIN_LOG_NHI:
        status = cover = "none"
    else:
        status = "dla" if strongest >= DLA_THRESHOLD else "sub_dla"
    return DlaFit(
        status=status,
        cover=cover,
        absorbers=absorbers,
        log_nhi_limit=limit if status == "none" else None,
        covering_fraction=Estimate(named[-1]["covering"]) if cover == "partial" else None,
        emission=_emission(named[-1], sightline) if cover == "emission" else None,
        probabilities=probabilities,
        log_bayes={
            name: candidate.exploration.log_evidence - empty.exploration.log_evidence
            for name, candidate in candidates.items()
        },
        flags=_flags(joint, draws, absorbers if status != "none" else ()),
        fitted=fitted_spectrum(joint, draws),
        meta=meta,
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


def _flags(joint: Joint, draws: Draws, absorbers: Sequence[DampedAbsorber]) -> tuple[str, ...]:
    bins = joint.sightline.velocity
    reach = _CORE_KMS + joint.sightline.smoothing
    checks = {
        "trough_not_observed": any(np.abs(bins - a.velocity.median).min() > reach for a in absorbers),
        "column_at_limit": any(a.log_nhi.quantile(0.95) > MAX_LOG_NHI - 0.03 for a in absorbers),
    }
    return (*fit_flags(joint, draws), *(name for name, failed in checks.items() if failed))
