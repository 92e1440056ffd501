import numpy as np
import pytest

from lyacast import InputError, predict_quasar
from lyacast.quasar.simulate import simulate_quasar
from lyacast.quasar.training.evaluate import evaluate_quasar_model, wing_scatter
from lyacast.quasar.training.search import search_networks
from lyacast.quasar.training.train import train_quasar_model


@pytest.fixture(scope="module")
def spectra():
    return [simulate_quasar(seed=seed, snr=25).replace(position=(seed + 1.0, 0.0)) for seed in range(200)]


@pytest.fixture(scope="module")
def network(spectra):
    return train_quasar_model(spectra, "network", hidden=[60], epochs=60, held_out=0.2)


def test_a_network_learns_more_than_the_mean_line(spectra, network):
    untaught = train_quasar_model(spectra, "network", hidden=[1], epochs=1, held_out=0.2)
    assert network.test.wing_scatter < 0.8 * untaught.test.wing_scatter
    assert wing_scatter(network.test.errors) == network.test.wing_scatter


def test_a_saved_network_predicts_the_same(spectra, network, tmp_path):
    network.save(tmp_path / "net.npz")
    before, after = (predict_quasar(spectra[0], model) for model in (network.model, tmp_path / "net.npz"))
    np.testing.assert_array_equal(before.interval(), after.interval())
    assert before.model.checksum == after.model.checksum


def test_evaluation_leaves_out_trained_quasars_even_under_other_names(spectra, network):
    renamed = [spectrum.replace(name=f"again {spectrum.name}") for spectrum in spectra]
    result = evaluate_quasar_model(renamed, network.model)
    assert result.names == tuple(f"again {name}" for name in network.splits["test"])
    assert "160 that the model trained on" in result.summary()

    seen = [spectrum for spectrum in spectra if spectrum.name in network.splits["validation"]]
    with pytest.raises(InputError, match="trained on all 40"):
        evaluate_quasar_model(seen, network.model)
    assert "Warning" in evaluate_quasar_model(seen, network.model, keep_trained=True).summary()


def test_the_seed_decides_everything(spectra):
    def checksum(seed):
        result = train_quasar_model(spectra[:50], "network", hidden=[3], epochs=2, held_out=0.25, seed=seed)
        return result.model.checksum

    assert checksum(1) == checksum(1) != checksum(2)


def test_the_default_kind_is_tested_on_quasars_it_never_saw(spectra):
    result = train_quasar_model(spectra[:70])
    assert set(result.model.file.metadata["trained_on"]) == {
        *result.splits["training"],
        *result.splits["validation"],
    }
    assert set(result.test.names) == set(result.splits["test"])
    assert result.test.wing_scatter < 0.2
    assert result.plot().axes


def test_the_search_keeps_the_architecture_that_scatters_least(spectra):
    result = search_networks(spectra[:60], 4, epochs=4, held_out=0.25)
    assert (300, 295, 95) in [trial.hidden for trial in result.trials]
    assert len({trial.hidden for trial in result.trials}) == 4
    winner = min(result.trials, key=lambda trial: trial.scatter)
    assert tuple(biases.size for _, biases in result.best.model.layers[:-1]) == winner.hidden
    validation = [spectrum for spectrum in spectra if spectrum.name in result.best.splits["validation"]]
    again = evaluate_quasar_model(validation, result.best.model, keep_trained=True)
    assert again.wing_scatter == pytest.approx(winner.scatter, rel=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "pca"}, "no model kind"),
        ({"epochs": 5}, "`kind='network'`"),
        ({"kind": "network", "hidden": [10**6]}, "neurons"),
        ({"kind": "network", "patience": 0}, "at least 1"),
        ({"held_out": 0.5}, "at most 0.4"),
        ({"min_snr": 1000}, "200 with S/N below 1000"),
    ],
)
def test_bad_settings_are_refused(spectra, options, message):
    with pytest.raises(InputError, match=message):
        train_quasar_model(spectra, **options)
