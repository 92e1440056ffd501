import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from lyacast.errors import InputError
from lyacast.estimate import PROBABILITIES
from lyacast.galaxy import derived
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.likelihood import STEP, Observed, likelihoods
from lyacast.galaxy.pooled.conditioning import PropertyDistribution
from lyacast.galaxy.pooled.properties import COLUMNS, FUV, PROPERTIES, measurements
from lyacast.galaxy.predict import load_relation, reported_quantiles
from lyacast.galaxy.runnholm2020.tables import lars
from validation.pooled_distribution import fit_distribution

RELATION = load_relation()
STARBURST = {"m_uv": -20.0, "beta": -2.0, "sfr": 14.0, "ebv": 0.13, "o32": 3.5, "uv_size": 0.6, "f_cov": 0.5}


def galaxies(**columns):
    arrays = dict(zip(columns, np.broadcast_arrays(*map(np.atleast_1d, columns.values())), strict=True))
    values = {name: array.astype(float) for name, array in arrays.items() if not name.endswith("_err")}
    errors = {name[:-4]: array for name, array in arrays.items() if name.endswith("_err")}
    return Galaxies(len(next(iter(values.values()))), values, errors)


def quantiles(target="luminosity", **columns):
    return RELATION.predict(galaxies(**columns), target).quantile(PROBABILITIES[:, None])


def width(**columns):
    _, low, high = quantiles(**columns)
    return high - low


def patchy_lars(seed):
    rng, whole = np.random.default_rng(seed), lars().galaxies
    values = {name: np.where(rng.random(42) < 0.5, np.nan, column) for name, column in whole.values.items()}
    return replace(whole, values=values | {"z": rng.choice([0, 0.1, 2, 4, 8], 42)})


@given(st.integers(0, 10**6))
def test_conditioning_matches_the_textbook_formula_row_by_row(seed):
    distribution, measured = RELATION.local.distribution, measurements(patchy_lars(seed))
    seen = distribution.condition(measured, FUV[None])
    for row in (0, 17, 41):
        used = [each for each in measured if np.broadcast_to(each.present, 42)[row]]
        weights = np.array([COLUMNS[each.name].weights for each in used])
        noise = np.diag([np.broadcast_to(each.variance, 42)[row] for each in used])
        inverse = np.linalg.inv(weights @ distribution.covariance @ weights.T + noise)
        residual = np.array([each.value[row] for each in used]) - weights @ distribution.mean
        cross = distribution.covariance @ weights.T
        np.testing.assert_allclose(seen.gain @ seen.pulls[:, row], cross @ inverse @ residual, atol=1e-8)
        left = FUV @ (distribution.covariance - cross @ inverse @ cross.T) @ FUV
        assert seen.covariance(0, 0)[row] == pytest.approx(left, abs=1e-9)
        assert seen.chi_square[row] == pytest.approx(residual @ inverse @ residual)


@pytest.mark.parametrize("target", ["luminosity", "ew", "fesc", "v_red"])
def test_a_blank_cell_is_a_missing_column_whatever_the_other_rows_hold(target):
    table = patchy_lars(1)
    together = RELATION.predict(table, target).quantile(PROBABILITIES[:, None])
    for row in range(0, 42, 5):
        values = {name: column[[row]] for name, column in table.values.items() if np.isfinite(column[row])}
        errors = {name: table.errors[name][[row]] for name in values if name in table.errors}
        alone = RELATION.predict(Galaxies(1, values, errors), target).quantile(PROBABILITIES[:, None])
        np.testing.assert_allclose(alone[:, 0], together[:, row], atol=1e-9)


def test_equivalent_columns_give_the_same_prediction():
    halpha, ebv = 1.5e42, 0.2
    hbeta = halpha / 2.86 / 10 ** (0.429 * ebv)
    lines = quantiles(lum_fuv=derived.fuv_from_m_uv(-20), lum_halpha=halpha, lum_hbeta=hbeta)
    physical = quantiles(m_uv=-20, sfr=derived.star_formation_rate(halpha, ebv), ebv=ebv)
    np.testing.assert_allclose(lines, physical, atol=0.01)


