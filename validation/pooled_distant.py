"""Carrying the default relation to high redshift: the properties there, a correction, and v_red."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import approx_fprime, minimize

from lyacast.arrays import Floats
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.likelihood import Observed, likelihoods
from lyacast.galaxy.pooled.properties import FUV, measurements
from lyacast.galaxy.pooled.relation import PooledRelation, Trend
from lyacast.galaxy.relation import Target
from validation.pooled_distribution import expected_properties, fit_distribution

# Assumed differences between surveys at z = 5–6, from slit losses, interlopers and cosmic variance.
_SURVEY_OFFSET, _SURVEY_SLOPE = 0.1, 0.15
_CALIBRATION_ERROR = 0.1  # of each measurement, beyond its noise
# As many local galaxies as this steady the distant distribution, and give it the properties that it lacks.
_LOCAL_PRIOR_SIZE = 30


def with_distant_distribution(relation: PooledRelation, galaxies: Galaxies) -> PooledRelation:
    """Learn how the properties of galaxies at z > 4 go together. Their Lyα is not used."""
    distribution = fit_distribution(
        measurements(galaxies), prior_size=_LOCAL_PRIOR_SIZE, prior=relation.local.distribution
    )
    return replace(relation, distant=replace(relation.distant, distribution=distribution))


def with_anchor(relation: PooledRelation, surveys: Sequence[Galaxies]) -> PooledRelation:
    """Anchor on UV-selected surveys after reionization, with their non-detections as 3σ limits."""
    data: list[tuple[Galaxies, Target, str]] = [
        (survey, "luminosity", "lum_lya") if "lum_lya" in survey.values else (survey, "ew", "ew_lya")
        for survey in surveys
    ]
    trend = _fit_trend(relation, relation.with_correction, data, start=0.0)
    errors = np.hypot([trend.offset_error, trend.slope_error], [_SURVEY_OFFSET, _SURVEY_SLOPE]).tolist()
    return relation.with_correction(replace(trend, offset_error=errors[0], slope_error=errors[1]))


def with_velocities(relation: PooledRelation, *, nearer: Galaxies, distant: Galaxies) -> PooledRelation:
    """Fit log v_red against FUV luminosity at z = 2–3 (`nearer`) and at z = 4–7."""

    def changed(near: Trend, far: Trend) -> PooledRelation:
        local, distant = replace(relation.local, velocity=near), replace(relation.distant, velocity=far)
        return replace(relation, local=local, distant=distant)

    near, far = (
        _fit_trend(relation, lambda trend: changed(trend, trend), [(sample, "v_red", "v_red")], start=2.4)
        for sample in (nearer, distant)
    )
    return changed(near, far)


def _observed(galaxies: Galaxies, name: str) -> Observed:
    observed = Observed.of(galaxies, name)
    return replace(observed, error=np.hypot(observed.error, _CALIBRATION_ERROR * observed.value))


def _fit_trend(
    relation: PooledRelation,
    changed: Callable[[Trend], PooledRelation],
    data: Sequence[tuple[Galaxies, Target, str]],
    *,
    start: float,
) -> Trend:
    """The trend under which the relation's own predictions make the data most probable."""
    expected = [expected_properties(relation.distant.distribution, measurements(g))[0] for g, _, _ in data]
    fuv = np.concatenate(expected) @ FUV
    faintest, brightest = np.floor(20 * np.quantile(fuv, 0.01)) / 20, np.ceil(20 * fuv.max()) / 20

    def trend(numbers: Floats, errors: Sequence[float] = (0.0, 0.0)) -> Trend:
        offset, slope, scatter = numbers.tolist()
        return Trend(offset, slope, abs(scatter), errors[0], errors[1], float(faintest), float(brightest))

    def cost(numbers: Floats) -> float:
        candidate = changed(trend(numbers))
        each = [likelihoods(_observed(g, name), candidate.predict(g, target)) for g, target, name in data]
        # The floor keeps one wild measurement from steering the fit.
        return -float(np.log(np.concatenate(each) + 1e-5).sum())

    best = minimize(cost, [start, 0.0, 0.2], method="L-BFGS-B", options={"eps": 1e-5}).x
    curvature = approx_fprime(best, lambda at: approx_fprime(at, cost, 3e-3), 3e-3)[:2, :2]
    return trend(best, np.sqrt(np.linalg.inv(curvature).diagonal()).tolist())
