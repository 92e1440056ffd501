"""The default galaxy relation on a million rows."""

from collections.abc import Iterator

import numpy as np

from benchmarks.timing import Comparison, best_seconds
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.pooled.properties import COLUMNS, measurements
from lyacast.galaxy.pooled.relation import PooledRelation
from lyacast.galaxy.predict import load_default, prediction_columns

ROWS, BASELINE_ROWS = 1_000_000, 50_000


def mock(relation: PooledRelation, size: int, names: list[str], blanks: float) -> Galaxies:
    """Local galaxies. With blanks, each cell is blank by chance and has an error of its own."""
    rng, distribution = np.random.default_rng(0), relation.local.distribution
    properties = rng.multivariate_normal(distribution.mean, distribution.covariance, size)
    values, errors = {}, {}
    for name in names:
        column = COLUMNS[name]
        value = (properties @ column.weights - column.zero) / column.scale
        values[name] = 10**value if column.logged else value
        if blanks:
            errors[name] = rng.uniform(0, 0.1, size) * (values[name] if column.logged else 1)
            values[name][rng.random(size) < blanks] = np.nan
    return Galaxies(size, values, errors)


def solve_each_row(relation: PooledRelation, galaxies: Galaxies) -> np.ndarray:
    """Means and covariances of the relation's three scores by numpy's solver; no quantiles or flags."""
    measured, distribution = measurements(galaxies), relation.local.distribution
    weights = np.array([COLUMNS[column.name].weights for column in measured])
    joint = np.tile(weights @ distribution.covariance @ weights.T, (galaxies.size, 1, 1))
    for index, column in enumerate(measured):
        joint[:, index, index] += column.variance
    towards = weights @ distribution.covariance @ relation.regimes.combinations(0 * distribution.mean).T
    gains = np.linalg.solve(joint, towards[None])
    residuals = np.array([column.value for column in measured]).T - weights @ distribution.mean
    return np.concatenate([residuals[:, None] @ gains, towards.T @ gains], axis=1)


def measure() -> Iterator[Comparison]:
    relation = load_default()
    jobs = {
        "Predict a million galaxies: 20 columns with errors, 30% blank at random": (list(COLUMNS), 0.3),
        "Predict a million galaxies: 6 full columns": (["m_uv", "beta", "sfr", "mass", "ebv", "uv_size"], 0),
    }
    for job, (names, blanks) in jobs.items():
        many, few = (mock(relation, size, names, blanks) for size in (ROWS, BASELINE_ROWS))
        yield Comparison(
            job,
            "numpy.linalg.solve on stacked matrices, for the moments alone",
            best_seconds(lambda many=many: prediction_columns(many, relation, "luminosity"), 2),
            best_seconds(lambda few=few: solve_each_row(relation, few)) * ROWS / BASELINE_ROWS,
            note=f"in memory; the baseline is scaled from {BASELINE_ROWS:,} rows",
        )
