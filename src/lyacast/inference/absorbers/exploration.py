"""Finding where an absorber's posterior lies, and its evidence.

This is adaptive multiple importance sampling (Cornuet et al. 2012): every point is weighted against the
mixture of all the proposals so far (Owen & Zhou 2000).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from lyacast.arrays import Floats, Ints
from lyacast.inference.absorbers.posterior import Absorber, AbsorberPosterior, to_parameters, to_points
from lyacast.inference.absorbers.settings import SETTINGS

_ELITE_PER_KERNEL = 4


@dataclass(frozen=True)
class Exploration:
    """Weighted points of one absorber model, with the continuum integrated out in Laplace's approximation.

    Attributes:
        points: x, shape (points, parameters), in the space where the prior is a unit normal.
        xi: the best continuum at each.
        weights: sum to 1.
        elite: indices of equally weighted points that span the posterior, or more if few carry weight.
        log_evidence: ln Z, up to a constant that all models of one sightline share.
    """

    absorber: Absorber
    points: Floats
    xi: Floats
    weights: Floats
    elite: Ints
    log_evidence: float

    def resample(self, count: int) -> Ints:
        """Indices of equally weighted points."""
        return _resample(self.weights, count)

    def parameters(self, count: int = 64) -> Floats:
        return to_parameters(self.absorber, self.points[self.resample(count)])


def explore(
    posterior: AbsorberPosterior,
    absorber: Absorber,
    rng: np.random.Generator,
    *,
    hint: Floats | None = None,
    to_beat: float = -np.inf,
) -> Exploration:
    """Cover the prior, then add rounds of points around the best so far until enough carry weight.

    `hint` holds likely values of the leading parameters, shape (draws, some). A model that has stopped
    gaining on the ln evidence `to_beat` is left early, with a rough evidence.
    """

    def marginalise(points: Floats, xi: Floats, blurs: Sequence[float]) -> tuple[Floats, Floats]:
        return posterior.marginalise(posterior.bin(absorber, points), xi, blurs)

    size = len(absorber.priors)
    proposal = _Proposal(size)
    points = _first_points(proposal, absorber, hint, rng)
    xi = np.zeros((len(points), posterior.modes.shape[1]))
    log_marginal, xi = marginalise(points, xi, SETTINGS.cold_blurs)
    if size == 0:
        log_marginal, xi = marginalise(points, xi, SETTINGS.warm_blurs)
    peaks = [log_marginal.max()]
    while True:
        # The weights ω and the evidence Z (absorber method, eq. 21).
        log_prior_weight = -0.5 * (points**2).sum(axis=1) - proposal.log_density
        weights, log_evidence = _normalise(log_prior_weight + log_marginal)
        hopeless = len(peaks) > 3 and peaks[-1] + 3 * (peaks[-1] - peaks[-4]) < to_beat - 3
        settled = len(peaks) > 1 and _effective(weights) >= SETTINGS.enough_points
        tempered = _tempered(log_prior_weight, log_marginal, SETTINGS.elite_points + size)
        elite = _resample(tempered, _ELITE_PER_KERNEL * SETTINGS.kernels)
        if size == 0 or settled or hopeless or len(peaks) > SETTINGS.max_rounds:
            return Exploration(absorber, points, xi, weights, elite, log_evidence)
        parents = elite[rng.integers(_ELITE_PER_KERNEL) :: _ELITE_PER_KERNEL]
        covariances = local_covariances(points[parents], points[elite])
        new = proposal.draw(points[parents], covariances, SETTINGS.points_per_kernel, rng)
        start = np.repeat(xi[parents], SETTINGS.points_per_kernel, axis=0)
        new_marginal, new_xi = marginalise(new, start, SETTINGS.warm_blurs)
        points, xi = np.vstack([points, new]), np.vstack([xi, new_xi])
        log_marginal = np.concatenate([log_marginal, new_marginal])
        peaks.append(log_marginal.max())


def _first_points(
    proposal: "_Proposal", absorber: Absorber, hint: Floats | None, rng: np.random.Generator
) -> Floats:
    """Points from the prior; with a hint, half of them come from a broad normal around it."""
    size = len(absorber.priors)
    count = 1 if size == 0 else min(32 * size**2, 160)
    mean, covariance = np.zeros((1, size)), np.eye(size)[None]
    if hint is None:
        return proposal.draw(mean, covariance, count, rng)
    from_prior = proposal.draw(mean, covariance, count // 2, rng)
    known, some = to_points(absorber, hint), hint.shape[1]
    mean[0, :some] = known.mean(axis=0)
    covariance[0, :some, :some] = 3 * _scatter(known - known.mean(axis=0)) + 1e-5 * np.eye(some)
    return np.vstack([from_prior, proposal.draw(mean, covariance, count // 2, rng)])


class NormalMixture(NamedTuple):
    """A weighted sum of normal distributions, each with its Cholesky factor and that factor's inverse."""

    means: Floats
    factors: Floats
    whiteners: Floats
    weights: Floats

    @staticmethod
    def of(means: Floats, covariances: Floats, weights: Floats) -> "NormalMixture":
        factors = np.linalg.cholesky(covariances)
        return NormalMixture(means, factors, np.linalg.inv(factors), weights)

    def plus(self, other: "NormalMixture") -> "NormalMixture":
        return NormalMixture(*(np.concatenate(pair) for pair in zip(self, other, strict=True)))

    def density(self, points: Floats) -> Floats:
        """Without the powers of 2π, which cancel against the prior's."""
        whitened = self.whiteners @ (points.T - self.means[..., None])
        heights = self.weights / np.einsum("kii->ki", self.factors).prod(axis=1)
        return heights @ np.exp(-0.5 * np.minimum((whitened**2).sum(axis=1), 200))

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        chosen = rng.choice(len(self.weights), count, p=self.weights / self.weights.sum())
        deviates = rng.standard_normal((count, self.means.shape[1], 1))
        return self.means[chosen] + (self.factors[chosen] @ deviates)[..., 0]


