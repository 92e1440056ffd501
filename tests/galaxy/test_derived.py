import astropy.units as u
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lyacast import ColumnOptions, derive_quantities, predict_galaxies
from lyacast.galaxy import derived
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.runnholm2020.tables import green_peas, lars
from lyacast.galaxy.variables import NEBULAR_LINES
from lyacast.physics.dust import dust_transmission


def galaxies(errors=None, limits=None, **values):
    def arrays(columns, kind):
        return {name: np.array(column, kind) for name, column in (columns or {}).items()}

    size = len(next(iter(values.values())))
    return Galaxies(size, arrays(values, float), arrays(errors, float), arrays(limits, bool))


def test_the_lines_alone_give_table_3():
    printed = lars().galaxies
    lines = galaxies(**{name: printed.values[name] for name in NEBULAR_LINES})
    ours = derived.complete(lines).values
    for name, logged, tolerance in [
        ("ebv", 0, 0.002),
        ("oh", 0, 0.0025),
        ("sfr", 1, 0.004),
        ("o32", 1, 0.002),
    ]:
        difference = (
            np.log10(ours[name] / printed.values[name]) if logged else ours[name] - printed.values[name]
        )
        assert np.sqrt(np.mean(difference**2)) < tolerance, name


def test_magnitudes_and_luminosities_agree_with_astropy():
    flux = (-20 * u.ABmag).to("erg/(s cm2 AA)", u.spectral_density(1500 * u.AA))
    assert derived.fuv_from_m_uv(-20) == pytest.approx(
        (4 * np.pi * (10 * u.pc) ** 2 * flux).to_value("erg/(s AA)")
    )


@given(st.floats(-25, -10), st.floats(0, 2))
def test_conversions_undo_each_other(m_uv, ebv):
    assert derived.m_uv_from_fuv(derived.fuv_from_m_uv(m_uv)) == pytest.approx(m_uv)
    halpha = 2.86 * dust_transmission("lum_halpha", ebv)
    assert derived.balmer_ebv(halpha, dust_transmission("lum_hbeta", ebv)) == pytest.approx(ebv, abs=1e-12)


def test_scaling_to_the_aperture_keeps_line_ratios():
    assert derived.scale_to_aperture([2.0, 6.0], halpha_fibre=4, halpha_aperture=10) == pytest.approx([5, 15])


def test_impossible_inputs_give_nan():
    masked = np.ma.array([1e40, 1e40, -1.0, 0.0], mask=[0, 1, 0, 0])
    assert np.isnan(derived.m_uv_from_fuv(masked)).tolist() == [False, True, True, True]


def test_complete_fills_blanks_only_and_leaves_its_input_alone():
    given_ = galaxies(sfr=[7, np.nan, np.nan], lum_halpha=[1e42, 1e42, np.nan], ebv=[0, 0, 0])
    assert derived.complete(given_).values["sfr"] == pytest.approx([7, 5.5, np.nan], nan_ok=True)
    assert np.isnan(given_.values["sfr"][1])


def test_errors_match_a_simulation():
    values = {"lum_oiii": 5e41, "lum_hbeta": 1e41, "lum_nii": 2e40, "lum_halpha": 4e41}
    ours = derived.complete(
        galaxies(
            {name: [0.03 * value] for name, value in values.items()}, **{n: [v] for n, v in values.items()}
        )
    )
    generator = np.random.default_rng(0)
    drawn = derived.complete(
        galaxies(**{n: generator.normal(v, 0.03 * v, 20_000) for n, v in values.items()})
    )
    for name in ("ebv", "oh", "sfr"):
        assert ours.errors[name][0] == pytest.approx(drawn.values[name].std(), rel=0.05), name


def test_no_dust_still_has_an_error():
    ours = derived.complete(galaxies({"lum_hbeta": [1e40]}, lum_halpha=[2.8e41], lum_hbeta=[1e41]))
    assert ours.values["ebv"][0] == 0
    assert 0.05 < ours.errors["ebv"][0] < 0.15


def test_a_limit_stays_a_limit_or_gives_nothing():
    ours = derived.complete(
        galaxies(None, {"lum_lya": [1, 0, 0], "lum_fuv": [0, 0, 1]}, lum_lya=[1e42] * 3, lum_fuv=[1e40] * 3)
    )
    assert ours.values["ew_fuv"] == pytest.approx([100, 100, np.nan], nan_ok=True)
    assert ours.upper_limits["ew_lya"].tolist() == [True, False, False]
    assert np.isnan(ours.values["m_uv"][2])


def test_table_8_has_other_conventions_than_lars():
    peas, local = (derive_quantities(sample().table).galaxies.values for sample in (green_peas, lars))
    assert np.corrcoef(peas["f_cov"], np.log10(peas["ew_fuv"]))[0, 1] == pytest.approx(0.56, abs=0.01)
    assert peas["ew_lya"] == pytest.approx(peas["ew_fuv"])
    detected = local["lum_lya"] >= lars().galaxies.errors["lum_lya"]
    trend = np.corrcoef(local["f_cov"][detected], np.log10(local["ew_fuv"][detected]))[0, 1]
    assert trend == pytest.approx(-0.30, abs=0.01)
    ratios = peas["lum_halpha"] / peas["lum_hbeta"]
    assert (ratios.min(), ratios.max()) == pytest.approx((2.74, 2.91), abs=0.01)


CORRECTED = {"lum_halpha": 1e42, "lum_hbeta": 1e42 / 2.86, "lum_oiii": 2e42, "lum_oii": 5e41, "lum_nii": 2e40}


@given(st.floats(-0.1, 2), st.sampled_from([None, "lum_halpha", "lum_hbeta"]))
def test_what_corrected_lines_give_does_not_depend_on_the_dust(ebv, absent):
    table = {name: [value] * 3 for name, value in CORRECTED.items() if name != absent}
    table |= {"lum_lya": [8.7e41] * 3, "ebv": [0, ebv, np.nan]}
    values = derive_quantities(table, columns=ColumnOptions(dust_corrected=True)).galaxies.values
    oh = derived.oxygen_abundance(2e42, 1e42 / 2.86, 2e40, 1e42)
    for name, expected in {"sfr": 5.5, "fesc_lya": 0.1, "o32": 4, "oh": oh}.items():
        assert values[name] == pytest.approx([expected] * 3), name
    assert derived.balmer_ebv(values["lum_halpha"], values["lum_hbeta"])[1] == pytest.approx(max(ebv, 0))


@pytest.mark.parametrize("ebv", [0, 0.3, 0.6])
def test_the_default_relation_takes_corrected_halpha_for_the_intrinsic_one(ebv):
    table = {"z": [0], "m_uv": [-19.0], "ebv": [ebv], **{name: [value] for name, value in CORRECTED.items()}}
    luminosity, fesc = (
        predict_galaxies(table, target, columns=ColumnOptions(dust_corrected=True)).columns[-4][0]
        for target in ("luminosity", "fesc")
    )
    # The relation draws E(B−V) a little towards its training galaxies'. Two curves would cost 0.32 × E(B−V).
    assert luminosity - fesc == pytest.approx(np.log10(8.7e42), abs=0.01 + 0.1 * ebv)
