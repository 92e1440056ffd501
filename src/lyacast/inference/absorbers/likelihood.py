"""The likelihood of binned flux under forest and metal lines that are not fitted one by one.

A bin transmits an unknown share of the model flux. That share is drawn from a few classes, from clear to
black, so a line costs a bounded amount and can only lower the flux. The classes' probabilities follow a
lognormal optical depth that rises away from the quasar. They depend on things that are also unknown (the
proximity zone's size, the forest's opacity, the true redshift, how rich the sightline is in metal lines),
so the likelihood is averaged over a fixed set of such states.
"""

import numpy as np

from lyacast.arrays import Floats
from lyacast.inference.absorbers.sightline import Sightline
from lyacast.physics.forest import mean_transmission

# Mean and scatter of each class's transmission. The last is for flux above the model: sky residuals,
# and emission that the continuum lacks.
_MEAN = np.array([1, 0.96, 0.87, 0.68, 0.38, 0.11, 0.0, 1.05], dtype=np.float32)[:, None, None]
_SCATTER = np.array([0.01, 0.027, 0.055, 0.11, 0.14, 0.065, 0.012, 0.15], dtype=np.float32)[:, None, None]
_LOG_DEPTH_EDGES = np.log(-np.log([0.985, 0.925, 0.79, 0.54, 0.22, 0.03]))
_EXCESS_SHARE = 0.005
_BAD_BIN_SHARE = 1e-3

# How much of an independent bin each one counts for: in the forest, and near the quasar, at two redshifts.
_REDSHIFTS = (2.5, 5.0)
_FAR_WEIGHT, _NEAR_WEIGHT = (0.75, 0.33), (0.75, 0.65)
_RED_WEIGHT = 0.9

_STATES = 24
_ZONE_KMS = (300.0, 15_000.0)  # where the quasar's light alone would leave an optical depth of 1
_OPACITY_SCATTER = 0.35
_FOREST_SCATTER = (1.1, 0.8)  # of ln depth, at the two redshifts
_FOREST_EDGE_KMS = 350.0
_METAL_SHARE = (0.03, 0.5)
_METAL_LOG_DEPTH, _METAL_SCATTER = -2.8, 1.4


class NarrowLines:
    """ln p(binned flux | model flux), for many models at once: arrays have shape (bins, models)."""

    def __init__(self, sightline: Sightline) -> None:
        self.flux = sightline.flux.astype(np.float32)[:, None]
        self.variance = sightline.variance.astype(np.float32)[:, None]
        self.shares = np.maximum(_class_shares(sightline), 1e-7).astype(np.float32)
        spread = sightline.binning @ sightline.intrinsic + 3 * np.sqrt(sightline.variance)
        # Forest bins are not independent, and their distribution is only roughly known.
        far, near = (np.interp(sightline.z, _REDSHIFTS, weights) for weights in (_FAR_WEIGHT, _NEAR_WEIGHT))
        self.weight = np.interp(sightline.velocity, [-4000, -1000, 1000], [far, near, _RED_WEIGHT]).astype(
            np.float32
        )
        # Light where the model has none is no accident of the forest, so its cost is not discounted.
        self.bad_bin = (_BAD_BIN_SHARE ** (1 / self.weight) / spread).astype(np.float32)[:, None, None]

    def log_likelihood(self, model: Floats) -> Floats:
        density = self._classes(model, _SCATTER**2)[0]
        return self._average_states(self._by_state(density))[0]

    def expand(self, model: Floats, blur: float) -> tuple[Floats, Floats, Floats]:
        """ln likelihood, with its slope and a positive curvature in each bin's model flux.

        `blur` is a further fractional error, which smooths away local maxima while a fit is far off.
        """
        scatter = _SCATTER**2 + (blur * _MEAN) ** 2
        membership, pull, precision = self._classes(model, scatter)
        by_state = self._by_state(membership)
        total, state_weight = self._average_states(by_state)
        np.divide(state_weight, by_state, out=by_state)
        membership *= (self.shares.transpose(0, 2, 1) @ by_state).transpose(1, 0, 2)
        slopes = pull * pull
        slopes -= precision
        slopes *= scatter
        slopes *= model
        pull *= _MEAN
        slopes += pull
        slope = np.einsum("kbm,kbm->bm", membership, slopes)
        doubt = np.einsum("kbm,kbm,kbm->bm", membership, slopes, slopes) - slope**2
        membership *= precision
        if_known = np.tensordot(_MEAN.ravel() ** 2, membership, 1)
        membership *= precision
        if_known += 2 * model**2 * np.tensordot(scatter.ravel() ** 2, membership, 1)
        weight = self.weight[:, None]
        return total, weight * slope, weight * np.maximum(if_known - doubt, 0.3 * if_known)

    def _classes(self, model: Floats, scatter: Floats) -> tuple[Floats, Floats, Floats]:
        """Density, residual / variance and 1 / variance, each of shape (classes, bins, models).

        Fits spend most of their time here and in `expand`, which is why both work in place.
        """
        flux, variance = (np.repeat(column, model.shape[1], axis=1) for column in (self.flux, self.variance))
        precision = scatter * (model * model)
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
        """Each bin's likelihood, shape (bins, states, models)."""
        by_state = self.shares @ density.transpose(1, 0, 2)
        by_state += self.bad_bin
        return by_state

    def _average_states(self, by_state: Floats) -> tuple[Floats, Floats]:
        """ln of the mean likelihood over states, and the posterior weight of each."""
        each = np.tensordot(self.weight, np.log(by_state), 1)
        best = each.max(axis=0)
        weight = np.exp(np.maximum(each - best, -15))
        total = weight.sum(axis=0)
        return best + np.log(total / _STATES, dtype=float), weight / total


