import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from lyacast import InputError, Refusal, fit_dla, read_spectrum
from lyacast.inference.absorbers import chains
from lyacast.physics.constants import C_KMS
from lyacast.physics.cosmology import luminosity_per_flux
from lyacast.physics.voigt import voigt_depth
from lyacast.quasar.simulate import simulate_quasar

Z = 2.5


def z_at(velocity):
    return (1 + Z) * np.exp(velocity / C_KMS) - 1


def quasar(*clouds, seed=1, snr=20, alter=None):
    """A quasar behind clouds of (log N, km/s). `alter(rest, flux, transmission)` replaces the product."""
    clear = simulate_quasar(z=Z, snr=1e4, seed=seed)
    through = np.exp(-sum(voigt_depth(clear.wavelength, z_at(v), log_nhi) for log_nhi, v in clouds))
    flux = alter(clear.wavelength / (1 + Z), clear.flux, through) if alter else clear.flux * through
    error = np.full(flux.size, 1e-16 / snr)
    noise = error * np.random.default_rng(seed).standard_normal(flux.size)
    return clear.replace(flux=gaussian_filter1d(flux, 0.9) + noise, ivar=error**-2)


@pytest.fixture(scope="module")
def plain():
    return fit_dla(quasar((21.0, -400)), z_at(-400))


def test_measures_a_given_absorber(plain):
    assert (plain.status, plain.cover, plain.converged) == ("dla", "full", True)
    assert plain.log_nhi.median == pytest.approx(21.0, abs=0.08)
    assert plain.z_abs.median == pytest.approx(z_at(-400))
    assert plain.log_nhi_limit is None


def test_draws_depend_on_the_seed_alone(plain):
    assert np.array_equal(fit_dla(quasar((21.0, -400)), z_at(-400)).log_nhi.samples, plain.log_nhi.samples)


def test_table_figure_and_curves(plain):
    table = plain.to_table()
    assert table["log_nhi"][0] == plain.log_nhi.median
    assert {type(cell) for cell in plain.row().values()} == {float, bool, str}
    assert table.meta["settings"]["z_abs"] == [z_at(-400)]
    assert len(plain.plot().axes) == 4
    curves = plain.fitted.to_table()
    assert np.interp(1214, curves["wavelength_rest"], curves["absorbed"] / curves["intrinsic"]) < 1e-3


def test_finds_an_infalling_and_an_intervening_absorber():
    fit = fit_dla(quasar((21.2, 1200), (20.7, -7000)))
    assert [a.log_nhi.median for a in fit.absorbers] == pytest.approx([21.2, 20.7], abs=0.15)
    assert [a.velocity.median for a in fit.absorbers] == pytest.approx([1200, -7000], abs=200)


def test_metal_lines_pin_the_redshift():
    def with_metals(rest, flux, through):
        lines = np.array([1260.42, 1302.17, 1334.53, 1526.71, 1670.79])[:, None]
        offset = C_KMS * np.log(rest / lines) + 900
        return flux * through * (1 - 0.7 * np.exp(-0.5 * (offset / 50) ** 2)).prod(axis=0)

    (absorber,) = fit_dla(quasar((21.4, -900), alter=with_metals)).absorbers
    assert absorber.z_source == "metal_lines"
    assert absorber.velocity.median == pytest.approx(-900, abs=60)


def test_a_wing_that_reaches_the_predictors_input():
    assert fit_dla(quasar((22.3, 0)), Z).log_nhi.median == pytest.approx(22.3, abs=0.06)


def test_emission_in_the_trough():
    def emitting(rest, flux, through):
        return flux * through + 1.5e-15 / (1 + Z) * np.exp(-0.5 * (rest - 1215.67) ** 2) / np.sqrt(2 * np.pi)

    fit = fit_dla(quasar((21.3, 0), alter=emitting), Z)
    assert fit.cover == "emission"
    assert fit.emission.flux.median / 1.5e-15 == pytest.approx(1, abs=0.15)
    assert fit.emission.luminosity.median == pytest.approx(fit.emission.flux.median * luminosity_per_flux(Z))
    assert fit.emission.fwhm.median == pytest.approx(580, rel=0.2)


