"""Choosing how many damped absorbers a sightline has, and how they cover the quasar."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lyacast.arrays import Floats
from lyacast.inference.absorbers.dla.metal_lines import find_metal_systems
from lyacast.inference.absorbers.dla.model import (
    LEAKY_COVERS,
    MAX_ABSORBERS,
    MAX_LOG_NHI,
    MIN_LOG_NHI,
    NEAR_QUASAR,
    Cloud,
    Clouds,
    Cover,
    RedshiftSource,
    searched_velocities,
)
from lyacast.inference.absorbers.exploration import Exploration, explore
from lyacast.inference.absorbers.posterior import AbsorberPosterior, Prior, to_points
from lyacast.inference.absorbers.settings import SETTINGS

_TROUGH_BINS = 3
_LIMIT_VELOCITIES = 41
_LIMIT_PRECISION = 0.04  # dex


class DlaCandidate(NamedTuple):
    """An explored set of clouds. `credit` is the ln Bayes factor of the metal lines at their redshifts."""

    model: Clouds
    exploration: Exploration
    credit: float = 0.0

    @property
    def score(self) -> float:
        """ln(evidence × prior), from Lyα alone (absorber method, eq. 22)."""
        return self.exploration.log_evidence - _cost(self.model)


class DlaSearch:
    """Explores one sightline's absorbers, sharing what one model teaches with the next."""

    def __init__(self, posterior: AbsorberPosterior, rng: np.random.Generator) -> None:
        self.posterior, self.rng = posterior, rng
        self.empty = self._explore(Clouds(posterior.sightline))
        self.searched = searched_velocities(posterior.sightline)
        self.systems = find_metal_systems(
            posterior.sightline, self.searched.values[0], self.searched.values[-1]
        )

    def compare(self, given: Sequence[float]) -> dict[Cover, DlaCandidate]:
        """The best candidate of each cover: none, full and, if its trough is seen, the leaky ones."""
        if given:
            clouds = (Cloud(velocity, RedshiftSource.GIVEN, rank=rank) for rank, velocity in enumerate(given))
            full = self._explore(self.empty.model.adding(*clouds))
        else:
            full = self._with_another(self.empty)
        while full.score > self.empty.score and len(full.model.clouds) < MAX_ABSORBERS:
            if not self._may_hide_more(full) or (more := self._with_another(full)).score < full.score:
                break
            full = more
        candidates = {Cover.NONE: self.empty, Cover.FULL: full}
        if not given or min(map(abs, given)) <= SETTINGS.proximate_velocity:
            for cover in LEAKY_COVERS:
                leaky = self._covering(full, cover, max(c.score for c in candidates.values()))
                if self.posterior.sightline.observes(self._velocities(leaky)[-1]):
                    candidates[cover] = leaky
        return candidates

    def mimicking_igm(self) -> DlaCandidate:
        """The one cloud that best stands in for a neutral IGM."""
        options = [self._with_another(self.empty)]
        if self.posterior.sightline.z > SETTINGS.forest_mimics_dla_z:
            shielding = self.empty._replace(model=replace(self.empty.model, shielding=True))
            options.append(self._with_another(shielding))
        return max(options, key=lambda option: option.score + option.credit)

    def _with_another(self, base: DlaCandidate) -> DlaCandidate:
        """The best way to add one cloud: anywhere, or where metal lines are."""
        taken = self._velocities(base)
        places = [(Cloud(self.searched), 0.0), *self._metal_places(taken)]
        hint = base.exploration.parameters() if base.model.clouds else None
        to_beat = base.score if base.model.clouds else -np.inf
        options = [
            self._explore(base.model.adding(cloud), hint, to_beat, base.credit + credit)
            for cloud, credit in places
        ]
        return _preferred(options, base.score)

    def _covering(self, full: DlaCandidate, cover: Cover, to_beat: float) -> DlaCandidate:
        """Refit with the cloud at the quasar leaking light. Clouds that only mimicked that are dropped."""
        clouds, velocities = full.model.clouds, self._velocities(full)
        named = full.model.named(full.exploration.parameters())
        given = [i for i, cloud in enumerate(clouds) if cloud.given]
        near = [i for i, velocity in enumerate(velocities) if abs(velocity) <= SETTINGS.proximate_velocity]
        if given:
            target = min(given, key=lambda i: abs(velocities[i]))
            places = [(clouds[target], 0.0)]
        else:
            target = max(near, key=lambda i: named[i]["log_nhi"].mean(), default=-1)
            places = [(Cloud(NEAR_QUASAR), 0.0), *self._metal_places([], NEAR_QUASAR.values[0])]
        detected = full.score > self.empty.score
        kept = [i for i in range(len(clouds)) if i != target and (i in given or (detected and i not in near))]
        hinted = [*kept, target] if target >= 0 else kept
        columns = [named[i][name] for i in hinted for name in clouds[i].priors]
        hint = np.transpose(columns) if columns else None
        others = self.empty.model.adding(*(clouds[i] for i in kept))
        options = [
            self._explore(others.adding(replace(cloud, cover=cover)), hint, to_beat, credit)
            for cloud, credit in places
        ]
        return _preferred(options, to_beat)

    def _metal_places(self, taken: Sequence[float], lowest: float = -np.inf) -> list[tuple[Cloud, float]]:
        return [
            (
                Cloud(Prior.normal(velocity, SETTINGS.metal_velocity_error), RedshiftSource.METAL_LINES),
                min(log_bayes, SETTINGS.max_metal_credit),
            )
            for velocity, log_bayes in self.systems
            if lowest <= velocity and all(abs(velocity - other) > SETTINGS.metal_match for other in taken)
        ]

    def _may_hide_more(self, candidate: DlaCandidate) -> bool:
        """Whether a trough remains where the model has light, or metal lines lack a cloud."""
        exploration, sightline = candidate.exploration, self.posterior.sightline
        best = exploration.weights.argmax(axis=0, keepdims=True)
        binned = self.posterior.bin(candidate.model, exploration.points[best])
        model = self.posterior.flux(binned, exploration.xi[best])[:, 0]
        flux, light, variance = (
            np.convolve(values, np.ones(_TROUGH_BINS))
            for values in (sightline.flux, model, sightline.variance)
        )
        share, sigmas = SETTINGS.unfitted_trough
        trough = (flux < share * light) & (light - flux > sigmas * np.sqrt(variance))
        return bool(trough.any() or self._metal_places(self._velocities(candidate)))

    def _velocities(self, candidate: DlaCandidate) -> list[float]:
        named = candidate.model.named(candidate.exploration.parameters())
        return [float(np.median(values["velocity"])) for values in named]

    def _explore(
        self, model: Clouds, hint: Floats | None = None, to_beat: float = -np.inf, credit: float = 0.0
    ) -> DlaCandidate:
        exploration = explore(self.posterior, model, self.rng, hint=hint, to_beat=to_beat + _cost(model))
        return DlaCandidate(model, exploration, credit)


