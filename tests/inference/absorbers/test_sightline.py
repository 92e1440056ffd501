"""Spectra that an absorber fit must not take at face value."""

import numpy as np
import pytest

import lyacast


@pytest.fixture(scope="module")
def quasar():
    return lyacast.simulate_quasar(z=3.0, seed=1)


def coarsened(spectrum, pixels):
    arrays = (spectrum.wavelength, spectrum.flux, spectrum.ivar)
    w, f, ivar = (each[each.size % pixels :].reshape(-1, pixels).mean(axis=1) for each in arrays)
    return spectrum.replace(wavelength=w, flux=f, ivar=ivar * pixels, resolution=None)


def zeroed(spectrum, below):
    return spectrum.replace(flux=np.where(spectrum.wavelength < below * (1 + spectrum.z), 0, spectrum.flux))


def test_zeros_are_no_absorber(quasar):
    assert lyacast.fit_dla(zeroed(quasar, 1212)).status == "none"


def test_a_wing_without_its_blue_side_says_so():
    quasar = lyacast.simulate_quasar(z=7.0, seed=1, forest=False)
    assert "blue_side_not_observed" in lyacast.fit_damping_wing(zeroed(quasar, 1216)).flags
    assert "blue_side_not_observed" not in lyacast.fit_damping_wing(quasar).flags


def test_wide_pixels_need_the_resolution(quasar):
    with pytest.raises(lyacast.InputError, match=r"483 km/s wide.*resolution="):
        lyacast.fit_dla(coarsened(quasar, 7))
    assert lyacast.fit_dla(coarsened(quasar, 7).replace(resolution=600)).status == "none"


def test_too_few_pixels_are_not_blamed_on_coverage(quasar):
    with pytest.raises(lyacast.InputError, match=r"has [5-7], and its pixels are 4,1.. km/s wide"):
        lyacast.fit_dla(coarsened(quasar, 60))
