import re

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.cosmology import Planck18
from astropy.table import QTable, Table
from hypothesis import given
from hypothesis import strategies as st

from lyacast.cli.messages import with_options
from lyacast.errors import InputError
from lyacast.galaxy.catalog.read import ColumnOptions, iter_galaxies, read_galaxies
from lyacast.io.tables.write import write_table

DISTANCE = Planck18.luminosity_distance(3)
AREA = (4 * np.pi * DISTANCE**2).to_value("cm2")


def read(table, **options):
    return read_galaxies(table, ColumnOptions(**options)).galaxies


@pytest.mark.parametrize(
    ("column", "cell", "variable", "expected"),
    [
        *((name, -20, "m_uv", -20) for name in ["Muv", "M_1500", "MUV (mag)", "M_UV [AB mag]", "MAB_1500"]),
        *((name, 9, "mass", 1e9) for name in ["logM", "log(M*/M☉)", "log10(Mstar)", "lmass", "logM [Msun]"]),
        ("mass (1e10 Msun/h)", 1, "mass", 1e10 / Planck18.h),
        *((name, -20, "m_uv", -20) for name in [r"$M_{\rm UV}$", "UV_mag", "M1700", "Muv_50", "MUV_med"]),
        ("mass (10¹⁰ M☉)", 2, "mass", 2e10),
        ("mass (Msun x 1e10)", 2, "mass", 2e10),
        ("E(B-V)", 0.2, "ebv", 0.2),
        ("SFR [M_sun yr^-1]", 3, "sfr", 3),
        ("log SFR", 1, "sfr", 10),
        ("O_32", 7, "o32", 7),
        ("log_O32", 1, "o32", 10),
        ("12+log(O/H)", 8.1, "oh", 8.1),
        ("β", -2, "beta", -2),
        ("r50_pc", 500, "uv_size", 0.5),
        ("r_eff (arcsec)", 0.1, "uv_size", 0.1 * Planck18.kpc_proper_per_arcmin(3).value / 60),
        ("L(Hα)", 1e42, "lum_halpha", 1e42),
        ("logL_Ha", 42, "lum_halpha", 1e42),
        ("L_Ha (10^40 erg s^-1)", 2, "lum_halpha", 2e40),
        ("Ha_flux", 1e-17, "lum_halpha", 1e-17 * AREA),
        ("F_lya_1e20", 500, "lum_lya", 5e-18 * AREA),
        ("[OIII]5007 (1e-20 W/m2)", 2, "lum_oiii", 2e-17 * AREA),
        ("L_UV (erg/s/A)", 1e40, "lum_fuv", 1e40),
        ("L1500 (erg/s/Hz)", 1e28, "lum_fuv", 1e28 * 2.99792458e18 / 1500**2),
        ("EW(LyA)", -5, "ew_lya", -5),
        ("EW_lya_obs", 80, "ew_lya", 20),
    ],
)
def test_spellings_and_units(column, cell, variable, expected):
    galaxies = read({"z": [3.0], column: [cell]})
    assert set(galaxies.values) == {"z", variable}
    assert galaxies.values[variable][0] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    "column",
    [
        "Sigma_SFR",
        "Σ_SFR",
        "σ(Hα)",
        "z_16",
        "sSFR",
        "E(B-V)_uv",
        "EW_Ha",
        "fesc_LyC",
        "M",
        "halo_mass",
        "N2",
        "distance",
        "DLya",
    ],
)
def test_other_quantities_are_left_alone(column):
    assert not read({column: [1.0]}).values


def test_z_is_not_always_a_redshift():
    assert "z" not in read({"x": [1.0], "y": [2.0], "z": [3.0]}).values
    assert "z" not in read({"r": [21.0], "i": [21.0], "z": [20.0]}).values
    assert read({"Z": [0.02], "redshift": [3.0]}).values["z"] == [3]
    assert read({"zphot": [5.0, 6.0], "zspec": [5.2, -1]}).values["z"].tolist() == [5.2, 6]


