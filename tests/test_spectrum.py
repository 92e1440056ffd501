import astropy.units as u
import numpy as np
import pytest
from astropy.table import Column, MaskedColumn
from astropy.utils.masked import Masked
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from specutils.utils.wcs_utils import vac_to_air

from lyacast.errors import InputError
from lyacast.limits import MAX_PIXELS
from lyacast.pixels import air_to_vacuum
from lyacast.spectrum import Spectrum

WAVELENGTH = np.linspace(4000.0, 6000.0, 50)
FLUX = 1e-17 * (2 + np.sin(WAVELENGTH))
ERROR = FLUX / 10
FLAMBDA = u.erg / u.s / u.cm**2 / u.AA


def test_air_to_vacuum_matches_the_published_value_and_specutils():
    assert air_to_vacuum(np.array([5000.0]))[0] == pytest.approx(5001.395, abs=1e-3)
    vacuum = np.array([2100.0, 3500.0, 9000.0, 24000.0])
    assert_allclose(air_to_vacuum(vac_to_air(vacuum * u.AA, method="Ciddor1996").value), vacuum, atol=1e-4)
    assert air_to_vacuum(np.array([1215.67]))[0] == 1215.67


@pytest.mark.parametrize("axis", [u.nm, u.um, u.m, u.GHz, u.eV])
@pytest.mark.parametrize("unit", [u.uJy, u.W / u.m**2 / u.um, u.Unit(1e-17 * FLAMBDA)])
def test_quantities_are_converted(axis, unit):
    density = u.spectral_density(WAVELENGTH * u.AA)
    flux, error = ((values * FLAMBDA).to(unit, density) for values in (FLUX, ERROR))
    grid = (WAVELENGTH * u.AA).to(axis, u.spectral())
    other_unit = (ERROR * FLAMBDA).to(u.mJy, density)
    for noise in ({"error": error}, {"error": other_unit}, {"variance": error**2}, {"ivar": error.value**-2}):
        spectrum = Spectrum(grid, flux, **noise)
        assert spectrum.calibrated
        assert_allclose([spectrum.wavelength, spectrum.flux, spectrum.ivar], [WAVELENGTH, FLUX, ERROR**-2])


@pytest.mark.parametrize(("length", "density"), [("A", "erg/A/s/cm2"), ("Angstroms", "erg/cm^2/s/Ang")])
@pytest.mark.filterwarnings("ignore::astropy.units.UnitsWarning")
def test_columns_whose_units_astropy_misreads(length, density):
    flux, error = Column(FLUX, unit=density), Column(ERROR, unit=density)
    spectrum = Spectrum(Column(WAVELENGTH, unit=length), flux, error=error)
    assert spectrum.calibrated
    assert_allclose([spectrum.wavelength, spectrum.flux, spectrum.ivar], [WAVELENGTH, FLUX, ERROR**-2])


@pytest.mark.parametrize(
    "masked",
    [
        lambda mask: np.ma.array(FLUX * 1e-3 * FLAMBDA * 1e3, mask=mask),
        lambda mask: Masked(FLUX * FLAMBDA, mask=mask),
        lambda mask: MaskedColumn(FLUX, mask=mask, unit=FLAMBDA),
    ],
)
def test_masked_quantities_keep_both_mask_and_unit(masked):
    mask = WAVELENGTH > 5000
    spectrum = Spectrum(WAVELENGTH, masked(mask), error=ERROR)
    assert spectrum.calibrated
    assert_array_equal(spectrum.ivar == 0, mask)


@given(st.lists(st.tuples(st.floats(), st.floats(-1e30, 1e30) | st.just(np.nan), st.floats(width=32))))
def test_any_pixels_give_the_promised_arrays_and_leave_the_callers_alone(pixels):
    arrays = np.array([*pixels, (4000, 1, 1), (4001, 1, 1)]).T.copy()
    before = arrays.copy()
    spectrum = Spectrum(arrays[0], arrays[1], ivar=arrays[2])
    assert spectrum.wavelength[0] > 0 and (np.diff(spectrum.wavelength) > 0).all()
    assert np.isfinite([spectrum.wavelength, spectrum.flux, spectrum.ivar]).all() and spectrum.ivar.min() >= 0
    assert_array_equal(arrays, before)
    assert not np.shares_memory(spectrum.flux, arrays)


def test_pixels_of_one_wavelength_are_averaged_by_weight():
    spectrum = Spectrum([5000, 4000, 5000], [1, 7, 5], ivar=[3, 1, 1])
    assert_allclose([spectrum.flux, spectrum.ivar], [[7, 2], [1, 4]])


def test_estimated_noise_follows_the_truth_and_never_reads_bluer_pixels():
    wavelength, sigma = np.linspace(4000, 8000, 4000), np.linspace(0.5, 1.5, 4000)
    flux = 10 + 5 * np.sin(wavelength / 100) + np.random.default_rng(0).normal(0, sigma)
    spectrum = Spectrum(wavelength, flux)
    assert spectrum.flags == ("noise_estimated",)
    assert np.mean(spectrum.ivar**-0.5 / sigma) == pytest.approx(1, abs=0.08)
    for blue in (0.0, 99.0):
        changed = Spectrum(wavelength, np.where(wavelength < 5555, blue, flux))
        assert_array_equal(changed.ivar[wavelength >= 5555], spectrum.ivar[wavelength >= 5555])


def test_replace_keeps_the_rest_and_checks_what_is_new():
    spectrum = Spectrum(WAVELENGTH, FLUX, error=ERROR, z=2.5, name="q", air=True)
    assert (spectrum.replace(z=3).z, spectrum.z) == (3, 2.5)
    noisier = spectrum.replace(error=2 * ERROR)
    assert_allclose([noisier.wavelength, noisier.ivar], [spectrum.wavelength, spectrum.ivar / 4])
    assert noisier.name == "q"
    assert spectrum.replace(z=None).z is None and spectrum.replace(z=3).flux is spectrum.flux
    with pytest.raises(InputError, match="redshift"):
        spectrum.replace(z=-99)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"z": np.nan}, "redshift"),
        ({"z": "high"}, "redshift"),
        ({"z": [2, 3]}, "redshift"),
        ({"z_err": 700}, "not km/s"),
        ({"ivar": ERROR}, "noise once"),
        ({"flux": FLUX[1:]}, "one length"),
        ({"flux": ["a"] * 50}, "array of numbers"),
        ({"flux": FLUX * u.ABmag}, "magnitudes"),
        ({"flux": FLUX * u.Jy, "error": ERROR * u.m}, "does not suit"),
        ({"wavelength": WAVELENGTH * u.kg}, "not a length"),
        ({"wavelength": 0 * WAVELENGTH}, "two pixels"),
        ({"wavelength": np.broadcast_to(1.0, 1000 * MAX_PIXELS)}, "outside the allowed"),
    ],
)
def test_bad_arguments_are_named(changes, message):
    with pytest.raises(InputError, match=message):
        Spectrum(**{"wavelength": WAVELENGTH, "flux": FLUX, "error": ERROR, **changes})
