import numpy as np
import pytest
from astropy.table import Table

from lyacast.errors import InputError
from lyacast.galaxy.predict import flag_text, load_relation, predict_galaxies
from lyacast.galaxy.runnholm2020.tables import SAMPLE_FILES
from lyacast.io.model_file import ModelFile

LARS = "lars"


@pytest.mark.parametrize(
    ("target", "name"),
    [("luminosity", "lum_lya"), ("ew", "ew_lya"), ("fesc", "fesc_lya"), ("v_red", "v_red")],
)
def test_output_keeps_the_input_and_adds_an_interval(target, name):
    source, table = Table.read(SAMPLE_FILES[LARS]), predict_galaxies(LARS, target)
    added = [f"pred_log_{name}{suffix}" for suffix in ("", "_p16", "_p84")]
    assert table.colnames == [*source.colnames, *added, "flags"]
    assert list(table["id"]) == list(source["id"])
    assert np.all((table[added[1]] < table[added[0]]) & (table[added[0]] < table[added[2]]))
    assert table.meta["checksum"] == load_relation().checksum
    assert type(table.to_table()) is Table


def test_a_users_own_flags_and_predictions_are_kept():
    source = Table({"z": [0, 0], "m_uv": [-20.0, -19.0], "FLAGS": [4, 8], "pred_log_lum_lya": [1.0, 2.0]})
    twice = predict_galaxies(predict_galaxies(source))
    assert source.colnames == ["z", "m_uv", "FLAGS", "pred_log_lum_lya"] and not source.meta
    assert list(twice["FLAGS_input"]) == [4, 8] and list(twice["pred_log_lum_lya_input"]) == [1, 2]
    assert list(twice["pred_log_lum_lya_input_input"]) == list(twice["pred_log_lum_lya"])


def test_the_papers_relations_are_found_by_name():
    table = predict_galaxies(LARS, relation="runnholm2020-observable")
    assert table["pred_log_lum_lya"][0] == pytest.approx(41.552, abs=0.02)


def test_a_saved_relation_predicts_the_same(tmp_path):
    load_relation().to_file().save(tmp_path / "copy.npz")
    copy, shipped = (predict_galaxies(LARS, relation=each) for each in (tmp_path / "copy.npz", "default"))
    assert list(copy["pred_log_lum_lya"]) == list(shipped["pred_log_lum_lya"])


def test_bad_choices_are_refused(tmp_path):
    ModelFile("quasar-default", {}, {}).save(tmp_path / "quasar.npz")
    ModelFile("galaxy-default", {}, {"columns": ["m_uv"]}).save(tmp_path / "old.npz")
    for options, message in [
        ({"relation": "runnholm"}, "no relation or file"),
        ({"relation": 3}, "A relation is"),
        ({"relation": tmp_path / "quasar.npz"}, "quasar-default"),
        ({"relation": tmp_path / "old.npz"}, "another release"),
        ({"target": "flux"}, "no target"),
    ]:
        with pytest.raises(InputError, match=message):
            predict_galaxies(LARS, **options)


def test_flags_are_joined_row_by_row():
    rng = np.random.default_rng(0)
    flags = {f"flag{index:02}": rng.random(50) < 0.1 for index in range(70)}
    expected = [",".join(name for name in flags if flags[name][row]) for row in range(50)]
    assert flag_text(50, flags, {"flag00": np.zeros(50, dtype=bool)}).tolist() == expected


def test_the_figure_compares_with_observations_where_there_are_any():
    top, bottom = predict_galaxies(LARS)[:20].plot().axes
    assert top.get_legend().get_texts()[0].get_text().startswith("18 measured, RMS 0.")
    assert bottom.get_xlabel().startswith("Observed")
    assert (
        "M_" in predict_galaxies({"m_uv": [-20.0, -19.0]}, "ew", columns={"z": 0}).plot().axes[0].get_xlabel()
    )
    assert (
        "order" in predict_galaxies({"sfr": [1.0, np.nan, 3.0]}, columns={"z": 0}).plot().axes[0].get_xlabel()
    )