def test_magnitudes_and_flux_densities_agree_with_astropy():
    apparent = -20 + Planck18.distmod(3).value - 2.5 * np.log10(4)
    found = read({"z": [3.0], "m_uv": [apparent]}, units={"m_uv": "apparent"})
    assert found.values["m_uv"][0] == pytest.approx(-20, abs=1e-3)
    expected = (
        4 * np.pi * (10 * u.pc) ** 2 * (-20 * u.ABmag).to("erg/(s cm2 AA)", u.spectral_density(1500 * u.AA))
    ).to_value("erg/(s AA)")
    for unit in "nJy", "erg/(s cm2 AA)":
        flux = ([apparent] * u.ABmag).to(unit, u.spectral_density(6000 * u.AA))
        assert read(QTable({"z": [3.0], "lum_fuv": flux})).values["lum_fuv"][0] == pytest.approx(
            expected, rel=1e-3
        )


def test_cds_logarithms(tmp_path):
    (path := tmp_path / "table.txt").write_text(
        """Title: Galaxies
================================================================================
Byte-by-byte Description of file: table.txt
--------------------------------------------------------------------------------
   Bytes Format Units   Label  Explanations
--------------------------------------------------------------------------------
   1-  3 A3     ---     ID     Identifier
       5 A1     ---   l_LHa    Limit flag
   6- 10 F5.2   [10-7W] LHa    Line luminosity
  12- 15 F4.2   [10-7W] e_LHa  ? Its error
  17- 20 F4.1   [Msun]  Mass   Stellar mass
  22- 25 F4.1   0.1nm   EWLya  Equivalent width
--------------------------------------------------------------------------------
007  42.00 0.10  9.0 30.0
008 <41.00       8.0 10.0
"""
    )
    catalog = read_galaxies(path)
    galaxies = catalog.galaxies
    assert catalog.table["ID"].tolist() == ["007", "008"]
    np.testing.assert_allclose(galaxies.values["lum_halpha"], [1e42, 1e41])
    assert galaxies.errors["lum_halpha"][0] == pytest.approx(0.1 * np.log(10) * 1e42)
    assert galaxies.upper_limits["lum_halpha"].tolist() == [False, True]
    np.testing.assert_allclose([*galaxies.values["mass"], *galaxies.values["ew_lya"]], [1e9, 1e8, 30, 10])


@pytest.mark.parametrize(
    "errors",
    [
        *({name: 2} for name in ["SFR err", "e_SFR", "err_sfr", "dSFR", "SFR_error", "SFR_err (Msun/yr)"]),
        {"e_SFR": 1, "E_SFR": 3},
        {"SFR_lo": 1, "SFR_up": 3},
        {"SFR_err_minus": -1, "SFR_err_plus": 3},
        {"SFR_p16": 9, "SFR_p84": 13},
        {"b_SFR": 9, "B_SFR": 13},
        {"SFR_lo": 9, "SFR_hi": 13},
        {"SFR": "10 ± 2"},
    ],
)
def test_errors(errors):
    assert read({"SFR": [10.0]} | {name: [cell] for name, cell in errors.items()}).errors["sfr"] == [2]


