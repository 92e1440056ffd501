"""A model predicts with the settings that it was trained with, whatever the defaults become."""

import hashlib
import json
import re
from dataclasses import asdict, fields, replace
from pathlib import Path

import numpy as np
import pytest

import lyacast
from lyacast.quasar import factor
from lyacast.quasar.factor.model import FactorModel
from lyacast.quasar.factor.settings import FactorSettings, stored_settings
from lyacast.quasar.factor.train import train_factor_model

# Trained on simulated quasars, the second with settings of its own. Never make them again.
FORMAT_1, FORMAT_2 = (Path(__file__).parents[1] / "data" / f"default_v{version}.npz" for version in (1, 2))


def predicted(model):
    """The line and its band at two pixels, with the wing read."""
    rest, peaks = np.arange(1232.0, 1990.0), ((1230, 1.2), (1398, 0.3), (1549, 1.0), (1908, 0.4))
    lines = sum(height * np.exp(-0.5 * ((rest - centre) / 14) ** 2) for centre, height in peaks)
    spectrum = lyacast.Spectrum(rest * 3.5, (rest / 1280) ** -1.5 * (1 + lines), error=0.03, z=2.5)
    line = lyacast.predict_quasar(spectrum, model, 1235)
    return [*line.flux[[40, 140]], *line.interval()[1][[40, 140]]]


@pytest.mark.parametrize(
    ("path", "checksum", "expected"),
    [
        (FORMAT_1, "f2e12bdc6b2842b0", [1.157134, 3.039662, 1.253831, 3.335826]),
        (FORMAT_2, "2f4cf9f7a0895881", [1.093088, 2.890207, 1.153022, 3.142064]),
    ],
)
def test_a_stored_model_predicts_as_it_did_also_when_saved_again(path, checksum, expected, tmp_path):
    lyacast.load_model(path).save(tmp_path / "again.npz")
    for model in map(lyacast.load_model, (path, tmp_path / "again.npz")):
        assert model.checksum.startswith(checksum)
        np.testing.assert_allclose(predicted(model), expected, rtol=1e-4)


def test_the_settings_of_format_1_never_change():
    settings = lyacast.load_model(FORMAT_1).settings
    digest = hashlib.sha256(json.dumps(asdict(settings), sort_keys=True).encode()).hexdigest()
    assert digest.startswith("705a4c14e005a037")
    assert settings.noise_scale != FactorSettings().noise_scale


def test_training_stores_its_settings(tmp_path):
    settings = FactorSettings(factors=5, max_rounds=1, folds=2, notch_contrast=(0.1, 0.2))
    model = train_factor_model([lyacast.simulate_quasar(seed=seed) for seed in range(42)], settings=settings)
    model.save(tmp_path / "model.npz")
    loaded = lyacast.load_model(tmp_path / "model.npz")
    assert (loaded.settings, loaded.checksum) == (settings, model.checksum)
    assert loaded.lines.basis.shapes.shape[0] == 15
    assert predicted(loaded) == predicted(model)


def test_prediction_follows_the_file_and_not_the_defaults():
    file = lyacast.load_model(FORMAT_2).file
    metadata = {**file.metadata, "settings": file.metadata["settings"] | {"wing_widening": 2.6}}
    before, after = (
        np.log(predicted(FactorModel(each))) for each in (file, replace(file, metadata=metadata))
    )
    np.testing.assert_allclose(after[2:] - after[:2], 2 * (before[2:] - before[:2]), rtol=1e-5)


def test_no_default_stands_in_for_a_missing_setting_and_no_unknown_one_is_ignored():
    stored = asdict(FactorSettings())
    with pytest.raises(lyacast.InputError, match="setting novel"):
        stored_settings({"settings": stored | {"novel": 1}})
    del stored["temperature"]
    with pytest.raises(lyacast.InputError, match="setting temperature"):
        stored_settings({"settings": stored})


def test_every_setting_is_read():
    code = "".join(path.read_text() for path in Path(factor.__file__).parent.glob("*.py"))
    assert {each.name for each in fields(FactorSettings)} <= set(re.findall(r"settings\.(\w+)", code))
