"""Fitting the default relation to local galaxies. `python -m validation.build_relation` runs it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from lyacast.arrays import Bools, Floats
from lyacast.galaxy.default import PIVOT_FUV, SAMPLE_OFFSET, DefaultRelation, Epoch, Trend
from lyacast.galaxy.default_population import fit_population
from lyacast.galaxy.default_scatter import Scatter
from lyacast.galaxy.default_traits import COLUMNS, FUV, Measurement, measurements
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.likelihood import Observed

# Below this Lyα / FUV, in Å, absorption troughs decide the net flux, so no limit is taken to be deeper.
_DEEPEST_LIMIT = 3.0
# Weak priors on the scatter, as (ln width, logit of the absorbed share, drop, ln absorbed width).
_SCATTER_PRIOR = np.array([np.log(0.2), -1.0, 0.6, np.log(0.5)])
_SCATTER_PRIOR_WIDTH = np.array([0.5, 1.0, 0.5, 0.5])
_RIDGE_ROUNDS = 3


def _scatter(numbers: Floats) -> Scatter:
    return Scatter(np.exp(numbers[0]), 1 / (1 + np.exp(-numbers[1])), numbers[2], np.exp(numbers[3]))


class _Regression:
    """log(Lyα / FUV) against uncertain traits. The parameters are the design's, then the scatter's four."""

    def __init__(self, design: Floats, spread: Floats, ratio: Floats, error: Floats, limit: Bools) -> None:
        self.design, self.spread, self.ratio, self.error, self.limit = design, spread, ratio, error, limit

    def cost(self, parameters: Floats, centre: Floats, precision: Floats) -> tuple[float, Floats]:
        """−ln posterior, and its gradient."""
        from scipy.special import log_ndtr

        weights, scatter = parameters[:-4], _scatter(parameters[-4:])
        leaning = self.spread @ weights
        share, at, width = (
            np.array(each).reshape(2, -1)
            for each in zip(*scatter.parts(leaning @ weights + self.error**2), strict=True)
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
        gradient = np.append(by_centre.sum(0) @ self.design + 2 * by_variance.sum(0) @ leaning, by_scatter)
        pull = precision * (parameters - centre)
        return pull @ (parameters - centre) / 2 - total.sum(), pull - gradient

    def fit(self, start: Floats, centre: Floats, precision: Floats) -> tuple[Floats, Floats]:
        """The most probable parameters, and their covariance from the curvature there."""
        from scipy.optimize import approx_fprime, minimize

        best = minimize(self.cost, start, (centre, precision), "BFGS", jac=True, tol=1e-3).x
        curvature = approx_fprime(best, lambda at: self.cost(at, centre, precision)[1], 1e-6)
        return best, np.linalg.inv((curvature + curvature.T) / 2)


def _ranges(traits: Floats, measured: Sequence[Measurement]) -> Floats:
    """Each column's range and spread, over its measurements and what the other columns imply for it."""
    ranges = []
    for name, column in COLUMNS.items():
        given = [
            each.value[np.broadcast_to(each.present, len(traits))] for each in measured if each.name == name
        ]
        values = np.concatenate([traits @ column.weights, *given])
        ends = np.floor(20 * values.min()) / 20, np.ceil(20 * values.max()) / 20
        ranges.append([*ends, max(values.std(), column.floor)])
    return np.array(ranges)


def train_local(galaxies: Galaxies, sample: ArrayLike, *, shrinkage: float = 3.0) -> DefaultRelation:
    """Fit galaxies that have `lum_lya`; `sample` names each one's survey, which gets an offset of its own.

    Galaxies below S/N = 1, net absorbers among them, are upper limits. The slopes share a normal prior
    whose width is learnt from the same galaxies. `shrinkage` steadies the traits' correlations. The
    result treats every redshift alike until the steps of `default_distant` have been applied.
    """
    measured = measurements(galaxies)
    population = fit_population(measured, prior_size=shrinkage)
    traits, covariances = population.traits(measured)
    scale = np.sqrt(population.covariance.diagonal())
    surveys = np.asarray(sample)[:, None] == np.unique(np.asarray(sample))
    design = np.column_stack([np.ones(galaxies.size), (traits - population.mean) / scale, surveys])
    slopes = slice(1, 1 + len(scale))
    spread = np.zeros((galaxies.size, design.shape[1], design.shape[1]))
    spread[:, slopes, slopes] = covariances / np.outer(scale, scale)

    lya, fuv = Observed.of(galaxies, "lum_lya"), traits @ FUV
    limit = lya.value < lya.error
    level = np.where(limit, np.maximum(2 * lya.error, _DEEPEST_LIMIT * 10**fuv), lya.value)
    error = np.where(limit, 0, lya.error / level / np.log(10))
    regression = _Regression(design, spread, np.log10(level) - fuv, error, limit)

    centre = np.concatenate([[1.5], np.zeros(design.shape[1] - 1), _SCATTER_PRIOR])
    widths = np.concatenate(
        [[3], np.full(len(scale), 0.1), np.full(surveys.shape[1], SAMPLE_OFFSET), _SCATTER_PRIOR_WIDTH]
    )
    best = centre
    for _ in range(_RIDGE_ROUNDS):
        best, covariance = regression.fit(best, centre, widths**-2.0)
        # MacKay's update: the slopes' size for each one that the data determine.
        determined = np.sum(1 - covariance.diagonal()[slopes] / widths[slopes] ** 2)
        widths[slopes] = np.sqrt(np.sum(best[slopes] ** 2) / max(determined, 1))

    units, kept = np.append(1, 1 / scale), slice(slopes.stop)
    ranges = _ranges(traits, measured)
    faintest, brightest, _ = ranges[list(COLUMNS).index("lum_fuv")]
    level_trend = Trend(0.0, 0.0, 0.0, SAMPLE_OFFSET, 0.0, faintest, brightest)
    no_velocity = replace(level_trend, offset=np.nan, faintest=PIVOT_FUV, brightest=PIVOT_FUV)
    epoch = Epoch(population, level_trend, no_velocity)
    return DefaultRelation(
        best[kept] * units,
        covariance[kept, kept] * np.outer(units, units),
        _scatter(best[-4:]),
        ranges,
        local=epoch,
        distant=epoch,
    )
