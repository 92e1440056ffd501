from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st

from lyacast import ColumnOptions, InputError, predict_galaxies
from lyacast.galaxy.catalog.read import read_galaxies
from lyacast.galaxy.linear.fit import fit_relation
from lyacast.galaxy.linear.plan import next_measurement
from lyacast.galaxy.linear.relation import LinearRelation
from lyacast.galaxy.linear.terms import LinearTerm
from lyacast.galaxy.runnholm2020.tables import lars
from lyacast.io.model_file import ModelFile, read_model_file


def simulated(size, seed=0, scatter=0.2):
    """log L(Lyα) = 41 + 0.9 log SFR − 0.5 gini, where gini is a column that lyacast has no name for."""
    generator = np.random.default_rng(seed)
    log_sfr, gini, noise, unrelated = generator.normal(size=(4, size))
    lya = 10 ** (41 + 0.9 * 0.6 * log_sfr - 0.5 * gini + scatter * noise)
    return Table(
        {"sfr": 10 ** (0.6 * log_sfr), "gini": gini, "lum_lya": lya, "v_red": 250 * 10 ** (0.1 * unrelated)}
    )


@pytest.mark.parametrize(
    ("variables", "r2", "rms", "intercept", "l01"),
    [("physical", 0.854, 0.265, 2.269, 41.869), ("observable", 0.931, 0.182, 2.279, 41.552)],
)
def test_refit_values(variables, r2, rms, intercept, l01):
    fit = fit_relation(variables=variables, draws=10)
    ours = fit.r2, fit.rms, fit.relation.intercept, fit.predicted[0]
    assert ours == pytest.approx((r2, rms, intercept, l01), abs=6e-4)
    assert set(lars().table["id"]) - set(fit.sample.ids) == {"L10", "L13", "eL12", "eL14", "eL16"}
    theirs = sm.OLS(fit.sample.data[:, -1], sm.add_constant(fit.sample.data[:, :-1])).fit()
    assert fit.to_table()["coefficient"].data == pytest.approx(theirs.params)
    assert fit.standard_errors == pytest.approx(theirs.bse)


def test_equivalent_width_is_no_better_than_the_mean():
    fit = fit_relation(target="ew_fuv", draws=10)
    assert (len(fit.observed), fit.r2) == pytest.approx((28, 0.559), abs=6e-4)
    assert "lum_fuv" not in fit.sample.names
    assert "no better than the mean" in fit.summary()
    assert fit.relation.predict(lars().galaxies, "ew").flags["no_better_than_mean"].all()


def test_escape_fraction():
    fit = fit_relation(target="fesc", draws=10)
    # The two ways to the dust-corrected Hα differ by the rounding of Table 3.
    from_sfr = fit_relation(
        lars().table, target="fesc", columns={"lum_halpha": "none", "lum_hbeta": "none"}, draws=1
    )
    assert (from_sfr.r2, from_sfr.rms) == pytest.approx((0.578, 0.038), abs=5e-4)
    assert fit.r2 == pytest.approx(from_sfr.r2, abs=2e-3)
    assert "sfr" not in fit.sample.names


def test_linear_space():
    detected = fit_relation(space="linear", min_snr=1, draws=10)
    ratio = detected.predicted / detected.observed
    assert np.sum(ratio < 0) == 4
    assert np.sqrt(np.mean(np.log10(ratio[ratio > 0]) ** 2)) == pytest.approx(0.50, abs=0.005)

    fit = fit_relation(space="linear", draws=10)
    assert (len(fit.observed), np.sum(fit.observed < 0)) == (42, 2)
    design = fit.sample.values[:, :-1]
    assert fit.predicted == pytest.approx(
        sm.OLS(fit.observed, sm.add_constant(design / design.std(0))).fit().predict()
    )
    predictive = fit.relation.predict(lars().galaxies, "luminosity")
    assert np.array_equal(predictive.flags["net_absorption_likely"], fit.predicted <= 0)
    assert np.array_equal(np.isneginf(predictive.quantile(0.5)), fit.predicted <= 0)


def test_monte_carlo_matches_the_propagated_error():
    table = simulated(30)
    table["lum_lya_err"] = 0.02 * table["lum_lya"]
    fit = fit_relation(table, variables="sfr,gini", draws=4000)
    design = sm.add_constant(fit.sample.data[:, :-1])
    expected = 0.02 / np.log(10) * np.sqrt(np.diag(design @ np.linalg.pinv(design)))
    assert np.diff(fit.predicted_range, axis=0)[0] / 2 == pytest.approx(expected, rel=0.07)


def test_resampling_stays_positive_and_follows_its_seed():
    sample = fit_relation(variables="physical", draws=1).sample
    first, again, other = (np.concatenate(list(sample.resampled(700, seed))) for seed in (0, 0, 1))
    assert first.shape == (700, 37, 10)
    assert np.isfinite(first).all()
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_intervals_cover_new_galaxies():
    inside = []
    for seed in range(40):
        relation = fit_relation(simulated(30, seed), variables="sfr,gini", draws=1).relation
        new = read_galaxies(simulated(100, 1000 + seed), extra=["gini"]).galaxies
        place = relation.predict(new, "luminosity").cdf(np.log10(new.values["lum_lya"]))
        inside.append(np.mean(np.abs(place - 0.5) < 0.34))
    assert 0.64 < np.mean(inside) < 0.73


