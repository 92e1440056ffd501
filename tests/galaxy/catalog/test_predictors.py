"""Redshifts, logarithms and reddenings, as fitting codes and surveys write them."""

import astropy.units as u
import numpy as np
import pytest
from astropy.table import Table
from dust_extinction.parameter_averages import F19

import lyacast
from lyacast import ColumnOptions, InputError, Refusal, read_galaxies
from lyacast.galaxy.catalog.read import iter_galaxies
from lyacast.galaxy.derived import fuv_from_m_uv

NAN = np.nan


def values(table, options=None):
    return read_galaxies(table, options).galaxies.values


@pytest.mark.parametrize(
    "row",
    [
        {"z_spec": -1, "z_a": 5.7, "z_m1": 5.8, "z_peak": 6, "mass": 1e9, "sfr": 10},
        {"input_redshift": 0, "redshift_50": 6, "stellar_mass_50": 9, "formed_mass_50": 9.2, "sfr_50": 10},
        {"bayes.universe.redshift": 6, "bayes.stellar.m_star": 1e9, "best.stellar.m_star": 2e9}
        | {"bayes.sfh.sfr": 10, "bayes.sfh.sfr100Myrs": 4, "best.sfh.sfr": 12},
        {"zred": 6, "logmass": 9, "logzsol": -1, "sfr": 10},
        {"z_50": 6, "mstar_50": 9, "sfr10_50": 10, "sfr100_50": 4},
        {
            "IDENT": 1,
            "Z_BEST": 6,
            "ZSPEC": -99,
            "MASS_MED": 9,
            "MASS_BEST": 9.1,
            "SFR_MED": 1,
            "SFR_BEST": 1.2,
        },
        {"lp_zBEST": 6, "lp_mass_med": 9, "lp_mass_best": 9.1, "lp_SFR_med": 1, "lp_SFR_best": 1.2},
        {"redshift_median": 6, "M_star_median": 9, "SFR_median": 10},
        {"Z": 0.2, "zspec": 6, "mass": 9, "sfr": 10},
        {"z": 26.1, "z_spec": 0, "z_phot": 6, "mass": 9, "sfr": 10},
    ],
    ids=[
        "EAZY",
        "BAGPIPES",
        "CIGALE",
        "Prospector",
        "Prospector-β",
        "LePhare",
        "COSMOS",
        "BEAGLE",
        "metallicity",
        "band",
    ],
)
def test_fitting_codes(row):
    assert values([row]) == pytest.approx({"z": 6, "mass": 1e9, "sfr": 10})


GALAXY = {"m_uv": [-20.5, -19.0], "ew_lya": [30.0, 50.0]}
FUNCTIONS = [
    lyacast.predict_galaxies,
    lyacast.galaxy_transmission,
    lyacast.fit_neutral_fraction,
    lambda table: lyacast.score_relation("default", table),
    lambda table: lyacast.luminosity_function(table, volume=1e3),
]


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("other", [{}, {"Z": [0.1, 0.2]}, {"z_mine": [6, 7]}])
def test_a_table_without_a_redshift_stops_and_lists_what_could_be_it(function, other):
    with pytest.raises(InputError) as refusal:
        function(GALAXY | other | {"z_mag": [25, 26]})
    assert refusal.value.kind is Refusal.NO_REDSHIFT
    assert all(f"could be {name!r}" in str(refusal.value) for name in other) and "z_mag" not in str(
        refusal.value
    )


def test_the_command_stops_too_and_writes_nothing(run, tmp_path):
    lyacast.write_table(GALAXY, "t.csv")
    for command in "predict", "transmission":
        result = run("galaxy", command, "t.csv", "-o", "out.csv")
        assert result.exit_code == 2 and "--column z=0" in result.stderr
        assert not (tmp_path / "out.csv").exists()


def medians(table, **options):
    return lyacast.predict_galaxies(table, **options)["pred_log_lum_lya"].tolist()


def test_ways_to_say_local():
    local = medians(GALAXY, columns={"z": 0})
    assert local == medians(GALAXY | {"z": [0, 0]}) == medians(GALAXY | {"d_lum": [100, 200]})
    assert local != medians(GALAXY, columns={"z": 6})
    assert medians("lars") == medians(lyacast.lars()) == medians(lyacast.lars().table, columns={"z": 0})
    assert np.isfinite(medians(lyacast.lars().table, relation="runnholm2020-physical")).any()


@pytest.mark.parametrize("name", ["z", "z_spec"])
@pytest.mark.parametrize("blank", [0, -1, NAN, -99, 99, 9.999])
def test_a_row_without_a_redshift_gets_no_prediction(name, blank):
    table = lyacast.predict_galaxies(GALAXY | {name: [blank, 6]})
    assert np.isnan(table["pred_log_lum_lya"]).tolist() == [True, False]
    assert table["flags"].tolist() == ["no_redshift", ""]


def test_zero_can_be_said_to_be_local_and_is_a_snapshot_like_any_other():
    table = GALAXY | {"z": [0, 6]}
    said = ColumnOptions(units={"z": "zero-is-local"})
    assert medians(table, columns=said)[0] == medians(GALAXY, columns={"z": 0})[0]
    snapshots = {"redshift": np.repeat([0, 6], 20), "m_uv": np.linspace(-21, -18, 40)}
    assert lyacast.luminosity_function(snapshots, volume=1e3, z=6).coverage.rows == 20