def _class_shares(sightline: Sightline) -> Floats:
    """The probability of each class, shape (bins, states, classes)."""
    from scipy.special import ndtr, ndtri

    def lognormal(log_depth: Floats, scatter: float) -> Floats:
        return np.diff(ndtr((_LOG_DEPTH_EDGES - log_depth[..., None]) / scatter), prepend=0, append=1)

    # A lattice, which spreads few points evenly over four dimensions.
    zone, opacity, shift, metals = (np.outer([1, 7, 11, 5], np.arange(_STATES)) % _STATES + 0.5) / _STATES
    scatter = float(np.interp(sightline.z, _REDSHIFTS, _FOREST_SCATTER))
    z_err = np.hypot(sightline.z_err_kms, 400)
    distance = z_err * ndtri(shift) - sightline.velocity[:, None]
    zone_kms = _ZONE_KMS[0] * (_ZONE_KMS[1] / _ZONE_KMS[0]) ** zone
    far = _median_forest_depth(sightline.redshift(sightline.velocity), scatter)[:, None]
    near = (np.maximum(distance, 0) ** 2 + _FOREST_EDGE_KMS**2) / zone_kms**2
    log_depth = _OPACITY_SCATTER * ndtri(opacity) - np.log(1 / far + 1 / near)
    in_forest = ndtr(distance / np.hypot(_FOREST_EDGE_KMS, sightline.smoothing))[..., None]
    clear = np.eye(_LOG_DEPTH_EDGES.size + 1)[0]
    forest = in_forest * lognormal(log_depth, scatter) + (1 - in_forest) * clear
    # Of a metal line and the forest, the deeper sets the class.
    metal_share = (_METAL_SHARE[0] * (_METAL_SHARE[1] / _METAL_SHARE[0]) ** metals)[:, None]
    metal = metal_share * lognormal(np.array(_METAL_LOG_DEPTH), _METAL_SCATTER) + (1 - metal_share) * clear
    shares = np.diff(forest.cumsum(axis=-1) * metal.cumsum(axis=-1), prepend=0)
    return np.concatenate([shares, _EXCESS_SHARE * shares[..., :3].sum(axis=-1, keepdims=True)], axis=-1)


def _median_forest_depth(z: Floats, scatter: float) -> Floats:
    """The median of the lognormal optical depth that gives the forest its mean transmission."""
    # Past z = 5.2 the forest darkens faster than the power law measured below.
    effective = -np.log(mean_transmission(z)) * np.exp(0.85 * np.clip(z - 5.2, 0, 1.3))
    log_median = np.linspace(-9, 8, 69)
    deviate = np.linspace(-7, 5, 97)
    weight = np.exp(-0.5 * deviate**2)
    transmitted = np.exp(-np.exp(log_median[:, None] + scatter * deviate)) @ weight / weight.sum()
    return np.exp(np.interp(effective, -np.log(transmitted), log_median))
