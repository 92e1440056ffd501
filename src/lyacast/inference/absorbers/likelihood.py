"""The likelihood of binned flux under forest and metal lines that are not fitted one by one.

A bin transmits an unknown share of the model flux. That share is drawn from a few classes, from clear to
black, so a line costs a bounded amount and can only lower the flux. The classes' probabilities follow a
lognormal optical depth that rises away from the quasar. They depend on things that are also unknown (the
proximity zone's size, the forest's opacity, the true redshift, how rich the sightline is in metal lines),
so the likelihood is averaged over a fixed set of such states (absorber method, eqs. 13 to 16).
"""

import numpy as np
from scipy.special import ndtr, ndtri

from lyacast.arrays import Floats
from lyacast.inference.absorbers.settings import SETTINGS
from lyacast.inference.absorbers.sightline import Sightline
from lyacast.physics.forest import mean_transmission

# μ and ρ² of each class. The last is for flux above the model: sky residuals, and emission that it lacks.
_MEAN = np.array(SETTINGS.class_transmission, dtype=np.float32)[:, None, None]
_VARIANCE = np.array(SETTINGS.class_scatter, dtype=np.float32)[:, None, None] ** 2
_LOG_DEPTH_EDGES = np.log(-np.log(SETTINGS.class_edges))


class NarrowLines:
    """ln p(binned flux | model flux), for many models at once: arrays have shape (bins, models)."""

    def __init__(self, sightline: Sightline) -> None:
        self.flux = sightline.flux.astype(np.float32)[:, None]
        self.variance = sightline.variance.astype(np.float32)[:, None]
        self.shares = np.maximum(_class_shares(sightline), 1e-7).astype(np.float32)
        self.weight = _bin_weights(sightline).astype(np.float32)
        spread = sightline.binning @ sightline.intrinsic + 3 * np.sqrt(sightline.variance)
        # Light where the model has none is no accident of the forest, so its cost is not discounted.
        bad_bin = SETTINGS.bad_bin_share ** (1 / self.weight) / spread
        self.bad_bin = bad_bin.astype(np.float32)[:, None, None]

    def log_likelihood(self, model: Floats) -> Floats:
        """ln 𝓛, shape (models,) (absorber method, eq. 14)."""
        density = self._classes(model, _VARIANCE)[0]
        return self._average_states(self._by_state(density))[0]

    def expand(self, model: Floats, blur: float) -> tuple[Floats, Floats, Floats]:
        """ln 𝓛, with its slope and a positive curvature h in each bin's flux (absorber method, eq. 18).

        `blur` is β, a further fractional error, which smooths away local maxima while a fit is far off.
        """
        class_variance = _VARIANCE + (blur * _MEAN) ** 2
        membership, pull, precision = self._classes(model, class_variance)
        by_state = self._by_state(membership)
        total, state_weight = self._average_states(by_state)
        np.divide(state_weight, by_state, out=by_state)
        membership *= (self.shares.transpose(0, 2, 1) @ by_state).transpose(1, 0, 2)
        slopes = pull * pull
        slopes -= precision
        slopes *= class_variance
        slopes *= model
        pull *= _MEAN
        slopes += pull
        slope = np.einsum("kbm,kbm->bm", membership, slopes)
        # The Fisher information if the bin's class were known, less what not knowing it loses.
        missing = np.einsum("kbm,kbm,kbm->bm", membership, slopes, slopes) - slope**2
        membership *= precision
        complete = np.tensordot(_MEAN.ravel() ** 2, membership, 1)
        membership *= precision
        complete += 2 * model**2 * np.tensordot(class_variance.ravel() ** 2, membership, 1)
        curvature = np.maximum(complete - missing, SETTINGS.min_curvature * complete)
        return total, self.weight[:, None] * slope, self.weight[:, None] * curvature

    def _classes(self, model: Floats, class_variance: Floats) -> tuple[Floats, Floats, Floats]:
        """Density, residual / V and 1 / V, each of shape (classes, bins, models) (absorber method, eq. 13).

        Fits spend most of their time here and in `expand`, which is why both work in place.
        """
        flux, variance = (np.repeat(column, model.shape[1], axis=1) for column in (self.flux, self.variance))
        precision = class_variance * (model * model)
        precision += variance
        np.reciprocal(precision, out=precision)
        density = -_MEAN * model
        density += flux
        pull = density * precision
        density *= pull
        # This bound, and the others here, keep products clear of subnormal numbers, which are slow.
        np.minimum(density, 50, out=density)
        density *= -0.5
        np.exp(density, out=density)
        density *= np.sqrt(precision)
        return density, pull, precision

    def _by_state(self, density: Floats) -> Floats:
        """ℓ, each bin's likelihood, shape (bins, states, models) (absorber method, eq. 13)."""
        by_state = self.shares @ density.transpose(1, 0, 2)
        by_state += self.bad_bin
        return by_state

    def _average_states(self, by_state: Floats) -> tuple[Floats, Floats]:
        """ln 𝓛, the mean over states, and the posterior weight of each (absorber method, eq. 14)."""
        each = np.tensordot(self.weight, np.log(by_state), 1)
        best = each.max(axis=0)
        weight = np.exp(np.maximum(each - best, -15))
        total = weight.sum(axis=0)
        return best + np.log(total / SETTINGS.states, dtype=float), weight / total


