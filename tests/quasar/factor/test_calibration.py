"""The errors are honest on real quasars that the model never saw, and each correction is needed for that."""

from dataclasses import replace

import numpy as np
import pytest

from lyacast.quasar.factor.bins import LINE_BINS, LINE_GRID
from lyacast.quasar.factor.calibration import HeldOutErrors, fit_calibration
from lyacast.quasar.factor.model import FactorModel
from lyacast.quasar.factor.settings import FactorSettings
from lyacast.quasar.factor.train import train_factor_model
from validation.quasar_accuracy import compare_all, figures, messy, scored
from validation.reference import catalog, load, training_spectra


@pytest.fixture(scope="module")
def model(reference):
    return train_factor_model(training_spectra(catalog()[catalog()["fold"] != 4]))


@pytest.fixture(scope="module")
def unseen(model):
    spectra = [load(row) for row in scored()[scored()["fold"] == 4]]
    assert {spectrum.name for spectrum in spectra}.isdisjoint(model.file.metadata["trained_on"])
    return spectra


def in_68(unseen, model, red_min=1260):
    return figures(compare_all(unseen, model, red_min=red_min))["in_68"]


@pytest.mark.parametrize(("spoil", "most_error"), [(None, 5.7), (messy, 6.3)])
def test_accuracy_and_coverage(unseen, model, spoil, most_error):
    found = figures(compare_all(unseen, model, spoil))
    assert found["error"] < most_error
    assert 60 < found["in_68"] < 78 and found["in_95"] > 90


@pytest.mark.parametrize("factor", [0.5, 2])
def test_that_coverage_tells_halved_and_doubled_errors(unseen, model, factor):
    response = model.calibration.response.copy()
    response[0] += np.log(factor)
    scaled = FactorModel.from_parts(model.lines, replace(model.calibration, response=response), {})
    assert not 50 < in_68(unseen, scaled) < 85


def test_the_regression_keeps_the_band_from_being_too_wide(unseen, model):
    assert in_68(unseen, model) < 72  # 77 without it


def test_its_predictors_keep_the_coverage_even_when_the_red_side_starts_late(unseen, model):
    assert abs(in_68(unseen, model) - in_68(unseen, model, 1350)) < 6  # 12 without them


def test_the_widening_keeps_the_coverage_when_the_wing_is_read(unseen, model):
    basis = replace(model.lines.basis, settings=replace(model.settings, wing_widening=1.0))
    without = FactorModel.from_parts(replace(model.lines, basis=basis), model.calibration, {})
    assert abs(in_68(unseen, model, 1230) - 68) + 2 < abs(in_68(unseen, without, 1230) - 68)


def test_the_fit_recovers_a_known_scale_and_tail():
    rng = np.random.default_rng(0)
    predictors = np.column_stack([np.ones(400), rng.normal(size=(400, 2))])
    response = np.array(
        [np.interp(LINE_GRID, [1150, 1285], [0.3, -0.3]), *np.outer([0.25, 0], np.ones(LINE_BINS))]
    )
    nominal, noise = np.full((2, 400, LINE_BINS), [[[0.1**2]], [[0.03**2]]])
    residual = np.sqrt(nominal * np.exp(2 * predictors @ response) + noise) * rng.standard_t(7, noise.shape)
    found = fit_calibration(HeldOutErrors(predictors, residual, nominal, noise), FactorSettings())
    assert found.dof == 7
    np.testing.assert_allclose(found.response, response, atol=0.06)
