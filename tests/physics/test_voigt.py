import numpy as np
import pytest
from scipy.integrate import trapezoid

from lyacast.physics.voigt import voigt_depth


@pytest.mark.parametrize("z", [0, 3.2])
def test_matches_linetools(z):
    depth = voigt_depth(np.array([1220, 1230, 1250]) * (1 + z), z, 21)
    assert depth == pytest.approx([2.292, 0.2125, 0.0382], rel=1.5e-3)


@pytest.mark.parametrize("b", [10, 30, 100])
def test_a_thin_line_has_the_linear_equivalent_width(b):
    wavelength = np.linspace(1210, 1221, 20001)
    width = trapezoid(voigt_depth(wavelength, 0, 12, b), wavelength)
    assert width == pytest.approx(1e12 / 1.13e20 * 0.4164 * 1215.67**2, rel=2e-3)
