"""Neither the order of a table's rows nor the letter case of its columns' names changes a result."""

import numpy as np
import pytest
from astropy.table import Table
from hypothesis import given, settings
from hypothesis import strategies as st

import lyacast
from lyacast import InputError

SIZE = 16
CASES = st.sampled_from([str.upper, str.lower, str.title, str.swapcase])
SEEDS = st.integers(0, 10**6)


def published(seed):
    """A table under any of the usual names, which may have a fault that stops it."""
    random = np.random.default_rng(seed)

    def one(*choices):
        return choices[random.integers(len(choices))]

    def spread(centre, width):
        return random.normal(centre, width, SIZE).round(3)

    z, log_mass, ew = spread(7.4, 0.1), spread(9, 0.4), np.abs(spread(10, 25)) + 1
    log_sfr, faint = log_mass - spread(8, 0.2), ew < 9
    table = {one("id", "Name"): [*(f"g{row}" for row in range(SIZE - 1)), one("h", "h", "Mean", "g0")]}
    table |= one({"z_phot": z}, {"Redshift": z}, {"zspec": np.where(faint, 0, z), "z_peak": z + 0.1})
    table |= one({"Muv": spread(-20, 0.5)}, {"m_uv": spread(-20, 0.5), "m_uv_err": spread(0.2, 0.02)})
    table |= one({"logM": log_mass}, {"mass": 10**log_mass}, {"stellar_mass_50": log_mass})
    table |= one({"sfr": 10**log_sfr, "SFR_UV": 10**log_sfr / 2}, {"logSFR": log_sfr}, {"sfr": log_sfr}, {})
    table |= one({}, {"E(B-V)": np.abs(spread(0.2, 0.1))}, {"EBV_MW": spread(0.02, 0.002)})
    limits = np.where(faint, 9, ew)
    return Table(
        table
        | one(
            {"EW_Lya": ew, "e_EW_Lya": np.full(SIZE, 3)},
            {"ew_lya": limits, "l_ew_lya": np.where(faint, "<", "")},
            {"EW_Lya_obs": ew * (1 + z), "EW_Lya_obs_err": 3 * (1 + z)},
            {"EW_Lya": np.where(faint, np.nan, ew), "EW_3sigma_limit": np.full(SIZE, 9)},
            {"EW_Lya": limits, "Lya_detected": ~faint},
        )
    )


def per_row(table):
    predicted, transmitted = lyacast.predict_galaxies(table), lyacast.galaxy_transmission(table).table
    return [predicted["pred_log_lum_lya"], transmitted["transmission"], transmitted["transmission_p84"]]


def of_the_sample(table):
    fit = lyacast.fit_relation(table, variables="m_uv,mass", draws=1)
    counted = lyacast.luminosity_function(table, volume=1e4, z_range=(6, 9))
    x_hi = lyacast.fit_neutral_fraction(table, limit_sigma=3).x_hi
    return [*fit.relation.coefficients, fit.relation.scatter, counted.number_density, x_hi.median]


def assert_same(results, table, changed, order=slice(None)):
    """The same numbers, or a stop of the same kind."""
    try:
        expected = np.array(results(table))[..., order]
    except InputError as refusal:
        with pytest.raises(InputError) as again:
            results(changed)
        assert again.value.kind is refusal.kind
    else:
        np.testing.assert_allclose(results(changed), expected, rtol=1e-4, atol=1e-5)


def in_case(table, case):
    return Table(table, names=[case(name) for name in table.colnames])


@given(SEEDS, CASES)
def test_each_rows_results(seed, case):
    table, order = published(seed), np.random.default_rng(seed).permutation(SIZE)
    assert_same(per_row, table, in_case(table[order], case), order)


@settings(max_examples=10)
@given(SEEDS, CASES)
def test_a_samples_results(seed, case):
    table = published(seed)
    assert_same(of_the_sample, table, in_case(table[np.random.default_rng(seed).permutation(SIZE)], case))


def test_a_capital_z_is_the_exception_and_stops():
    assert lyacast.predict_galaxies({"z": [0.2], "MUV": [-20.0]})["pred_log_lum_lya"] > 41
    with pytest.raises(InputError, match="metallicity"):
        lyacast.predict_galaxies({"Z": [0.2], "MUV": [-20.0]})
