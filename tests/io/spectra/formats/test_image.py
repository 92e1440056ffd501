import numpy as np
import pytest
from astropy.wcs import WCS
from numpy.polynomial import Chebyshev, Legendre
from numpy.testing import assert_allclose

from lyacast.errors import InputError
from lyacast.io.spectra.read import read_spectra, read_spectrum

LINEAR = {"CRVAL1": 4020.0, "CRPIX1": 11, "CDELT1": 2.0}
PIXEL = np.arange(1.0, 601)
KNOTS = [660.0, 700, 745, 800, 830]


def multispec(*apertures, unit="Angstroms"):
    text = "wtype=multispec " + " ".join(f'spec{n} = "{n} {n} {a}"' for n, a in enumerate(apertures, 1))
    cards = {f"WAT2_{n // 68 + 1:03d}": text[n : n + 68] for n in range(0, len(text), 68)}
    return {"CTYPE1": "MULTISPE", "WAT1_001": f"wtype=multispec label=Wavelength units={unit}", **cards}


def cubic_spline(s):
    """Two pieces, written out as IRAF defines them."""
    piece = np.minimum(s.astype(int), 1)
    a, b = piece + 1 - s, s - piece
    terms = a**3, 1 + 3 * a * (1 + a * b), 1 + 3 * b * (1 + a * b), b**3
    return sum(np.take(KNOTS, piece + n) * term for n, term in enumerate(terms))


def nonlinear(functions, doppler=0):
    return f"2 4000. 2. 600 {doppler} 10.5 20.5 {functions}"


@pytest.mark.parametrize(
    ("aperture", "expected"),
    [
        ("0 4000. 2. 600 0.25 1 2", (3998 + 2 * PIXEL) / 1.25),
        ("1 3.6 1.0E-4 600 0. 1 2", 10 ** (3.6 + 1e-4 * (PIXEL - 1))),
        (nonlinear("1. 0. 1 3 1. 600. 5000. 500. -4.5E-1"), Chebyshev([5000, 500, -0.45], [1, 600])(PIXEL)),
        (
            nonlinear("1. 0. 2 3 -5. 700. 5000. 500. 9.", 0.1),
            Legendre([5000, 500, 9], [-5, 700])(PIXEL) / 1.1,
        ),
        (
            nonlinear("1. 0. 3 2 1. 600. " + " ".join(map(str, KNOTS))),
            cubic_spline((PIXEL - 1) / 599 * 2),
        ),
        (
            nonlinear("1. 0. 4 2 1. 600. 4000 4500 5200"),
            np.interp(PIXEL, [1, 300.5, 600], [4000, 4500, 5200]),
        ),
        (nonlinear("1. 0. 5 600 " + " ".join(map(str, 4000 + PIXEL**1.1))), 4000 + PIXEL**1.1),
        (nonlinear("1. 0. 6 2 0 1 4000 600 4599"), 3999 + PIXEL),
        (
            nonlinear("0.25 8. 1 2 1. 600. 5000. 500. 0.75 0. 2 2 1. 600. 5000. 500."),
            5002 + 500 * (PIXEL - 300.5) / 299.5,
        ),
    ],
    ids=["linear", "log", "chebyshev", "legendre", "cubic", "spline1", "pixels", "sampled", "weighted"],
)
def test_multispec_dispersions(write, arrays, aperture, expected):
    assert_allclose(read_spectrum(write((arrays[1], multispec(aperture)))).wavelength, expected, rtol=1e-12)


def test_a_multispec_section_counts_physical_pixels(write, arrays):
    cards = {**multispec(nonlinear("1. 0. 1 2 1. 600. 4599. 599.")), "LTV1": -100.0}
    assert_allclose(read_spectrum(write((arrays[1][100:], cards))).wavelength, arrays[0][100:])