@pytest.mark.parametrize("z", [0.2, 3, 6])
def test_luminosity_ew_and_escape_fraction_agree(z):
    luminosity, ew, fesc = (quantiles(target, z=z, **STARBURST) for target in ("luminosity", "ew", "fesc"))
    continuum = derived.fuv_from_m_uv(-20) * (1215.67 / 1500) ** -2
    np.testing.assert_allclose(ew, luminosity - np.log10(continuum), atol=0.01)
    np.testing.assert_allclose(fesc, luminosity - np.log10(derived.intrinsic_lya(14)), atol=0.01)


@given(st.floats(-24, -12), st.floats(-3, 3), st.floats(0, 12))
def test_never_more_lya_than_recombinations_make(m_uv, log_sfr, z):
    table = galaxies(m_uv=m_uv, sfr=10**log_sfr, z=z, o32=20, f_cov=0)
    assert RELATION.predict(table, "fesc").quantile(1 - 1e-12) <= 0
    assert RELATION.predict(table, "ew").quantile(1 - 1e-12) < 3.1
    luminosity, most = RELATION.predict(table, "luminosity"), derived.intrinsic_lya(10**log_sfr)
    assert luminosity.quantile(1 - 1e-12) <= np.log10(most) + 0.005
    assert 0 < luminosity.mean() <= most


@pytest.mark.parametrize("target", ["luminosity", "fesc", "v_red"])
def test_quantile_cdf_and_mean_describe_one_distribution(target):
    predicted = RELATION.predict(patchy_lars(2), target)
    probabilities = np.array([1e-6, 0.01, 0.16, 0.5, 0.9, 0.999])[:, None]
    np.testing.assert_allclose(predicted.cdf(predicted.quantile(probabilities)) / probabilities, 1, rtol=5e-3)
    evenly = (np.arange(20_000)[:, None] + 0.5) / 20_000
    np.testing.assert_allclose((10 ** predicted.quantile(evenly)).mean(axis=0), predicted.mean(), rtol=0.01)


def test_the_interval_widens_with_fewer_columns_and_larger_errors():
    assert width(**STARBURST) < width(m_uv=-20, beta=-2) < width(m_uv=-20) < width(sfr=14)
    assert width(m_uv=-20) < width(m_uv=-20, m_uv_err=0.5) < width(m_uv=-20, m_uv_err=2)
    np.testing.assert_allclose(quantiles(m_uv=-20, o32=9, o32_err=1e6), quantiles(m_uv=-20), atol=1e-6)


@pytest.mark.parametrize(
    "odd", [{"m_uv": -12, "sfr": 0.009}, {"uv_size": 150}, {"sfr": 0.15}, {"z": 6, "m_uv": -17, "sfr": 0.9}]
)
def test_outside_the_training_range_is_flagged_and_wider(odd):
    usual = STARBURST | {"z": odd.get("z", 0)}
    inside, outside = (RELATION.predict(galaxies(**each), "ew") for each in (usual, usual | odd))
    assert outside.flags["outside_training_range"] and not inside.flags["outside_training_range"]
    assert outside.variance > 1.1 * inside.variance


def test_rows_with_too_little_are_flagged():
    table = galaxies(m_uv=[-20, np.nan, np.nan], beta=[np.nan, -2, np.nan], sfr=[-1, 0, np.inf])
    predicted = RELATION.predict(table, "luminosity")
    assert np.isfinite(predicted.quantile(0.5)).tolist() == [True, True, False]
    assert predicted.flags["no_brightness"].tolist() == [False, True, False]
    assert predicted.flags["no_usable_columns"].tolist() == [False, False, True]
    assert RELATION.predict(galaxies(mass=1e9), "luminosity").flags["no_brightness"]
    with pytest.raises(InputError, match="no column to predict"):
        RELATION.predict(galaxies(z=3, lum_lya=1e42), "luminosity")


