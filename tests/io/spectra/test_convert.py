"""What the values of a file show, whatever its names and the options say."""

import ast
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lyacast
from lyacast.errors import InputError
from lyacast.io.spectra.read import read_spectrum
from lyacast.physics.constants import C_ANGSTROM

AXIS = {"CRVAL1": 4000.0, "CDELT1": 2.0}


def advised(path, **options):
    """The spectrum as it is read with the first `parts=` that its refusal proposes."""
    with pytest.raises(InputError) as refusal:
        read_spectrum(path, **options)
    parts = ast.literal_eval(re.search(r"`parts=(\{.*?\})`", str(refusal.value))[1])
    return read_spectrum(path, **options | {"parts": parts})


@pytest.fixture(scope="module")
def quasar():
    spectrum = lyacast.simulate_quasar(seed=1)
    return spectrum.wavelength, spectrum.flux, spectrum.ivar**-0.5


@pytest.mark.parametrize("power", [2, -2])
def test_a_noise_under_the_wrong_name_stops_in_every_layout_and_the_advice_is_right(
    write, write_text, arrays, check, power
):
    w, f, e = arrays
    noise = e**power
    check(advised(write_text("wave flux err", w, f, noise)))
    check(advised(write_text("wave flux x", w, f, noise), parts={"error": "x"}))
    check(advised(write({"wave": w, "flux": f, "sigma": noise})))
    check(advised(write((f, AXIS), (noise, {"EXTNAME": "ERR"}))))
    check(advised(write((f, AXIS), noise)))
    check(advised(write((f, AXIS), noise), parts={"flux": 0, "error": 1}))
    check(advised(write((np.array([f, 0 * f, noise, w]), {}))))
    check(advised(write(np.column_stack([w, f, noise]))))
    check(advised(write((f, AXIS)), error_file=write(noise, name="noise.fits")))
    orders = {name: values.reshape(3, -1) for name, values in {"wave": w, "flux": f, "err": noise}.items()}
    check(advised(write(orders)))


def test_no_noise_is_proposed_that_the_scatter_does_not_show(write, arrays):
    _, f, _ = arrays
    with pytest.raises(InputError, match=re.escape("`parts={'flux': '0'}`")):
        read_spectrum(write((f, AXIS), 1.02 * f))


@pytest.mark.parametrize(
    ("card", "value", "power"),
    [("UTYPE", "InverseVariance", -2), ("UTYPE", "VarianceUncertainty", 2), ("HDUCLAS3", "MSE", 2)],
)
def test_a_card_that_states_the_kind_of_noise(write, arrays, check, card, value, power):
    _, f, e = arrays
    check(read_spectrum(write((f, AXIS), (e**power, {"EXTNAME": "UNCERT", card: value}))))


def test_the_check_can_be_turned_off(write_text, arrays):
    w, f, e = arrays
    spectrum = read_spectrum(write_text("wave flux err", w, f, e / 100), check_noise=False)
    assert_allclose(spectrum.ivar, 1e4 / e**2, rtol=1e-6)


@pytest.mark.parametrize("blank", [np.nan, 0.0])
def test_errors_that_were_never_computed_are_estimated(write, arrays, blank):
    w, f, e = arrays
    spectrum = read_spectrum(write({"wave": w, "flux": f, "flux_error": np.full_like(e, blank)}))
    assert spectrum.flags == ("noise_estimated",)
    assert np.median(spectrum.ivar * e**2) == pytest.approx(1, abs=0.3)


def test_fill_is_masked_before_a_unit_bends_it(write, arrays):
    w, f, e = arrays
    flux = np.where(w < 4100, 3.0, f * 1e17)
    spectrum = read_spectrum(write({"wave": w, "flux|uJy": flux, "err": e * 1e17}))
    assert np.flatnonzero(spectrum.ivar == 0).tolist() == list(range(50))


def test_unlabelled_microjanskys_stop_and_a_red_f_lambda_can_be_declared(write_text, quasar):
    w, f, e = quasar
    factor = 1e29 * w**2 / C_ANGSTROM
    path = write_text("# z = 2.5\nwave flux err", w, f * factor, e * factor)
    with pytest.raises(InputError, match=r"like a quasar's f_ν.*flux_unit="):
        read_spectrum(path)
    assert_allclose(read_spectrum(path, flux_unit="uJy").flux, f, rtol=1e-6)
    assert_allclose(read_spectrum(path, flux_unit="flambda").flux, f * factor, rtol=1e-6)
    for scale in (1, 1e16, 1e17, 1e20):
        assert not read_spectrum(write_text("# z = 2.5\nwave flux err", w, f * scale, e * scale)).flags


