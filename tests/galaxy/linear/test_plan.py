import numpy as np
import pytest
from astropy.table import Table
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from lyacast import InputError
from lyacast.galaxy.linear.plan import next_measurement
from lyacast.galaxy.runnholm2020.tables import lars


def simulated(seed, size=30, signal=0.0):
    generator = np.random.default_rng(seed)
    table = Table(dict(zip("abcdef", generator.normal(size=(6, size)), strict=True)))
    table["lum_lya"] = 10 ** (42 + 0.5 * table["a"] + signal * table["c"] + generator.normal(0, 0.2, size))
    return table


def test_the_gain_is_that_of_scikit_learn():
    plan = next_measurement("sfr", variables="physical")
    table = lars().table[plan.sample.rows]
    design, response = np.column_stack([np.log10(table["sfr"]), table["ebv"]]), np.log10(table["lum_lya"])
    before, after = (
        np.sqrt(
            np.mean(
                (cross_val_predict(LinearRegression(), columns, response, cv=LeaveOneOut()) - response) ** 2
            )
        )
        for columns in (design[:, :1], design)
    )
    assert plan.best[:5] == (
        "ebv",
        37,
        pytest.approx(before),
        pytest.approx(after),
        pytest.approx(before - after),
    )
    assert "Measure ebv next" in plan.summary()


def test_a_hidden_variable_is_found_despite_its_blanks():
    table = simulated(0, size=80, signal=0.4)
    table["c"][:20] = np.nan
    plan = next_measurement(["a"], table, variables="b,c,d")
    assert (plan.best.variable, plan.best.galaxies, plan.is_clear) == ("c", 60, True)
    assert plan.best.rms_with < plan.chosen_rms < plan.current_rms


def test_the_best_of_useless_candidates_is_seldom_recommended():
    plans = [next_measurement("a", simulated(seed), variables="b,c,d,e,f") for seed in range(12)]
    assert sum(plan.is_clear for plan in plans) < sum(plan.best.gain > 0 for plan in plans) / 2
    assert np.mean([plan.chosen_rms - plan.current_rms for plan in plans]) > 0


def test_a_table_says_what_is_in_hand():
    mine = Table({"m_uv": [-20.0, -19], "beta": [-2.0, -2], "lum_halpha": [1e42, 2e42], "mass": [np.nan] * 2})
    plan = next_measurement(mine)
    assert plan.sample.names == ["m_uv", "lum_halpha"]
    assert list(plan.unused) == ["beta", "mass"]
    offered = {candidate.variable for candidate in plan.candidates}
    assert "mass" in offered
    assert "lum_fuv" not in offered


def test_what_follows_from_the_rest_is_neither_used_twice_nor_offered():
    plan = next_measurement("lum_halpha,lum_hbeta,ebv", variables="sfr,uv_size")
    assert list(plan.unused) == ["ebv"]
    assert list(plan.to_table()["variable"]) == ["uv_size"]


def test_with_nothing_in_hand():
    assert next_measurement([], variables="mass,lum_fuv").best.variable == "lum_fuv"


@pytest.mark.parametrize(
    ("have", "variables", "message"),
    [("sfr", "sfr", "no further variable"), ("lum_lya", None, "own predictor"), ("sfrr", None, "sfrr")],
)
def test_bad_requests(have, variables, message):
    with pytest.raises(InputError, match=message):
        next_measurement(have, variables=variables)
