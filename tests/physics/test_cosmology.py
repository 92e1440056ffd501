import numpy as np
from astropy.cosmology import Planck18

from lyacast.physics.cosmology import hubble, luminosity_distance
from lyacast.physics.forest import mean_transmission


def test_distances_and_expansion_are_astropys():
    z = np.geomspace(0.001, 20, 30)
    np.testing.assert_allclose(hubble(z), Planck18.H(z).value, rtol=2e-4)
    np.testing.assert_allclose(luminosity_distance(z), Planck18.luminosity_distance(z).value, rtol=2e-4)


def test_mean_transmission_is_near_an_independent_measurement():
    z = np.linspace(2.2, 4, 10)
    faucher_giguere_2008 = np.exp(-0.0018 * (1 + z) ** 3.92)
    np.testing.assert_allclose(mean_transmission(z), faucher_giguere_2008, atol=0.06)
    assert (np.diff(mean_transmission(np.linspace(0, 7, 100))) < 0).all()
