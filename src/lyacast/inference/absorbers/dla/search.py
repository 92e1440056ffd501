"""Choosing how many damped absorbers a sightline has, and how they cover the quasar."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lyacast.inference.absorbers.dla.metal_lines import find_metal_systems
from lyacast.inference.absorbers.dla.model import (
    MAX_ABSORBERS,
    MAX_LOG_NHI,
    MIN_LOG_NHI,
    NEAR_QUASAR,
    OPAQUE_FOREST_Z,
    Cloud,
    Clouds,
    Cover,
    searched_velocities,
)
from lyacast.inference.absorbers.exploration import COLD_BLURS, Exploration, explore
from lyacast.inference.absorbers.posterior import Joint, Prior, to_points

# The ln Bayes factor that an absorber must earn, and what one that leaks light must earn besides.
_DETECTION = {"given": 4.0, "lyman_alpha": 4.0, "metal_lines": 2.5}
_LEAKING = {"given": 2.0, "lyman_alpha": 3.5, "metal_lines": 3.5}
_METAL_ERROR_KMS = 40.0
_MAX_METAL_CREDIT = 12.0


class Candidate(NamedTuple):
    """An explored set of clouds. `credit` is the ln Bayes factor of the metal lines at their redshifts."""

    model: Clouds
    exploration: Exploration
    credit: float = 0.0

    @property
    def score(self) -> float:
        """ln(evidence × prior), from Lyα alone."""
        return self.exploration.log_evidence - _cost(self.model)


class DlaSearch:
    """Explores one sightline's absorbers, sharing what one model teaches with the next."""

    def __init__(self, joint: Joint, rng: np.random.Generator) -> None:
        self.joint, self.rng = joint, rng
        self.empty = self._explore(Clouds(joint.sightline))
        self.searched = searched_velocities(joint.sightline)
        self.systems = find_metal_systems(joint.sightline, self.searched.values[0], self.searched.values[-1])

    def compare(self, given: Sequence[float]) -> dict[str, Candidate]:
        """The best candidate of each kind: "none", "full" and, if its trough is seen, the leaky ones."""
        if given:
            clouds = (Cloud(velocity, "given", rank=rank) for rank, velocity in enumerate(given))
            full = self._explore(self.empty.model.adding(*clouds))
        else:
            full = self._with_another(self.empty)
        while full.score > self.empty.score and len(full.model.clouds) < MAX_ABSORBERS:
            if not self._may_hide_more(full) or (more := self._with_another(full)).score < full.score:
                break
            full = more
        candidates = {"none": self.empty, "full": full}
        if not given or min(map(abs, given)) <= NEAR_QUASAR.values[-1]:
            for cover in ("emission", "partial"):
                leaky = self._covering(full, cover, max(c.score for c in candidates.values()))
                if self.joint.sightline.observes(self._velocities(leaky)[-1]):
                    candidates[cover] = leaky
        return candidates

    def mimicking_igm(self) -> Candidate:
        """The one cloud that best stands in for a neutral IGM."""
        options = [self._with_another(self.empty)]
        if self.joint.sightline.z > OPAQUE_FOREST_Z:
            options.append(
                self._with_another(self.empty._replace(model=replace(self.empty.model, shielding=True)))
            )
        return max(options, key=lambda option: option.score + option.credit)

    def _with_another(self, base: Candidate) -> Candidate:
        """The best way to add one cloud: anywhere, or where metal lines are."""
        taken = self._velocities(base)
        places = [(Cloud(self.searched, "lyman_alpha"), 0.0), *self._metal_places(taken)]
        hint = base.exploration.parameters() if base.model.clouds else None
        to_beat = base.score if base.model.clouds else -np.inf
        options = [
            self._explore(base.model.adding(cloud), hint, to_beat, base.credit + credit)
            for cloud, credit in places
        ]
        return _preferred(options, base.score)

    def _covering(self, full: Candidate, cover: Cover, to_beat: float) -> Candidate:
        """Refit with the cloud at the quasar leaking light. Clouds that only mimicked that are dropped."""
        clouds, velocities = full.model.clouds, self._velocities(full)
        named = full.model.named(full.exploration.parameters())
        given = [i for i, cloud in enumerate(clouds) if cloud.origin == "given"]
        near = [i for i, velocity in enumerate(velocities) if abs(velocity) <= NEAR_QUASAR.values[-1]]
        if given:
            target = min(given, key=lambda i: abs(velocities[i]))
            places = [(clouds[target], 0.0)]
        else:
            target = max(near, key=lambda i: named[i]["log_nhi"].mean(), default=-1)
            places = [
                (Cloud(NEAR_QUASAR, "lyman_alpha"), 0.0),
                *self._metal_places([], NEAR_QUASAR.values[0]),
            ]
        detected = full.score > self.empty.score
        kept = [i for i in range(len(clouds)) if i != target and (i in given or (detected and i not in near))]
        hinted = kept + [target] * (target >= 0)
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
                Cloud(Prior.normal(velocity, _METAL_ERROR_KMS), "metal_lines"),
                min(log_bayes, _MAX_METAL_CREDIT),
            )
            for velocity, log_bayes in self.systems
            if lowest <= velocity and all(abs(velocity - other) > 300 for other in taken)
        ]

    def _may_hide_more(self, candidate: Candidate) -> bool:
        """Whether a trough remains where the model has light, or metal lines lack a cloud."""
        exploration, sightline = candidate.exploration, self.joint.sightline
        best = exploration.weights.argmax(axis=0, keepdims=True)
        model = self.joint.flux(
            self.joint.bin(candidate.model, exploration.points[best]), exploration.xi[best]
        )
        flux, light, variance = (
            np.convolve(values, np.ones(3)) for values in (sightline.flux, model[:, 0], sightline.variance)
        )
        trough = (flux < 0.3 * light) & (light - flux > 4 * np.sqrt(variance))
        return bool(trough.any() or self._metal_places(self._velocities(candidate)))

    def _velocities(self, candidate: Candidate) -> list[float]:
        named = candidate.model.named(candidate.exploration.parameters())
        return [float(np.median(values["velocity"])) for values in named]

    def _explore(
        self, model: Clouds, hint: np.ndarray | None = None, to_beat: float = -np.inf, credit: float = 0.0
    ) -> Candidate:
        exploration = explore(self.joint, model, self.rng, hint=hint, to_beat=to_beat + _cost(model))
        return Candidate(model, exploration, credit)


