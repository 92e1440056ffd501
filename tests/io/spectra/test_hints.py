import numpy as np
import pytest

from lyacast.io.spectra.hints import coverage_hint
from lyacast.spectrum import Spectrum


@pytest.mark.parametrize(
    ("stored", "hint"),
    [
        (lambda w: w / 3.5, "rest frame"),
        (lambda w: w / 10, "`wave_unit='nm'`"),
        (lambda w: w / 1e4, "`wave_unit='um'`"),
        (np.log10, "`wave_unit='log10'`"),
        (np.log, "`wave_unit='ln'`"),
        (lambda w: 2 * w, "z = 5.20 to 8.66: check the redshift"),
    ],
)
def test_coverage_hints(stored, hint):
    wavelength = np.linspace(4000, 7000, 50)
    assert coverage_hint(Spectrum(wavelength, np.ones(50), error=1, z=2.5)) == ""
    assert hint in coverage_hint(Spectrum(stored(wavelength), np.ones(50), error=1, z=2.5))