def test_errors_in_their_own_unit():
    table = QTable({"uv_size": [2] * u.kpc, "uv_size_err": [100] * u.pc, "sfr": [10.0], "sfr_err": [0.1]})
    errors = read(table, units={"sfr_err": "dex"}).errors
    np.testing.assert_allclose([errors["uv_size"][0], errors["sfr"][0]], [0.1, np.log(10)])


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ({"ew_lya": ["40", "<6"]}, {}),
        ({"ew_lya": ["40", "$≤ 6$"]}, {}),
        ({"ew_lya": [40, 6], "ew_lya_limit": [False, True]}, {}),
        ({"ew_lya": [40, 6], "ew_lya_ul": [0.0, 1.0]}, {}),
        ({"ew_lya": [40, 6], "lya_upper_limit": ["no", "yes"]}, {}),
        ({"ew_lya": [40, np.nan], "ew_lya_limit": [3.5, 6]}, {}),
        ({"ew_lya": [40, -6]}, {"limits": {"ew_lya": "negative"}}),
        ({"ew_lya": [40, 6], "ew_lya_err": [4, -1]}, {"limits": {"lya": "negative-error"}}),
        ({"ew_lya": [40, 6], "detected": [1, 0]}, {"limits": {"lya": "detected=0"}}),
    ],
)
def test_upper_limits(table, options):
    for sigma, error in (3, 2), (None, 0):
        galaxies = read(table, limit_sigma=sigma, **options)
        assert galaxies.values["ew_lya"].tolist() == [40, 6]
        assert galaxies.upper_limits["ew_lya"].tolist() == [False, True]
        assert galaxies.error("ew_lya")[1] == error
        assert not galaxies.flags


def test_a_3_sigma_limit_with_no_error_bar():
    galaxies = read({"EW_lya": [40, None], "EW_lya_3sigma": [None, 6]})
    assert (galaxies.values["ew_lya"][1], galaxies.errors["ew_lya"][1]) == (6, 2)
    assert galaxies.upper_limits["ew_lya"].tolist() == [False, True]


def test_null_markers_spare_negative_fluxes(tmp_path):
    cells = ["--", "-99", "-999", "nan", "-99.9", "-675.4", "-99.5", "200"]
    (path := tmp_path / "t.csv").write_text("z,F_lya\n" + "".join(f"0.3,{cell}\n" for cell in cells))
    galaxies = read(path, units={"lum_lya": "1e-17"})
    np.testing.assert_equal(np.sign(galaxies.values["lum_lya"]), [np.nan] * 5 + [-1, -1, 1])
    assert not galaxies.flags
    assert np.isnan(read({"beta": np.array([-99.9, -2], "f4")}).values["beta"][0])
    assert np.isnan(read({"beta": [-1, -2]}, nulls=[-1]).values["beta"][0])


def test_a_bad_cell_costs_only_itself():
    galaxies = read({"sfr": ["3", "0", "-2", "oops", ">4", "1e30", "5", "6"], "beta": [-2] * 8})
    np.testing.assert_equal(galaxies.values["sfr"], [3] + [np.nan] * 5 + [5, 6])
    assert {name: np.flatnonzero(rows).tolist() for name, rows in galaxies.flags.items()} == {
        "non_positive_sfr": [1, 2],
        "unreadable_sfr": [3],
        "lower_limit_sfr": [4],
        "implausible_sfr": [5],
    }
    assert not np.isnan(galaxies.values["beta"]).any()


def test_dust_correction_is_undone():
    galaxies = read({"L_Ha_corr": [1e42, 1e42], "ebv": [0.2, None]})
    np.testing.assert_allclose(galaxies.values["lum_halpha"], [1e42 * 10 ** (-0.4 * 3.33 * 0.2), np.nan])
    np.testing.assert_allclose(galaxies.values["sfr"], [5.5, 5.5])
    assert galaxies.flags["no_ebv_to_redden_lum_halpha"].tolist() == [False, True]


