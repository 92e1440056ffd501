import numpy as np
import pytest

from lyacast import fit_neutral_fraction
from lyacast.galaxy.derived import fuv_from_m_uv
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.predict import load_relation
from validation import build_relation
from validation.galaxy_reference import as_galaxies, local_samples
from validation.galaxy_reference_distant import pentericci, prieto_lyon
from validation.galaxy_relation import folds, held_out
from validation.neutral_fraction import as_catalog
from validation.pooled_distant import with_anchor
from validation.pooled_training import train_local


def test_training_recovers_a_relation_that_non_detections_would_hide():
    rng, size = np.random.default_rng(0), 500
    m_uv, log_o32 = rng.normal(-20, 1, size), rng.normal(0.3, 0.5, size)
    absorbed = rng.random(size) < 0.25
    ratio = 1.2 + 0.6 * log_o32 + np.where(absorbed, rng.normal(-0.8, 0.4, size), rng.normal(0, 0.15, size))
    fuv = fuv_from_m_uv(m_uv)
    values = {"m_uv": m_uv, "o32": 10**log_o32, "lum_lya": fuv * np.where(ratio > np.log10(3), 10**ratio, -2)}
    relation = train_local(Galaxies(size, values, {"lum_lya": 0.2 * fuv}), np.arange(size) % 2, m_uv > -19)
    probe = Galaxies(2, {"m_uv": np.full(2, -20.0), "o32": np.array([1.0, 10.0])})
    centre = relation.predict(probe, "luminosity").centre - np.log10(fuv_from_m_uv(-20))
    np.testing.assert_allclose(centre, [1.2, 1.8], atol=0.05)
    assert relation.scatter.absorbed_share == pytest.approx(0.25, abs=0.06)
    assert relation.scatter.absorbed_drop == pytest.approx(0.8, abs=0.15)


def test_the_anchor_recovers_an_offset_from_a_survey_of_mostly_limits():
    rng, size, relation = np.random.default_rng(1), 400, load_relation()
    values = {"m_uv": rng.uniform(-21.5, -19, size), "z": np.full(size, 5.5)}
    ew = 10 ** (relation.predict(Galaxies(size, values), "ew").quantile(rng.random(size)) - 0.3)
    ew += rng.normal(0, 3, size)
    survey = Galaxies(
        size, values | {"ew_lya": np.maximum(ew, 9)}, {"ew_lya": 0 * ew + 3}, {"ew_lya": ew < 9}
    )
    assert np.mean(ew < 9) > 0.5
    moved = with_anchor(relation, [survey]).distant.correction.offset - relation.distant.correction.offset
    assert moved == pytest.approx(-0.3, abs=0.1)


def test_the_reference_data_rebuild_the_shipped_relation(reference):
    rebuilt = build_relation.build()
    for sample in as_galaxies(local_samples()), as_galaxies(pentericci()):
        for target in "luminosity", "v_red":
            new, shipped = (
                each.predict(sample, target).quantile(0.16) for each in (rebuilt, load_relation())
            )
            np.testing.assert_allclose(new, shipped, atol=0.03)


def test_galaxies_left_out_of_training_bear_the_relation_out(reference):
    table = local_samples()
    table["fold"] = np.unique(table["galaxy"], return_inverse=True)[1] % 6
    median, low, high, _ = held_out(table, list(folds(table, "fold")), None)
    observed = np.log10(np.maximum(table["lum_lya"], 1))
    detected = table["lum_lya"] >= as_galaxies(table).error("lum_lya")
    assert np.sqrt(np.mean((median - observed)[detected] ** 2)) < 0.32
    assert 0.6 < np.mean((low < observed) & (observed < high)) < 0.76


def test_a_survey_left_out_of_the_anchor_allows_an_ionised_igm(reference):
    other = build_relation.anchored_on(load_relation(), prieto_lyon())
    fit = fit_neutral_fraction(as_catalog(as_galaxies(pentericci())), z_bins=[5, 7], relation=other)
    assert fit.bins[0].constraint == "upper limit"
