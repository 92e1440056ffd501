import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad

from lyacast.physics.igm import damping_wing_depth, gunn_peterson_depth


def test_gunn_peterson_depth():
    assert gunn_peterson_depth([7, 7.5]) == pytest.approx([4.74e5, 5.19e5], rel=3e-3)


def test_wing_reference_values():
    depth = damping_wing_depth(np.array([1218, 1220, 1230, 1250]) * 8.5, 7.5, 6, 1)
    assert depth == pytest.approx([1.669, 0.873, 0.2356, 0.0826], rel=3e-3)


@given(st.floats(6, 12), st.floats(0.05, 1.5), st.floats(1216.5, 1290))
def test_wing_matches_quadrature(z_edge, length, rest):
    stretch = rest * (1 + z_edge) / 1215.67

    def per_redshift(z):
        ratio = (1 + z) / stretch
        resonant = gunn_peterson_depth(z_edge) * ((1 + z) / (1 + z_edge)) ** 1.5
        return resonant * 2.0217e-8 / np.pi * ratio**4 / (1 - ratio) ** 2 / (1 + z)

    expected = quad(per_redshift, z_edge - length, z_edge)[0]
    assert damping_wing_depth(stretch * 1215.67, z_edge, z_edge - length, 1) == pytest.approx(
        expected, rel=1e-3
    )


def test_black_at_and_blueward_of_the_edge_unless_ionised():
    wavelength = np.array([900, 1200, 1215.67]) * 8.5
    assert np.all(damping_wing_depth(wavelength, 7.5, 6, 0.1) > 1e4)
    assert np.all(damping_wing_depth(wavelength, 7.5, 6, 0) == 0)


def test_no_gas_no_depth():
    assert np.all(damping_wing_depth(np.array([1200, 1220]) * 6.5, 5.5, 6, 1) == 0)
