"""Error bars that cover, and detections that are seldom false.

Mocks are drawn from the model that predicts them. They test the likelihood and the sampler, and cannot show
a bias of the continuum or a forest unlike a lognormal one. The real quasars can, since the model that
predicts them never saw them; but their injected absorbers still have the profile that the fit assumes.

A bound on a mean or a count lies about three standard errors from what calibrated fits give, so that it
holds for other seeds. Data also constrain the continuum, so errors on it that are twice too large widen an
interval by only a quarter. Coverage cannot show that in so few fits, so the typical widths on these spectra
are held as well; another seed of the sampler moves them by a few percent.
"""

import numpy as np
import pytest

from lyacast import fit_damping_wing, fit_dla
from lyacast.inference.absorbers.dla.model import far_wing
from lyacast.inference.absorbers.sightline import prepare_sightline
from validation import dla, wing
from validation.injection import Recovery, clean_rows, mock_quasars, quasars, thick_forest

IN_THE_FOREST = (-8000, -3500)  # km/s


@pytest.fixture(scope="module")
def held_out(reference):
    """One fold, so that only one model has to be trained."""
    rows = clean_rows(tuning=False)
    return rows[rows["fold"] == 4]


@pytest.fixture(scope="module", params=["mock", "real"])
def origin(request):
    return request.param


@pytest.fixture(scope="module")
def hosts(origin, request):
    """Gives so many quasars that have no wing of their own, or that lie in a thick forest."""
    if origin == "mock":
        return lambda count, thick=False: mock_quasars(count, z=5 if thick else 2.5)
    rows = request.getfixturevalue("held_out")
    return lambda count, thick=False: quasars(thick_forest(rows) if thick else rows[rows["z"] < 5.3], count)


@pytest.fixture(scope="module")
def dlas(hosts):
    return list(dla.trials(hosts(36)))


@pytest.fixture(scope="module")
def wings(hosts):
    return list(wing.trials(hosts(36)))


def typical_sigma(recovery):
    return np.exp(np.log(recovery.sigma).mean())


def test_the_continuum_prior_covers_the_unabsorbed_line(hosts):
    pulls = []
    for spectrum, model, _ in hosts(47):
        line = prepare_sightline(spectrum, far_wing, model=model, red_min=1260)
        # Beyond the forest, and where the continuum's error far exceeds the noise.
        bins = (line.velocity > 600) & (line.velocity < 3500)
        predicted = (line.binning @ line.intrinsic)[bins]
        sigma = np.linalg.norm(line.binning[bins] @ (line.modes * line.intrinsic).T, axis=1)
        pulls.append((line.flux[bins] - predicted) / np.sqrt(sigma**2 + line.variance[bins]))
    assert 0.52 < np.mean(np.abs(np.concatenate(pulls)) < 1) < 0.84


def test_intervals_cover_the_truth(dlas, wings):
    both = Recovery(*np.hstack([dla.recovery(dlas), wing.recovery(wings)]))
    assert 0.73 < both.misfit.mean() < 1.27
    assert 0.51 < both.inside(0.68) < 0.85
    assert both.inside(0.95) > 0.82


def test_injected_dlas_are_found_without_bias(dlas, origin):
    assert sum(trial.match is None for trial in dlas) <= 1
    assert abs(dla.recovery(dlas).pulls.mean()) < 0.55
    assert typical_sigma(dla.recovery(dlas)) == pytest.approx(
        {"mock": 0.0147, "real": 0.030}[origin], rel=0.12
    )


def test_injected_wings_are_measured_without_bias(wings, origin):
    x_hi = Recovery.of([trial.fit.x_hi for trial in wings], [trial.x_hi for trial in wings])
    assert abs(x_hi.pulls.mean()) < 0.55
    assert x_hi.inside(0.95) > 0.83
    assert sum(not trial.fit.converged for trial in wings) <= 1
    assert sum(trial.fit.status == "wing" for trial in wings) >= 5
    assert typical_sigma(wing.recovery(wings)) == pytest.approx(
        {"mock": 0.0245, "real": 0.034}[origin], rel=0.12
    )


def test_a_thick_forest_is_not_taken_for_a_precise_trough(hosts, origin):
    recovery = dla.recovery(list(dla.trials(hosts(18, thick=True), velocities=IN_THE_FOREST)))
    assert recovery.misfit.mean() < 1.5
    assert recovery.inside(0.95) > 0.75
    assert typical_sigma(recovery) == pytest.approx({"mock": 0.2, "real": 0.15}[origin], rel=0.25)


def test_few_unabsorbed_quasars_give_an_absorber(held_out):
    fits = [fit_dla(spectrum, model=model) for spectrum, model, _ in quasars(held_out, len(held_out))]
    # A trough with metal lines at its redshift may well be real.
    assert sum(fit.status != "none" and fit.absorbers[0].z_source != "metal_lines" for fit in fits) <= 4


@pytest.mark.parametrize(("known", "allowed"), [(True, 8), (False, 1)])
def test_a_saturated_blend_is_seldom_called_damped(known, allowed):
    fits = list(dla.blends(mock_quasars(16, z=3, snr=4), known=known))
    assert sum(fit.status != "none" for fit in fits) <= allowed
    assert not any(fit.status == "dla" for fit in fits)


def test_a_nearly_ionised_igm_is_not_called_a_wing(hosts):
    assert not any(trial.fit.status == "wing" for trial in wing.trials(hosts(5), x_hi=0.03))


def test_a_real_forest_that_transmits_is_called_ionised(held_out):
    for spectrum, model, _ in quasars(thick_forest(held_out), 4):
        assert fit_damping_wing(spectrum, model=model).status == "ionised"
