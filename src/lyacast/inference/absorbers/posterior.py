"""The joint posterior of an absorber and the continuum behind it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy.special import ndtr, ndtri

from lyacast.arrays import Floats
from lyacast.inference.absorbers.likelihood import NarrowLines
from lyacast.inference.absorbers.settings import SETTINGS
from lyacast.inference.absorbers.sightline import Sightline

_BLOCK = 64  # models whose working arrays fit in the processor's cache
_NORMAL_DOF = 1e3  # stands in for a predictor's infinite degrees of freedom


@dataclass(frozen=True)
class Prior:
    """A distribution, as `values` against their cumulative `probabilities`."""

    values: Sequence[float] | Floats
    probabilities: Sequence[float] | Floats = (0.0, 1.0)

    @classmethod
    def normal(cls, mean: float, sigma: float) -> Self:
        deviates = np.linspace(-5, 5, 101)
        return cls(mean + sigma * deviates, ndtr(deviates))


class Absorber(Protocol):
    """A model in which the flux on the sightline's grid is continuum × transmission + added light."""

    @property
    def priors(self) -> Sequence[Prior]: ...

    def transmit(self, parameters: Floats) -> tuple[Floats, Floats | None]:
        """T and A, the transmission and added light, shape (models, grid), from θ, shape (models, priors)."""


class BinnedModels(NamedTuple):
    """Absorber models in the bins: flux = `scaled` × exp(modes · ξ) + `added`; shape (bins, models)."""

    scaled: Floats
    added: Floats


class NewtonTerms(NamedTuple):
    """ln 𝓛, and g, H and ψ, for each model (absorber method, eqs. 18 and 19)."""

    log_likelihood: Floats
    gradient: Floats
    hessian: Floats
    precision_scale: Floats


