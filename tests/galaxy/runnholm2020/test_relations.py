import numpy as np
import pytest
from astropy.table import Table

from lyacast import InputError
from lyacast.galaxy.catalog.read import read_galaxies
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.runnholm2020.relations import published_relation
from lyacast.galaxy.runnholm2020.tables import lars

OBSERVABLE, PHYSICAL = "runnholm2020-observable", "runnholm2020-physical"
both = pytest.mark.parametrize("name", [OBSERVABLE, PHYSICAL])


def changed(drop=(), **first_row):
    """LARS without errors, with other values for its first galaxy."""
    values = {name: column.copy() for name, column in lars().galaxies.values.items() if name not in drop}
    for name, value in first_row.items():
        values[name][0] = value
    return Galaxies(42, values)


@pytest.mark.parametrize(
    ("name", "intercept", "low", "high", "scatter"),
    [(OBSERVABLE, 2.279, 0.18, 0.19, 0.300), (PHYSICAL, 2.247, 0.26, 0.27, 0.360)],
)
def test_the_37_galaxies(name, intercept, low, high, scatter):
    relation, galaxies = published_relation(name), lars().galaxies
    detected = galaxies.values["lum_lya"] >= galaxies.errors["lum_lya"]
    predictive = relation.predict(galaxies, "luminosity")
    missed = predictive.quantile(0.5)[detected] - np.log10(galaxies.values["lum_lya"][detected])
    assert len(missed) == 37
    assert low < np.sqrt(np.mean(missed**2)) < high
    assert (relation.intercept, relation.scatter) == pytest.approx((intercept, scatter), abs=6e-4)
    assert not predictive.flags["outside_training_range"][detected].any()
    assert np.median(predictive.width) == pytest.approx(scatter, abs=0.01)


def test_l01_by_hand_from_table_4():
    logs = np.log10([1.62, 0.851, 4.1215, 3.92, 3.14, 3.81]) @ [0.443, -0.19, 0.159, 0.843, 0.673, -1.541]
    by_hand = 42.247 + logs - 1.328 * 0.1076 + 0.130 * 1.2182 - 0.77 * 0.7
    assert published_relation(PHYSICAL).predict(changed(), "luminosity").quantile(0.5)[0] == pytest.approx(
        by_hand, abs=1e-3
    )


@both
def test_the_targets_agree(name):
    galaxies = changed()
    lum, ew, ew_fuv, fesc = (
        published_relation(name).predict(galaxies, target).quantile(0.84)
        for target in ("luminosity", "ew", "ew_fuv", "fesc")
    )
    assert ew_fuv == pytest.approx(lum - np.log10(galaxies.values["lum_fuv"]))
    assert ew == pytest.approx(ew_fuv - 2 * np.log10(1500 / 1215.67))
    assert fesc == pytest.approx(lum - np.log10(8.7 * galaxies.values["sfr"] / 5.5e-42), abs=0.015)
    with pytest.raises(InputError, match="v_red does not follow"):
        published_relation(name).predict(galaxies, "v_red")


@both
@pytest.mark.parametrize("target", ["luminosity", "ew", "fesc"])
def test_observed_lya_is_never_read(name, target):
    relation = published_relation(name)
    without = relation.predict(changed(drop=["lum_lya"]), target).quantile(0.16)
    assert np.array_equal(relation.predict(changed(), target).quantile(0.16), without)


@both
@pytest.mark.parametrize("variable", ["uv_size", "v95"])
@pytest.mark.parametrize(("value", "flag"), [(np.nan, "missing"), (0, "non_positive"), (-3, "non_positive")])
def test_a_bad_row_is_flagged_and_costs_no_other(name, variable, value, flag):
    relation = published_relation(name)
    good, bad = (relation.predict(rows, "luminosity") for rows in (changed(), changed(**{variable: value})))
    assert np.isnan(bad.quantile(0.5)[0])
    assert np.flatnonzero(bad.flags[f"{flag}_{variable}"]).tolist() == [0]
    assert bad.quantile(0.84)[1:] == pytest.approx(good.quantile(0.84)[1:])


def test_a_row_without_the_divisor_has_no_equivalent_width():
    predictive = published_relation(PHYSICAL).predict(changed(lum_fuv=np.nan), "ew")
    assert np.flatnonzero(np.isnan(predictive.quantile(0.5))).tolist() == [0]
    assert predictive.flags["missing_lum_fuv"][0]


def test_no_dust_and_no_covering_are_real_values():
    assert np.isfinite(published_relation(PHYSICAL).predict(changed(ebv=0, f_cov=0), "luminosity").centre[0])


def test_missing_columns_are_all_named():
    with pytest.raises(InputError, match=r"lacks: lum_fuv \(or m_uv\), w90\."):
        published_relation(OBSERVABLE).predict(changed(drop=["w90", "lum_fuv"]), "luminosity")


def test_absent_columns_are_derived():
    relation = published_relation(PHYSICAL)
    from_lines = relation.predict(changed(drop=["sfr", "ebv", "o32", "oh"]), "luminosity")
    assert from_lines.centre == pytest.approx(relation.predict(changed(), "luminosity").centre, abs=0.02)


def test_extrapolation_is_flagged_and_wider():
    predictive = published_relation(PHYSICAL).predict(changed(mass=1e7), "luminosity")
    assert predictive.flags["outside_training_range"][0]
    assert predictive.width[0] > 0.6


def test_large_errors_widen_the_interval():
    exact = changed()
    noisy = Galaxies(42, exact.values, {"lum_u": 0.3 * exact.values["lum_u"]})
    assert published_relation(OBSERVABLE).predict(noisy, "luminosity").width.min() > 5.56 * 0.3 / np.log(10)


def test_the_physical_relation_does_not_travel_to_lzlcs(reference):
    table, relation = Table.read(reference / "galaxies" / "lzlcs.csv"), published_relation(PHYSICAL)
    table = table[(table["H1r_1216A"] > 0) & (table["Rl-LIS"] < 99) & (table["Rl-LIS"] > -99)]
    columns = {
        "mass": 10 ** table["log10(Mstar)"],
        "uv_size": table["r_50_phys"],
        "ebv": table["E(B-V)_nebular"],
        "o32": 10 ** table["O32"],
        "oh": table["OH_12"],
        "sfr": table["SFR"],
        "f_cov": 1 - table["Rl-LIS"],
        "v95": np.full(len(table), 10 ** (2 + relation.centre[6])),
        "w90": np.full(len(table), 10 ** (2 + relation.centre[7])),
    }
    observed = np.log10(table["H1r_1216A"] * 1e-17 * 4 * np.pi * (table["d_lum"] * 3.0857e24) ** 2)
    missed = relation.predict(read_galaxies(Table(columns)).galaxies, "luminosity").centre - observed.data
    assert (np.nanmean(missed), np.sqrt(np.nanmean(missed**2))) == pytest.approx((-0.68, 0.83), abs=0.03)
