from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table, vstack

from lyacast.errors import InputError
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.predict import load_relation, predict_galaxies
from lyacast.galaxy.runnholm2020.tables import SAMPLE_FILES
from lyacast.inference.galaxies.anchor import without_errors
from lyacast.inference.galaxies.neutral_fraction import fit_neutral_fraction
from lyacast.physics import bubbles
from lyacast.physics.cosmology import luminosity_per_flux

NOISE = 3.0


def survey(x_hi, *, size=200, z=7.0, seed=0, offset=0.0, bubble_size=bubbles.BUBBLE_SIZE):
    """Measured EWs, noise and all, of galaxies that follow the default relation."""
    rng, relation = np.random.default_rng(seed), without_errors(load_relation())
    values = {"z": np.full(size, z), "m_uv": rng.uniform(-20.8, -19, size)}
    ew, v_red = (
        10 ** relation.predict(Galaxies(size, values), t).quantile(rng.random(size)) for t in ("ew", "v_red")
    )
    radius = 10 ** rng.normal(bubbles.log_median_radius(x_hi, bubble_size), bubbles.BUBBLE_SCATTER, size)
    ew *= 10**offset * bubbles.line_transmission(z, x_hi, radius, v_red)
    return Table(values | {"ew_lya": ew + rng.normal(0, NOISE, size), "ew_lya_err": np.full(size, NOISE)})


def with_limits(table, sigma):
    cells = [f"<{sigma * NOISE}" if ew < sigma * NOISE else str(ew) for ew in table["ew_lya"]]
    errors = np.where(table["ew_lya"] < sigma * NOISE, np.nan, NOISE)
    return Table({"z": table["z"], "m_uv": table["m_uv"], "ew_lya": cells, "ew_lya_err": errors})


def test_intervals_cover_the_truth():
    rng, inside = np.random.default_rng(0), []
    for seed, x_hi in enumerate((np.arange(120) + 0.5) / 120):
        nuisances = {
            "offset": rng.normal(0, 0.12),
            "bubble_size": bubbles.BUBBLE_SIZE * 10 ** rng.normal(0, 0.2),
        }
        low, high = fit_neutral_fraction(survey(x_hi, size=30, seed=seed, **nuisances)).x_hi.interval()
        inside.append(low < x_hi < high)
    assert 0.6 <= np.mean(inside) <= 0.76


@pytest.mark.parametrize("sigma", [2, 5])
def test_limits_at_any_sigma_agree_with_the_measurements(sigma):
    table = survey(0.7, size=400)
    measured = fit_neutral_fraction(table).x_hi
    limited = fit_neutral_fraction(with_limits(table, sigma), limit_sigma=sigma).x_hi
    assert measured.median == pytest.approx(0.7, abs=0.08)
    # Between seeds, the two differ by 0.03 at 2σ and 0.06 at 5σ.
    assert limited.median == pytest.approx(measured.median, abs=0.025 * sigma)


def test_one_noise_level_gives_one_answer_however_its_limits_are_quoted():
    table = with_limits(survey(0.7), 3)
    at_3_sigma = fit_neutral_fraction(table, limit_sigma=3).x_hi.median
    table["ew_lya"][table["ew_lya"] == f"<{3 * NOISE}"] = f"<{NOISE}"
    assert fit_neutral_fraction(table, limit_sigma=1).x_hi.median == pytest.approx(at_3_sigma)


def test_a_selection_is_allowed_for_whether_or_not_it_is_stated():
    table = survey(0.8, size=2000)
    emitters = table[table["ew_lya"] > 15]
    assert fit_neutral_fraction(emitters, complete=True).x_hi.quantile(0.95) < 0.4
    stated, guessed = fit_neutral_fraction(table, min_ew=15), fit_neutral_fraction(emitters)
    assert stated.bins[0].galaxies == len(emitters) and "selected at its faintest" in guessed.summary()
    luminosity, ew = (
        predict_galaxies(table["z", "m_uv"], target).columns[2] for target in ("luminosity", "ew")
    )
    per_ew = 10 ** (luminosity - ew) / luminosity_per_flux(7)
    fluxes = Table({"z": table["z"], "m_uv": table["m_uv"], "flux_lya": table["ew_lya"] * per_ew})
    fluxes["flux_lya_err"] = NOISE * per_ew
    for result in (stated, guessed, fit_neutral_fraction(fluxes, min_flux=3e-18)):
        low, high = result.x_hi.interval(0.95)
        assert 0.25 < low < 0.8 < high


def test_an_offset_that_ionised_galaxies_share_is_not_neutral_gas():
    after, during = survey(0, z=5.5, offset=-0.5, seed=1), survey(0, offset=-0.5, seed=2)
    assert fit_neutral_fraction(during).x_hi.quantile(0.05) > 0.4
    for result in (fit_neutral_fraction(vstack([after, during])), fit_neutral_fraction(during, anchor=after)):
        assert result.bins[0].constraint == "upper limit" and result.anchor_galaxies == 200
        assert result.zero_point == pytest.approx(-0.5, abs=0.1)


def test_the_anchors_error_widens_the_posterior():
    table = survey(0.5, size=400)
    anchored, exact = (np.ptp(fit_neutral_fraction(table, anchor=a).x_hi.interval()) for a in (True, False))
    assert anchored > 1.3 * exact


