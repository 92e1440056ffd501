from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lyacast import InputError, predict_quasar, predict_quasars
from lyacast.io.model_file import read_model_file
from lyacast.quasar.network.calibration import fit_band
from lyacast.quasar.network.model import NetworkModel, run_layers
from lyacast.quasar.network.train import Examples, train_network
from lyacast.quasar.properties import half_width
from lyacast.quasar.simulate import simulate_quasar

# Trained on simulated quasars and saved in format 1. Never make it again: users have such files.
VERSION_1 = Path(__file__).parents[1] / "data" / "network_v1.npz"


@pytest.fixture(scope="module")
def quasar():
    return simulate_quasar(seed=3, snr=25)


def rest(spectrum):
    return spectrum.wavelength / (1 + spectrum.z)


def test_a_file_of_format_1_opens_whole():
    model = NetworkModel.from_file(read_model_file(VERSION_1))
    assert model.checksum == "2c98b347060231bbf5bed2ddf79c9a8bbf5f8e8cdfd4eb20b76e0b9a1c193867"
    output = run_layers(model.layers, np.linspace(1.1, 1.3, 450))
    np.testing.assert_allclose(output[[0, 92, 239]], [1.07099, 0.54583, 0.99978], rtol=1e-4)
    assert (model.band.modes.shape, model.band.dof, model.band.noise_gain) == ((20, 240), 20.0, 8.0)
    assert len(model.metadata["trained_on"]) == 170
    assert model.metadata["training"]["settings"]["kind"] == "network"


@pytest.mark.parametrize("lost", ["weights_0", "biases_1", "band_modes"])
def test_an_incomplete_file_is_refused(lost):
    file = read_model_file(VERSION_1)
    arrays = {name: array for name, array in file.arrays.items() if name != lost}
    with pytest.raises(InputError, match="whole network"):
        NetworkModel.from_file(replace(file, arrays=arrays))


@given(red_min=st.floats(1230, 1280))
def test_it_reads_nothing_at_or_below_red_min(quasar, red_min):
    changed = quasar.replace(flux=np.where(rest(quasar) <= red_min, -50 * quasar.flux, quasar.flux))
    lines = [predict_quasar(spectrum, VERSION_1, red_min) for spectrum in (quasar, changed)]
    np.testing.assert_array_equal(lines[0].flux, lines[1].flux)
    np.testing.assert_array_equal(lines[0].error_modes, lines[1].error_modes)


def test_it_reads_only_the_pixels_that_it_reports(quasar):
    line = predict_quasar(quasar, VERSION_1)
    changed = quasar.replace(flux=np.where(line.pixels_read, quasar.flux, 0))
    np.testing.assert_array_equal(predict_quasar(changed, VERSION_1).flux, line.flux)


def test_a_red_min_that_hides_its_anchor_is_refused(quasar):
    with pytest.raises(InputError, match="at most 1280"):
        predict_quasar(quasar, VERSION_1, 1300)


@given(exponent=st.floats(-10, 25))
def test_it_scales_with_the_flux(quasar, exponent):
    scale = 10**exponent
    scaled = quasar.replace(flux=scale * quasar.flux, ivar=quasar.ivar / scale**2)
    expected = scale * np.array(predict_quasar(quasar, VERSION_1).interval())
    np.testing.assert_allclose(predict_quasar(scaled, VERSION_1).interval(), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("gap", "window"),
    [((0, 1300), "continuum"), ((1380, 1430), "Si IV"), ((1520, 1580), "C IV"), ((1700, 9000), "C III")],
)
def test_a_spectrum_without_a_window_is_refused_alone(quasar, gap, window):
    holed = quasar.replace(ivar=np.where((rest(quasar) > gap[0]) & (rest(quasar) < gap[1]), 0, quasar.ivar))
    status = predict_quasars([holed, quasar], VERSION_1).columns()["status"]
    assert window in status[0]
    assert status[1] == "ok"


