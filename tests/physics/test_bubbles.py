import numpy as np
import pytest
from scipy import integrate, stats

from lyacast.errors import InputError
from lyacast.physics import bubbles
from lyacast.physics.cosmology import comoving_distance
from lyacast.physics.igm import damping_wing_depth


@pytest.mark.parametrize(("x_hi", "radius", "v_red"), [(0.5, 10, 200), (1, 1, 400), (0.2, 30, 100)])
def test_line_transmission_matches_quadrature(x_hi, radius, v_red):
    z = np.linspace(6, 7, 1001)
    z_edge = np.interp(comoving_distance(7) - radius, comoving_distance(z), z)
    profile = stats.norm(v_red, v_red / 2.3548)

    def arriving(v):
        return profile.pdf(v) * np.exp(
            -damping_wing_depth(1215.67 * 8 * (1 + v / 299792.458), z_edge, 6, x_hi)
        )

    expected = integrate.quad(arriving, 0, 4 * v_red)[0] / profile.sf(0)
    assert bubbles.line_transmission(7, x_hi, radius, v_red) == pytest.approx(expected, rel=0.005)


def test_the_table_follows_the_formula():
    rng = np.random.default_rng(0)
    probability, v_red = rng.random((3, 200)), rng.uniform(40, 900, 200)
    radius = 10 ** stats.norm(bubbles.log_median_radius(0.7), bubbles.BUBBLE_SCATTER).ppf(probability)
    looked_up = bubbles.transmission_quantile(probability, z=8, x_hi=0.7, v_red=v_red)
    np.testing.assert_allclose(looked_up, bubbles.line_transmission(8, 0.7, radius, v_red), atol=0.004)


def test_more_neutral_gas_lets_less_through():
    medians = [
        float(bubbles.transmission_quantile(0.5, z=7, x_hi=x, v_red=200)) for x in np.linspace(0, 1, 6)
    ]
    assert medians[0] == pytest.approx(1) and medians[-1] < 0.05 and np.all(np.diff(medians) < 0)


@pytest.mark.parametrize(("z", "x_hi"), [(7, 1.5), (7, np.nan), (0.1, 0.5), (np.nan, 0.5)])
def test_nonsense_is_refused(z, x_hi):
    with pytest.raises(InputError):
        bubbles.transmission_quantile(0.5, z=z, x_hi=x_hi, v_red=200)