class AbsorberPosterior:
    """One sightline's posterior. An absorber's parameters come as points x whose prior is a unit normal."""

    def __init__(self, sightline: Sightline) -> None:
        self.sightline = sightline
        self.lines = NarrowLines(sightline)
        self.dof = min(float(sightline.line.dof), _NORMAL_DOF)
        weighted = sightline.binning * sightline.intrinsic
        average = weighted / weighted.sum(axis=1, keepdims=True)
        self.modes = (average @ sightline.modes.T).astype(np.float32)  # (bins, modes)
        self._response = (average @ sightline.response).astype(np.float32)[:, None]
        self._weighted, self._binning = (
            np.where(matrix > 1e-9, matrix, 0).astype(np.float32) for matrix in (weighted, sightline.binning)
        )
        self._mode_pairs = (self.modes[:, :, None] * self.modes[:, None]).reshape(len(self.modes), -1)

    def bin(self, absorber: Absorber, points: Floats) -> BinnedModels:
        """The parts of the model flux that do not depend on ξ (absorber method, eq. 6)."""
        transmission, added = absorber.transmit(to_parameters(absorber, points))
        rise = np.exp(self._response * self.excess_wing_depth(transmission))
        scaled = self._weighted @ transmission.T * rise
        return BinnedModels(scaled, np.zeros_like(scaled) if added is None else self._binning @ added.T)

    def excess_wing_depth(self, transmission: Floats) -> Floats:
        """τ_w − τ₀: the wing's depth in the predictor's input, less what the prediction is corrected for."""
        depth = -np.log(np.maximum(transmission[:, self.sightline.wing_index], 0.05))
        return depth - self.sightline.wing_depth

    def flux(self, binned: BinnedModels, xi: Floats) -> Floats:
        """m, the model flux, shape (bins, models) (absorber method, eq. 6)."""
        return np.maximum(self._absorbed(binned, xi) + binned.added, 0)

    def log_density(self, binned: BinnedModels, xi: Floats) -> Floats:
        """ln(𝓛 × prior of ξ), for ξ of shape (models, modes) (absorber method, eqs. 4 and 17)."""
        prior = -0.5 * (self.dof + xi.shape[1]) * np.log1p((xi**2).sum(axis=1) / self.dof)
        return self.lines.log_likelihood(self.flux(binned, xi)) + prior

    def marginalise(self, binned: BinnedModels, xi: Floats, blurs: Sequence[float]) -> tuple[Floats, Floats]:
        """ln M, Laplace's integral over the continuum, and the best ξ (absorber method, eq. 20).

        It takes one Newton step from `xi` for each of the `blurs`.
        """
        if len(xi) > _BLOCK:
            blocks = (slice(start, start + _BLOCK) for start in range(0, len(xi), _BLOCK))
            parts = [
                self.marginalise(
                    BinnedModels(binned.scaled[:, block], binned.added[:, block]), xi[block], blurs
                )
                for block in blocks
            ]
            return np.concatenate([part[0] for part in parts]), np.vstack([part[1] for part in parts])
        for blur in blurs:
            log_likelihood, gradient, hessian, precision_scale = self._newton_terms(binned, xi, blur)
            step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
            largest = np.abs(step @ self.modes.T).max(axis=1, keepdims=True)
            step *= SETTINGS.max_log_step / np.maximum(largest, SETTINGS.max_log_step)
            before, xi = xi, xi + step
        half_log_det = np.log(np.einsum("mii->mi", np.linalg.cholesky(hessian))).sum(axis=1)
        log_prior = (self.dof + xi.shape[1]) * np.log(precision_scale) + self.dof * (1 - precision_scale)
        log_prior -= precision_scale * (before**2).sum(axis=1)
        last_gain = np.minimum((gradient * step).sum(axis=1), SETTINGS.max_last_gain)
        return log_likelihood + 0.5 * (log_prior + last_gain) - half_log_det, xi

    def linearise(self, binned: BinnedModels, xi: Floats) -> tuple[Floats, Floats]:
        """The mean over models of H, and of each bin's pull on ξ per unit of ln flux."""
        model, blur = self.flux(binned, xi), SETTINGS.warm_blurs[-1]
        curvature = self.lines.expand(model, blur)[2]
        hessian = self._newton_terms(binned, xi, blur).hessian
        return hessian.mean(axis=0), (curvature * self._absorbed(binned, xi) * model).mean(axis=1)

    def _absorbed(self, binned: BinnedModels, xi: Floats) -> Floats:
        return binned.scaled * np.exp(np.clip(self.modes @ xi.T.astype(np.float32), -8, 8))

    def _newton_terms(self, binned: BinnedModels, xi: Floats, blur: float) -> NewtonTerms:
        absorbed = self._absorbed(binned, xi)
        log_likelihood, slope, curvature = self.lines.expand(np.maximum(absorbed + binned.added, 0), blur)
        count = xi.shape[1]
        hessian = ((curvature * absorbed**2).T @ self._mode_pairs).astype(float).reshape(-1, count, count)
        # A Student t is a normal of uncertain precision ψ, which the modes that the data constrain reveal.
        diagonal = np.einsum("mii->mi", hessian)
        constrained = (diagonal / (1 + diagonal)).sum(axis=1)
        precision_scale = (self.dof + constrained) / (self.dof + (xi**2).sum(axis=1))
        diagonal += precision_scale[:, None]
        gradient = (slope * absorbed).T @ self.modes - precision_scale[:, None] * xi
        return NewtonTerms(log_likelihood, gradient, hessian, precision_scale)


def to_parameters(absorber: Absorber, points: Floats) -> Floats:
    """θ from x, through each prior's quantiles (absorber method, eq. 17)."""
    parameters = ndtr(points)
    for column, prior in zip(parameters.T, absorber.priors, strict=True):
        column[:] = np.interp(column, prior.probabilities, prior.values)
    return parameters


def to_points(absorber: Absorber, parameters: Floats) -> Floats:
    """The inverse of `to_parameters`, for as many leading parameters as are given."""
    pairs = zip(parameters.T, absorber.priors, strict=False)
    unit = np.array([np.interp(column, prior.values, prior.probabilities) for column, prior in pairs])
    return ndtri(np.clip(unit.T, 1e-3, 1 - 1e-3))


def attenuate(depth: Floats) -> Floats:
    """exp(−depth) in single precision, clear of subnormal numbers, which are slow."""
    return np.exp(-np.minimum(depth, 20), dtype=np.float32)
