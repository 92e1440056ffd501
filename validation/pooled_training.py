"""Fitting the default relation to local galaxies. `python -m validation.build_relation` runs it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import approx_fprime, minimize
from scipy.special import log_ndtr
from sklearn.linear_model import LogisticRegression

from lyacast.arrays import Bools, Floats
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.likelihood import Observed
from lyacast.galaxy.pooled.properties import COLUMNS, FUV, PROPERTIES, Measurement, measurements
from lyacast.galaxy.pooled.regimes import Regimes, averaged_gate
from lyacast.galaxy.pooled.relation import PIVOT_FUV, SAMPLE_OFFSET, Epoch, PooledRelation, Trend
from lyacast.galaxy.pooled.scatter import Scatter
from validation.pooled_distribution import expected_properties, fit_distribution

# Below this Lyα / FUV, in Å, absorption troughs decide the net flux, so no limit is taken to be deeper.
_DEEPEST_LIMIT = 3.0
# Weak priors on the scatter, as (ln width, logit of the absorbed share, drop, ln absorbed width).
_SCATTER_PRIOR = np.array([np.log(0.2), -1.0, 0.6, np.log(0.5)])
_SCATTER_PRIOR_WIDTH = np.array([0.5, 1.0, 0.5, 0.5])
# Slopes are expected at 0, but Lyα should follow the uncovered share, and lie between following FUV and Hα.
_EXPECTED_SLOPES = {"leak": 1.0, "halpha/fuv": 0.5}
_GATE_INTERCEPT_WIDTH = 10.0  # of its normal prior
# Hamiltonian Monte Carlo: the step is in posterior standard deviations.
_WARM_UP, _DRAWS, _LEAPS, _STEP = 20, 400, 5, 0.35


def _scatter(numbers: Floats) -> Scatter:
    return Scatter(np.exp(numbers[0]), 1 / (1 + np.exp(-numbers[1])), numbers[2], np.exp(numbers[3]))


class _Regression:
    """log(Lyα / FUV) against uncertain properties. The parameters are the design's, then the scatter's four.

    `spread` has a row for each independent error of each galaxy's design.
    """

    def __init__(self, design: Floats, spread: Floats, ratio: Floats, error: Floats, limit: Bools) -> None:
        self.design, self.spread, self.ratio, self.error, self.limit = design, spread, ratio, error, limit

    def cost(self, parameters: Floats, centre: Floats, precision: Floats) -> tuple[float, Floats]:
        """−ln posterior, and its gradient."""
        weights, scatter = parameters[:-4], _scatter(parameters[-4:])
        moves = (self.spread @ weights).reshape(len(self.ratio), -1)
        share, at, width = (
            np.array(each).reshape(2, -1)
            for each in zip(*scatter.parts(np.sum(moves**2, axis=1) + self.error**2), strict=True)
        )
        deviate = (self.ratio - self.design @ weights - at) / width
        density, below = -(deviate**2 + np.log(2 * np.pi)) / 2, log_ndtr(deviate)
        parts = np.log(share) + np.where(self.limit, below, density - np.log(width))
        total = np.logaddexp(*parts)
        membership = np.exp(parts - total)
        by_deviate = np.where(self.limit, np.exp(density - below), -deviate)
        by_centre = -membership * by_deviate / width
        by_variance = -membership * (by_deviate * deviate + ~self.limit) / (2 * width**2)
        by_scatter = [
            2 * scatter.width**2 * by_variance[0].sum(),
            (membership[1] - scatter.absorbed_share).sum(),
            -by_centre[1].sum(),
            2 * scatter.absorbed_width**2 * by_variance[1].sum(),
        ]
        by_moves = (2 * by_variance.sum(0)[:, None] * moves).ravel()
        gradient = np.append(by_centre.sum(0) @ self.design + by_moves @ self.spread, by_scatter)
        pull = precision * (parameters - centre)
        return pull @ (parameters - centre) / 2 - total.sum(), pull - gradient

    def posterior(self, centre: Floats, precision: Floats) -> Floats:
        """Seeded draws of the parameters. The peak alone jumps when one galaxy is taken to be absorbed."""
        widths = precision**-0.5
        options = {"hess_inv0": np.diag(widths**2 / len(self.ratio))}
        at = minimize(self.cost, centre, (centre, precision), "BFGS", jac=True, tol=1e-2, options=options).x
        curvature = approx_fprime(at, lambda near: self.cost(near, centre, precision)[1], 1e-6)
        sharpness, axes = np.linalg.eigh(curvature * np.outer(widths, widths))
        # No direction takes longer steps than its prior would.
        stride = _STEP * widths[:, None] * (axes / np.sqrt(np.maximum(sharpness, 1))) @ axes.T
        rng, draws = np.random.default_rng(0), []
        cost, gradient = self.cost(at, centre, precision)
        for _ in range(_WARM_UP + _DRAWS):
            momentum = rng.normal(size=len(at))
            energy, trial, trial_gradient = cost + momentum @ momentum / 2, at, gradient
            for _ in range(_LEAPS):
                momentum -= trial_gradient @ stride / 2
                trial = trial + stride @ momentum
                trial_cost, trial_gradient = self.cost(trial, centre, precision)
                momentum -= trial_gradient @ stride / 2
            if rng.exponential() > trial_cost + momentum @ momentum / 2 - energy:
                at, cost, gradient = trial, trial_cost, trial_gradient
            draws.append(at)
        return np.array(draws[_WARM_UP:])


def _fit_gate(properties: Floats, extended: Bools, width: float) -> Floats:
    """A logistic regression's intercept and slopes, with a normal prior of this `width` on the slopes."""
    # As a column, the intercept gets a prior too, which its scale widens.
    scales = np.append(_GATE_INTERCEPT_WIDTH / width, np.ones(properties.shape[1]))
    design = scales * np.column_stack([np.ones(len(properties)), properties])
    # A row of zeros of each kind changes no coefficient, and lets it fit a sample that has only one kind.
    regression = LogisticRegression(C=width**2, fit_intercept=False, solver="newton-cholesky", tol=1e-12)
    regression.fit(np.pad(design, ((0, 2), (0, 0))), np.append(extended, [False, True]))
    return scales * regression.coef_[0]