@pytest.mark.parametrize(
    ("table", "options", "said"),
    [
        ({"mass": [9.3, 9.3, 1e9]}, {}, "'mass' has values near 9.3.* --unit mass=log"),
        ({"mass": [9.3]}, {"units": {"mass": "Msun"}}, "'mass' has values near 9.3"),
        ({"logM": [2e9]}, {}, "--unit mass=linear"),
        ({"mass": [1e11], "stellar_mass": [1e9]}, {}, "--column mass=stellar_mass"),
        ({"MFUV": [21.3]}, {}, "--unit m_uv=unsigned"),
        ({"O32": [0.5, 1.1]}, {}, "--unit o32=log or --unit o32=linear"),
        ({"sfr": [-0.5, -0.2, -1.1, 0.4, 1.2]}, {}, "--unit sfr=log"),
        ({"lum_halpha": [3e-17], "z": [3]}, {}, "lum_halpha=erg/s/cm2"),
        ({"lum_fuv": [1e28]}, {}, "lum_fuv=erg/s/Hz"),
        ({"uv_size": [800]}, {}, "--unit uv_size=pc"),
        ({"r_eff": [0.2]}, {}, "--unit uv_size=kpc or --unit uv_size=arcsec"),
        ({"SFR": [1.5] * 5, "Muv": [-21.7] * 5}, {}, "--unit sfr=log"),
        ({"L_Ha": [2e45] * 5, "Muv": [-19] * 5}, {"units": {"lines": "erg/s"}}, "times the UV continuum"),
        ({"L_Lya": [1e43] * 5, "EW_Lya": [30] * 5, "Muv": [-19] * 5}, {}, "times what the EW"),
        ({"L_Ha": [2.86e42] * 5, "L_Hb": [1e42] * 5}, {}, "--dust-corrected or --not-dust-corrected"),
        ({"Z": [2.2], "zphot": [2.3]}, {}, "--column z=zphot or --column z=Z,zphot"),
        ({"z": [9.0], "z_spec": [2.0]}, {}, "--column z=z_spec"),
        ({"L_UV": [3e42]}, {}, "--unit lum_fuv=erg/s/A or --unit lum_fuv=erg/s"),
        ({"SFR (Msun/yr)": [-0.5, -0.2, -1.1, 0.4, 1.2]}, {}, "--unit sfr=log"),
        ({"mass": [1e9], "mass_err": [0.2]}, {}, "--unit mass_err=dex"),
        ({"ew_lya": [40, 6], "flag": ["", "<"]}, {}, "--limit lya=flag"),
        ({"z": [3], "Ha": [30.0], "Hb": [9.0]}, {}, "^'Ha' has .* 'lines=1e-17 .* same goes for 'Hb'"),
        ({"F_Ha": [3e-17]}, {}, "needs a redshift"),
        ({"sfr": ["high", "low"]}, {}, "holds text such as 'high'"),
        ({"sfr": [3] * u.km}, {}, "cannot be turned into solMass/yr"),
        ({"ew_lya": [40, 6], "upper_limit": [0, 1]}, {}, "--limit lya=upper_limit"),
        ({"ew_lya": [40, 6], "detected": [True, False]}, {}, "--limit lya=detected=false"),
        ({"ew_lya": [-4, -6], "ew_lya_lim": [4, 6]}, {}, "--limit ew_lya=negative"),
        ({"logM": [9], "logM_err": [2e8]}, {}, "--unit mass_err=linear"),
        ({"sfr": [3]}, {"columns": {"sfr": "SFR_100"}}, "no column 'SFR_100'"),
        ({"sfr": [3]}, {"columns": {"muv": "sfr"}}, "Is m_uv meant"),
        ({"sfr": [3]}, {"units": {"mass": "log"}}, "no column to apply to"),
        ({"sfr": [3]}, {"units": {"sfr": "unsigned"}}, "applies only to m_uv"),
        ({"sfr": [3]}, {"columns": {"z": "-4"}}, "cannot be the redshift"),
        ({"sfr": [3], "beta": [1, 2]}, {}, "differ in length"),
    ],
)
def test_stops(table, options, said):
    with pytest.raises(InputError) as refusal:
        read(table, **options)
    assert re.search(said, with_options(str(refusal.value)))


@pytest.mark.parametrize("rows", [300, 1500, 10**6])
def test_a_column_that_starts_late_is_still_judged(rows):
    table = {"beta": np.full(1500, -2.0), "L_Ha": np.where(np.arange(1500) < 1490, np.nan, 42.3)}
    with pytest.raises(InputError, match="'lum_halpha': 'log'"):
        list(iter_galaxies(table, chunk_rows=rows))


