import inspect
import pickle
from dataclasses import fields

import astropy.units as u
import numpy as np
import pytest
import specutils
from astropy.nddata import InverseVariance, StdDevUncertainty, VarianceUncertainty
from numpy.testing import assert_allclose

from lyacast.errors import InputError, Refusal
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.read import as_spectrum, read_objects, read_spectra, read_spectrum


@pytest.mark.parametrize(
    ("kind", "power"), [(StdDevUncertainty, 1), (VarianceUncertainty, 2), (InverseVariance, -2)]
)
def test_specutils(arrays, check, kind, power):
    w, f, e = arrays
    given = {"spectral_axis": w / 10 * u.nm, "flux": 10 * f * u.Unit("erg / (s cm2 nm)"), "mask": w == 4002}
    spectrum = as_spectrum(specutils.Spectrum(**given, uncertainty=kind((10 * e) ** power), redshift=2.5))
    check(spectrum, bad=[1])
    assert spectrum.z == pytest.approx(2.5)
    assert as_spectrum(specutils.Spectrum(**given)).z is None


def test_what_is_no_spectrum(arrays):
    with pytest.raises(InputError, match="A tuple is not a spectrum"):
        as_spectrum(arrays)


def test_masks_in_both_frames(write_text, arrays, check):
    spectrum = read_spectrum(write_text("", *arrays), z=3, mask=[(4002, 4005)], mask_rest=[(1250, 1250.6)])
    check(spectrum, bad=[1, 2, 500, 501])


def test_dereddening_restores_the_defined_extinction_and_keeps_the_signal_to_noise(write_text):
    path = write_text("wave flux err", [4400, 5500], [1, 1], [0.1, 0.1])
    spectrum = read_spectrum(path, ebv=0.2)
    assert_allclose(2.5 * np.log10(spectrum.flux), [4.1 * 0.2, 3.1 * 0.2], rtol=0.03)
    assert_allclose(spectrum.flux * spectrum.ivar**0.5, 10)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"z": 2, "catalog": "c.csv"}, "not both"),
        ({"ebv": -0.1}, "E\\(B−V\\)"),
        ({"mask": [(5, 4)]}, "is empty"),
        ({"mask": (7590, 7680)}, "pairs"),
        ({"parts": {"sigma": 2}}, "no role 'sigma'"),
        ({"parts": {"error": 2, "ivar": 3}}, "noise once"),
        ({"wave_unit": "furlong"}, "`wave_unit='furlong'`"),
        ({"flux_unit": "mag"}, "`flux_unit='mag'`"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        SpectrumOptions(**options)


@pytest.mark.parametrize("function", [read_spectrum, read_spectra])
def test_the_keywords_and_their_defaults_are_those_of_the_options(function):
    _, *keywords = inspect.signature(function).parameters.values()
    assert [keyword.name for keyword in keywords] == [field.name for field in fields(SpectrumOptions)]
    assert SpectrumOptions(**{keyword.name: keyword.default for keyword in keywords}) == SpectrumOptions()


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("SIMPLE  =".ljust(200), Refusal.UNREADABLE),
        ("wave flux err\n400 1 1\n401 1 1", Refusal.AMBIGUOUS),
        ("rest_wave flux err\n1300 1 1\n1301 1 1", Refusal.NO_REDSHIFT),
        ("wave flux err\n4000 1 0\n4001 1 0", Refusal.NO_COVERAGE),
    ],
)
def test_a_refusal_keeps_its_kind_alone_and_in_a_batch(write_text, text, kind):
    path = write_text(text)
    with pytest.raises(InputError) as caught:
        read_spectrum(path)
    assert caught.value.kind == read_objects(path)[0].kind == kind


def test_options_travel_to_workers():
    options = SpectrumOptions(catalog="c.csv", parts={"flux": 0}, mask=[(0.5 * u.um, 6000)])
    assert pickle.loads(pickle.dumps(options)) == options
    assert options.mask[0] == pytest.approx((5000, 6000)) and options.files[0].is_absolute()
