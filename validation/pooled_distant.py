"""Carrying the default relation to high redshift: the traits there, a correction, and v_red."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from lyacast.arrays import Floats
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.likelihood import Observed, likelihoods
from lyacast.galaxy.pooled.conditioning import fit_population
from lyacast.galaxy.pooled.properties import FUV, measurements
from lyacast.galaxy.pooled.relation import DefaultRelation, Trend
from lyacast.galaxy.relation import Target

# Assumed differences between surveys at z = 5–6, from slit losses, interlopers and cosmic variance.
_SURVEY_OFFSET, _SURVEY_SLOPE = 0.1, 0.15
_CALIBRATION_ERROR = 0.1  # of each measurement, beyond its noise
# As many local galaxies as this steady the distant population, and give it the traits that it lacks.
_LOCAL_PRIOR_SIZE = 30


def with_distant_population(relation: DefaultRelation, galaxies: Galaxies) -> DefaultRelation:
    """Learn how the traits of galaxies at z > 4 go together. Their Lyα is not used."""
    population = fit_population(
        measurements(galaxies), prior_size=_LOCAL_PRIOR_SIZE, prior=relation.local.population
    )
    return replace(relation, distant=replace(relation.distant, population=population))


def with_anchor(relation: DefaultRelation, surveys: Sequence[Galaxies]) -> DefaultRelation:
    """Anchor on UV-selected surveys after reionization, with their non-detections as 3σ limits."""
    data: list[tuple[Galaxies, Target, str]] = [
        (survey, "luminosity", "lum_lya") if "lum_lya" in survey.values else (survey, "ew", "ew_lya")
        for survey in surveys
    ]
    trend = _fit_trend(relation, relation.with_correction, data, start=0.0)
    errors = np.hypot([trend.offset_error, trend.slope_error], [_SURVEY_OFFSET, _SURVEY_SLOPE]).tolist()
    return relation.with_correction(replace(trend, offset_error=errors[0], slope_error=errors[1]))


def with_velocities(relation: DefaultRelation, *, nearer: Galaxies, distant: Galaxies) -> DefaultRelation:
    """Fit log v_red against FUV luminosity at z = 2–3 (`nearer`) and at z = 4–7."""

    def changed(near: Trend, far: Trend) -> DefaultRelation:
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
    relation: DefaultRelation,
    changed: Callable[[Trend], DefaultRelation],
    data: Sequence[tuple[Galaxies, Target, str]],
    *,
    start: float,
) -> Trend:
    """The trend under which the relation's own predictions make the data most probable."""
    from scipy.optimize import approx_fprime, minimize

    fuv = np.concatenate([relation.distant.population.traits(measurements(g))[0] @ FUV for g, _, _ in data])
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