def largest_hidden_column(posterior: AbsorberPosterior, empty: DlaCandidate) -> float:
    """The largest log N that could lie anywhere near the quasar and cost under e² in likelihood (2σ)."""
    model = empty.model.adding(Cloud(NEAR_QUASAR))
    velocity = np.linspace(NEAR_QUASAR.values[0], NEAR_QUASAR.values[-1], _LIMIT_VELOCITIES)
    xi = np.repeat(empty.exploration.xi, velocity.size, axis=0)
    allowed, step = MIN_LOG_NHI, MAX_LOG_NHI - MIN_LOG_NHI
    while (step := step / 2) > _LIMIT_PRECISION:
        points = to_points(model, np.column_stack([np.full(velocity.size, allowed + step), velocity]))
        log_marginal = posterior.marginalise(posterior.bin(model, points), xi, SETTINGS.cold_blurs)[0]
        if log_marginal.max() > empty.score - 2:
            allowed += step
    return allowed + 2 * step


def _cost(model: Clouds) -> float:
    """The ln Bayes factor that the clouds must earn (absorber method, eq. 22)."""
    cost = 0.0
    for cloud in model.clouds:
        if cloud.z_source is RedshiftSource.METAL_LINES:
            cost += SETTINGS.metal_detection_cost
        elif not cloud.given or cloud.rank == 0:  # Given clouds are detected or not as one.
            cost += SETTINGS.detection_cost
        if cloud.cover in LEAKY_COVERS:
            cost += SETTINGS.given_leak_cost if cloud.given else SETTINGS.leak_cost
    return cost


def _preferred(options: list[DlaCandidate], to_beat: float) -> DlaCandidate:
    """Metal lines choose between the options that Lyα detects; they detect nothing themselves."""
    detected = [option for option in options if option.score > to_beat]
    return max(detected, key=lambda option: option.score + option.credit, default=options[0])