@pytest.mark.parametrize("space", ["log", "linear"])
def test_quantile_cdf_and_mean_describe_one_distribution(space):
    table = simulated(50)
    predictive = fit_relation(table, variables="sfr", target="v_red", space=space, draws=1).relation.predict(
        read_galaxies(table).galaxies, "v_red"
    )
    assert predictive.cdf(predictive.quantile(0.3)) == pytest.approx(0.3)
    grid = (np.arange(2000)[:, None] + 0.5) / 2000
    assert predictive.mean() == pytest.approx(np.mean(10 ** predictive.quantile(grid), axis=0), rel=1e-3)


def test_noise_seldom_beats_the_mean():
    fits = [
        fit_relation(simulated(24, seed), variables="sfr,gini", target="v_red", draws=1) for seed in range(40)
    ]
    assert sum(fit.relation.beats_mean for fit in fits) <= 3


def test_own_columns_go_from_fit_to_file_to_prediction(tmp_path):
    table = simulated(40, scatter=0.01)
    table["petrosian radius"] = 10 ** table["gini"]
    fit = fit_relation(table, variables=["sfr", "log:petrosian radius"], draws=1)
    assert fit.relation.coefficients == pytest.approx([0.9, -0.5], abs=0.01)
    fit.save(tmp_path / "mine.npz")
    predicted = predict_galaxies(table, relation=tmp_path / "mine.npz")
    assert np.array(predicted["pred_log_lum_lya"]) == pytest.approx(fit.predicted)
    with pytest.raises(InputError, match="petrosian radius"):
        predict_galaxies(table[["sfr"]], relation=tmp_path / "mine.npz")


@given(st.floats(-30, 30), st.floats(-100, 100), st.randoms())
def test_units_and_order_change_nothing(log_scale, shift, random):
    table, order = simulated(12), list(range(12))
    expected = fit_relation(table, variables="sfr,gini", draws=1)
    random.shuffle(order)
    table["gini"] = (table["gini"] + shift) * 10**log_scale
    fit = fit_relation(table[order], variables="gini,sfr", draws=1)
    assert fit.predicted == pytest.approx(expected.predicted[order], abs=1e-8)
    assert fit.relation.scatter == pytest.approx(expected.relation.scatter)


def test_blanks_and_limits_are_left_out_and_counted():
    table = simulated(20)
    table["sfr"][0] = np.nan
    table["lum_lya"] = ["1e41", "<1e41", *map(str, table["lum_lya"][2:])]
    fit = fit_relation(table, variables="sfr", draws=1)
    assert fit.sample.left_out == {"upper_limit_lum_lya": 1, "missing_sfr": 1}


def test_a_version_1_file_opens_whole():
    content = read_model_file(Path(__file__).parents[1] / "data" / "linear_relation_v1.npz")
    relation = LinearRelation.from_file(content)
    refit = fit_relation(variables="sfr,ebv,f_cov", draws=1).relation
    assert relation.checksum == content.checksum
    assert relation.terms == (LinearTerm("sfr", log=True), LinearTerm("ebv"), LinearTerm("f_cov"))
    for name, value in vars(refit).items():
        stored = getattr(relation, name)
        assert stored == (pytest.approx(value) if isinstance(value, float | np.ndarray) else value), name
    assert relation.predict(lars().galaxies, "luminosity").quantile(0.5)[:9] == pytest.approx(
        fit_relation(variables="sfr,ebv,f_cov", draws=1).predicted[:9]
    )


def test_an_ew_relation_gives_the_luminosities_of_the_definition_that_it_was_fitted_on(tmp_path):
    """The stored file was fitted to LARS's L(Lyα) / L(FUV) under the name ew_lya."""
    stored = Path(__file__).parents[1] / "data" / "linear_ew_relation_v1.npz"
    for target in "ew", "ew_fuv":
        fit = fit_relation(variables="uv_size,f_cov", target=target, min_ew=-np.inf, draws=1)
        fit.save(tmp_path / f"{target}.npz")
    at_lya, over_fuv, old = (
        predict_galaxies(lars(), relation=path)
        for path in (tmp_path / "ew.npz", tmp_path / "ew_fuv.npz", stored)
    )
    assert at_lya["pred_log_lum_lya"].tolist() == pytest.approx(
        over_fuv["pred_log_lum_lya"].tolist(), abs=1e-4
    )
    assert "ew_definition_unknown" not in at_lya["flags"][0]
    assert (old["pred_log_lum_lya"][0], old["flags"][0]) == (pytest.approx(41.71012), "ew_definition_unknown")
    assert old.meta["checksum"] == read_model_file(stored).checksum


