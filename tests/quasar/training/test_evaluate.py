import numpy as np
import pytest

from lyacast import InputError
from lyacast.quasar.model import Forecast
from lyacast.quasar.network.inputs import OUTPUT_GRID
from lyacast.quasar.simulate import simulate_quasar
from lyacast.quasar.training.evaluate import clipped_moments, evaluate_quasar_model

RED = OUTPUT_GRID > 1220


class KnownErrors:
    """The true line, 3% high, with an independent 10% error on either side of 1250 Å."""

    name, checksum, windows = "known", "", ()

    def forecast(self, spectra, red_min):
        modes = 0.1 * np.array([OUTPUT_GRID < 1250, OUTPUT_GRID >= 1250])
        rows = []
        for spectrum in spectra:
            truth = np.interp(OUTPUT_GRID, spectrum.wavelength / 3.5, spectrum.flux)
            rng = np.random.default_rng(list(spectrum.name.encode()))
            rows.append(np.log(1.03 * truth) + rng.normal(size=2) @ modes)
        return Forecast(OUTPUT_GRID, np.array(rows), np.tile(modes, (len(rows), 1, 1)), 100.0, {}, {})


@pytest.fixture(scope="module")
def spectra():
    return [simulate_quasar(seed=seed, snr=500, forest=False) for seed in range(300)]


def test_it_recovers_known_errors(spectra):
    result = evaluate_quasar_model(spectra, KnownErrors())
    assert result.mean[RED].mean() == pytest.approx(0.035, abs=0.012)
    assert result.wing_scatter == pytest.approx(0.103, abs=0.012)
    assert result.inside_68[RED].mean() == pytest.approx(0.66, abs=0.06)
    assert result.inside_95[RED].mean() == pytest.approx(0.94, abs=0.03)
    assert result.correlation[120, 150] > 0.95
    assert abs(result.correlation[120, 200]) < 0.15
    assert len(result.examples) == 6
    assert result.to_table(correlation=True)["correlation"].shape == (240, 240)


def test_moments_are_taken_after_three_rounds_of_clipping():
    errors = np.random.default_rng(0).standard_t(2, (400, 12))
    errors[::7, :5] = np.nan
    kept = errors.copy()
    for _ in range(3):
        kept[np.abs(kept - np.nanmean(kept, axis=0)) > 3 * np.nanstd(kept, axis=0)] = np.nan
    mean, scatter, _ = clipped_moments(errors)
    np.testing.assert_allclose([mean, scatter], [np.nanmean(kept, axis=0), np.nanstd(kept, axis=0, ddof=1)])


def test_under_a_thick_forest_the_blue_side_is_not_quoted():
    result = evaluate_quasar_model([simulate_quasar(z=5.0, seed=seed) for seed in range(5)])
    assert np.isnan(result.scatter[OUTPUT_GRID < 1215]).all()
    assert "1170–1210  fewer than 5" in result.summary()
    assert len(result.plot_examples().axes) == 5


def test_too_few_spectra_are_refused(spectra):
    with pytest.raises(InputError, match="Only 3 spectra"):
        evaluate_quasar_model(spectra[:3])
