"""Draws of an absorber and the continuum together, by Markov chains that start from an exploration."""

from dataclasses import dataclass

import numpy as np

from lyacast.arrays import Bools, Floats
from lyacast.draws import check_seed
from lyacast.inference.absorbers.exploration import Exploration, NormalMixture, local_covariances
from lyacast.inference.absorbers.posterior import Absorber, AbsorberPosterior, BinnedModels, to_parameters
from lyacast.inference.absorbers.settings import SETTINGS

_THINNING = 2
_ARCHIVE_EVERY = 8  # sweeps of the burn-in
_ADAPTATION_RATE = 0.7


@dataclass(frozen=True)
class AbsorberDraws:
    """Equally weighted draws: `parameters` (draws, priors) and the continuum's `xi` (draws, modes)."""

    absorber: Absorber
    points: Floats
    xi: Floats
    converged: bool

    @property
    def parameters(self) -> Floats:
        return to_parameters(self.absorber, self.points)


def seeded(seed: int) -> np.random.Generator:
    check_seed(seed)
    return np.random.default_rng(seed)


def sample(posterior: AbsorberPosterior, exploration: Exploration, rng: np.random.Generator) -> AbsorberDraws:
    """Run the chains, a block at a time, until they have mixed."""
    chains = _Chains(posterior, exploration, rng)
    for sweep in range(1, SETTINGS.burn_in + 1):
        chains.sweep(adapt=True)
        if sweep % _ARCHIVE_EVERY == 0:
            chains.refresh_archive()
    points, xi = [], []
    for _ in range(SETTINGS.max_blocks):
        chains.refresh_archive()
        for sweep in range(SETTINGS.sweeps):
            chains.sweep()
            if sweep % _THINNING == 0:
                points.append(chains.points.copy())
                xi.append(chains.xi.copy())
        # An extended run also gives up its start, in case the burn-in was too short.
        start = (len(points) - SETTINGS.sweeps // _THINNING) // 3
        if converged := _has_mixed(np.array(points[start:])):
            break
    return AbsorberDraws(exploration.absorber, np.vstack(points[start:]), np.vstack(xi[start:]), converged)


def _has_mixed(points: Floats) -> bool:
    """Whether chains (sweeps, chains, parameters) agree and have settled (absorber method, eq. 31)."""
    variance = points.var(axis=(0, 1)) + 1e-30
    effective = SETTINGS.chains * variance / (points.mean(axis=0).var(axis=0) + 1e-30)
    first, second = (half.mean(axis=(0, 1)) for half in np.array_split(points, 2))
    drift = np.abs(first - second) / np.sqrt(variance)
    return bool(np.all((effective > SETTINGS.min_effective_draws) & (drift < SETTINGS.max_drift)))


def _spanning_mixture(archive: Floats) -> NormalMixture:
    """q: normals around some archived points, and the prior, which goes wherever they do not."""
    size, count = archive.shape[1], SETTINGS.chain_kernels
    means = archive[np.linspace(0, len(archive) - 1, count).astype(int)]
    weights = np.full(count, (1 - SETTINGS.prior_share) / count)
    prior = NormalMixture.of(np.zeros((1, size)), np.eye(size)[None], np.array([SETTINGS.prior_share]))
    return NormalMixture.of(means, local_covariances(means, archive), weights).plus(prior)


class _Chains:
    """Metropolis–Hastings chains, which move the continuum and then the absorber in each sweep."""

    def __init__(
        self, posterior: AbsorberPosterior, exploration: Exploration, rng: np.random.Generator
    ) -> None:
        self.posterior, self.absorber, self.rng = posterior, exploration.absorber, rng
        start = exploration.resample(SETTINGS.chains)
        self.points, best = exploration.points[start], exploration.xi[start]
        self.archive = exploration.points[np.concatenate([exploration.elite, start])]
        self.mixture = _spanning_mixture(self.archive)
        self.binned = posterior.bin(self.absorber, self.points)
        precision, bin_pull = posterior.linearise(self.binned, best)
        self.precision_factor = np.linalg.cholesky(precision)  # G
        self.covariance_factor = np.linalg.inv(self.precision_factor)
        self.xi_per_log_flux = np.linalg.solve(precision, posterior.modes.T * bin_pull).T
        self.mean_xi = best.mean(axis=0, keepdims=True)
        self.compensation = self._compensation(self.binned)
        self.origin = (best - self.compensation).mean(axis=0)
        self.xi = best + 0.8 * rng.standard_normal(best.shape) @ self.covariance_factor
        self.log_density = posterior.log_density(self.binned, self.xi)
        # η, and γ at ter Braak's 2.4 / √(2 × parameters), until the burn-in adapts them.
        self.continuum_step, self.absorber_step = 0.5, 1.7 / np.sqrt(max(self.points.shape[1], 1))

    def sweep(self, *, adapt: bool = False) -> None:
        continuum_excess = self._move_continuum() - SETTINGS.acceptance
        absorber_excess = self._move_absorber() - SETTINGS.acceptance if self.points.size else 0
        if adapt:
            self.continuum_step = min(self.continuum_step * np.exp(_ADAPTATION_RATE * continuum_excess), 1)
            self.absorber_step *= np.exp(_ADAPTATION_RATE * absorber_excess)

    def refresh_archive(self) -> None:
        self.archive = np.vstack([self.archive[-2 * SETTINGS.chains :], self.points])
        self.mixture = _spanning_mixture(self.archive)

    def _compensation(self, binned: BinnedModels) -> Floats:
        """c(x), the change of ξ that best hides these absorber models, up to a constant."""
        noise = np.sqrt(self.posterior.lines.variance)
        return -np.log(self.posterior.flux(binned, self.mean_xi) + noise).T @ self.xi_per_log_flux

    def _move_continuum(self) -> float:
        """A preconditioned Crank–Nicolson step (Cotter et al. 2013) (absorber method, eq. 28)."""
        centre, step = self.origin + self.compensation, self.continuum_step
        old = (self.xi - centre) @ self.precision_factor
        new = np.sqrt(1 - step**2) * old + step * self.rng.standard_normal(old.shape)
        xi = centre + new @ self.covariance_factor
        return float(self._accept(self.binned, xi, 0.5 * (new**2 - old**2).sum(axis=1)).mean())

    def _move_absorber(self) -> float:
        """Move the absorber, and the continuum along their degeneracy. Returns the acceptance rate of γ."""
        points = self._differential_proposal()
        # Differences of points in a sharp peak are too small to enter or leave a broad tail, so some chains
        # take an independence proposal instead (absorber method, eq. 30).
        independent, differential = np.split(self.rng.permutation(len(points)), [SETTINGS.independent_chains])
        points[independent] = self.mixture.draw(independent.size, self.rng)
        log_ratio = 0.5 * (self.points**2 - points**2).sum(axis=1)
        old, new = (self.mixture.density(each[independent]) for each in (self.points, points))
        log_ratio[independent] += np.log(old / new)
        binned = self.posterior.bin(self.absorber, points)
        compensation = self._compensation(binned)
        moved = self._accept(binned, self.xi + compensation - self.compensation, log_ratio)
        self.points[moved], self.compensation[moved] = points[moved], compensation[moved]
        for current, proposed in zip(self.binned, binned, strict=True):
            current[:, moved] = proposed[:, moved]
        return float(moved[differential].mean())

    def _differential_proposal(self) -> Floats:
        """Differential evolution from an archive (ter Braak & Vrugt 2008) (absorber method, eq. 29)."""
        count = len(self.points)
        one, other = self.archive[self.rng.integers(len(self.archive), size=(2, count))]
        gamma = self.absorber_step * np.exp(self.rng.uniform(-1.2, 0.4, (count, 1)))
        gamma[self.rng.random(count) < SETTINGS.whole_jump_share] = 1
        return self.points + gamma * (one - other) + 1e-4 * self.rng.standard_normal(one.shape)

    def _accept(self, binned: BinnedModels, xi: Floats, log_correction: Floats) -> Bools:
        log_density = self.posterior.log_density(binned, xi)
        moved = log_density - self.log_density + log_correction > -self.rng.exponential(size=len(xi))
        self.xi[moved], self.log_density[moved] = xi[moved], log_density[moved]
        return moved