@given(st.integers(3, 40), st.sampled_from(["csv", "fits", "h5", "parquet"]))
def test_chunks_change_nothing(tmp_path_factory, rows, extension):
    table = {"logM": [9.0] * 29 + [-99], "EW_lya": ["5"] * 28 + ["<3", "?!"], "pos": np.ones((30, 3))}
    write_table(table, path := tmp_path_factory.mktemp("chunks") / f"t.{extension}")
    whole, chunks = read_galaxies(path), list(iter_galaxies(path, chunk_rows=rows, keep=[]))
    assert [chunk.galaxies.first_row for chunk in chunks] == list(range(0, 30, rows))
    assert chunks[0].table.colnames == ["logM", "EW_lya"]
    assert chunks[-1].mapping == whole.mapping
    for name, values in whole.galaxies.values.items():
        np.testing.assert_equal(np.concatenate([chunk.galaxies.values[name] for chunk in chunks]), values)


def test_sources_in_memory_agree():
    table = {"id": [39627677287583730, None], "Muv": [-20.0, None]}
    frame = pd.DataFrame({"id": pd.array(table["id"], "Int64"), "Muv": table["Muv"]})
    masked = Table(
        {
            "id": np.ma.array([table["id"][0], 0], mask=[0, 1]),
            "Muv": np.ma.array([-20, 7], ">f4", mask=[0, 1]),
        }
    )
    for source in table, frame, frame.set_index("id"), masked, [{"id": table["id"][0], "Muv": -20}, {}]:
        catalog = read_galaxies(source)
        assert catalog.table["id"].tolist() == table["id"]
        np.testing.assert_equal(catalog.galaxies.values["m_uv"], [-20, np.nan])
    assert masked["Muv"].data.data[1] == 7


def test_join_and_extra_columns(tmp_path):
    (other := tmp_path / "more.csv").write_text("ID,age,age_err\nb,-3,1\nc,4,1\n")
    galaxies = read_galaxies({"id": ["a", "b"]}, ColumnOptions(join=other), extra=["age"]).galaxies
    np.testing.assert_equal([galaxies.values["age"], galaxies.errors["age"]], [[np.nan, -3], [np.nan, 1]])


def test_saved_mapping(run, tmp_path):
    (tmp_path / "t.csv").write_text('id,z,M "1500",O32,O32 err,L β\na,0.3,20.5,0.4,0.1,-2\n')
    said = [
        "--column",
        'm_uv=M "1500"',
        "--unit",
        "m_uv=unsigned",
        "--unit",
        "o32=log",
        "--column",
        "beta=L β",
    ]
    first = run("galaxy", "predict", "t.csv", *said, "--save-mapping", "m.toml")
    assert "o32        ← O32 (log; error O32 err)" in first.stderr
    assert run("galaxy", "predict", "t.csv", "--mapping", "m.toml").stdout == first.stdout
    assert (
        run("galaxy", "predict", "t.csv", "--mapping", "m.toml", "--unit", "o32=linear").stdout
        != first.stdout
    )
    for words, cause in [
        (["--save-mapping", "m.toml"], "--overwrite"),
        (["--save-mapping", "t.csv", "--overwrite"], "also an input"),
        (["--mapping", "t.csv"], "not a mapping"),
        (["--unit", "log"], "NAME=UNIT"),
    ]:
        result = run("galaxy", "predict", "t.csv", *words)
        assert (result.exit_code, cause in result.stderr) == (2, True)


def test_limit_flags_that_start_late(tmp_path):
    (path := tmp_path / "t.csv").write_text("ew_lya,ew_lya_limit\n" + "30,\n" * 1200 + "5,<\n")
    assert np.flatnonzero(read(path).upper_limits["ew_lya"]).tolist() == [1200]


@pytest.mark.parametrize(
    "errors", [{"sigma_Muv": 0.2}, {"σ(Muv)": 0.2}, {"Muv_sd": 0.2}, {"Muv_lo": -19.9, "Muv_hi": -20.3}]
)
def test_errors_of_a_magnitude(errors):
    assert read({"Muv": [-20.0], **errors}).errors["m_uv"] == pytest.approx([0.2])


