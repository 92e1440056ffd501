"""Columns that `derive_quantities` works out, fed back in, change no result."""

from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st

import lyacast
from lyacast import ColumnOptions, derive_quantities, galaxy_transmission, predict_galaxies
from lyacast.galaxy.derived import fuv_from_m_uv

TYPICAL = {"m_uv": -20.0, "lum_fuv": fuv_from_m_uv(-20), "beta": -2.2, "ebv": 0.15, "sfr": 9.0, "o32": 5.0}
TYPICAL |= {"lum_halpha": 1e42, "lum_hbeta": 3e41, "lum_oiii": 1.5e42, "lum_oii": 3e41, "lum_nii": 3e40}
TYPICAL |= {"lum_lya": 1e42, "ew_lya": 30.0}


def patchy(seed, size=12):
    """Any of the columns, with blanks, errors and limits here and there."""
    rng, table = np.random.default_rng(seed), Table({"z": np.full(size, 7.0)})
    needed = rng.choice(["m_uv", "lum_fuv"]), rng.choice(["lum_lya", "ew_lya"])
    for name, value in TYPICAL.items():
        if name in needed or rng.random() < 0.6:
            values = value * rng.normal(1, 0.02 if name == "m_uv" else 0.15, size)
            table[name] = np.where(rng.random(size) < 0.2 * (name not in needed), np.nan, values)
            if rng.random() < 0.5:
                table[f"{name}_err"] = 0.02 * np.abs(values)
    table["lya_upper_limit"] = np.arange(size) % 3 == 0
    return table


def assert_same_results(chained, direct, count):
    for name in direct.colnames[-count:-1]:
        np.testing.assert_allclose(chained[name], direct[name], atol=2e-5, rtol=1e-5, err_msg=name)


@given(st.integers(0, 10**6), st.booleans())
def test_predictions_and_transmissions_are_unchanged(seed, corrected):
    table, options = patchy(seed), ColumnOptions(dust_corrected=corrected)
    derived = derive_quantities(table, columns=options).to_table()
    for target in "luminosity", "ew", "fesc":
        direct = predict_galaxies(table, target, columns=options)
        assert_same_results(predict_galaxies(derived, target), direct, 4)
    direct = galaxy_transmission(table, columns=options).table
    for source in derived, derive_quantities(derived).to_table(), predict_galaxies(derived):
        assert_same_results(galaxy_transmission(source).table, direct, 5)


@pytest.mark.parametrize("seed", range(4))
def test_the_neutral_fraction_is_unchanged(seed):
    table = patchy(seed)
    sources = table, derive_quantities(table).to_table()
    direct, chained = (lyacast.fit_neutral_fraction(source, limit_sigma=3) for source in sources)
    np.testing.assert_allclose(chained.x_hi.samples, direct.x_hi.samples, atol=1e-6)


@pytest.mark.parametrize("relation", ["runnholm2020-observable", "runnholm2020-physical"])
@pytest.mark.parametrize("target", ["luminosity", "ew", "ew_fuv", "fesc"])
def test_the_papers_relations_are_unchanged(relation, target):
    table = lyacast.lars().table
    table.remove_columns([f"{name}{end}" for name in ("ebv", "o32", "oh", "sfr") for end in ("", "_err")])
    chained = predict_galaxies(derive_quantities(table).to_table(), target, relation)
    assert_same_results(chained, predict_galaxies(table, target, relation), 4)


@pytest.mark.parametrize("extension", ["csv", "fits", "parquet"])
def test_the_commands_chain_through_a_file(run, extension):
    Path("in.csv").write_text("id,z,m_uv,beta,ew_lya\na,7,-20,-2.3,50\nb,7,-19,,<20\n")
    assert run("galaxy", "derive", "in.csv", "-o", f"derived.{extension}").exit_code == 0
    direct, chained = (run("galaxy", "transmission", name) for name in ("in.csv", f"derived.{extension}"))
    assert chained.stdout == direct.stdout and "3.08" in direct.stdout


def test_a_derived_luminosity_alone_gives_the_transmission_of_its_ew():
    table = {"z": [7.0], "m_uv": [-20.0], "beta": [-2.3], "ew_lya": [50.0]}
    alone = derive_quantities(table).to_table()["z", "m_uv", "beta", "lum_lya", "derived"]
    by_luminosity, by_ew = (galaxy_transmission(each).table["transmission"][0] for each in (alone, table))
    assert by_luminosity == pytest.approx(by_ew, rel=0.01)


def test_an_edited_value_is_a_measurement_again():
    derived = derive_quantities({"lum_halpha": [1e42, 1e42], "lum_hbeta": [3e41, 3e41]}).to_table()
    derived["sfr"][1] = 30
    assert lyacast.read_galaxies(derived).galaxies.derived["sfr"].tolist() == [True, False]


def test_both_equivalent_widths_follow_their_definitions():
    result = derive_quantities({"lum_lya": [1e42] * 3, "lum_fuv": [1e40] * 3, "beta": [0, -1, np.nan]})
    assert result.galaxies.values["ew_fuv"] == pytest.approx([100] * 3)
    assert result.galaxies.values["ew_lya"] == pytest.approx(100 * (1215.67 / 1500) ** np.arange(3))
    assert "taken as −2: 1." in result.summary()
