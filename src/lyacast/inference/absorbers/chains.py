"""Draws from the joint posterior, by Markov chains that start from an exploration."""

from dataclasses import dataclass

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.inference.absorbers.exploration import Exploration, NormalMixture, local_covariances
from lyacast.inference.absorbers.posterior import Absorber, Binned, Joint, to_parameters

_CHAINS = 48
_BURN_IN, _SWEEPS, _THINNING = 24, 64, 2
_MAX_EXTENSIONS = 12
_INDEPENDENT, _KERNELS, _PRIOR_SHARE = 20, 12, 0.15
_MIN_EFFECTIVE_DRAWS = 80
_MAX_DRIFT = 0.5  # standard deviations between the first and second half of the run


@dataclass(frozen=True)
class Draws:
    """Equally weighted draws: `parameters` (draws, priors) and the continuum's `xi` (draws, modes)."""

    absorber: Absorber
    points: Floats
    xi: Floats
    converged: bool

    @property
    def parameters(self) -> Floats:
        return to_parameters(self.absorber, self.points)


def seeded(seed: int) -> np.random.Generator:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"The seed must be a whole number from 0 up; got {seed!r}.")
    return np.random.default_rng(seed)


def sample(joint: Joint, exploration: Exploration, rng: np.random.Generator) -> Draws:
    """Run the chains, and longer if they have not mixed."""
    chains = _Chains(joint, exploration, rng)
    for sweep in range(_BURN_IN):
        chains.sweep(adapt=True)
        if sweep % 8 == 7:
            chains.refresh_archive()
    points, xi = [], []
    for _ in range(_MAX_EXTENSIONS):
        chains.refresh_archive()
        for sweep in range(_SWEEPS):
            chains.sweep()
            if sweep % _THINNING == 0:
                points.append(chains.points.copy())
                xi.append(chains.xi.copy())
        # An extended run also gives up its start, in case the burn-in was too short.
        start = (len(points) - _SWEEPS // _THINNING) // 3
        if converged := _has_mixed(np.array(points[start:])):
            break
    return Draws(exploration.absorber, np.vstack(points[start:]), np.vstack(xi[start:]), converged)


def _has_mixed(points: Floats) -> bool:
    """Whether chains of shape (sweeps, chains, parameters) agree with each other and have stopped moving."""
    variance = points.var(axis=(0, 1)) + 1e-30
    effective = _CHAINS * variance / (points.mean(axis=0).var(axis=0) + 1e-30)
    first, second = (half.mean(axis=(0, 1)) for half in np.array_split(points, 2))
    return bool(
        np.all((effective > _MIN_EFFECTIVE_DRAWS) & ((first - second) ** 2 < _MAX_DRIFT**2 * variance))
    )


def _spanning_mixture(archive: Floats) -> NormalMixture:
    """Normals around some archived points, and the prior, which reaches wherever they do not."""
    size = archive.shape[1]
    means = archive[np.linspace(0, len(archive) - 1, _KERNELS).astype(int)]
    weights = np.full(_KERNELS, (1 - _PRIOR_SHARE) / _KERNELS)
    prior = NormalMixture.of(np.zeros((1, size)), np.eye(size)[None], np.array([_PRIOR_SHARE]))
    return NormalMixture.of(means, local_covariances(means, archive), weights).plus(prior)


class _Chains:
    """Metropolis chains with two moves.

    The absorber moves by the difference of two archived points, and carries the continuum along their
    degeneracy. The continuum moves by a Crank–Nicolson step under its Laplace approximation.
    """

    def __init__(self, joint: Joint, exploration: Exploration, rng: np.random.Generator) -> None:
        self.joint, self.absorber, self.rng = joint, exploration.absorber, rng
        start = exploration.resample(_CHAINS)
        self.points, best = exploration.points[start], exploration.xi[start]
        self.archive = exploration.points[np.concatenate([exploration.elite, start])]
        self.mixture = _spanning_mixture(self.archive)
        self.binned = joint.bin(self.absorber, self.points)
        precision, bin_pull = joint.linearise(self.binned, best)
        self.whitener = np.linalg.cholesky(precision)
        self.colourer = np.linalg.inv(self.whitener)
        self.follow = np.linalg.solve(precision, joint.modes.T * bin_pull).T
        self.typical = best.mean(axis=0, keepdims=True)
        self.origin = (best - self._carried(self.binned)).mean(axis=0)
        self.carried = self._carried(self.binned)
        self.xi = best + 0.8 * rng.standard_normal(best.shape) @ self.colourer
        self.log_density = joint.log_density(self.binned, self.xi)
        self.stride, self.jump = 0.5, 1.7 / np.sqrt(max(self.points.shape[1], 1))

    def sweep(self, *, adapt: bool = False) -> None:
        continuum_rate = self._move_continuum()
        absorber_rate = self._move_absorber() if self.points.size else 0.3
        if adapt:
            self.stride = min(self.stride * np.exp(0.7 * (continuum_rate - 0.3)), 1)
            self.jump *= np.exp(0.7 * (absorber_rate - 0.3))

    def refresh_archive(self) -> None:
        self.archive = np.vstack([self.archive[-2 * _CHAINS :], self.points])
        self.mixture = _spanning_mixture(self.archive)

    def _carried(self, binned: Binned) -> Floats:
        """The change of ξ that best hides these absorber models."""
        noise = np.sqrt(self.joint.lines.variance)
        return -np.log(self.joint.flux(binned, self.typical) + noise).T @ self.follow

    def _move_continuum(self) -> float:
        centre = self.origin + self.carried
        old = (self.xi - centre) @ self.whitener
        new = np.sqrt(1 - self.stride**2) * old + self.stride * self.rng.standard_normal(old.shape)
        xi = centre + new @ self.colourer
        return float(self._accept(self.binned, xi, 0.5 * (new**2 - old**2).sum(axis=1)).mean())

    def _move_absorber(self) -> float:
        one, other = self.archive[self.rng.integers(len(self.archive), size=(2, _CHAINS))]
        scale = self.jump * np.exp(self.rng.uniform(-1.2, 0.4, (_CHAINS, 1)))
        scale[self.rng.random(_CHAINS) < 0.1] = 1  # a whole difference jumps between separate peaks
        points = self.points + scale * (one - other) + 1e-4 * self.rng.standard_normal(one.shape)
        # Differences of points in a sharp peak are too small to enter or leave a broad tail.
        independent, differential = np.split(self.rng.permutation(_CHAINS), [_INDEPENDENT])
        points[independent] = self.mixture.draw(independent.size, self.rng)
        log_ratio = 0.5 * (self.points**2 - points**2).sum(axis=1)
        old, new = (self.mixture.density(each[independent]) for each in (self.points, points))
        log_ratio[independent] += np.log(old / new)
        binned = self.joint.bin(self.absorber, points)
        carried = self._carried(binned)
        moved = self._accept(binned, self.xi + carried - self.carried, log_ratio)
        self.points[moved], self.carried[moved] = points[moved], carried[moved]
        for current, proposed in zip(self.binned, binned, strict=True):
            current[:, moved] = proposed[:, moved]
        return float(moved[differential].mean())

    def _accept(self, binned: Binned, xi: Floats, log_correction: Floats) -> np.ndarray:
        log_density = self.joint.log_density(binned, xi)
        moved = log_density - self.log_density + log_correction > -self.rng.exponential(size=_CHAINS)
        self.xi[moved], self.log_density[moved] = xi[moved], log_density[moved]
        return moved
