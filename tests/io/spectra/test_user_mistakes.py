"""Inputs that have tripped up neighbouring tools, each followed through to the prediction."""

import astropy.units as u
import numpy as np
import pytest
from astropy.io import fits
from numpy.testing import assert_allclose
from specutils.utils.wcs_utils import vac_to_air

from lyacast.errors import InputError
from lyacast.io.spectra.read import read_spectrum
from lyacast.quasar.predict import predict_quasar
from lyacast.spectrum import Spectrum


@pytest.fixture(scope="module")
def path(reference):
    return reference / "quasars/sdss_files/spec-0411-51817-0176.fits"


@pytest.fixture(scope="module")
def quasar(path):
    spectrum = read_spectrum(path)
    good = spectrum.ivar > 0
    return spectrum.wavelength[good], spectrum.flux[good], spectrum.ivar[good] ** -0.5, spectrum.z


@pytest.fixture(scope="module")
def line(quasar):
    w, f, e, z = quasar
    return predict_quasar(Spectrum(w, f, error=e, z=z))


@pytest.fixture(scope="module")
def same(line):
    def same(spectrum, rtol=1e-4):
        other = predict_quasar(spectrum)
        assert_allclose([other.flux, *other.interval(0.68)], [line.flux, *line.interval(0.68)], rtol=rtol)

    return same


def test_sdss_mask_bit_4_on_every_pixel(path, tmp_path):
    with fits.open(path) as hdus:
        hdus[1].data["and_mask"] |= 2**4
        hdus[:3].writeto(tmp_path / "flagged.fits")
    assert_allclose(predict_quasar(tmp_path / "flagged.fits").flux, predict_quasar(path).flux)


@pytest.mark.parametrize(("kind", "power"), [("error", 1), ("variance", 2), ("ivar", -2)])
def test_sigma_variance_or_inverse_variance(quasar, same, write_text, kind, power):
    w, f, e, z = quasar
    same(Spectrum(w, f, z=z, **{kind: e**power}))
    same(read_spectrum(write_text(f"wave flux {kind}", w, f, e**power), z))


def test_declared_air_wavelengths(quasar, same, write_text):
    w, f, e, z = quasar
    air = vac_to_air(w * u.AA, method="Ciddor1996").value
    same(Spectrum(air, f, error=e, z=z, air=True))
    same(read_spectrum(write_text("", air, f, e), z, air=True))


def test_rest_frame_wavelengths_with_a_redshift():
    wavelength = np.linspace(1150, 2000, 1700)
    with pytest.raises(InputError, match="rest frame"):
        predict_quasar(Spectrum(wavelength, np.ones(1700), error=0.1, z=2.5))


def test_microns_and_janskys(quasar, same, write):
    w, f, e, z = quasar
    flux, error = (values * w**2 / 2.99792458e-5 for values in (f, e))
    same(Spectrum(w / 1e4 * u.um, flux * u.Jy, error=error * u.Jy, z=z))
    same(read_spectrum(write({"wave|um": w / 1e4, "flux|Jy": flux, "err|Jy": error}), z))


@pytest.mark.parametrize(("unit", "scale"), [("erg/A/s/cm2", 1), ("1E-17 erg/cm^2/s/Ang", 1e17)])
def test_unit_strings_outside_the_standard(quasar, same, write, unit, scale):
    w, f, e, z = quasar
    spectrum = read_spectrum(write({"wave|A": w, f"flux|{unit}": f * scale, "err": e * scale}), z)
    assert spectrum.calibrated
    same(spectrum)


@pytest.mark.parametrize("change", [lambda values: np.pad(values, 50), np.flip])
def test_padded_or_descending(quasar, same, write_text, change):
    w, f, e = map(change, quasar[:3])
    same(Spectrum(w, f, error=e, z=quasar[3]))
    same(read_spectrum(write_text("", w, f, e), quasar[3]))


def test_every_pixel_masked(quasar, write):
    w, f, _, z = quasar
    for source in (Spectrum(w, f, ivar=0 * f, z=z), write(({"wave": w, "flux": f, "ivar": 0 * f}, {"Z": z}))):
        with pytest.raises(InputError, match=r"(?i)every pixel"):
            predict_quasar(source)


def test_two_columns_without_errors(quasar, line, write_text):
    w, f, _, z = quasar
    estimated = predict_quasar(read_spectrum(write_text("", w, f), z))
    low, high = line.interval(0.68)
    assert "noise_estimated" in estimated.flags
    assert ((low < estimated.flux) & (estimated.flux < high)).all()


def test_a_linear_or_three_times_coarser_grid(quasar, line):
    w, f, e, z = quasar
    grid = np.arange(w[0], w[-1], 1.3)
    linear = Spectrum(grid, np.interp(grid, w, f), error=np.interp(grid, w, e), z=z)
    w3, f3, e3 = (values[: w.size // 3 * 3].reshape(-1, 3).mean(axis=1) for values in (w, f, e))
    low, high = line.interval(0.68)
    for spectrum in (linear, Spectrum(w3, f3, error=e3 / 3**0.5, z=z)):
        flux = predict_quasar(spectrum).flux
        assert ((low < flux) & (flux < high)).all()


def test_big_endian_and_masked_arrays(quasar, same):
    w, f, e, z = quasar
    same(Spectrum(w.astype(">f8"), f.astype(">f4"), error=e.astype(">f4"), z=z))
    beyond = np.append(w, w[-1] + np.arange(1, 9))
    flux = np.ma.masked_greater(np.append(f, np.full(8, 1e20)), 1)
    same(Spectrum(beyond, flux, error=np.append(e, e[:8]), z=z))