def test_another_relation_is_anchored_too():
    table = Table.read(SAMPLE_FILES["lars"])
    table.remove_columns(["lum_lya", "lum_lya_err"])
    table["z"] = 5.5
    ranks = np.random.default_rng(0).permutation((np.arange(42) + 0.5) / 42)
    table["lum_lya"] = 10 ** load_relation().predict(galaxy_values(table), "luminosity").quantile(ranks)
    published = load_relation("runnholm2020-physical")
    too_bright = replace(published, intercept=published.intercept + 1)
    result, same = (fit_neutral_fraction(table, relation=each) for each in (published, too_bright))
    assert result.bins[0].constraint == "upper limit"
    assert same.x_hi.median == pytest.approx(result.x_hi.median, abs=0.01)
    assert fit_neutral_fraction(table, relation=too_bright, anchor=False).x_hi.median > 0.8


def galaxy_values(table):
    return Galaxies(len(table), {name: np.array(table[name], dtype=float) for name in table.colnames[1:]})


def test_bins_are_reported_one_by_one():
    table = vstack([survey(0.1, z=6.5), survey(0.9, z=8.5, seed=1)])
    result = fit_neutral_fraction(table)
    rows = result.to_table()
    assert list(rows["z_low"]) == [6, 8] and list(rows["constraint"]) == ["upper limit", "measured"]
    assert rows["x_hi_p16"][1] < 0.9 < rows["x_hi_p95"][1]
    assert np.trapezoid(result.bins[0].density, result.bins[0].grid) == pytest.approx(1)
    assert len(result.plot().axes) == 2
    with pytest.raises(InputError, match="2 redshift bins"):
        _ = result.x_hi


def test_one_impossible_galaxy_does_not_decide_the_result():
    table = survey(0.8)
    before = fit_neutral_fraction(table).x_hi.median
    table["ew_lya"][0] = 3000
    assert fit_neutral_fraction(table).x_hi.median == pytest.approx(before, abs=0.02)


def test_a_users_transmission_table_is_used():
    x_hi = np.repeat(np.linspace(0, 1, 21), 2)
    sightlines = {"x_hi": x_hi, "transmission": 0.6 * 10**-x_hi, "m_uv": np.tile([-20.0, -25.0], 21)}
    sightlines["transmission"][1::2] = 0.6
    result = fit_neutral_fraction(
        survey(0, size=400, offset=-0.4), transmission_table=sightlines, anchor=False
    )
    assert result.x_hi.median == pytest.approx(0.4, abs=0.07)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"z_bins": [8, 7]}, "rising edges"),
        ({"z_bins": [8, 9]}, "No galaxy is in a redshift bin"),
        ({"limit_sigma": 0}, "positive number"),
        ({"min_flux": 5}, "erg/s/cm²"),
        ({"min_ew": 5000}, "passes the selection"),
        ({"bubble_size": np.nan}, "bubble size"),
        ({"transmission_table": {"x_hi": [0.0, 1.0]}}, "needs the columns"),
        ({"transmission_table": {"x_hi": [0.5, 1.0], "transmission": [1, 0.1]}}, "ionised IGM"),
        ({"transmission_table": {"x_hi": [0.0, 1.0], "transmission": [100, 10]}}, "numbers from 0 to 1"),
        (
            {
                "transmission_table": Table(
                    {"x_hi": [0, 1.0], "transmission": np.ma.array([1, 0.1], mask=[0, 1])}
                )
            },
            "numbers from 0 to 1",
        ),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        fit_neutral_fraction(survey(0.5, size=5), **options)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"m_uv": [-20.0], "ew_lya": [9.0]}, "recognisably the redshift"),
        ({"z": [7.0], "m_uv": [-20.0]}, "no observed Lyα"),
        ({"z": [7.0, np.nan], "m_uv": [-20.0, -20.0], "ew_lya": ["9", "<5"]}, "have no redshift"),
        ({"z": [0.3], "m_uv": [-20.0], "ew_lya": [9.0]}, "redshift of 4.5"),
        ({"z": [7.0, 7.0], "m_uv": [-20.0, -20.0], "ew_lya": [9.0, -5.0]}, "zero or less"),
    ],
)
def test_bad_tables_are_refused(table, message):
    with pytest.raises(InputError, match=message):
        fit_neutral_fraction(table)


def test_one_galaxy_at_the_ceiling_does_not_fix_the_zero_point():
    anchor, table = survey(0.001, size=60, z=5.5, offset=-0.1), survey(0.5, size=20)
    plain = fit_neutral_fraction(table, anchor=anchor)
    anchor.add_row({"z": 5.5, "m_uv": -17.0, "ew_lya": 850.0, "ew_lya_err": NOISE})
    extreme = fit_neutral_fraction(table, anchor=anchor)
    assert extreme.zero_point == pytest.approx(plain.zero_point, abs=0.06)
    assert extreme.zero_point_error > 0.85 * plain.zero_point_error


def test_a_limit_is_printed_and_drawn_as_a_limit():
    fit = fit_neutral_fraction(vstack([survey(0.001, z=6.5), survey(0.8, z=7.5)]))
    ionised, neutral = (each.summary() for each in fit.bins)
    assert "x_HI < " in ionised and "x_HI = " in neutral
    by_redshift = fit.plot().axes[1]
    assert len(by_redshift.texts) == 1 and len(by_redshift.lines) == 1