def _design(properties: Floats, covariances: Floats, score: Floats) -> tuple[Floats, Floats]:
    """The expected terms that `Regimes.coefficients` multiply, and a factor of their covariance."""
    towards = covariances @ score[1:]
    lean, rate, _ = averaged_gate(score[0] + properties @ score[1:], towards @ score[1:])
    design = np.column_stack(
        [np.ones(len(properties)), properties, lean[:, None] * properties + rate[:, None] * towards]
    )
    root = np.linalg.cholesky(covariances)
    gated = lean[:, None, None] * root + (rate[:, None] * properties)[..., None] * (score[1:] @ root)[:, None]
    return design, np.concatenate([0 * root[:, :1], root, gated], axis=1)


def _ranges(properties: Floats, measured: Sequence[Measurement]) -> Floats:
    """Each column's range and spread, over its measurements and what the other columns imply for it."""
    ranges = []
    for name, column in COLUMNS.items():
        given = [
            each.value[np.broadcast_to(each.present, len(properties))]
            for each in measured
            if each.name == name
        ]
        values = np.concatenate([properties @ column.weights, *given])
        ends = np.floor(20 * values.min()) / 20, np.ceil(20 * values.max()) / 20
        ranges.append([*ends, max(values.std(), column.floor)])
    return np.array(ranges)


def train_local(
    galaxies: Galaxies,
    sample: ArrayLike,
    extended: Bools,
    *,
    shrinkage: float = 3.0,
    slope_width: float = 0.06,
    contrast_width: float = 0.25,
    gate_width: float = 1.7,
    expected_slopes: Mapping[str, float] = _EXPECTED_SLOPES,
) -> PooledRelation:
    """Fit galaxies that have `lum_lya`. Those below S/N = 1, net absorbers among them, are upper limits.

    The result suits only local galaxies until the steps of `pooled_distant` have been applied.

    Args:
        sample: each galaxy's survey, which gets an offset of its own.
        extended: the galaxies that the gate learns to recognise from their properties.
        shrinkage: steadies the properties' correlations.
        slope_width, contrast_width, gate_width: of the normal priors, for a standard deviation of a property.
        expected_slopes: the priors' centres, for a unit of a property.
    """
    measured = measurements(galaxies)
    distribution = fit_distribution(measured, prior_size=shrinkage)
    properties, covariances = expected_properties(distribution, measured)
    scale = np.sqrt(distribution.covariance.diagonal())
    score = _fit_gate((properties - distribution.mean) / scale, extended, gate_width) / np.append(1, scale)
    terms, roots = _design(properties - distribution.mean, covariances, score)
    surveys = np.asarray(sample)[:, None] == np.unique(np.asarray(sample))
    spread = np.pad(np.concatenate(roots.transpose(0, 2, 1)), ((0, 0), (0, surveys.shape[1])))

    lya, fuv = Observed.of(galaxies, "lum_lya"), properties @ FUV
    limit = lya.value < lya.error
    level = np.where(limit, np.maximum(2 * lya.error, _DEEPEST_LIMIT * 10**fuv), lya.value)
    error = np.where(limit, 0, lya.error / level / np.log(10))
    regression = _Regression(np.column_stack([terms, surveys]), spread, np.log10(level) - fuv, error, limit)

    slopes, offsets = [expected_slopes.get(name, 0) for name in PROPERTIES], np.ones(surveys.shape[1])
    centre = np.concatenate([[1.5], slopes, 0 * scale, 0 * offsets, _SCATTER_PRIOR])
    widths = np.r_[3, slope_width / scale, contrast_width / scale, SAMPLE_OFFSET * offsets]
    draws = regression.posterior(centre, np.append(widths, _SCATTER_PRIOR_WIDTH) ** -2.0)
    coefficients = draws[:, : terms.shape[1]]
    regimes = Regimes(distribution.mean, score, coefficients.mean(0), np.cov(coefficients.T))

    ranges = _ranges(properties, measured)
    faintest, brightest, _ = ranges[list(COLUMNS).index("lum_fuv")]
    level_trend = Trend(0.0, 0.0, 0.0, SAMPLE_OFFSET, 0.0, faintest, brightest)
    no_velocity = replace(level_trend, offset=np.nan, faintest=PIVOT_FUV, brightest=PIVOT_FUV)
    epoch = Epoch(distribution, level_trend, no_velocity)
    return PooledRelation(regimes, _scatter(draws[:, -4:].mean(0)), ranges, local=epoch, distant=epoch)
