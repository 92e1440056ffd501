from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table, vstack

from lyacast import InputError, fit_damping_wing, read_spectrum
from lyacast.inference.absorbers.wing.combine import combine_damping_wings
from lyacast.inference.absorbers.wing.result import WingStatus
from lyacast.io.tables.write import write_table
from lyacast.physics.constants import C_KMS, LYA_WAVELENGTH
from lyacast.physics.igm import damping_wing_depth
from lyacast.physics.voigt import voigt_depth
from lyacast.quasar.simulate import simulate_quasar

Z, Z_EDGE = 7.5, 7.48


def quasar(x_hi, seed=1, depth=None):
    clear = simulate_quasar(z=2.0, snr=1e4, seed=seed)
    wavelength = clear.wavelength / 3 * (1 + Z)
    depth = depth(wavelength) if depth else damping_wing_depth(wavelength, Z_EDGE, 6, x_hi)
    error = np.full(wavelength.size, 5e-18)
    flux = clear.flux * np.exp(-depth) + error * np.random.default_rng(seed).standard_normal(error.size)
    return clear.replace(wavelength=wavelength, flux=flux, ivar=error**-2, z=Z, z_err=0.003)


@pytest.fixture(scope="module")
def neutral():
    return [fit_damping_wing(quasar(0.7, seed)) for seed in range(4)]


def test_recovers_the_fraction_depth_and_zone(neutral):
    depth = damping_wing_depth(LYA_WAVELENGTH * (1 + Z) * np.exp(2000 / C_KMS), Z_EDGE, 6, 0.7)
    assert np.mean([fit.x_hi.median for fit in neutral]) == pytest.approx(0.7, abs=0.15)
    assert np.mean([fit.optical_depth.median for fit in neutral]) == pytest.approx(depth, rel=0.25)
    assert np.median([fit.zone_radius.median for fit in neutral]) == pytest.approx(0.75, abs=0.25)
    assert all(fit.converged for fit in neutral)


def test_a_thin_igm_is_not_a_detection():
    fit = fit_damping_wing(quasar(0.02))
    assert fit.status == "no_detection"
    assert fit.x_hi.median < 0.25


def test_states_its_assumptions(neutral):
    assert "uniform gas down to z = 6" in neutral[0].summary()
    assert "106 km/s" in neutral[0].to_table()["assumptions"][0]
    assert len(neutral[0].plot().axes) == 4


@pytest.mark.parametrize("igm", ["uniform", "patchy"])
def test_a_transmitting_forest_has_no_neutral_igm(igm):
    fit = fit_damping_wing(simulate_quasar(z=4.5, seed=2), igm=igm)
    assert fit.x_hi.median < 0.1
    assert fit.status == ("ionised" if igm == "uniform" else "no_detection")


def test_patchiness_weakens_the_constraint(neutral):
    patchy = fit_damping_wing(quasar(0.7, 1), igm="patchy")
    assert patchy.x_hi.samples.std() > neutral[1].x_hi.samples.std()
    assert patchy.optical_depth.median == pytest.approx(neutral[1].optical_depth.median, abs=0.08)


def test_a_users_curves_set_what_x_hi_means(neutral):
    # In this table the same wing belongs to half the neutral fraction.
    velocity = np.arange(-4000, 12_000, 50.0)
    x_hi, edge = (
        grid.reshape(-1, 1) for grid in np.meshgrid(np.linspace(0.01, 0.5, 25), np.linspace(7.46, 7.49, 16))
    )
    depth = damping_wing_depth(LYA_WAVELENGTH * (1 + Z) * np.exp(velocity / C_KMS), edge, 6, 2 * x_hi)
    table = {
        "x_hi": x_hi[:, 0],
        "velocity": np.tile(velocity, (x_hi.size, 1)),
        "transmission": np.exp(-depth),
    }
    fit = fit_damping_wing(quasar(0.7, 1), igm=table)
    assert fit.x_hi.median == pytest.approx(neutral[1].x_hi.median / 2, abs=0.06)
    assert fit.zone_radius is None
    assert fit.igm.startswith("table")