def test_other_files_are_refused():
    content = fit_relation(variables="sfr", draws=1).relation.to_file()
    with pytest.raises(InputError, match="quasar-network"):
        LinearRelation.from_file(replace(content, kind="quasar-network"))
    with pytest.raises(InputError, match="incomplete"):
        LinearRelation.from_file(ModelFile(content.kind, {}, content.metadata))


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"variables": "lum_fuv,m_uv,uv_size"}, "lum_fuv, m_uv are collinear"),
        ({"variables": "mass,o32,lum_oiii,lum_oii"}, "variables o32, lum_oiii, lum_oii are collinear"),
        ({"variables": "sfr,ebv,lum_halpha"}, "collinear"),
        ({"variables": "sfr,sfr"}, "listed twice"),
        ({"variables": "sfr,lum_lya"}, "lum_lya is the response"),
        ({"variables": "sfr,ew_lya"}, "ew_lya is the response"),
        ({"variables": "log:lum_lya", "target": "fesc"}, "own predictor"),
        ({"variables": "sfr,v_red", "target": "v_red"}, "own predictor"),
        ({"variables": "sfr", "target": "v_red"}, "lacks: v_red"),
        ({"variables": "sfr,gini"}, "gini"),
        ({"variables": ""}, "no variable"),
        ({"min_ew": 45}, "Too few galaxies for 13 variables"),
        ({"min_snr": np.nan}, "must be numbers"),
        ({"target": "flux"}, "no target 'flux'"),
        ({"space": "sqrt"}, "no space 'sqrt'"),
        ({"seed": -1}, "seed"),
        ({"draws": 0}, "draws"),
        (
            {
                "source": lars().table[list(range(42)) * 3],
                "draws": 10**6,
                "columns": ColumnOptions(duplicates="keep"),
            },
            "Lower `draws=`",
        ),
    ],
)
def test_bad_choices(choices, message):
    with pytest.raises(InputError, match=message):
        fit_relation(**choices)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (lambda lya: np.log10(lya), "own predictor"),
        (lambda lya: lya / 1e42, "own predictor"),
        (lambda lya: 0 * lya + 0.1, "same for every galaxy"),
    ],
)
def test_own_columns_that_cannot_predict(column, message):
    table = simulated(20)
    table["mine"] = column(table["lum_lya"])
    with pytest.raises(InputError, match=message):
        fit_relation(table, variables="sfr,mine")


def test_lya_under_another_name_cannot_predict():
    table = simulated(20)
    table["EW(LyA)"] = table["mine"] = 30 + 3 * table["gini"]
    with pytest.raises(InputError, match=r"EW\(LyA\) is the response"):
        fit_relation(table, variables="sfr,EW(LyA)")
    with pytest.raises(InputError, match="mine is the response"):
        fit_relation(table, variables="sfr,mine", columns={"ew_lya": "mine"})


def test_default_variables_follow_the_table():
    table = lars().table
    assert len(fit_relation(table, columns={"lum_u": "none"}, draws=1).sample.names) == 9
    few = fit_relation(table["lum_lya", "mass", "sfr", "lum_fuv"], draws=1)
    assert few.sample.names == ["mass", "sfr", "lum_fuv"]


def test_a_sparse_column_does_not_cost_the_default_its_galaxies():
    table = simulated(200)
    table["m_uv"] = np.where(np.arange(200) < 12, np.linspace(-21, -19, 200), np.nan)
    fit = fit_relation(table)
    assert (len(fit.observed), fit.sample.names) == (200, ["sfr"])
    assert "without lum_fuv, which most of them lack" in fit.summary()
    table["lum_lya"][20:] = np.nan
    assert fit_relation(table).sample.names == ["sfr", "lum_fuv"]


def test_a_column_that_spans_decades_must_be_given_a_form():
    table = simulated(100)
    table.rename_column("sfr", "ionising_rate")
    with pytest.raises(InputError, match="log:ionising_rate"):
        fit_relation(table, variables="ionising_rate,gini")
    with pytest.raises(InputError, match="log:ionising_rate"):
        next_measurement("gini", table, variables="ionising_rate")
    fit = fit_relation(table, variables="log:ionising_rate,gini")
    assert fit.relation.coefficients == pytest.approx([0.9, -0.5], abs=0.06)
    assert fit_relation(table, variables="linear:ionising_rate,gini").rms > fit.rms


def test_the_default_takes_the_uv_slope_of_a_table_without_a_whole_set():
    m_uv, beta, noise = np.random.default_rng(0).normal([[-20], [-2], [0]], [[1], [0.3], [0.1]], (3, 80))
    table = Table({"m_uv": m_uv, "beta": beta, "ew_lya": 10 ** (1.7 - 0.5 * (beta + 2) + noise)})
    assert fit_relation(table).sample.names == ["lum_fuv", "beta"]
    assert fit_relation(table, target="ew").relation.coefficients == pytest.approx([-0.5], abs=0.1)
