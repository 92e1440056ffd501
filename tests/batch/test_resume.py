import os
from contextlib import suppress

import numpy as np
import pytest

from lyacast.batch.resume import Journal, journal_path
from lyacast.batch.workers import Workers
from lyacast.errors import InputError, Refusal

META = {"model": "default", "settings": {"red_min": 1260.0, "z": float("nan"), "masks": [(1, 2)]}}


@pytest.fixture
def source(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "0.csv").write_text("a")
    return tmp_path / "parts"


def attempt(source, stop_at=None, meta=META):
    """Run five tasks, or be interrupted on reaching one; give the outcomes and the tasks really done."""
    outcomes, computed = [], []

    def work(n):
        if n == stop_at:
            raise KeyboardInterrupt
        computed.append(n)
        return {"n": np.array(n), "text": np.array(["é" * n]), "curve": np.full((2, 3), n / 7)}

    with (
        suppress(KeyboardInterrupt),
        Journal(source.parent / "out.csv", meta=meta, inputs=[source]) as journal,
    ):
        outcomes.extend(journal.map(work, range(5), Workers(1)))
    return [{name: array.tolist() for name, array in part.items()} for part in outcomes], computed


def test_a_second_run_does_only_what_is_left(source):
    whole, _ = attempt(source)
    assert attempt(source, stop_at=2)[1] == [0, 1]
    assert attempt(source, stop_at=4)[1] == [2, 3]
    (source.parent / ".123.partial.out.csv").write_text("half an output")
    assert attempt(source) == (whole, [4])
    assert list(source.parent.iterdir()) == [source]


@pytest.mark.parametrize("name", ["job.json", "1.npz"])
def test_a_journal_cut_or_damaged_anywhere_loses_and_doubles_nothing(source, name):
    whole, _ = attempt(source)
    attempt(source, stop_at=3)
    path = journal_path(source.parent / "out.csv") / name
    saved = path.read_bytes()
    variants = [saved[:end] for end in range(0, len(saved), 61)]
    variants += [saved[:at] + bytes([saved[at] ^ 255]) + saved[at + 1 :] for at in range(0, len(saved), 23)]
    for variant in variants:
        attempt(source, stop_at=3)
        path.write_bytes(variant)
        attempt(source, stop_at=4)
        assert attempt(source) == (whole, [4])


def test_other_settings_are_refused_by_name_and_the_work_is_kept(source):
    attempt(source, stop_at=2)
    with pytest.raises(InputError, match=r"in: red_min\. "):
        attempt(source, meta={**META, "settings": {**META["settings"], "red_min": 1280.0}})
    assert attempt(source)[1] == [2, 3, 4]


@pytest.mark.parametrize(
    "change",
    [
        lambda source: (source / "0.csv").write_text("longer"),
        lambda source: os.utime(source / "0.csv", (1, 1)),
        lambda source: (source / "1.csv").touch(),
        lambda source: (source / "0.csv").unlink(),
    ],
)
def test_changed_inputs_are_refused(source, change):
    attempt(source, stop_at=2)
    change(source)
    with pytest.raises(InputError, match="input files"):
        attempt(source)


@pytest.mark.parametrize(("kind", "kept"), [(Refusal.INVALID, False), (Refusal.SYSTEM, True)])
def test_work_is_kept_unless_the_input_must_change(source, kind, kept):
    output = source.parent / "out.csv"
    with pytest.raises(InputError), Journal(output, meta=META, inputs=[source]) as journal:
        next(journal.map(lambda n: {"n": np.array(n)}, range(3), Workers(1)))
        raise InputError("Stopped.", kind)
    assert journal_path(output).exists() == kept
