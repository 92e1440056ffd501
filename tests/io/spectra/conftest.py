import numpy as np
import pytest
from astropy.io import fits
from numpy.testing import assert_allclose

from lyacast.spectrum import Spectrum


@pytest.fixture(scope="session")
def truth():
    """A sloped, noisy spectrum in vacuum Å and erg/s/cm²/Å, on a linear grid."""
    wavelength = 4000.0 + 2.0 * np.arange(600)
    error = 2e-18 * (1 + wavelength / 5000)
    flux = 1e-16 * (wavelength / 4500) ** -1.5 + np.random.default_rng(1).normal(0, error)
    return Spectrum(wavelength, flux, error=error)


@pytest.fixture(scope="session")
def arrays(truth):
    """Wavelength, flux and error of `truth`."""
    return truth.wavelength, truth.flux, truth.ivar**-0.5


@pytest.fixture(scope="session")
def check(truth):
    """Assert that a spectrum is `truth`, with the pixels `bad` masked."""

    def check(spectrum, bad=(), scale=1.0):
        good = np.ones(truth.flux.size, bool)
        good[list(bad)] = False
        assert_allclose(spectrum.wavelength, truth.wavelength, rtol=1e-7)
        assert_allclose(spectrum.flux[good], scale * truth.flux[good], rtol=1e-5)
        assert_allclose(spectrum.ivar, truth.ivar * good / scale**2, rtol=1e-5)

    return check


@pytest.fixture
def write(tmp_path):
    """Write FITS with astropy. An HDU is (data, cards); a table maps "NAME" or "NAME|unit" to values."""

    def hdu_of(data, cards, first):
        if isinstance(data, dict):
            values = [np.asarray(column) for column in data.values()]
            labels = [label.partition("|") for label in data]
            kinds = [(name, v.dtype, v.shape[1:]) for (name, _, _), v in zip(labels, values, strict=True)]
            hdu = fits.BinTableHDU(np.rec.fromarrays(values, dtype=kinds))
            for column, (_, _, unit) in zip(hdu.columns, labels, strict=True):
                column.unit = unit or None
        else:
            hdu = (fits.PrimaryHDU if first else fits.ImageHDU)(None if data is None else np.asarray(data))
        hdu.header.update(cards)
        return hdu

    def write(*hdus, name="spectrum.fits"):
        hdus = [hdu if isinstance(hdu, tuple) else (hdu, {}) for hdu in hdus]
        hdus = [(None, {}), *hdus] if isinstance(hdus[0][0], dict) else hdus
        made = fits.HDUList([hdu_of(data, cards, not place) for place, (data, cards) in enumerate(hdus)])
        made.writeto(tmp_path / name, overwrite=True)
        return tmp_path / name

    return write


@pytest.fixture
def write_text(tmp_path):
    def write_text(header, *columns, name="spectrum.txt", separator=" "):
        rows = (separator.join(f"{cell:.10g}" for cell in row) for row in zip(*columns, strict=True))
        (tmp_path / name).write_text("\n".join([*filter(None, [header]), *rows]) + "\n", encoding="utf-8")
        return tmp_path / name

    return write_text
