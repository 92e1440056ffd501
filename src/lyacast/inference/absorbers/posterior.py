"""The joint posterior of an absorber and the continuum behind it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from lyacast.arrays import Floats
from lyacast.inference.absorbers.likelihood import NarrowLines
from lyacast.inference.absorbers.sightline import Sightline

_MAX_LOG_STEP = 0.35
_BLOCK = 64  # models whose working arrays fit in the processor's cache
# A predictor's tails describe ordinary quasars. Followed to tens of σ, they would let a line mimic a trough.
_MIN_DOF = 16.0


@dataclass(frozen=True)
class Prior:
    """A distribution, as `values` against their cumulative `probabilities`."""

    values: Sequence[float] | Floats
    probabilities: Sequence[float] | Floats = (0.0, 1.0)

    @staticmethod
    def normal(mean: float, sigma: float) -> Prior:
        from scipy.special import ndtr

        deviates = np.linspace(-5, 5, 101)
        return Prior(mean + sigma * deviates, ndtr(deviates))


class Absorber(Protocol):
    """A model in which the flux on the sightline's grid is continuum × transmission + added light."""

    @property
    def priors(self) -> Sequence[Prior]: ...

    def transmit(self, parameters: Floats) -> tuple[Floats, Floats | None]:
        """Transmission and added light, shape (models, grid), from parameters (models, priors)."""


class Binned(NamedTuple):
    """Absorber models in the bins: flux = `scaled` × exp(modes · ξ) + `added`; shape (bins, models)."""

    scaled: Floats
    added: Floats


class Joint:
    """One sightline's posterior. An absorber's parameters come as points whose prior is a unit normal."""

    def __init__(self, sightline: Sightline) -> None:
        self.sightline = sightline
        self.lines = NarrowLines(sightline)
        self.dof = float(np.clip(sightline.line.dof, _MIN_DOF, 1e3))
        weighted = sightline.binning * sightline.intrinsic
        average = weighted / weighted.sum(axis=1, keepdims=True)
        self.modes = (average @ sightline.modes.T).astype(np.float32)  # (bins, modes)
        self._response = (average @ sightline.response).astype(np.float32)[:, None]
        self._weighted, self._binning = (
            np.where(matrix > 1e-9, matrix, 0).astype(np.float32) for matrix in (weighted, sightline.binning)
        )
        self._mode_pairs = (self.modes[:, :, None] * self.modes[:, None]).reshape(len(self.modes), -1)

    def bin(self, absorber: Absorber, points: Floats) -> Binned:
        transmission, added = absorber.transmit(to_parameters(absorber, points))
        scaled = self._weighted @ transmission.T * np.exp(self._response * self.excess_reach(transmission))
        return Binned(scaled, np.zeros_like(scaled) if added is None else self._binning @ added.T)

    def excess_reach(self, transmission: Floats) -> Floats:
        """The wing's depth in the predictor's input, less what the prediction is corrected for."""
        return -np.log(np.maximum(transmission[:, self.sightline.reach_index], 0.05)) - self.sightline.reach

    def flux(self, binned: Binned, xi: Floats) -> Floats:
        return np.maximum(self._absorbed(binned, xi) + binned.added, 0)

    def log_density(self, binned: Binned, xi: Floats) -> Floats:
        """ln(likelihood × prior of ξ), for ξ of shape (models, modes)."""
        prior = -0.5 * (self.dof + xi.shape[1]) * np.log1p((xi**2).sum(axis=1) / self.dof)
        return self.lines.log_likelihood(self.flux(binned, xi)) + prior

    def marginalise(self, binned: Binned, xi: Floats, blurs: Sequence[float]) -> tuple[Floats, Floats]:
        """Laplace's integral over the continuum, as its logarithm, and the best ξ.

        It takes one Newton step from `xi` for each of the `blurs`.
        """
        if len(xi) > _BLOCK:
            blocks = (slice(start, start + _BLOCK) for start in range(0, len(xi), _BLOCK))
            parts = [self.marginalise(Binned(*(a[:, b] for a in binned)), xi[b], blurs) for b in blocks]
            return np.concatenate([part[0] for part in parts]), np.vstack([part[1] for part in parts])
        for blur in blurs:
            log_likelihood, gradient, hessian, tightness = self._newton_terms(binned, xi, blur)
            step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
            largest = np.abs(step @ self.modes.T).max(axis=1, keepdims=True)
            step *= _MAX_LOG_STEP / np.maximum(largest, _MAX_LOG_STEP)
            before, xi = xi, xi + step
        half_log_det = np.log(np.einsum("mii->mi", np.linalg.cholesky(hessian))).sum(axis=1)
        log_prior = (self.dof + xi.shape[1]) * np.log(tightness) + self.dof * (1 - tightness)
        log_prior -= tightness * (before**2).sum(axis=1)
        last_gain = np.minimum((gradient * step).sum(axis=1), 2)  # a larger one is not to be believed
        return log_likelihood + 0.5 * (log_prior + last_gain) - half_log_det, xi

    def linearise(self, binned: Binned, xi: Floats) -> tuple[Floats, Floats]:
        """The mean over models of the precision of ξ, and of each bin's pull on ξ per unit of ln flux."""
        model = self.flux(binned, xi)
        curvature = self.lines.expand(model, 0.01)[2]
        hessian = self._newton_terms(binned, xi, 0.01)[2]
        return hessian.mean(axis=0), (curvature * self._absorbed(binned, xi) * model).mean(axis=1)

    def _absorbed(self, binned: Binned, xi: Floats) -> Floats:
        return binned.scaled * np.exp(np.clip(self.modes @ xi.T.astype(np.float32), -8, 8))

    def _newton_terms(self, binned: Binned, xi: Floats, blur: float) -> tuple[Floats, Floats, Floats, Floats]:
        absorbed = self._absorbed(binned, xi)
        log_likelihood, slope, curvature = self.lines.expand(np.maximum(absorbed + binned.added, 0), blur)
        count = xi.shape[1]
        hessian = ((curvature * absorbed**2).T @ self._mode_pairs).astype(float).reshape(-1, count, count)
        # A Student t is a normal of uncertain precision, which the modes that the data constrain reveal.
        diagonal = np.einsum("mii->mi", hessian)
        constrained = (diagonal / (1 + diagonal)).sum(axis=1)
        tightness = (self.dof + 0.8 * constrained) / (self.dof + (xi**2).sum(axis=1))
        tightness = np.minimum(tightness, 1.5)
        diagonal += tightness[:, None]
        return log_likelihood, (slope * absorbed).T @ self.modes - tightness[:, None] * xi, hessian, tightness


def to_parameters(absorber: Absorber, points: Floats) -> Floats:
    from scipy.special import ndtr

    parameters = ndtr(points)
    for column, prior in zip(parameters.T, absorber.priors, strict=True):
        column[:] = np.interp(column, prior.probabilities, prior.values)
    return parameters


def to_points(absorber: Absorber, parameters: Floats) -> Floats:
    """The inverse of `to_parameters`, for as many leading parameters as are given."""
    from scipy.special import ndtri

    pairs = zip(parameters.T, absorber.priors, strict=False)
    unit = np.array([np.interp(column, prior.values, prior.probabilities) for column, prior in pairs])
    return ndtri(np.clip(unit.T, 1e-3, 1 - 1e-3))


def attenuate(depth: Floats) -> Floats:
    """exp(−depth) in single precision, clear of subnormal numbers, which are slow."""
    return np.exp(-np.minimum(depth, 20), dtype=np.float32)
