"""A stated noise against the flux's scatter, for spectra made in Python."""

import astropy.units as u
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from lyacast.errors import InputError
from lyacast.noise import doubt_noise
from lyacast.spectrum import Spectrum
from lyacast.units import NOISE_POWERS

WAVELENGTH = np.linspace(4000, 7000, 2000)
SHAPE = (WAVELENGTH / 5000) ** -1.5 * (1 + np.exp(-0.5 * ((WAVELENGTH - 5450) / 40) ** 2))


def noisy(sigma, seed=0, snr=15, sky=0.0):
    """Flux and σ. With `sky`, σ rises by up to that many times itself in narrow lines."""
    rng = np.random.default_rng(seed)
    error = sigma * (1 + sky * np.sin(WAVELENGTH / 20) ** 4)
    return snr * sigma * SHAPE + rng.normal(0, error), error


@pytest.mark.parametrize("sigma", [1e-18, 0.03, 12.0])
@pytest.mark.parametrize("stated", NOISE_POWERS)
@pytest.mark.parametrize("kind", NOISE_POWERS)
def test_a_noise_given_as_another_kind_is_refused_with_the_right_one(kind, stated, sigma):
    flux, error = noisy(sigma)
    noise = {stated: error ** NOISE_POWERS[kind]}
    if stated == kind:
        assert Spectrum(WAVELENGTH, flux, **noise).ivar == pytest.approx(error**-2)
    else:
        with pytest.raises(InputError, match=f"Give it as {kind}="):
            Spectrum(WAVELENGTH, flux, **noise)


def test_an_inverse_variance_near_one_shows_by_its_shape():
    flux, error = noisy(0.7, sky=2)
    assert np.median(error**-2 / error) == pytest.approx(1, abs=0.5)
    assert doubt_noise(WAVELENGTH, flux, error**-2, "error").kind == "ivar"


@pytest.mark.parametrize("factor", [1e-17, 1e-3, 1e3, 1e17])
def test_an_error_in_another_unit_is_refused_without_a_kind(factor):
    flux, error = noisy(1e-18 if factor > 1e9 else 1.0)
    with pytest.raises(InputError, match=r"flux's scatter.*Leave it out"):
        Spectrum(WAVELENGTH, flux, error=factor * error)
    assert Spectrum(WAVELENGTH, flux, error=factor * error, check_noise=False).ivar[0] == pytest.approx(
        (factor * error[0]) ** -2
    )


@pytest.mark.parametrize(
    "make", [lambda f, e: e / abs(f), lambda f, e: f / e, lambda f, e: 1 / e], ids=["relative", "S/N", "1/σ"]
)
def test_what_is_no_kind_of_noise_is_not_proposed_as_one(make):
    flux, error = noisy(3.0, sky=2)
    assert doubt_noise(WAVELENGTH, flux, make(flux, error), "error").kind is None


def test_the_noise_is_judged_in_the_unit_that_it_came_in():
    flux, error = noisy(0.05)
    with pytest.raises(InputError, match="variance="):
        Spectrum(WAVELENGTH, flux * u.uJy, error=error**2 * u.uJy)
    with pytest.raises(InputError, match="variance="):
        Spectrum(WAVELENGTH, flux, error=error).replace(error=error**2)


def test_right_errors_pass_at_any_scale_though_imperfect():
    rng = np.random.default_rng(1)
    for seed in range(300):
        flux, error = noisy(10 ** rng.uniform(-3, 3), seed, 10 ** rng.uniform(-0.5, 2), rng.uniform(0, 3))
        flux = gaussian_filter1d(flux, rng.uniform(0.1, 1))
        for kind, power in NOISE_POWERS.items():
            assert doubt_noise(WAVELENGTH, flux, (error * rng.uniform(0.7, 1.3)) ** power, kind) is None


@pytest.mark.parametrize("error", [1e-6, 0.05, 5.0])
@pytest.mark.parametrize("decimals", [4, 15])
def test_a_model_without_noise_may_have_any_error(error, decimals):
    assert Spectrum(WAVELENGTH, SHAPE.round(decimals), error=error).ivar.mean() > 0.95 * error**-2


def test_lines_in_wide_pixels_are_not_taken_for_noise():
    wavelength = 4000 * np.exp(0.005 * np.arange(200))
    flux = np.random.default_rng(0).normal(10, 0.7, wavelength.size)  # structure, at a far higher S/N
    assert Spectrum(wavelength, flux, error=0.01).ivar.all()
    with pytest.raises(InputError, match="ivar="):
        Spectrum(wavelength, flux / 10, error=0.07**-2)