def test_names_a_dla_that_explains_the_wing():
    def dla(wavelength):
        return voigt_depth(wavelength, 7.49, 21.2) + 50 * (wavelength < LYA_WAVELENGTH * 8.49)

    fit = fit_damping_wing(quasar(0, depth=dla))
    assert "dla_explains_wing" in fit.flags
    assert fit.dla.log_nhi.median == pytest.approx(21.2, abs=0.25)


def test_combining_narrows_the_posterior(neutral):
    assert combine_damping_wings(neutral).x_hi.median == pytest.approx(0.7, abs=0.15)
    shares = np.exp(-0.5 * ((np.arange(0.05, 1, 0.1) - 0.4) / 0.2) ** 2)
    combined = combine_damping_wings([replace(fit, x_hi_shares=shares / shares.sum()) for fit in neutral])
    assert combined.x_hi.interval() == pytest.approx((0.3, 0.5), abs=0.01)
    assert combined.to_table()["quasars"][0] == 4
    assert combined.plot().axes


def test_combining_one_changes_nothing(neutral):
    assert combine_damping_wings(neutral[:1]).x_hi.interval() == pytest.approx(
        neutral[0].x_hi.interval(), abs=0.03
    )


def test_combining_leaves_out_doubtful_fits_and_refuses_unlike_ones(neutral):
    doubtful = [replace(neutral[0], status=WingStatus.DLA), replace(neutral[1], flags=("not_converged",))]
    assert len(combine_damping_wings(doubtful + neutral[2:]).left_out) == 2
    for fits, message in [
        (doubtful, "No fit"),
        ([neutral[0], neutral[0]], "appears 2 times"),
        ([neutral[0], replace(neutral[1], igm="patchy")], "different IGM models"),
    ]:
        with pytest.raises(InputError, match=message):
            combine_damping_wings(fits)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"igm": "clumpy"}, "not uniform, patchy"),
        ({"zone": (5, 1)}, "zone's radius"),
        ({"velocity": -100}, "redward"),
        ({"z_end": 8}, "below the quasar"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        fit_damping_wing(quasar(0.5), **options)


def test_j1342_agrees_with_published_fractions(reference):
    fit = fit_damping_wing(read_spectrum(reference / "quasars" / "spectra" / "J1342+0928.fits"))
    assert fit.x_hi.median == pytest.approx(0.58, abs=0.23)
    assert fit.x_hi.samples.std() > 0.18  # no published method does much better on one spectrum


@pytest.mark.parametrize("extension", ["csv", "tsv", "ecsv", "fits", "vot", "h5", "parquet"])
def test_combining_from_a_file_in_which_no_fit_has_a_flag(neutral, extension, tmp_path):
    fits = [replace(fit, flags=()) for fit in neutral]
    write_table(vstack([fit.to_table() for fit in fits]), tmp_path / f"wings.{extension}")
    combined = combine_damping_wings(tmp_path / f"wings.{extension}")
    assert combined.flags == ()
    assert combined.x_hi.median == pytest.approx(combine_damping_wings(fits).x_hi.median)


@pytest.mark.parametrize("blank", [np.nan, np.ma.masked], ids=["nan", "masked"])
@pytest.mark.parametrize("column", ["z", "p_x_hi_30", "log_bayes_ionised"])
def test_combining_refuses_a_blank_number_unless_its_fit_failed(neutral, column, blank):
    table = Table(vstack([fit.to_table() for fit in neutral]), masked=True)
    table[column][1] = blank
    with pytest.raises(InputError, match=f"no {column} for simulated-1"):
        combine_damping_wings(table)
    table["outcome"][1] = np.ma.masked
    assert combine_damping_wings(table).left_out == (("simulated-1", "the fit failed"),)


def test_the_status_reaches_a_table_as_plain_text(neutral):
    assert {type(cell) for cell in neutral[0].row().values()} == {float, str}