def test_a_line_width_is_no_error():
    assert not read({"L_Ha": [1e42], "L_Ha_sigma": [80.0]}).errors


@pytest.mark.parametrize(("units", "sfr"), [("mag\t[Msun/yr]", 10), ("[mag]\t[Msun/yr]", 1)])
def test_square_brackets_among_bare_units_are_logarithms(tmp_path, units, sfr):
    (path := tmp_path / "t.tsv").write_text(f"MUV\tSFR\n{units}\n-20\t1\n")
    assert read(path).values["sfr"] == [sfr]


def test_one_row_of_a_table():
    table = Table({"id": ["a"], "m_uv": [-20.0]})
    for row in table[0], table.to_pandas().iloc[0]:
        assert read(row).values["m_uv"] == [-20]


@pytest.mark.parametrize("seed", range(40))
def test_our_own_columns_need_no_options(seed):
    """From dwarfs to dusty giants, with any subset of the columns."""
    random = np.random.default_rng(seed)
    mass = 10 ** (random.uniform(4.5, 11.5) + random.uniform(0, 0.3, random.choice([1, 2, 60])))
    sfr, ebv = np.minimum(mass * 10 ** random.uniform(-10.5, -7.5), 900), random.choice([0, 0.2, 1.0])
    fuv, halpha = sfr * 1e40 * 10 ** (-1.8 * ebv), sfr * 2e41 * 10**-ebv
    ew, o32 = random.choice([-120, 0, 3, 600]), 10 ** random.uniform(-1, 2)
    columns = {"z": random.choice([0, 0.03, 13]), "lum_fuv": fuv, "lum_u": fuv / 3, "lum_i": fuv / 10}
    columns |= {"m_uv": 79.9 - 2.5 * np.log10(fuv), "beta": 4.5 * ebv - 3, "lum_lya": ew * fuv, "ew_lya": ew}
    columns |= {"lum_halpha": halpha, "lum_hbeta": halpha / 2.86, "lum_nii": halpha / 300, "o32": o32}
    columns |= {"uv_size": (mass / 1e9) ** 0.3, "v95": 99, "f_cov": 0, "mass": mass, "sfr": sfr, "ebv": ebv}
    table = {name: np.resize(v, mass.size) for name, v in columns.items() if random.random() < 0.6}
    galaxies = read(table | {f"{name}_err": np.abs(values) / 5 for name, values in table.items()})
    np.testing.assert_equal(dict(galaxies.values), table)
    assert not galaxies.flags


@pytest.mark.parametrize(
    ("variable", "unit", "cell", "expected"),
    [("ew_lya", "negated", -30, 30), ("z", "1+z", 7, 6), ("oh", "solar", 0.1, 7.69)],
)
def test_conventions(variable, unit, cell, expected):
    assert read({variable: [cell]}, units={variable: unit}).values[variable] == pytest.approx([expected])


def test_a_zero_beside_a_listed_limit_is_that_limit_where_the_sign_marks_limits():
    table = {"ew_lya": [40, -6, 0], "ew_lya_lim": [5, 6, 2]}
    galaxies = read_galaxies(table, ColumnOptions(limits={"ew_lya": "negative"})).galaxies
    assert galaxies.values["ew_lya"].tolist() == [40, 6, 2]
    assert galaxies.upper_limits["ew_lya"].tolist() == [False, True, True]


def test_a_catalog_keeps_its_conventions_under_further_options(tmp_path):
    (other := tmp_path / "more.csv").write_text("id,f_cov\na,0.25\n")
    options = ColumnOptions(units={"f_cov": "residual"}, join=other)
    catalog = read_galaxies({"id": ["a"], "slope_1550": [-2.0]}, options)
    other.unlink()
    assert read_galaxies(catalog, ColumnOptions()) is catalog
    further = {"beta": "slope_1550"}
    for again in read_galaxies(catalog, further), *iter_galaxies(catalog, further):
        assert again.galaxies.values == {"beta": [-2], "f_cov": [0.75]}
