import numpy as np
import pytest
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st

from lyacast import InputError, Refusal, Spectrum, read_spectrum
from lyacast.physics.forest import mean_transmission
from lyacast.quasar.continuum import fit_continuum, whittaker_smooth
from lyacast.quasar.simulate import simulate_quasar

GRID = np.arange(1170, 1290, 0.5)
BLUE, RED = GRID < 1215, GRID > 1218


def errors(z, **options):
    rows = []
    for seed in range(30):
        clear = simulate_quasar(z=z, snr=1e6, seed=seed, forest=False)
        fit = fit_continuum(simulate_quasar(z=z, snr=15, seed=seed), stop=1300, **options)
        rows.append(fit.at(GRID) / np.interp(GRID, clear.wavelength / (1 + z), clear.flux) - 1)
    return np.array(rows)


@pytest.mark.parametrize("z", [2.2, 3.0])
def test_recovers_the_truth_under_a_simulated_forest(z):
    error = errors(z)
    assert abs(np.nanmedian(error[:, BLUE])) < 0.025
    assert np.nanmedian(abs(error[:, BLUE])) < 0.05
    assert abs(np.median(error[:, RED])) < 0.005
    assert np.median(abs(error[:, RED])) < 0.015


def test_rejection_alone_removes_most_of_the_forest():
    absorbed = 1 - mean_transmission(2.9)
    assert -absorbed / 4 < np.nanmedian(errors(3.0, level_forest=False)[:, BLUE]) < 0


def test_real_forests_come_out_at_the_known_mean_transmission(reference):
    rows = Table.read(reference / "quasars/catalog.csv")
    ratios = []
    for row in rows[(rows["scored"] == 1) & (rows["z"] > 2.2) & (rows["z"] < 2.6)]:
        fit = fit_continuum(read_spectrum(reference / "quasars" / row["file"]), level_forest=False)
        transmission = fit.observed / fit.flux
        forest = (fit.wavelength_rest < 1200) & np.isfinite(transmission)
        if forest.sum() > 40:
            known = mean_transmission(fit.wavelength_rest[forest] * (1 + row["z"]) / 1215.67 - 1)
            ratios.append(transmission[forest].mean() / known.mean())
    assert len(ratios) > 20
    assert np.median(ratios) == pytest.approx(1, abs=0.04)


@given(centre=st.floats(1225, 1900), width=st.floats(0.2, 0.8), depth=st.floats(0.5, 5))
def test_a_metal_line_barely_moves_the_fit(centre, width, depth):
    spectrum = simulate_quasar(snr=20, seed=1)
    line = np.exp(-depth * np.exp(-0.5 * ((spectrum.wavelength / 3.5 - centre) / width) ** 2))
    clean, absorbed = fit_continuum(spectrum), fit_continuum(spectrum.replace(flux=spectrum.flux * line))
    assert absorbed.at(centre) == pytest.approx(clean.at(centre), rel=0.05)
    assert absorbed.rejected[np.abs(absorbed.wavelength_rest - centre) < 0.5].any()


@pytest.mark.parametrize("where", [1180, 1250, 1549])
def test_a_cosmic_ray_barely_moves_the_fit(where):
    spectrum = simulate_quasar(seed=2)
    flux = spectrum.flux.copy()
    flux[spectrum.wavelength.searchsorted(where * 3.5)] += 300 * np.median(flux)
    hit = fit_continuum(spectrum.replace(flux=flux))
    np.testing.assert_allclose(hit.flux, fit_continuum(spectrum).flux, rtol=0.03)


def test_it_is_unknown_in_a_gap_and_under_a_thick_forest():
    spectrum = simulate_quasar(z=5.0)
    gap = np.abs(spectrum.wavelength / 6 - 1500) < 20
    fit = fit_continuum(spectrum.replace(ivar=np.where(gap, 0, spectrum.ivar)))
    assert np.isfinite(fit.at([1200, 1230, 1470, 1500])).tolist() == [False, True, True, False]


def test_the_smoother_solves_its_least_squares_problem():
    values, weight, penalty = np.random.default_rng(0).uniform(0.1, 5, (3, 30))
    bend = np.diff(np.eye(30), 2, axis=0)
    dense = np.linalg.solve(np.diag(weight) + bend.T * penalty[1:-1] @ bend, weight * values)
    np.testing.assert_allclose(whittaker_smooth(values, weight, penalty[1:-1]), dense)
    np.testing.assert_allclose(
        whittaker_smooth(np.array([values, -values]), weight, penalty[1:-1]), [dense, -dense]
    )


@pytest.mark.parametrize(
    ("z", "level", "message", "kind"),
    [
        (None, 1, "redshift", Refusal.NO_REDSHIFT),
        (0.1, 1, "no good pixels", Refusal.NO_COVERAGE),
        (2.5, -1, "no positive", Refusal.NO_SIGNAL),
    ],
)
def test_bad_input_is_refused(z, level, message, kind):
    spectrum = Spectrum(np.arange(4000.0, 6000), np.full(2000, level), error=np.ones(2000), z=z)
    with pytest.raises(InputError, match=message) as refusal:
        fit_continuum(spectrum)
    assert refusal.value.kind is kind


@pytest.mark.parametrize("level_forest", [True, False])
def test_its_table_summary_and_figure_show_the_fit(level_forest):
    fit = fit_continuum(simulate_quasar(seed=1), level_forest=level_forest)
    table = fit.to_table()
    np.testing.assert_array_equal(table["flux"], fit.flux)
    assert table["flux"].unit == "erg / (s cm2 Angstrom)"
    assert table.meta["settings"] == {"stop": 2000, "level_forest": level_forest}
    assert f"{fit.rejected.sum()} of" in repr(fit)
    drawn = {line.get_label(): line for line in fit.plot().axes[0].lines}
    np.testing.assert_array_equal(drawn["Rejected"].get_xdata(), fit.wavelength_rest[fit.rejected])
    np.testing.assert_allclose(drawn["Fitted continuum"].get_ydata(), fit.flux / 1e-17)
