import numpy as np
from astropy import units as u
from dust_extinction.parameter_averages import G23

from lyacast.physics.extinction import galactic_transmission


def test_the_tabulated_curve_follows_the_published_model():
    wavelength = np.exp(np.random.default_rng(0).uniform(np.log(915), np.log(3e5), 2000))
    expected = G23(Rv=3.1).extinguish(wavelength * u.AA, Ebv=0.3)
    np.testing.assert_allclose(galactic_transmission(wavelength, 0.3), expected, rtol=1e-4)
