"""Which names and columns are taken for a redshift."""

import numpy as np
import pytest

from lyacast.io.redshift_columns import (
    RedshiftKind,
    is_redshift,
    possible_redshift_columns,
    redshift_cards,
    redshift_columns,
    redshift_kind,
)

NAMES = {
    RedshiftKind.SYSTEMIC: r"Z_SYS zsys z_systemic z_[CII] z_CO z_OIII $z_{\rm{sys}}$",
    RedshiftKind.SPECTROSCOPIC: "Z_QSO zem zem_Adopt z_spec zsp specz spec-z z(spec) Spectroscopic_redshift",
    RedshiftKind.PLAIN: "z Redshift zred z_best best.universe.redshift Z_VI Z_PCA Z_DR16Q z_MgII z_Hα zHelio",
    RedshiftKind.LYA: "z_lya zLyα z_Lyman_alpha",
    RedshiftKind.PHOTOMETRIC: "z_peak z_phot zph zp z_a z_m1 z_m2 z_ml z500 z_50 redshift_50 input_redshift "
    "bayes.universe.redshift lp_zBEST lp_zPDF ez_z_phot EAZY_z_a redshift_beagle_mean zred_p50 photo-z",
}
OTHERS = (
    "z_err ZERR e_z e_zphot dz Δz σ_z z+ z- q_z f_zspec z_flag ZWARN Z_CONF z_phot_chi2 z_phot_risk z160 "
    "z840 redshift_16 redshift_84 lp_zPDF_l68 z_min z_max z_hi bayes.universe.redshift_err z_abs Z_DLA zform "
    "Z_gas Zstar Z* Z/Z☉ logZ logzsol [Z/H] zmag z_mag mag_z FLUX_Z z' i-z 1+z size SOURCE_Z "
    "zq zspec_source z_src use_zspec"
)


def columns(table, **options):
    return redshift_columns(table, lambda name: np.array(table[name], float, ndmin=1), **options)


@pytest.mark.parametrize("kind", NAMES)
def test_names_have_their_kind_in_any_case(kind):
    names = [form for name in NAMES[kind].split() for form in (name, name.upper(), name.lower())]
    assert [name for name in names if redshift_kind(name) != kind] == []


def test_errors_flags_percentiles_absorbers_metallicities_and_magnitudes_are_no_redshifts():
    assert [name for name in OTHERS.split() if redshift_kind(name) is not None] == []


@pytest.mark.parametrize(
    "best_first",
    [
        "z_sys z_spec z z_phot",
        "Z_QSO Z",
        "Z Z_VI Z_PCA Z_MGII Z_CIV",
        "zem_Adopt zem_SDSS",
        "z_spec z_peak z_m2 z_a",
        "redshift_50 input_redshift",
        "z_lya z_phot",
    ],
)
def test_columns_come_best_first_whatever_their_order(best_first):
    names = best_first.split()
    assert redshift_columns(names) == redshift_columns(names[::-1]) == names


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ({"Muv": -20, "Z": [0.05, 0.2]}, []),
        ({"Muv": -20, "Z": [7.6, 8.2]}, []),
        ({"Muv": -20, "Z_50": 0.3}, []),
        ({"Muv": -20, "Z": [0.2, 6.1]}, ["Z"]),
        ({"Muv": -20, "z": [0.05, 0.2]}, ["z"]),
        ({"MUV": -20, "Z": [0.05, 0.2]}, []),
        ({"Muv": -20, "Z_PEAK": [7.1, 8.2]}, ["Z_PEAK"]),
        ({"Muv": -20, "Z": 0.05, "ZWARN": 0}, ["Z"]),
        ({"z": 5.0, "Z": 4.0}, ["z"]),
        ({"z_peak": 5.7, "Z": 0.05}, ["z_peak"]),
        ({"Z_PEAK": 5.7, "Z": 0.05}, ["Z_PEAK"]),
        ({"zspec": 5.7, "Z_neb": 0.05}, ["zspec"]),
        ({"zspec": 5.7, "z_neb": 0.05}, ["zspec"]),
        ({"ZSPEC": 5.7, "Z_NEB": 0.05}, ["ZSPEC"]),
        ({"MUV": -20, "Z_NEB": 0.05}, []),
        ({"z_neb": 2.3, "z_lya": 2.31}, ["z_neb", "z_lya"]),
        ({"z": [17.8, 99], "zspec": 2.5}, ["zspec"]),
        ({"zp": 25.0}, []),
        ({"z": 14.3}, ["z"]),
        ({"sdss_r": 1.1, "sdss_i": 1.2, "sdss_z": 1.3}, []),
        ({"r": 21, "i": 21, "z": 2.5}, ["z"]),
        ({"x": 1, "y": 2, "z": 3}, []),
        ({"redshift": 6, "z": 3}, ["redshift"]),
    ],
)
def test_a_doubtful_name_is_judged_by_its_neighbours_and_values(table, expected):
    assert columns(table) == expected


def test_quasars_have_no_metallicity_but_do_have_absorbers_and_bright_magnitudes():
    assert columns({"name": 1, "Z": 2.5, "z_a": 2.1}, quasars=True) == ["Z"]
    assert columns({"z": 14.3}, quasars=True) == []


def test_a_header_describes_the_instrument_too():
    assert redshift_cards(["ZP", "ZD", "OBS_Z", "ZMEAN", "Z", "ZIMAGE", "Z_QSO"]) == ["Z_QSO", "Z"]


def test_a_question_offers_only_columns_that_could_be_the_redshift():
    table = {"z_mine": 6, "Z": 0.1, "z_mine_err": 0.1, "zmag": 19, "z_auto": 24, "size": 1, "Z_gas": 0.2}
    assert possible_redshift_columns(table, lambda name: np.array([table[name]], float)) == ["Z", "z_mine"]


def test_placeholders_are_no_redshifts():
    values = np.array([0, -1, -99, 99, 9.999, np.nan, 0.003, 9.99])
    assert values[is_redshift(values)].tolist() == [0.003, 9.99]
