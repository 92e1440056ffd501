import astropy.units as u
import numpy as np
import pytest
from numpy.testing import assert_allclose

from lyacast.units import parse_flux_unit, parse_unit, parse_wavelength_unit, split_brackets

GRID = np.array([1500.0, 20000.0])
FLAMBDA = u.erg / u.s / u.cm**2 / u.AA


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("erg/A/s/cm2", FLAMBDA),
        ("1E-17 erg/cm^2/s/Ang", 1e-17 * FLAMBDA),
        ("10**-17 erg/(s cm2 Angstrom)", 1e-17 * FLAMBDA),
        ("10**(-20)*erg/s/cm**2/Angstrom", 1e-20 * FLAMBDA),
        ("10-17 erg.s-1.cm-2.Angstrom-1", 1e-17 * FLAMBDA),
        ("10⁻¹⁷ erg s⁻¹ cm⁻² Å⁻¹", 1e-17 * FLAMBDA),
        (r"$10^{-17}$ erg s$^{-1}$ cm$^{-2}$ \AA$^{-1}$", 1e-17 * FLAMBDA),
        ("erg/s/cm2/A x 1e-16", 1e-16 * FLAMBDA),
        ("1.0E-17 erg/cm/s/Ang", 1e-17 * FLAMBDA),
        ("ergss-1cm-2A-1", FLAMBDA),
        ("ERG/CM2/S/A", FLAMBDA),
        ("FLAM", FLAMBDA),
        ("erg_s_cm2_A", FLAMBDA),
        ("erg/s/cm^-2/A", FLAMBDA),
        ("[1e-17 erg/s/cm2/A]", 1e-17 * FLAMBDA),
        ("nanomaggies", 3.631 * u.uJy),
        ("erg s**(-1) cm**(-2) nm**(-1)", FLAMBDA / 10),
        ("Wm-2um-1", u.W / u.m**2 / u.um),
        ("W / m3", u.W / u.m**3),
        ("erg/s/cm2/Hz", 1e23 * u.Jy),
        ("W m-2 Hz-1", 1e26 * u.Jy),
        ("photons/s/cm2/A", u.ph / u.s / u.cm**2 / u.AA),
        ("microJansky", u.uJy),
        ("µJy", u.uJy),
        ("mJy", u.mJy),
        ("MJy", u.MJy),
        ("nJy", u.nJy),
    ],
)
def test_flux_units_agree_with_astropy(text, meaning):
    unit = parse_flux_unit(text)
    assert unit.absolute
    assert_allclose(unit.to_flambda(GRID), u.Unit(meaning).to(FLAMBDA, 1, u.spectral_density(GRID * u.AA)))


@pytest.mark.parametrize(
    ("text", "power"), [("MJy/sr", -2), ("fnu", -2), ("erg/s/cm2/A/arcsec2", 0), ("erg/s/A", 0), ("adu", 0)]
)
def test_units_that_fix_only_the_shape(text, power):
    unit = parse_flux_unit(text)
    assert (unit.absolute, unit.power) == (False, power)


@pytest.mark.parametrize(
    "text", ["", "erg/s/cm2", "km/s", "AB mag", "erg", "W/m2/cm-1", "erg/s/1e17/cm2/A", "bananas"]
)
def test_what_is_no_flux_density(text):
    assert parse_flux_unit(text) is None


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *((text, 5000) for text in ("A", "Å", "AA", "Angstroms", "angstroem", "0.1 nm", "1e-10 m")),
        *((text, 0.5) for text in ("um", "µm", "Microns", "micrometre")),
        ("NM", 500),
        ("m", 5e-7),
        ("log10", np.log10(5000)),
        ("log(nm)", np.log10(500)),
        ("ln", np.log(5000)),
    ],
)
def test_wavelength_units(text, value):
    assert parse_wavelength_unit(text).to_angstrom(np.array([value])) == pytest.approx(5000)


@pytest.mark.parametrize(("text", "value"), [("cm-1", 2e4), ("1/cm", 2e4), ("THz", 599.585), ("eV", 2.47968)])
def test_frequencies_and_energies(text, value):
    assert parse_wavelength_unit(text).to_angstrom(np.array([value])) == pytest.approx(5000, rel=1e-5)


@pytest.mark.parametrize("text", ["log(Hz)", "pixel", "km/s", "deg"])
def test_what_is_no_wavelength(text):
    assert parse_wavelength_unit(text) is None


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("1E-17 erg/cm^2/s/Ang", 1e-17 * FLAMBDA),
        ("10**40 ergs/s", 1e40 * u.erg / u.s),
        ("1040 erg s-1", 1e40 * u.erg / u.s),
        ("erg/s x 1e40", 1e40 * u.erg / u.s),
        ("Msun/yr", u.solMass / u.yr),
        (r"M$_{\odot}$ yr$^{-1}$", u.solMass / u.yr),
        *((text, u.solMass) for text in ("M_sun", "M☉", "Msol", "solMass")),
        ("2x10^9 Lsun", 2e9 * u.solLum),
        ("10-7W", u.erg / u.s),
        ("mW/m2", u.erg / u.s / u.cm**2),
        ("km/sec", u.km / u.s),
        ("pkpc", u.kpc),
        ("Mpc", u.Mpc),
        ("arcsec", u.arcsec),
        ("mag", u.mag),
        ("A", u.AA),
        ("\N{ANGSTROM SIGN}", u.AA),
        ("1e-17", 1e-17),
        ("", 1),
    ],
)
def test_any_unit_as_astronomers_write_it(text, meaning):
    assert parse_unit(text).to(u.Unit(meaning)) == pytest.approx(1, rel=1e-12)


@pytest.mark.parametrize(
    "text", ["bananas", "mag(AB)", "dex(Msun)", "[Msun]", "0 erg", "1e999 erg", "erg/(s"]
)
def test_what_is_no_unit(text):
    assert parse_unit(text) is None


def test_the_last_brackets_hold_the_unit():
    assert split_brackets("L([OIII]) (erg/(s cm2))") == ("L([OIII])", "erg/(s cm2)")
    assert split_brackets(" SFR ") == ("SFR", "")