def largest_hidden_column(joint: Joint, empty: Candidate) -> float:
    """The largest log N that could lie anywhere near the quasar and cost under e² in likelihood (2σ)."""
    model = empty.model.adding(Cloud(NEAR_QUASAR, "lyman_alpha"))
    velocity = np.linspace(NEAR_QUASAR.values[0], NEAR_QUASAR.values[-1], 41)
    xi = np.repeat(empty.exploration.xi, velocity.size, axis=0)
    allowed, step = MIN_LOG_NHI, MAX_LOG_NHI - MIN_LOG_NHI
    while (step := step / 2) > 0.04:
        points = to_points(model, np.column_stack([np.full(velocity.size, allowed + step), velocity]))
        if joint.marginalise(joint.bin(model, points), xi, COLD_BLURS)[0].max() > empty.score - 2:
            allowed += step
    return allowed + 2 * step


def _cost(model: Clouds) -> float:
    """Given clouds are detected or not as one."""
    counted = [cloud for cloud in model.clouds if cloud.origin != "given" or cloud.rank == 0]
    leaking = [cloud for cloud in model.clouds if cloud.cover != "full"]
    return sum(_DETECTION[c.origin] for c in counted) + sum(_LEAKING[c.origin] for c in leaking)


def _preferred(options: list[Candidate], to_beat: float) -> Candidate:
    """Metal lines choose between the options that Lyα detects; they detect nothing themselves."""
    detected = [option for option in options if option.score > to_beat]
    return max(detected, key=lambda option: option.score + option.credit, default=options[0])
