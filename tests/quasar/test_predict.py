"""What every quasar model promises."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import lyacast
from lyacast import InputError, Refusal
from lyacast.quasar.properties import half_width

DATA = Path(__file__).parent / "data"
MODELS = ["default", DATA / "network_v1.npz"]


@pytest.fixture(scope="module")
def quasar():
    return lyacast.simulate_quasar(seed=1)


def rest(spectrum):
    return spectrum.wavelength / (1 + spectrum.z)


@pytest.mark.parametrize("model", MODELS)
@given(red_min=st.floats(1230, 1280), junk=st.floats(-1e6, 1e6))
def test_nothing_at_or_below_red_min_is_read(quasar, model, red_min, junk):
    blue = rest(quasar) <= red_min
    changed = quasar.replace(flux=np.where(blue, junk, quasar.flux), ivar=np.where(blue, 1, quasar.ivar))
    before, after = (lyacast.predict_quasar(s, model, red_min) for s in (quasar, changed))
    assert np.array_equal(before.flux, after.flux)
    assert np.array_equal(before.error_modes, after.error_modes)


@pytest.mark.parametrize("model", MODELS)
@given(power=st.floats(-8, 40))
def test_scaling_the_flux_scales_the_prediction(quasar, model, power):
    scale = 10**power
    scaled = quasar.replace(flux=quasar.flux * scale, ivar=quasar.ivar / scale**2)
    before, after = (lyacast.predict_quasar(s, model) for s in (quasar, scaled))
    np.testing.assert_allclose(after.interval(), scale * np.array(before.interval()), rtol=1e-5)
    assert after.properties()["ew"] == pytest.approx(before.properties()["ew"], rel=1e-4)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("level", [0.68, 0.95])
def test_samples_fill_the_band_and_are_correlated(quasar, model, level):
    line = lyacast.predict_quasar(quasar, model)
    draws, (low, high) = line.sample(4000, seed=1), line.interval(level)
    assert draws.shape == (4000, line.wavelength_rest.size)
    assert ((draws > low) & (draws < high)).mean() == pytest.approx(level, abs=0.015)
    assert np.corrcoef(np.log(draws[:, 120:122]).T)[0, 1] > 0.9
    assert np.array_equal(draws, line.sample(4000, seed=1))


@pytest.mark.parametrize("dof", [3, 5, 20])
@pytest.mark.parametrize("level", [0.1, 0.68, 0.997])
def test_half_width_is_students(dof, level):
    assert half_width(level, dof) == pytest.approx(stats.t.ppf(0.5 + level / 2, dof), rel=1e-5)


def test_properties_agree_with_measuring_the_samples(quasar):
    line = lyacast.predict_quasar(quasar)
    wavelength, draws = line.wavelength_rest, line.sample(3000)
    ends = [wavelength < 1158, wavelength > 1282]
    x, y = ([np.log(values[..., end]).mean(axis=-1) for end in ends] for values in (wavelength, draws))
    continuum = np.exp(y[0][:, None] + np.outer((y[1] - y[0]) / (x[1] - x[0]), np.log(wavelength) - x[0]))
    inside = (wavelength >= 1170) & (wavelength <= 1255)
    measured = {
        "ew": np.trapezoid((draws / continuum - 1)[:, inside], wavelength[inside]),
        "line_flux": np.trapezoid((draws - continuum)[:, inside], line.wavelength[inside]),
    }
    found = line.properties()
    for name, values in measured.items():
        ours = [found[name + suffix] for suffix in ("_p16", "", "_p84")]
        np.testing.assert_allclose(ours, np.percentile(values, [16, 50, 84]), rtol=0.04)
    peaks = 299792.458 * (wavelength[draws.argmax(axis=1)] / 1215.67 - 1)
    assert found["peak_velocity"] == pytest.approx(np.median(peaks), abs=130)


def test_luminosity_needs_a_known_flux_unit(quasar):
    from astropy.cosmology import Planck18

    found = lyacast.predict_quasar(quasar).properties()
    area = 4 * np.pi * Planck18.luminosity_distance(quasar.z).cgs.value ** 2
    assert found["luminosity"] == pytest.approx(found["line_flux"] * area, rel=1e-3)
    assert np.isnan(lyacast.predict_quasar(quasar.replace(calibrated=False)).properties()["luminosity"])


@pytest.mark.parametrize("model", MODELS)
def test_a_refused_spectrum_costs_no_other(quasar, model):
    blue_only = quasar.replace(ivar=quasar.ivar * (rest(quasar) < 1270))
    lines = lyacast.predict_quasars([quasar.replace(z=None), quasar, blue_only], model)
    table = lines.to_table()
    np.testing.assert_allclose(lines[1].flux, lyacast.predict_quasar(quasar, model).flux, rtol=1e-6)
    assert np.isnan(table["flux"][[0, 2]]).all() and np.isnan(lines.forecast.log_flux[[0, 2]]).all()
    for row, cause, kind in ((0, "No redshift", Refusal.NO_REDSHIFT), (2, "masked", Refusal.NO_COVERAGE)):
        assert cause in table["status"][row]
        assert (lines[row].status, lines[row].kind) == (table["status"][row], kind)
        with pytest.raises(InputError, match=cause) as refusal:
            lyacast.predict_quasar(lines.spectra[row], model)
        assert refusal.value.kind is kind


@pytest.fixture(scope="module")
def mixed():
    """Five lines, of which the second and fifth are refused and the fourth is flagged."""
    spectra = [lyacast.simulate_quasar(seed=seed, snr=1.2 if seed == 3 else 15) for seed in range(5)]
    spectra[1], spectra[4] = spectra[1].replace(z=None), spectra[4].replace(flux=0 * spectra[4].flux)
    return lyacast.predict_quasars(spectra)


def test_a_loop_reaches_every_spectrum_in_order(mixed):
    assert [line.spectrum for line in mixed] == mixed.spectra
    assert [line.status == "ok" for line in mixed] == [True, False, True, True, False]
    assert [line.status for line in reversed(mixed)] == list(mixed.to_table()["status"][::-1])
    assert mixed[-1].kind is Refusal.NO_SIGNAL
    with pytest.raises(IndexError):
        mixed[5]


@pytest.mark.parametrize("rows", [np.s_[1:], np.s_[::-1], np.s_[1::2], np.s_[-2:99], np.s_[3:3]])
def test_a_slice_keeps_each_row_with_its_numbers_flags_and_refusal(mixed, rows):
    whole, part = mixed.columns(), mixed[rows].columns()
    assert "low_signal" in whole["flags"][3]
    for name in ("id", "status", "flags", "flux", "flux_p84"):
        np.testing.assert_array_equal(part[name], whole[name][rows])


def test_a_refused_entry_raises_when_it_is_used_as_a_prediction(mixed):
    refused = pickle.loads(pickle.dumps(mixed[1]))
    for name in {name for name in dir(mixed[0]) if name[0] != "_"} - {"spectrum", "status"}:
        with pytest.raises(InputError, match="simulated-1: No redshift") as refusal:
            getattr(refused, name)
        assert refusal.value.kind is Refusal.NO_REDSHIFT
    assert "No redshift" in repr(refused) and not hasattr(refused, "_repr_html_")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"red_min": 1200}, "1230 to 1350"),
        ({"model": "defualt"}, "No model"),
        ({"model": __file__}, "not a lyacast model"),
    ],
)
def test_bad_settings_are_named(quasar, options, cause):
    with pytest.raises(InputError, match=cause):
        lyacast.predict_quasar(quasar, **options)


@pytest.mark.parametrize("name", [r"$\bad{ 50% _x", "a\nb"])
def test_figures_take_any_name(quasar, name, tmp_path):
    lines = lyacast.predict_quasars([quasar.replace(name=name), quasar.replace(z=None)])
    figure = lines[0].plot()
    figure.savefig(tmp_path / "one.png", dpi=40)
    assert name[-1] in figure.axes[0].get_title()
    assert len(lines.plot().axes[0].lines) == 2


@pytest.mark.parametrize("options", [{"snr": 0}, {"snr": np.nan}, {"z": -2}])
def test_an_impossible_quasar_is_not_simulated(options):
    with pytest.raises(InputError, match="must be"):
        lyacast.simulate_quasar(**options)
