import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, RepeatedKFold, cross_val_predict, cross_val_score

from lyacast import InputError
from lyacast.galaxy.catalog.read import ColumnOptions
from lyacast.galaxy.linear.least_squares import gain, leave_one_out
from lyacast.galaxy.linear.score import score_relation
from lyacast.galaxy.linear.validate import validate_relation
from lyacast.galaxy.runnholm2020.tables import green_peas, lars


@pytest.mark.parametrize(
    ("variables", "k_fold", "one_out"), [("physical", 0.40, 0.360), ("observable", 0.36, 0.300)]
)
def test_refit_values(variables, k_fold, one_out):
    validation = validate_relation(variables=variables)
    assert validation.fold_rms.shape == (100, 3)
    assert validation.k_fold_rms == pytest.approx(k_fold, abs=0.005)
    assert validation.leave_one_out_rms == pytest.approx(one_out, abs=5e-4)


def test_folds_match_scikit_learn():
    validation = validate_relation(folds=4, repeats=5, seed=3)
    design, response = validation.sample.data[:, :-1], validation.sample.data[:, -1]
    splits = RepeatedKFold(n_splits=4, n_repeats=5, random_state=3)
    theirs = cross_val_score(
        LinearRegression(), design, response, cv=splits, scoring="neg_root_mean_squared_error"
    )
    assert validation.fold_rms.ravel() == pytest.approx(-theirs)


def test_leave_one_out_matches_refitting_even_for_a_galaxy_that_alone_sets_a_coefficient():
    data = np.random.default_rng(0).normal(size=(15, 4))
    data[:, 0] = np.arange(15) == 6
    theirs = cross_val_predict(LinearRegression(), data[:, :-1], data[:, -1], cv=LeaveOneOut())
    assert leave_one_out(data) == pytest.approx(theirs)


def test_the_error_of_a_gain_is_its_scatter_between_samples():
    shared, extra = np.random.default_rng(0).normal(size=(2, 500, 100))
    gains, errors = np.transpose([gain(a + b, a) for a, b in zip(shared, extra, strict=True)])
    assert gains.mean() == pytest.approx(np.sqrt(2) - 1, rel=0.03)
    assert errors.mean() == pytest.approx(gains.std(), rel=0.15)


def test_the_green_peas():
    validation = validate_relation(test="green-peas", repeats=1)
    test = validation.test
    missed = test.predicted - test.observed
    assert test.rms == pytest.approx(0.80, abs=0.005)
    assert np.sqrt(np.mean(np.sort(missed)[:-4] ** 2)) == pytest.approx(0.46, abs=0.005)
    assert np.sqrt((25 * test.rms**2 + 37 * 0.182**2) / 62) == pytest.approx(0.52, abs=0.006)
    assert "no better than the mean" in test.summary()
    assert validation.to_table()["rms"][-1] == test.rms
    assert validate_relation(variables="lum_fuv", test="green-peas").test.rms == pytest.approx(
        0.42, abs=0.005
    )


def test_galaxies_in_both_tables_do_not_count_as_a_test():
    table = lars().table
    test = validate_relation(table[:30], variables="sfr,ebv", test=table[20:], repeats=1).test
    assert set(test.ids) == set(table["id"][30:])
    assert test.left_out["also in the fit"] == 7


def test_scoring_a_published_relation():
    score = score_relation("runnholm2020-physical", "lars")
    assert (len(score.ids), score.rms, score.bias) == pytest.approx((37, 0.265, 0), abs=1e-3)


def test_a_table_that_cannot_test():
    table = green_peas().table
    table["lum_lya"] *= -1
    with pytest.raises(InputError, match="25 non_positive_lum_lya"):
        score_relation(
            "runnholm2020-observable", table, columns=ColumnOptions(units={"lum_lya": "emission-positive"})
        )
    with pytest.raises(InputError, match="lacks: mass"):
        validate_relation(variables="physical", test="green-peas")


@pytest.mark.parametrize(
    ("options", "message"),
    [({"folds": 1}, "2 to 18 folds"), ({"folds": 19}, "2 to 18 folds"), ({"folds": 3}, "raise `folds=`")],
)
def test_impossible_folds(options, message):
    with pytest.raises(InputError, match=message):
        validate_relation(lars().table[:20], **options)


def test_column_options_reach_the_right_table():
    residual = ColumnOptions(units={"f_cov": "residual"})
    flipped = lars().table
    flipped["f_cov"] = 1 - flipped["f_cov"]
    plain = validate_relation(test="green-peas", repeats=1).test
    assert validate_relation(
        flipped, test="green-peas", columns=residual, repeats=1
    ).test.rms == pytest.approx(plain.rms)
    converted = score_relation("runnholm2020-observable", "green-peas", columns=residual)
    assert converted.catalog.galaxies.values["f_cov"][0] == pytest.approx(1 - 0.74)
    with pytest.raises(InputError, match="either table"):
        validate_relation(test="green-peas", columns=residual)