class _Proposal:
    """The mixture of every normal drawn from so far, and its density at every point drawn."""

    def __init__(self, size: int) -> None:
        self._points = np.empty((0, size))
        self._mixture = NormalMixture.of(self._points, np.empty((0, size, size)), np.empty(0))
        self._density = np.empty(0)

    @property
    def log_density(self) -> Floats:
        """ln Q, summed over draws, so that prior × M / Q sums to the evidence."""
        return np.log(self._density)

    def draw(self, means: Floats, covariances: Floats, each: int, rng: np.random.Generator) -> Floats:
        added = NormalMixture.of(means, covariances, np.full(len(means), float(each)))
        # A Latin hypercube leaves no gap along any one parameter.
        strata = rng.permuted(np.broadcast_to(np.arange(each), (*means.shape, each)), axis=-1)
        deviates = ndtri((strata + rng.uniform(1e-6, 1 - 1e-6, strata.shape)) / each)
        new = np.vstack(list((means[..., None] + added.factors @ deviates).transpose(0, 2, 1)))
        self._mixture = self._mixture.plus(added)
        at_old = self._density + added.density(self._points)
        self._density = np.concatenate([at_old, self._mixture.density(new)])
        self._points = np.vstack([self._points, new])
        return new


def local_covariances(parents: Floats, elite: Floats) -> Floats:
    """The scatter about each parent of its nearer neighbours, which follows ridges and separate peaks."""
    offsets = np.unique(elite, axis=0) - parents[:, None]
    spread = elite.std(axis=0) + 1e-4
    order = np.argsort(((offsets / spread) ** 2).sum(axis=-1), axis=1)
    kept = max(offsets.shape[1] // 2, 2 * parents.shape[1] + 1)
    near = np.take_along_axis(offsets, order[:, :kept, None], axis=1)
    covariances = 0.7 * _scatter(near)
    diagonal = np.einsum("kii->ki", covariances)
    diagonal += 0.03 * diagonal + 1e-7
    return covariances


def _scatter(offsets: Floats) -> Floats:
    return offsets.swapaxes(-1, -2) @ offsets / offsets.shape[-2]


def _tempered(log_prior_weight: Floats, log_marginal: Floats, effective: int) -> Floats:
    """Weights under the highest power of M, up to 1, that leaves so many effective points."""
    for power in 0.7 ** np.arange(40):
        weights = _normalise(log_prior_weight + power * log_marginal)[0]
        if _effective(weights) >= effective:
            break
    return weights


def _normalise(log_weights: Floats) -> tuple[Floats, float]:
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum(), float(log_weights.max() + np.log(weights.sum()))


def _effective(weights: Floats) -> float:
    return float(1 / (weights @ weights))


def _resample(weights: Floats, count: int) -> Ints:
    return np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) / count)