@pytest.mark.parametrize(
    ("name", "first", "last", "variable", "expected"),
    [
        ("z", 0, 6, "z", NAN),
        ("Z", 0.5, 5, "z", 0.5),
        ("mass", 9, 9, "mass", 1e9),
        ("mass", NAN, 9, "mass", NAN),
    ],
)
def test_the_last_row_of_a_long_file_decides_too(tmp_path, name, first, last, variable, expected):
    lyacast.write_table(
        {"id": np.arange(30_000), name: np.r_[np.full(29_999, first), last]}, tmp_path / "t.fits"
    )
    chunks = [
        chunk.galaxies.values[variable] for chunk in iter_galaxies(tmp_path / "t.fits", chunk_rows=9000)
    ]
    np.testing.assert_equal([chunks[0][0], chunks[-1][-1]], [expected, 1e9 if name == "mass" else last])


def test_the_errors_of_a_mass_near_9_are_in_dex():
    galaxies = read_galaxies({"Mstar": [9.0], "Mstar_16": [8.9], "Mstar_84": [9.1]}).galaxies
    assert galaxies.errors["mass"] == pytest.approx(0.1 * np.log(10) * 1e9)


RANDOM = np.random.default_rng(0)
LOG_MASS = RANDOM.uniform(8.6, 10.2, 12)
LOG_SFR = 0.75 * (LOG_MASS - 9) + 0.8 + RANDOM.normal(0, 0.2, 12)
BESIDE = [
    {"logM": LOG_MASS, "z": np.full(12, 2.3)},
    {"mass": 10**LOG_MASS, "z": np.full(12, 6)},
    {"L_Ha": 10**LOG_SFR / 5.5e-42},
    {"Muv": -2.5 * np.log10(3 * 10**LOG_SFR / 1e-40 / 3 / fuv_from_m_uv(0))},
]


@pytest.mark.parametrize("others", BESIDE)
@pytest.mark.parametrize("name", ["SFR", "sfr", "SFR (Msun/yr)", "sfr_50"])
def test_a_logarithmic_sfr_stops_and_a_linear_one_does_not(pasted, others, name):
    table = others | {name: LOG_SFR}
    np.testing.assert_allclose(values(table, pasted(lambda said: values(table, said)))["sfr"], 10**LOG_SFR)
    np.testing.assert_allclose(values(others | {name: 10**LOG_SFR})["sfr"], 10**LOG_SFR)


def test_small_linear_sfrs_pass_where_the_galaxies_are_small_or_local():
    for z, shift in (6, 2), (0, 0):
        table = {"z": np.full(12, z), "logM": LOG_MASS - shift, "SFR": 10 ** (LOG_SFR - 1.5)}
        np.testing.assert_allclose(values(table)["sfr"], table["SFR"])


def test_other_logarithms_in_disguise(pasted):
    ratio = np.linspace(2, 12, 12)
    lines = {"lum_oiii": 1e41 * ratio, "lum_oii": np.full(12, 1e41)}
    for table, variable, choice, expected in [
        (lines | {"o32": np.log10(ratio)}, "o32", 0, ratio),
        ({"logM": LOG_MASS - 1, "logSFR": ratio / 3}, "sfr", 1, ratio / 3),
        ({"log_O32": ratio / 3}, "o32", 1, ratio / 3),
    ]:
        options = pasted(lambda said, table=table: values(table, said), choice=choice)
        np.testing.assert_allclose(values(table, options)[variable], expected)
    assert values(Table({"SFR": [1.0]}, descriptions={"SFR": "Log of the star formation rate"}))["sfr"] == 10


EBV = np.array([0.011, 0.013, 0.02, 0.012])


@pytest.mark.parametrize(
    "table",
    [
        *({name: 20 * EBV} for name in ["EBV_MW", "E(B-V)_Gal", "SFD_EBV", "ebv_sfd98", "Galactic E(B-V)"]),
        {"EBV": 20 * EBV, "MW_TRANSMISSION_G": 1 - EBV},
        Table({"ebv": 20 * EBV}, descriptions={"ebv": "Reddening from Schlegel et al. 1998"}),
    ],
)
def test_the_milky_ways_reddening_is_not_the_galaxys(table):
    catalog = read_galaxies(table)
    assert list(catalog.mapping.sources) == ["ebv_mw"] and not catalog.galaxies.values


def test_a_bare_reddening_that_is_always_small_stops(pasted):
    for choice, expected in enumerate([[], ["ebv"]]):
        assert (
            list(values({"EBV": EBV}, pasted(lambda said: values({"EBV": EBV}, said), choice=choice)))
            == expected
        )
    assert values({"EBV": EBV, "EBV_MW": EBV / 2})["ebv"].tolist() == EBV.tolist()
    assert "ebv" in values({"EBV": [0, 0.05, 0.2]})


def test_fluxes_are_corrected_for_the_milky_way_only_on_request_and_the_output_says_so():
    table = {"z": [3.0], "F_Lya": [1e-17], "Muv": [-20.0], "EBV_MW": [0.03]}
    with pytest.raises(InputError, match="deredden=True"):
        values(table)
    corrected, given = (values(table, ColumnOptions(deredden=each)) for each in (True, False))
    dimmed = F19(Rv=3.1).extinguish(4 * 1215.67 * u.AA, Ebv=0.03)
    assert corrected["lum_lya"] / given["lum_lya"] == pytest.approx(1 / dimmed, rel=0.005)
    assert corrected["m_uv"] == given["m_uv"] == -20
    for source, said in (table, True), (table, False), ({"z": [3.0], "Muv": [-20.0]}, None):
        meta = lyacast.predict_galaxies(source, columns=ColumnOptions(deredden=said)).meta
        assert meta["settings"]["columns"]["deredden"] is bool(said)