def test_observed_lya_and_limits_on_predictors_are_not_used():
    table = galaxies(m_uv=-20, lum_oii=1e43, lum_lya=1e44, ew_lya=500, v_red=90)
    table = replace(table, upper_limits={"lum_oii": np.array([True])})
    assert RELATION.predict(table, "luminosity").quantile(0.5) == pytest.approx(quantiles(m_uv=-20)[0])


def test_predictions_change_smoothly_with_redshift():
    for target in ("ew", "v_red"):
        assert np.abs(np.diff(quantiles(target, m_uv=-21, z=np.arange(0, 14, 0.01)))).max() < 0.01


def test_emitter_fraction_at_redshift_5_matches_the_published_one():
    # Prieto-Lyon et al. 2025 infer 45 ± 5% from their part of our anchor.
    assert 0.35 < 1 - RELATION.predict(galaxies(m_uv=-19.5, z=5.5), "ew").cdf(np.log10(25)) < 0.55


def test_a_new_samples_error_widens_the_interval_of_odd_rows_with_few_columns():
    def added(**columns):
        predicted = RELATION.predict(galaxies(**columns), "luminosity")
        own, reported = predicted.quantile(PROBABILITIES[:, None]), reported_quantiles(predicted)
        assert reported[0] == own[0] and reported[2] <= predicted.cap
        return (own[1] - reported[1]).item()

    assert added(m_uv=-17.5) > 0.1 > added(**STARBURST) > 0
    assert added(m_uv=-17.5, z=6) == pytest.approx(0, abs=1e-9)


def test_a_stored_file_of_the_first_format_still_predicts_the_same():
    stored = load_relation(Path(__file__).parents[1] / "data" / "default_relation_v1.npz")
    table = galaxies(z=[0.3, 6], m_uv=[-18, -20], uv_size=[3, 0.5], o32=[0.5, 8])
    expected = [[41.127, 40.68, 41.457], [42.218, 41.666, 42.672]]
    np.testing.assert_allclose(reported_quantiles(stored.predict(table, "luminosity")).T, expected, atol=1e-3)


def test_it_survives_pickling():
    assert pickle.loads(pickle.dumps(RELATION)).checksum == RELATION.checksum


def test_a_distribution_is_recovered_from_noisy_rows_with_blanks():
    rng, size = np.random.default_rng(0), 600
    m_uv = rng.normal(-20, 1, size)
    beta = -2 - 0.3 * (m_uv + 20) + rng.normal(0, 0.2, size) + rng.normal(0, 0.3, size)
    table = galaxies(m_uv=m_uv, beta=np.where(m_uv > -19.5, np.nan, beta), beta_err=0.3)
    prior = PropertyDistribution(RELATION.local.distribution.mean, np.eye(len(PROPERTIES)))
    fitted = fit_distribution(measurements(table), prior_size=0.1, prior=prior)
    assert fitted.mean[1] == pytest.approx(-2, abs=0.05)
    assert fitted.covariance[0, 1] / fitted.covariance[0, 0] == pytest.approx(0.75, abs=0.12)


@pytest.mark.parametrize(("value", "error", "limit"), [(30, 5, False), (-4, 6, False), (20, 6, True)])
def test_likelihoods_match_quadrature(value, error, limit):
    predicted = RELATION.predict(galaxies(m_uv=-20), "ew")
    observed = Observed(np.array([value], float), np.array([error], float), np.array([limit]))
    noise = stats.norm.cdf if limit else stats.norm.pdf
    ranks = np.linspace(0, 1, 20_001)
    true = 10 ** predicted.quantile(ranks[:, None])[:, 0]
    shifts = range(-20, 11, 10)
    expected = [integrate.trapezoid(noise((value - true * 10 ** (STEP * s)) / error), ranks) for s in shifts]
    np.testing.assert_allclose(likelihoods(observed, predicted, shifts)[0], expected, rtol=0.01)
