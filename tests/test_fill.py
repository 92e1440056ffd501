"""Runs of one value, which stand in for missing data."""

import astropy.units as u
import numpy as np
import pytest
from scipy.interpolate import CubicSpline

from lyacast.fill import without_fill
from lyacast.spectrum import Spectrum

WAVELENGTH = np.linspace(4000, 7000, 3000)
ALL = np.ones(WAVELENGTH.size, bool)


def noisy(seed=0, level=10.0):
    return np.random.default_rng(seed).normal(level, 1, WAVELENGTH.size)


@pytest.mark.parametrize("noise", [{"error": 1.0}, {}])
@pytest.mark.parametrize("unit", [1, u.uJy])
@pytest.mark.parametrize("value", [0.0, 1.0, -7.5, 1e-30, 10.0])
def test_runs_of_any_value_and_length_are_masked(value, unit, noise):
    flux, filled = noisy(), np.r_[0:700, 1000:1003, 2000:2040, 2990:3000]
    flux[filled] = value
    assert np.flatnonzero(Spectrum(WAVELENGTH, flux * unit, **noise).ivar == 0).tolist() == filled.tolist()


def test_a_run_is_seen_across_bad_pixels():
    flux = noisy()
    flux[100:120], flux[101:120:2] = 0, np.nan
    assert np.flatnonzero(Spectrum(WAVELENGTH, flux, error=1).ivar == 0).tolist() == list(range(100, 120))


def test_where_zeros_fill_gaps_they_fill_single_pixels_too():
    flux, filled = noisy(), np.r_[10:600:30, 700:702, 800:805, 900:940]
    flux[filled] = 0
    assert np.flatnonzero(~without_fill(flux, ALL)).tolist() == filled.tolist()


def test_the_order_of_the_pixels_changes_nothing():
    flux, order = np.where(WAVELENGTH < 5000, 0, noisy()), np.random.default_rng(0).permutation(3000)
    assert (Spectrum(WAVELENGTH[order], flux[order], error=1).ivar == (WAVELENGTH >= 5000)).all()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda flux, gap: CubicSpline(WAVELENGTH, np.where(gap, 0, flux))(WAVELENGTH + 0.4),
        lambda flux, gap: np.where(gap, (WAVELENGTH / 5000) ** 2, flux),
        lambda flux, gap: np.interp(WAVELENGTH, WAVELENGTH[~gap], flux[~gap]),
    ],
    ids=["resampled zeros", "a constant times a response", "interpolated"],
)
def test_a_stretch_in_which_the_noise_stops_is_masked(spoil):
    gap = np.abs(WAVELENGTH - 5000) < 50
    masked = Spectrum(WAVELENGTH, spoil(noisy(), gap), error=1).ivar == 0
    assert masked[gap].all() and masked.sum() < gap.sum() + 15


def test_a_trough_that_was_multiplied_into_a_noisy_flux_stays():
    trough = np.exp(-np.minimum((100 / (WAVELENGTH - 5000.2)) ** 2, 50))
    assert Spectrum(WAVELENGTH, noisy() * trough, error=1).ivar.all()


def test_placeholder_errors_on_most_pixels_do_not_set_the_scale():
    error = np.where(WAVELENGTH > 5000, 1e10, 1.0)
    assert Spectrum(WAVELENGTH, noisy(), error=error).ivar == pytest.approx(error**-2)


def black_trough(seed):
    return (
        np.random.default_rng(seed).poisson(np.where(np.abs(WAVELENGTH - 5000) < 200, 0.1, 5)).astype(float)
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda seed: noisy(seed).round(),
        lambda seed: noisy(seed).round(1),
        lambda seed: np.repeat(noisy(seed)[:750], 4),
        lambda seed: np.maximum(noisy(seed, level=0), 0),
        black_trough,
    ],
    ids=["rounded", "finely rounded", "repeated", "clipped", "photons"],
)
def test_runs_that_chance_explains_stay_and_fill_among_them_goes(make):
    assert np.mean([without_fill(make(seed), ALL).mean() for seed in range(20)]) > 0.999
    flux = make(0)
    flux[2500:] = 0
    assert not without_fill(flux, ALL)[2500:].any()
