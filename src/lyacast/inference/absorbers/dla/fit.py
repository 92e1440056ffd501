"""Measuring damped Lyα absorbers on a quasar's Lyα line."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError, Refusal
from lyacast.estimate import Estimate
from lyacast.inference.absorbers.chains import sample, seeded
from lyacast.inference.absorbers.dla.model import (
    LEAKY_COVERS,
    MAX_ABSORBERS,
    MAX_LOG_NHI,
    MIN_LOG_NHI,
    Cover,
    RedshiftSource,
    far_wing,
)
from lyacast.inference.absorbers.dla.result import DampedAbsorber, DlaFit, DlaStatus, TroughEmission
from lyacast.inference.absorbers.dla.search import DlaCandidate, DlaSearch, largest_hidden_column
from lyacast.inference.absorbers.posterior import AbsorberPosterior
from lyacast.inference.absorbers.result import fit_flags, fitted_spectrum
from lyacast.inference.absorbers.settings import SETTINGS
from lyacast.inference.absorbers.sightline import Sightline, prepare_sightline
from lyacast.io.spectra.read import as_spectrum
from lyacast.physics.constants import C_KMS
from lyacast.provenance import provenance
from lyacast.quasar.luminosity import lya_luminosity_per_flux
from lyacast.quasar.model import DEFAULT_RED_MIN, SpectrumLike
from lyacast.quasar.predict import ModelChoice, load_model

DLA_THRESHOLD = 20.3
_GIVEN_KMS = (-16_000, 6000)
_BEYOND_DATA_KMS = 3000  # how far blueward of the first bin a given absorber may lie


def fit_dla(
    spectrum: SpectrumLike,
    z_abs: float | Sequence[float] | None = None,
    *,
    z: float | None = None,
    model: ModelChoice = "default",
    red_min: float = DEFAULT_RED_MIN,
    seed: int = 0,
) -> DlaFit:
    """Fit damped absorbers together with the quasar's continuum.

    Args:
        spectrum: a Spectrum with a redshift, a specutils spectrum or a file's path.
        z_abs: the redshift of one absorber or of up to four, held fixed. If None, absorbers are sought from
            12,000 km/s blueward of the quasar to 3000 km/s redward.
        z: the quasar's redshift, in place of the spectrum's own.
        model: the continuum predictor, as for `predict_quasar`.
        red_min: the rest wavelength in Å above which the predictor reads, and below which the fit does.
        seed: of the random draws.

    Returns:
        The absorbers' column densities and redshifts, or an upper limit, and how they cover the quasar.

    Raises:
        InputError: for a bad setting, a spectrum that `predict_quasar` refuses or that misses Lyα, or a
            `z_abs` off the part of the line that the spectrum covers.

    Example:
        >>> import lyacast, numpy as np
        >>> quasar = lyacast.simulate_quasar(z=2.5, snr=50, seed=1)
        >>> depth = 13.5 / (quasar.wavelength / 3.5 - 1215.67) ** 2  # the wings of 10^20.5 cm⁻²
        >>> fit = lyacast.fit_dla(quasar.replace(flux=quasar.flux * np.exp(-depth)), z_abs=2.5)
        >>> print(fit.status, round(fit.log_nhi.median, 1))
        dla 20.5
    """
    redshifts, model, rng = checked_redshifts(z_abs), load_model(model), seeded(seed)
    spectrum = as_spectrum(spectrum, z=z)
    posterior = AbsorberPosterior(prepare_sightline(spectrum, far_wing, model=model, red_min=red_min))
    given = _velocities(redshifts, posterior.sightline)
    candidates = DlaSearch(posterior, rng).compare(given)
    best = max(candidates.values(), key=lambda candidate: candidate.score)
    transmission = best.model.transmit(best.exploration.parameters())[0]
    # The predictor's response to a deep wing is not linear (absorber method, eq. 5).
    if (
        wing_depth := float(np.median(posterior.excess_wing_depth(transmission)))
    ) > SETTINGS.max_linear_depth:
        sightline = prepare_sightline(spectrum, far_wing, model=model, red_min=red_min, wing_depth=wing_depth)
        posterior = AbsorberPosterior(sightline)
        candidates = DlaSearch(posterior, rng).compare(given)
    meta = provenance(
        model=model.name, checksum=model.checksum, seed=seed, z_abs=redshifts or None, red_min=red_min
    )
    return _result(posterior, candidates, rng, meta, given=bool(given))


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
    lowest = max(_GIVEN_KMS[0], sightline.velocity[0] - _BEYOND_DATA_KMS)
    low, high = sightline.redshift(np.array([lowest, _GIVEN_KMS[1]]))
    for z_abs in redshifts:
        if not low <= z_abs <= high:
            raise InputError(
                f"z_abs = {z_abs:g} is off the part of the Lyα line that this spectrum covers: at z = "
                f"{sightline.z:g}, absorbers can be fitted from {low:.4f} to {high:.4f}. Check both.",
                Refusal.NO_COVERAGE,
            )
    return [C_KMS * float(np.log((1 + z_abs) / (1 + sightline.z))) for z_abs in redshifts]


def _result(
    posterior: AbsorberPosterior,
    candidates: dict[Cover, DlaCandidate],
    rng: np.random.Generator,
    meta: dict[str, Any],
    *,
    given: bool,
) -> DlaFit:
    """Draw from the candidate with the best score. Given absorbers are measured even if not detected."""
    sightline, full, empty = posterior.sightline, candidates[Cover.FULL], candidates[Cover.NONE]
    scores = np.array([candidate.score for candidate in candidates.values()])
    probabilities = np.exp(scores - np.logaddexp.reduce(scores)).tolist()
    probability = dict(zip(map(str, candidates), probabilities, strict=True))
    log_bayes = {str(cover): c.exploration.log_evidence - empty.score for cover, c in candidates.items()}
    cover = list(candidates)[scores.argmax()]
    chosen = full if cover is Cover.NONE and given else candidates[cover]
    draws = sample(posterior, chosen.exploration, rng)
    if chosen is empty:
        model, named = full.model, _undetected(full, probability[Cover.FULL], len(draws.xi), rng)
    else:
        model, named = chosen.model, chosen.model.named(draws.parameters)
    found = sorted(zip(model.clouds, named, strict=True), key=lambda c: (c[0].rank, -c[1]["log_nhi"].mean()))
    absorbers = tuple(DampedAbsorber.from_draws(cloud, values, sightline) for cloud, values in found)

    strongest, limit, flags = max(a.log_nhi.median for a in absorbers), None, fit_flags(posterior, draws)
    if cover is Cover.NONE or strongest < MIN_LOG_NHI:
        status, cover = DlaStatus.NONE, Cover.NONE
        first = absorbers[0].log_nhi
        opaque = largest_hidden_column(posterior, empty) if chosen is empty else first.quantile(0.95)
        # Light in a trough would hide a far larger column, so the limit covers any hint of that.
        hints = [candidates[c] for c in LEAKY_COVERS if log_bayes.get(c, -np.inf) > SETTINGS.leak_hint]
        limit = max(MIN_LOG_NHI, opaque, *map(_upper_limit, hints))
        if hints:
            flags += ("may_be_ghostly",)
    else:
        status = DlaStatus.DLA if strongest >= DLA_THRESHOLD else DlaStatus.SUB_DLA
    if chosen is not empty:
        flags += _absorber_flags(absorbers, sightline)
    return DlaFit(
        status=status,
        cover=cover,
        absorbers=absorbers,
        log_nhi_limit=limit,
        covering_fraction=Estimate(named[-1]["covering"]) if cover is Cover.PARTIAL else None,
        emission=_emission(named[-1], sightline) if cover is Cover.EMISSION else None,
        probabilities=probability,
        log_bayes=log_bayes,
        flags=flags,
        fitted=fitted_spectrum(posterior, draws),
        meta=meta,
    )


def _undetected(
    best: DlaCandidate, probability: float, count: int, rng: np.random.Generator
) -> list[dict[str, Floats]]:
    """Draws in which the best candidate counts as far as it is probable; the rest is gas without wings."""
    named = best.model.named(rng.permutation(best.exploration.parameters(count)))
    unseen = rng.random(count) > probability
    named[0]["log_nhi"][unseen] = rng.uniform(SETTINGS.unseen_log_nhi, MIN_LOG_NHI, np.count_nonzero(unseen))
    return named


def _upper_limit(leaky: DlaCandidate) -> float:
    named = leaky.model.named(leaky.exploration.parameters(400))
    return float(np.quantile(named[-1]["log_nhi"], 0.95))


def _emission(values: dict[str, Floats], sightline: Sightline) -> TroughEmission:
    flux = np.exp(values["log_width"]) * sightline.level * (1 + sightline.z)
    calibrated = sightline.spectrum.calibrated
    return TroughEmission(
        Estimate(flux),
        Estimate(flux * lya_luminosity_per_flux([sightline.spectrum])[0]) if calibrated else None,
        Estimate(np.exp(values["log_fwhm"])),
        Estimate(values["velocity"] + values["offset"]),
    )


def _absorber_flags(absorbers: Sequence[DampedAbsorber], sightline: Sightline) -> tuple[str, ...]:
    checks = {
        "trough_not_observed": not all(sightline.observes(a.velocity.median) for a in absorbers),
        "ghost_without_metals": any(
            a.cover is Cover.PARTIAL and a.z_source is RedshiftSource.LYMAN_ALPHA for a in absorbers
        ),
        "column_at_limit": any(a.log_nhi.quantile(0.95) > MAX_LOG_NHI - 0.03 for a in absorbers),
    }
    return tuple(name for name, failed in checks.items() if failed)
