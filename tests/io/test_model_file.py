import json

import numpy as np
import pytest

from lyacast import InputError
from lyacast.io import model_file
from lyacast.io.atomic import atomic_path, check_output
from lyacast.io.model_file import ModelFile, read_model_file

CONTENT = ModelFile("example", {"a": np.arange(600.0).reshape(2, 300).T}, {"note": "Å", "seed": 1})


@pytest.fixture
def saved(tmp_path):
    CONTENT.save(tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, **changes):
    with np.load(path) as members:
        arrays = dict(members) | changes
    with path.open("wb") as stream:
        np.savez(stream, **arrays)


def test_round_trip(saved):
    loaded = read_model_file(saved)
    assert (loaded.checksum, loaded.metadata) == (CONTENT.checksum, CONTENT.metadata)


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:-200]),
        lambda path: rewrite(path, a=np.zeros((300, 2))),
        lambda path: rewrite(path, a=np.array([{}], dtype=object)),
        lambda path: rewrite(path, header=np.array("[]")),
    ],
)
def test_damage_is_one_message(saved, damage):
    damage(saved)
    with pytest.raises(InputError, match="damaged"):
        read_model_file(saved)


def test_a_later_format_asks_for_an_upgrade(saved):
    rewrite(saved, header=np.array(json.dumps({"format_version": 99})))
    with pytest.raises(InputError, match="Upgrade"):
        read_model_file(saved)


def test_size_limit(saved, monkeypatch):
    monkeypatch.setattr(model_file, "MAX_MODEL_BYTES", 100)
    with pytest.raises(InputError, match="decompressed bytes"):
        read_model_file(saved)


def test_a_failed_write_leaves_the_old_file_alone(saved):
    before = saved.read_bytes()
    with pytest.raises(InputError, match="No space"), atomic_path(saved) as scratch:
        scratch.write_text("half")
        raise OSError(28, "No space left on device")
    assert list(saved.parent.iterdir()) == [saved]
    assert saved.read_bytes() == before


def test_outputs_never_replace_inputs_and_others_only_on_request(saved):
    with pytest.raises(InputError, match="also an input"):
        check_output(saved, overwrite=True, inputs=[saved.parent / "." / saved.name])
    with pytest.raises(InputError, match="overwrite=True"):
        CONTENT.save(saved)
