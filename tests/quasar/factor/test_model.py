"""The factor model on messy, strange and real spectra."""

from pathlib import Path

import numpy as np
import pytest

import lyacast
from lyacast.quasar.factor.train import train_factor_model
from validation import quasar_accuracy
from validation.reference import catalog, load

STORED = Path(__file__).parents[1] / "data" / "default_v1.npz"


@pytest.fixture(scope="module")
def quasar():
    return lyacast.simulate_quasar(seed=1, snr=30)


def rest(spectrum):
    return spectrum.wavelength / (1 + spectrum.z)


def width(spectrum, **options):
    line = lyacast.predict_quasar(spectrum, **options)
    return np.mean(
        (line.interval()[1] / line.flux)[(line.wavelength_rest > 1218) & (line.wavelength_rest < 1250)] - 1
    )


def test_a_clean_quasar_has_no_flags_and_covers_the_line(quasar):
    line = lyacast.predict_quasar(quasar)
    assert line.flags == ()
    assert line.wavelength_rest[0] <= 1170 and line.wavelength_rest[-1] >= 1290


def test_the_band_widens_with_noise_and_gaps_and_narrows_with_the_wing(quasar):
    clean = width(quasar)
    assert width(lyacast.simulate_quasar(seed=1, snr=2)) > 1.1 * clean
    assert width(quasar.replace(ivar=quasar.ivar * (rest(quasar) < 1480))) > 1.1 * clean
    assert width(quasar, red_min=1350) > 1.2 * clean
    assert width(quasar, red_min=1230) < 0.8 * clean


@pytest.mark.parametrize("kms", [-2500, -700, 700, 2500])
def test_a_redshift_error_hardly_moves_the_observed_line(quasar, kms):
    right = lyacast.predict_quasar(quasar)
    wrong = lyacast.predict_quasar(quasar, z=quasar.z + (1 + quasar.z) * kms / 3e5)
    moved = np.interp(right.wavelength, wrong.wavelength, wrong.flux)
    assert np.abs(moved / right.flux - 1)[40:-40].mean() < 0.015
    assert ("doubtful_redshift" in wrong.flags) == (abs(kms) > 2000)


def test_troughs_and_spikes_are_flagged_and_ignored(quasar):
    spoiled = lyacast.predict_quasar(quasar_accuracy.absorbed(quasar, np.random.default_rng(0)))
    assert "bal_like" in spoiled.flags
    np.testing.assert_allclose(spoiled.flux, lyacast.predict_quasar(quasar).flux, rtol=0.06)


@pytest.mark.parametrize(
    ("spoil", "flag"),
    [
        (quasar_accuracy.without_civ, "no_civ"),
        (quasar_accuracy.prism, "low_resolution"),
        (lambda spectrum, rng: lyacast.simulate_quasar(seed=1, snr=1.2), "low_signal"),
        (lambda s, rng: s.replace(flux=s.flux * (1 + 0.3 * np.sin(rest(s) / 9))), "unlike_training"),
    ],
)
def test_flags(quasar, spoil, flag):
    assert flag in lyacast.predict_quasar(spoil(quasar, np.random.default_rng(0))).flags


def star(wavelength, temperature, lines):
    flux = wavelength**-5 / np.expm1(1.44e8 / wavelength / temperature)
    for centre, depth, sigma in lines:
        flux *= 1 - depth * np.exp(-0.5 * ((wavelength - centre) / sigma) ** 2)
    return flux / np.median(flux)


@pytest.mark.parametrize("z", [2.2, 2.5, 3.0, 3.5])
@pytest.mark.parametrize("snr", [2, 30])
@pytest.mark.parametrize("kind", ["zero", "flat", "A star", "white dwarf", "G star"])
def test_stars_and_noise_are_refused(kind, snr, z):
    wavelength, balmer = np.geomspace(3600, 10000, 4400), (6564.6, 4862.7, 4341.7, 4102.9)
    flux = {
        "zero": 0,
        "flat": 1,
        "A star": star(wavelength, 9000, [(centre, 0.6, 15) for centre in balmer]),
        "white dwarf": star(wavelength, 15000, [(centre, 0.45, 45) for centre in balmer]),
        "G star": star(
            wavelength, 5500, [(6564.6, 0.4, 5), (5176, 0.3, 12), (5894, 0.3, 5), (4305, 0.4, 10)]
        ),
    }[kind] + np.random.default_rng(0).normal(0, 1 / snr, wavelength.size)
    with pytest.raises(lyacast.InputError, match=r"No signal|star") as refusal:
        lyacast.predict_quasar(lyacast.Spectrum(wavelength, flux, error=1 / snr, z=z))
    assert refusal.value.kind == ("no_signal" if kind == "zero" else "not_a_quasar")


def test_a_model_stored_in_format_1_predicts_as_it_did():
    rest = np.arange(1262.0, 1990.0)
    lines = sum(h * np.exp(-0.5 * ((rest - c) / 14) ** 2) for c, h in ((1398, 0.3), (1549, 1.0), (1908, 0.4)))
    spectrum = lyacast.Spectrum(rest * 3.5, (rest / 1280) ** -1.5 * (1 + lines), error=0.03, z=2.5)
    line = lyacast.predict_quasar(spectrum, STORED)
    np.testing.assert_allclose(
        [line.flux[[40, 140]], line.interval()[1][[40, 140]]], [[1.125, 2.6244], [1.2144, 2.9054]], rtol=1e-3
    )


def test_too_few_spectra_to_train_on(quasar):
    with pytest.raises(lyacast.InputError, match="at least 40"):
        train_factor_model([quasar] * 5)


@pytest.mark.parametrize("red_min", [1235, 1260])
def test_a_line_does_not_depend_on_the_spectra_beside_it(red_min):
    spectra = [lyacast.simulate_quasar(seed=seed, snr=2 + 10 * seed) for seed in range(20)]
    for spectrum, together in zip(spectra, lyacast.predict_quasars(spectra, red_min=red_min), strict=True):
        alone = lyacast.predict_quasar(spectrum, red_min=red_min)
        np.testing.assert_allclose(alone.interval(), together.interval(), rtol=1e-6)
        assert alone.flags == together.flags


def test_real_quasars_are_not_refused_and_most_bals_are_flagged(reference):
    table = lyacast.predict_quasars([load(row) for row in catalog()]).to_table()
    flagged = np.char.find(table["flags"], "bal_like") >= 0
    assert set(table["status"][catalog()["scored"] == 1]) == {"ok"}
    assert flagged[catalog()["flag"] == "bal"].mean() > 0.7
    assert flagged[catalog()["scored"] == 1].mean() < 0.06