@pytest.mark.parametrize(
    "names", ["flux err continuum", "norm_flux norm_err cont", "FLUX_NORM ERR_NORM CONTI"]
)
@pytest.mark.parametrize("level", [1e-16, 1.0, 40.0])
def test_a_normalised_flux_is_multiplied_by_its_continuum_and_another_is_not(
    write_text, quasar, names, level
):
    w, f, e = quasar
    continuum = lyacast.simulate_quasar(seed=1, snr=1e4, forest=False).flux
    scale = level / np.median(continuum)
    divided = write_text(f"wave {names}", w, f / continuum, e / continuum, continuum * scale, name="n.txt")
    whole = write_text(f"wave {names}", w, f * scale, e * scale, continuum * scale)
    for spectrum in read_spectrum(divided), advised(divided, parts={"flux": 2}), read_spectrum(whole):
        assert_allclose([spectrum.flux, spectrum.ivar**-0.5], [f * scale, e * scale], rtol=1e-6)


@pytest.mark.parametrize(("unit", "scale"), [("Hz", 1.0), ("THz", 1e-12), ("eV", 4.135667696e-15)])
def test_a_frequency_or_energy_axis(write, arrays, check, unit, scale):
    w, f, e = arrays
    name = "energy" if unit == "eV" else "frequency"
    check(read_spectrum(write({f"{name}|{unit}": scale * C_ANGSTROM / w, "flux": f, "err": e})))
    with pytest.raises(InputError, match="has no unit"):
        read_spectrum(write({name: scale * C_ANGSTROM / w, "flux": f, "err": e}))


def test_a_rest_frame_flux_gives_no_luminosity_unless_it_is_named_as_observed(write, arrays, check):
    w, f, e = arrays
    unknown = read_spectrum(write({"rest_wave": w / 3.5, "flux|erg/s/cm2/A": f, "err": e}), z=2.5)
    assert (unknown.calibrated, unknown.flags) == (False, ("flux_frame_unknown",))
    to_jansky = 1e23 * w**2 / C_ANGSTROM
    path = write({"rest_wave": w / 3.5, "flux_obs|Jy": f * to_jansky, "err": e * to_jansky})
    check(observed := read_spectrum(path, z=2.5))
    assert observed.calibrated


@pytest.mark.parametrize(
    "name", ["pixmask", "bitmask", "is_bad", "flux.mask", "spec_mask", "pixel_flags", "ok"]
)
def test_masks_under_other_names(write, arrays, check, name):
    w, f, e = arrays
    mask = (w < 4010) != (name == "ok")
    check(read_spectrum(write({"wave": w, "flux": f, "err": e, name: mask})), bad=range(5))


def test_a_column_that_may_be_a_mask_is_asked_about(write, arrays, check):
    w, f, e = arrays
    path = write({"wave": w, "flux": f, "err": e, "cosmic_flag": w < 4010})
    check(advised(path), bad=range(5))
    check(read_spectrum(path, parts={"bad": "none"}))
    check(read_spectrum(write({"wave": w, "flux": f, "err": e, "or_mask": w < 4010, "cr_flag": 0 * w})))


def test_a_relative_error_is_not_taken_even_when_named(write_text, arrays):
    w, f, e = arrays
    with pytest.raises(InputError, match="relative to the flux"):
        read_spectrum(write_text("wave flux rel_err", w, f, e / f), parts={"error": "rel_err"})


@pytest.mark.parametrize("labelled", [False, True])
def test_overlapping_arms_in_one_table_are_matched(write_text, arrays, labelled):
    blue, red = np.array(arrays)[:, :400], np.array(arrays)[:, 150:] * [[1], [1.5], [1.5]]
    rows = np.vstack([np.hstack([blue, red]), np.repeat([1, 2], [400, 450])])
    rows = rows[:, np.argsort(rows[0])] if labelled else rows[:3]
    spectrum = read_spectrum(write_text("wave flux err" + " arm" * labelled, *rows))
    ratio = spectrum.flux / arrays[1]
    assert ratio == pytest.approx(ratio[0], rel=1e-6) and spectrum.flags == ("pieces_disagree",)


def test_images_without_wavelengths_are_told_so(write, arrays):
    _, f, e = arrays
    with pytest.raises(InputError, match="gives no wavelengths"):
        read_spectrum(write(f, e))


def test_row_order_letter_case_and_separator_change_nothing(write_text, quasar):
    rng = np.random.default_rng(3)
    w, f, e = quasar
    columns = np.array([w, np.where(w < 4050, 0, f), e, w > 6900])
    clean = read_spectrum(write_text("# z = 2.5\nwavelength flux error bad", *columns))
    assert clean.ivar[0] == clean.ivar[-1] == 0 < np.median(clean.ivar)
    for separator in (" ", ",", "\t", ";", "|") * 2:
        order, rows = rng.permutation(4), rng.permutation(w.size)
        names = np.array(["wavelength", "flux", "error", "bad"])[order]
        header = "".join(rng.choice([letter, letter.upper()]) for letter in separator.join(names))
        other = read_spectrum(
            write_text(f"# Z = 2.5\n{header}", *columns[order][:, rows], separator=separator)
        )
        assert other.z == clean.z
        assert_allclose(
            [other.wavelength, other.flux, other.ivar], [clean.wavelength, clean.flux, clean.ivar]
        )
