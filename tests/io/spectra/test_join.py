import numpy as np
import pytest
from numpy.testing import assert_allclose

from lyacast.errors import InputError
from lyacast.io.spectra.join import join_spectra
from lyacast.io.spectra.read import read_spectrum
from lyacast.spectrum import Spectrum


def shape(wavelength):
    return (wavelength / 5000) ** -1.5 * (1 + np.exp(-0.5 * ((wavelength - 5450) / 40) ** 2))


def arm(low, high, step=1.0, scale=1.0, sigma=0.03, seed=0):
    wavelength = np.arange(low, high, step)
    flux = shape(wavelength) + np.random.default_rng([seed, low]).normal(0, sigma, wavelength.size)
    return Spectrum(wavelength, scale * flux, error=np.mean(scale) * sigma)


@pytest.mark.parametrize("step", [0.3, 1.0, 2.7])
@pytest.mark.parametrize("scale", [0.5, 1.0, 1.15, 1e17])
def test_arms_take_the_first_ones_level_and_keep_honest_errors(step, scale):
    blue, red = arm(4000, 5600), arm(5300, 7000, step, scale)
    for pieces, level in (([blue, red], 1), ([red, blue], scale)):
        joined = join_spectra(pieces)
        pulls = (joined.flux - level * shape(joined.wavelength)) * joined.ivar**0.5
        assert abs(pulls.mean()) < 0.15 and pulls.std() == pytest.approx(1, abs=0.07)
        assert joined.ivar.sum() * level**2 == pytest.approx(
            blue.ivar.sum() + red.ivar.sum() * scale**2, 0.02
        )
        assert ("pieces_disagree" in joined.flags) == (scale in (0.5, 1e17))


def test_a_spike_in_the_overlap_does_not_set_the_scale():
    red = arm(5300, 7000, scale=1.2)
    red.flux[50] = 500
    joined = join_spectra([arm(4000, 5600), red])
    assert np.median((joined.flux / shape(joined.wavelength))[-1000:]) == pytest.approx(1, abs=0.01)


def test_without_a_usable_overlap_levels_stay_and_that_is_flagged():
    for red in (arm(5700, 7000, scale=2), arm(5590, 7000, scale=2, sigma=3)):
        joined = join_spectra([arm(4000, 5600), red])
        assert_allclose(joined.flux[-100:], red.flux[-100:])
        assert joined.flags == ("pieces_not_scale_matched",)
    with pytest.raises(InputError, match="different units"):
        join_spectra([arm(4000, 5600), arm(5700, 7000, scale=1e-17)])


def test_orders_are_rescaled_for_a_flat_offset_but_not_for_a_failing_edge():
    first, last = arm(4000, 5000), arm(5700, 7000)
    edge = np.interp(np.arange(4700, 6000), [4700, 5000], [0.5, 1])
    for scale in (1.25, edge):
        joined = join_spectra([first, arm(4700, 6000, scale=scale), last], calibrated_together=True)
        ratio = joined.flux / shape(joined.wavelength)
        assert_allclose([np.median(ratio[part]) for part in np.s_[:500, 1100:1600, -500:]], 1, atol=0.01)


def test_a_piece_that_fills_a_gap_keeps_its_own_pixels():
    gapped = join_spectra([arm(4000, 4500, 2.0), arm(5000, 5500, 2.0)])
    joined = join_spectra([gapped, arm(4400, 5100)])
    assert ((joined.wavelength > 4510) & (joined.wavelength < 4990)).sum() == 479


def test_files_of_different_formats_join(write, write_text, arrays, truth):
    w, f, e = arrays
    blue = write(({"wave|nm": w[:400] / 10, "flux|erg/s/cm2/A": f[:400], "err": e[:400]}, {"Z": 2.5}))
    joined = read_spectrum([blue, write_text("", w[300:], f[300:] * 3e17, e[300:] * 3e17)])
    assert_allclose([joined.wavelength, joined.flux], [w, f], rtol=1e-6)
    assert (joined.z, joined.calibrated, joined.flags) == (2.5, True, ())
    with pytest.raises(InputError, match="If they really are one object"):
        read_spectrum([blue, write_text("# z = 3.1", w, f, e)])


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize(("step", "sigma"), [(1.0, 1.3), (1.0, 0.6), (5.0, 0.55)])
def test_noisy_arms_that_clearly_differ_are_matched_and_equal_ones_are_left(step, sigma, together):
    def ratio(scale, seed):
        """Of the red end to the blue, as a multiple of what the arms had."""
        blue, red = arm(4000, 5600, step, 1, sigma, seed), arm(5100, 7000, step, scale, sigma, seed)
        joined = join_spectra([blue, red], calibrated_together=together)
        return (joined.flux[-1] / red.flux[-1]) / (joined.flux[0] / blue.flux[0])

    matched = np.array([ratio(1.5, seed) for seed in range(40)])
    assert (matched < 0.9).mean() > 0.9 and np.median(matched) == pytest.approx(1 / 1.5, rel=0.05)
    assert np.isclose([ratio(1.0, seed) for seed in range(40)], 1).mean() > 0.85
