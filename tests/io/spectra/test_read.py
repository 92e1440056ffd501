import pickle

import astropy.units as u
import numpy as np
import pytest
import specutils
from astropy.nddata import InverseVariance, StdDevUncertainty, VarianceUncertainty
from numpy.testing import assert_allclose

from lyacast.errors import InputError
from lyacast.io.spectra.hints import coverage_hint
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.read import as_spectrum, read_spectrum
from lyacast.io.spectra.sources import expand_sources
from lyacast.spectrum import Spectrum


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
        ({"wave_unit": "furlong"}, "--wave-unit"),
        ({"flux_unit": "mag"}, "--flux-unit"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        SpectrumOptions(**options)


def test_options_travel_to_workers():
    options = SpectrumOptions(catalog="c.csv", parts={"flux": 0}, mask=[(0.5 * u.um, 6000)])
    assert pickle.loads(pickle.dumps(options)) == options
    assert options.mask[0] == pytest.approx((5000, 6000)) and options.files[0].is_absolute()


@pytest.mark.parametrize(
    ("stored", "hint"),
    [
        (lambda w: w / 3.5, "rest frame"),
        (lambda w: w / 10, "--wave-unit nm"),
        (lambda w: w / 1e4, "--wave-unit um"),
        (np.log10, "--wave-unit log10"),
        (np.log, "--wave-unit ln"),
        (lambda w: 2 * w, "z = 5.20 to 8.66: check the redshift"),
    ],
)
def test_coverage_hints(stored, hint):
    wavelength = np.linspace(4000, 7000, 50)
    assert coverage_hint(Spectrum(wavelength, np.ones(50), error=1, z=2.5)) == ""
    assert hint in coverage_hint(Spectrum(stored(wavelength), np.ones(50), error=1, z=2.5))


def test_sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "d/e").mkdir(parents=True)
    coadds = ["e/coadd-1.fits", "e/redrock-1.fits", "e/spectra-1.fits.gz"]
    for name in ["b.fits", "a[1].txt", ".c.fits", "plot.png", *coadds]:
        (tmp_path / "d" / name).touch()
    (tmp_path / "d/list").write_text("\ufeff# mine\r\nb.fits\r\n\r\ngone.fits\r\n", encoding="utf-8")

    def names(*words):
        return [path.as_posix() for path in expand_sources(words)]

    assert names("d", "d/b.fits") == ["d/a[1].txt", "d/b.fits", "d/e/coadd-1.fits"]
    assert names("d/*.fits", "d/a[1].txt") == ["d/b.fits", "d/a[1].txt"]
    assert names("@d/list") == ["d/b.fits", "gone.fits"]
    for word in ("gone.fits", "*.spec", "@gone"):
        with pytest.raises(InputError, match=word.lstrip("*@.")):
            expand_sources([word])


@pytest.mark.parametrize(("given", "beside"), [("a_F.fits", "a_E.fits"), ("coadd-1.fits", "redrock-1.fits")])
def test_a_file_that_is_found_beside_an_input_is_never_replaced(run, tmp_path, given, beside):
    for name in given, beside:
        (tmp_path / name).write_text("kept")
    result = run("quasar", "predict", given, "-o", beside, "--overwrite")
    assert (result.exit_code, "also an input" in result.stderr) == (2, True)