def test_doubtful_spectra_are_flagged(quasar):
    def flags(**changes):
        return predict_quasar(quasar.replace(**changes), VERSION_1).flags

    assert flags() == ()
    assert flags(ivar=np.where(rest(quasar) > 1955, 0, quasar.ivar)) == ("gaps",)
    assert flags(ivar=quasar.ivar / 100) == ("low_signal",)
    # A dip between the anchors takes C IV below their power law.
    assert "unlike_training" in flags(
        flux=quasar.flux / (1 + 2 * np.exp(-(((rest(quasar) - 1550) / 150) ** 2)))
    )
    with pytest.raises(InputError, match="No quasar emission lines"):
        flags(flux=1e-16 * (rest(quasar) / 1300) ** -3)
    troughs = (rest(quasar) > 1505) & (rest(quasar) < 1545) & (rest(quasar) % 10 < 6.5)
    assert "bal_like" in flags(flux=np.where(troughs, 0.2, 1) * quasar.flux)


def test_pure_noise_is_never_predicted_without_a_flag(quasar):
    rng = np.random.default_rng(0)
    noises = [quasar.replace(flux=rng.normal(0, quasar.ivar**-0.5)) for _ in range(20)]
    columns = predict_quasars(noises, VERSION_1).columns()
    assert ((columns["status"] != "ok") | (columns["flags"] != "")).all()


def test_a_redshift_error_widens_the_flanks_of_the_line(quasar):
    sure, unsure = (predict_quasar(quasar, VERSION_1, z_err=z_err) for z_err in (None, 0.02))
    widening = np.ptp(unsure.interval(), axis=0) / np.ptp(sure.interval(), axis=0)
    assert widening.min() > 0.999
    assert widening[np.abs(sure.wavelength_rest - 1216) < 12].max() > 1.3


def test_the_band_covers_new_residuals_at_every_noise():
    rng = np.random.default_rng(0)
    noise = rng.uniform(0, 0.3, 3000)
    shapes = 0.05 * np.cos(np.arange(6)[:, None] * np.linspace(0, np.pi, 240))
    tails = np.sqrt(5 / rng.chisquare(5, 3000))
    residuals = rng.normal(size=(3000, 6)) @ shapes * (tails * np.hypot(1, 6 * noise))[:, None]
    seen = residuals[:1000].copy()
    seen[::2, :90] = np.nan
    band = fit_band(seen, noise[:1000])

    scale = np.linalg.norm(band.error_modes(noise[1000:]), axis=1)
    for level, slack in ((0.68, 0.035), (0.95, 0.02)):
        inside = np.abs(residuals[1000:]) < half_width(level, band.dof) * scale
        for part in (noise[1000:] < 0.15, noise[1000:] > 0.15):
            assert inside[part].mean() == pytest.approx(level, abs=slack)
    unit, true = band.modes / np.linalg.norm(band.modes, axis=0), shapes / np.linalg.norm(shapes, axis=0)
    np.testing.assert_allclose(unit.T @ unit, true.T @ true, atol=0.2)


def test_no_band_is_made_up_where_nothing_was_measured():
    residuals = np.random.default_rng(0).normal(size=(50, 240))
    residuals[3:, :90] = np.nan
    with pytest.raises(InputError, match=r"1170–1214\.5"):
        fit_band(residuals, np.zeros(50))


def linear_examples(count, seed):
    strength = np.random.default_rng(seed).uniform(0, 1, (count, 1)).astype("f4")
    features, targets = 1 + strength * np.ones(450, "f4"), 1 + 2 * strength * np.ones(240, "f4")
    return Examples(features, targets, np.zeros(count), list(range(count)))


def test_missing_targets_do_not_bias_the_fit():
    training, validation = linear_examples(300, 0), linear_examples(50, 1)
    training.targets[np.arange(300) % 3 > 0, :90] = np.nan
    model = train_network(training, validation, hidden=[30], epochs=60)
    assert np.abs(validation.residuals(model.layers))[:, :90].mean() < 0.02


def test_training_stops_early_and_keeps_its_best_epoch():
    training, validation = linear_examples(100, 0), linear_examples(50, 1)
    validation = replace(validation, targets=4 - validation.targets)  # so that learning only harms
    model = train_network(training, validation, hidden=[10], patience=3)
    losses = np.array(model.metadata["losses"])[:, 1]
    assert len(losses) == model.metadata["best_epoch"] + 3
    error = run_layers(model.layers, validation.features) - validation.targets
    assert np.mean(error**2) == pytest.approx(losses.min())


def test_ctrl_c_ends_the_training(monkeypatch):
    from sklearn.neural_network import MLPRegressor

    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(MLPRegressor, "_backprop", interrupt)
    with pytest.raises(KeyboardInterrupt):
        train_network(linear_examples(20, 0), linear_examples(20, 1), hidden=[2], epochs=2)