def test_multispec_orders_join_but_apertures_of_equal_range_are_objects(write, arrays, check):
    _, f, e = arrays
    bands = {"BANDID1": "spectrum - background fit", "BANDID2": "sigma - background fit"}
    orders = multispec("0 400. 0.2 300 0 1 2", "0 460. 0.2 300 0 1 2", unit="nanometers")
    check(read_spectrum(write((np.reshape([f, e], (2, 2, 300)), orders | bands))))
    fibres = write(([[f, 2 * f], [e, 2 * e]], LINEAR | bands | {"APNUM1": "1 1", "APNUM2": "2 1"}))
    check(read_spectra(fibres)[1], scale=2)


@pytest.mark.parametrize(
    "cards",
    [
        {"CTYPE1": "WAVE", "CUNIT1": "nm", "CRVAL1": 400.0, "CRPIX1": 5, "CDELT1": 0.1, "PC1_1": 2},
        {"CTYPE1": "WAVE-LOG", "CUNIT1": "Angstrom", "CRVAL1": 4000.0, "CRPIX1": 5, "CDELT1": 2.0},
        {"CTYPE1": "WAVE", "CUNIT1": "m", "CRVAL1": 4e-7, "CRPIX1": 1, "CD1_1": 2e-10},
    ],
)
def test_world_coordinates_agree_with_wcslib(write, arrays, cards):
    expected = WCS(cards).wcs_pix2world(PIXEL, 1)[0] * 1e10
    assert_allclose(read_spectrum(write((arrays[1], cards))).wavelength, expected)


def test_air_axis(write, arrays):
    path = write((arrays[1], {"CTYPE1": "AWAV", "CRVAL1": 5000.0, "CRPIX1": 1, "CDELT1": 1.0}))
    assert read_spectrum(path).wavelength[0] == pytest.approx(5001.395, abs=1e-3)
    assert read_spectrum(path, air=False).wavelength[0] == 5000


def test_named_hdus(write, arrays, check):
    w, f, e = arrays
    check(
        read_spectrum(write((f, LINEAR), (e, {"EXTNAME": "ERRS"}), ((w == 4002) * 8, {"EXTNAME": "QUAL"}))),
        [1],
    )
    check(read_spectrum(write(None, (f, LINEAR | {"EXTNAME": "SCI"}), (e**2, {"EXTNAME": "VAR"}))))
    stack = [([f, 2 * f], {"EXTNAME": "FLUX"}), ([e**-2, e**-2 / 4], {"EXTNAME": "IVAR"})]
    check(read_spectra(write(None, *stack, (w, {"EXTNAME": "WAVELENGTH"})))[1], scale=2)


def test_unlabelled_rows_must_be_named(write, arrays, check):
    _, f, e = arrays
    path = write(([f, e], LINEAR))
    with pytest.raises(InputError, match="'flux': '0:1', 'error': '0:2'"):
        read_spectrum(path)
    check(read_spectrum(path, parts={"flux": "0:1", "error": "0:2"}))


def test_error_in_another_file(write, arrays, check):
    _, f, e = arrays
    flux, error = write((f, LINEAR), name="q_F.fits"), write((e, LINEAR), name="sigma.fits")
    assert read_spectrum(flux).flags == ("noise_estimated",)
    check(read_spectrum(flux, error_file=error))
    error = error.rename(error.with_name("q_E.fits"))
    check(read_spectrum(flux))
    with pytest.raises(InputError, match=r"holds the errors of q_F\.fits"):
        read_spectrum(error)
    with pytest.raises(InputError, match="shape"):
        read_spectrum(flux, error_file=write(e[1:]))


@pytest.mark.parametrize(
    ("hdu", "message"),
    [
        (np.ones((50, 50)), "an image of shape"),
        (np.ones(50), "gives no wavelengths"),
        ((np.ones(50), LINEAR | {"CTYPE1": "WAVE-TAB"}), "WAVE-TAB"),
        ((np.ones(50), multispec("-1 1. 1. 50 0 1 2")), "not calibrated"),
    ],
)
def test_images_that_are_no_spectrum(write, hdu, message):
    with pytest.raises(InputError, match=message):
        read_spectrum(write(hdu))