def test_partial_cover():
    def leaking(rest, flux, through):
        disc = np.median(flux[(rest > 1275) & (rest < 1290)]) * (rest / 1283) ** -1.5
        return flux * through + 0.35 * (1 - through) * np.maximum(flux - disc, 0)

    fit = fit_dla(quasar((21.3, 800), alter=leaking), z_at(800))
    assert fit.cover == "partial"
    assert fit.covering_fraction.median == pytest.approx(0.65, abs=0.15)
    assert fit.log_nhi.median == pytest.approx(21.3, abs=0.2)


@pytest.mark.parametrize("z_abs", [None, Z])
def test_no_absorber_gives_a_limit(z_abs):
    fit = fit_dla(quasar(), z_abs)
    assert fit.status == fit.cover == "none"
    assert fit.log_nhi.median < 19 <= fit.log_nhi_limit < 20.3
    assert np.isnan(fit.row()["log_nhi"])
    assert {type(cell) for cell in fit.row().values()} == {float, bool, str}
    assert "<" in fit.summary()


def test_the_limit_allows_for_what_a_gap_could_hide():
    spectrum = quasar()
    fit = fit_dla(spectrum.replace(ivar=spectrum.ivar * (np.abs(spectrum.wavelength / (1 + Z) - 1212) > 10)))
    assert fit.status == "none"
    assert fit.log_nhi_limit > 20.3


def test_a_gunn_peterson_trough_is_not_a_dla():
    spectrum = quasar(alter=lambda rest, flux, through: flux * (rest > 1195), snr=50)
    assert fit_dla(spectrum.replace(wavelength=spectrum.wavelength * 2, z=6.0)).status == "none"


def test_lines_and_spikes_do_not_drag_the_fit(plain):
    spectrum = quasar((21.0, -400))
    rest, flux = spectrum.wavelength / (1 + Z), spectrum.flux.copy()
    for centre in (1204, 1222, 1227, 1238.8, 1242.8):
        flux *= 1 - 0.9 * np.exp(-0.5 * ((rest - centre) / 0.3) ** 2)
    flux[np.searchsorted(rest, [1213, 1233])] += 5e-15
    fit = fit_dla(spectrum.replace(flux=flux), z_at(-400))
    assert fit.cover == "full"
    assert fit.log_nhi.median == pytest.approx(plain.log_nhi.median, abs=0.04)


def test_a_hidden_trough_is_flagged_and_holds_no_emission():
    spectrum = quasar((21.0, -400))
    fit = fit_dla(spectrum.replace(ivar=spectrum.ivar * (spectrum.wavelength > 1218 * (1 + Z))), z_at(-400))
    assert "trough_not_observed" in fit.flags
    assert set(fit.probabilities) == {"none", "full"}


def test_chains_that_do_not_mix_are_reported(monkeypatch):
    monkeypatch.setattr(chains._Chains, "sweep", lambda self, adapt=False: None)
    assert not fit_dla(quasar((21.0, -5000)), z_at(-5000)).converged


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"z_abs": 2.0}, "off the part"),
        ({"z_abs": np.nan}, "not a redshift"),
        ({"z_abs": "near"}, "must be a redshift"),
        ({"z_abs": [2.5, 2.5]}, "each once"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        fit_dla(quasar(), **options)


def test_a_spectrum_without_the_line_is_refused():
    spectrum = quasar()
    with pytest.raises(InputError, match="too few good pixels") as refused:
        fit_dla(spectrum.replace(ivar=spectrum.ivar * (spectrum.wavelength > 1240 * (1 + Z))))
    assert refused.value.kind is Refusal.NO_COVERAGE


@pytest.mark.parametrize(
    ("name", "z_abs", "published", "error"),
    [
        ("Q1313+1441", 1.7941, 21.3, 0.1),
        ("J1212+0505", 6.40392, 20.68, 0.25),
        ("PSS_J0034+1639", 4.2835, 21.0, 0.15),
    ],
)
def test_finds_published_absorbers(reference, name, z_abs, published, error):
    fit = fit_dla(read_spectrum(reference / "quasars" / "spectra" / f"{name}.fits"))
    assert fit.z_abs.median == pytest.approx(z_abs, abs=0.002)
    assert fit.log_nhi.median == pytest.approx(published, abs=error)
