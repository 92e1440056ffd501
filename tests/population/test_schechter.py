from dataclasses import replace

import numpy as np
import pytest

from lyacast import InputError
from lyacast.population.schechter import UVLuminosityFunction, fit_schechter


def test_a_logarithm_is_not_taken_for_phi_star():
    with pytest.raises(InputError, match="logarithm"):
        UVLuminosityFunction(m_star=-21, phi_star=-3.3, alpha=-1.9)


def test_schechter_errors_grow_where_the_form_does_not_suit():
    log_lum = np.arange(42.1, 43.6, 0.2)
    phi, counts = 10 ** (-3 - 0.5 * (log_lum - 43)) * np.exp(-(10 ** (log_lum - 43))), np.full(8, 1e4)
    smooth, ragged = (fit_schechter(log_lum, 0.2, phi * bumps, counts, None) for bumps in (1, [1.5, 0.7] * 4))
    assert "poor" not in str(smooth)
    assert "poor" in str(replace(smooth, rms=1.0))
    assert ragged.errors[1] > 3 * smooth.errors[1]
