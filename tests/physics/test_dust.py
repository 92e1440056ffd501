import astropy.units as u
import pytest
from dust_extinction.parameter_averages import CCM89

from lyacast.physics.dust import ATTENUATION, CARDELLI

WAVELENGTHS = [3728, 4861.3, 5006.8, 6562.8, 6583.5] * u.AA


def test_cardellis_law_is_that_of_dust_extinction():
    assert list(CARDELLI.values()) == pytest.approx(3.1 * CCM89(Rv=3.1)(WAVELENGTHS), abs=1e-3)


def test_our_curve_reddens_as_cardellis_does():
    grey = [ATTENUATION[line] - CARDELLI[line] for line in CARDELLI]
    assert grey == pytest.approx([3.33 - 2.535] * 5, abs=2e-3)