def _bin_weights(sightline: Sightline) -> Floats:
    """w: forest bins are not independent, and their distribution is only roughly known."""
    far = np.interp(sightline.z, SETTINGS.forest_redshifts, SETTINGS.far_weight)
    near = np.interp(sightline.z, SETTINGS.forest_redshifts, SETTINGS.near_weight)
    return np.interp(sightline.velocity, SETTINGS.weight_velocities, [far, near, SETTINGS.red_weight])


def _class_shares(sightline: Sightline) -> Floats:
    """π, the probability of each class, shape (bins, states, classes) (absorber method, eqs. 15 and 16)."""
    # A lattice, which spreads few points evenly over four dimensions.
    states = SETTINGS.states
    zone, opacity, shift, metals = (np.outer([1, 7, 11, 5], np.arange(states)) % states + 0.5) / states
    scatter = float(np.interp(sightline.z, SETTINGS.forest_redshifts, SETTINGS.forest_scatter))
    start = np.hypot(sightline.z_err_kms, SETTINGS.forest_start_scatter) * ndtri(shift)
    distance, width = start - sightline.velocity[:, None], SETTINGS.forest_start_width
    far = _median_forest_depth(sightline.redshift(sightline.velocity), scatter)[:, None]
    near = (np.maximum(distance, 0) ** 2 + width**2) / _log_flat(SETTINGS.proximity_velocity, zone) ** 2
    log_depth = SETTINGS.opacity_scatter * ndtri(opacity) - np.log(1 / far + 1 / near)
    in_forest = ndtr(distance / np.hypot(width, sightline.smoothing))
    forest = _lognormal_classes(in_forest, log_depth, scatter)
    metal = _lognormal_classes(_log_flat(SETTINGS.metal_share, metals), *SETTINGS.metal_log_depth)
    # Of a metal line and the forest, the deeper sets the class.
    shares = np.diff(forest.cumsum(axis=-1) * metal.cumsum(axis=-1), prepend=0)
    excess = SETTINGS.excess_share * shares[..., :3].sum(axis=-1, keepdims=True)
    return np.concatenate([shares, excess], axis=-1)


def _log_flat(ends: tuple[float, float], quantile: Floats) -> Floats:
    return ends[0] * (ends[1] / ends[0]) ** quantile


def _lognormal_classes(share: Floats, log_depth: Floats | float, scatter: float) -> Floats:
    """The classes' probabilities if this share of bins has a lognormal depth, and the rest are clear."""
    below_edges = ndtr((_LOG_DEPTH_EDGES - np.asarray(log_depth)[..., None]) / scatter)
    clear = np.eye(_LOG_DEPTH_EDGES.size + 1)[0]
    return share[..., None] * np.diff(below_edges, prepend=0, append=1) + (1 - share[..., None]) * clear


def _median_forest_depth(z: Floats, scatter: float) -> Floats:
    """τ_F, the median of the lognormal optical depth that gives the forest its mean transmission."""
    # Late in reionization the forest darkens faster than the power law measured at lower redshift.
    onset, span, rate = SETTINGS.late_darkening
    effective = -np.log(mean_transmission(z)) * np.exp(rate * np.clip(z - onset, 0, span))
    log_median = np.linspace(-9, 8, 69)
    deviate = np.linspace(-7, 5, 97)
    weight = np.exp(-0.5 * deviate**2)
    transmitted = np.exp(-np.exp(log_median[:, None] + scatter * deviate)) @ weight / weight.sum()
    return np.exp(np.interp(effective, -np.log(transmitted), log_median))
