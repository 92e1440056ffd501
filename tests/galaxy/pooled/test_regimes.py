import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit

from lyacast.galaxy.derived import fuv_from_m_uv
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.pooled.properties import FUV, measurements
from lyacast.galaxy.predict import load_default
from validation.pooled_distribution import expected_properties
from validation.pooled_training import _Regression, train_local


@pytest.mark.parametrize("columns", [{"m_uv": -19.0}, {"sfr": 5.0}, {"m_uv": -17, "uv_size": 2, "o32": 1}])
def test_moments_match_draws_of_the_unmeasured_properties_and_the_coefficients(columns):
    relation, rng = load_default(), np.random.default_rng(0)
    regimes, distribution = relation.regimes, relation.local.distribution
    measured = measurements(Galaxies(1, {name: np.array([value], float) for name, value in columns.items()}))
    centre, unmeasured, fitted = regimes.moments(
        distribution.mean, distribution.condition(measured, regimes.combinations(FUV))
    )
    mean, covariance = expected_properties(distribution, measured)
    x = rng.multivariate_normal(mean[0], covariance[0], 40_000) - regimes.origin
    lean = expit(regimes.score[0] + x @ regimes.score[1:])[:, None] - 0.5
    design = np.column_stack([np.ones(len(x)), x, lean * x])
    assert centre == pytest.approx(np.mean(design @ regimes.coefficients), abs=0.01)
    assert unmeasured == pytest.approx(np.var(design @ regimes.coefficients + x @ FUV), rel=0.15)
    typical = np.concatenate([[1], x.mean(0), lean.mean() * x.mean(0)])
    assert fitted == pytest.approx(typical @ regimes.covariance @ typical, rel=0.1)


def test_the_gradient_is_that_of_the_cost():
    rng = np.random.default_rng(0)
    design, spread, ratio = rng.normal(size=(30, 3)), rng.normal(0, 0.3, (60, 3)), rng.normal(size=30)
    regression = _Regression(design, spread, ratio, rng.random(30) / 5, ratio < -1)
    at, prior = rng.normal(0, 0.5, 7), (np.zeros(7), np.ones(7))
    expected = approx_fprime(at, lambda near: regression.cost(near, *prior)[0])
    np.testing.assert_allclose(regression.cost(at, *prior)[1], expected, atol=1e-4)


def test_opposite_slopes_of_two_kinds_of_galaxy_are_recovered_from_their_properties():
    rng, size = np.random.default_rng(0), 200
    extended, log_o32 = np.arange(size) % 2 == 0, rng.normal(0, 0.5, size)
    m_uv, radius = rng.normal(-20, 1, size), 10 ** rng.normal(extended - 0.5, 0.1)
    lya = fuv_from_m_uv(m_uv) * 10 ** rng.normal(1.5 + np.where(extended, -0.4, 0.4) * log_o32, 0.1)
    values = {"m_uv": m_uv, "o32": 10**log_o32, "uv_size": radius, "lum_lya": lya}
    relation = train_local(Galaxies(size, values), extended, extended)
    probe = {"m_uv": np.full(2, -20.0), "o32": np.full(2, 10**0.5), "uv_size": np.array([3, 0.3])}
    centre = relation.predict(Galaxies(2, probe), "luminosity").centre - np.log10(fuv_from_m_uv(-20))
    np.testing.assert_allclose(centre, [1.3, 1.7], atol=0.06)


def test_faint_galaxies_are_taken_for_evolved_dwarfs_only_nearby():
    table = Galaxies(4, {"m_uv": np.array([-19.0, -16, -19, -16]), "z": np.array([0.0, 0, 6, 6])})
    near_bright, near_faint, far_bright, far_faint = load_default().predict(table, "ew").quantile(0.5)
    assert near_faint < near_bright and far_faint > far_bright
