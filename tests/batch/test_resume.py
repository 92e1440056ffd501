import errno
import os
from contextlib import suppress

import numpy as np
import pytest

from lyacast.batch.job import Job
from lyacast.batch.resume import Journal, journal_path
from lyacast.batch.spectra import process_spectra
from lyacast.batch.workers import Workers
from lyacast.errors import InputError, Refusal
from lyacast.io.spectra.options import SpectrumOptions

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


def test_an_output_has_one_run_at_a_time_and_no_lock_is_left(source):
    output = source.parent / "out.csv"
    with Journal(output, meta=META, inputs=[source]):
        for _ in range(2):  # A refused run must not take the lock away with it.
            with pytest.raises(InputError, match="Another run"):
                attempt(source)
        with Journal(source.parent / "other.csv", meta=META, inputs=[source]):
            pass
    assert attempt(source)[1] == [0, 1, 2, 3, 4]
    assert list(source.parent.iterdir()) == [source]


def test_a_disk_without_locks_still_takes_an_output(source, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", unsupported)
    assert attempt(source)[1] == [0, 1, 2, 3, 4]
    assert list(source.parent.iterdir()) == [source]


@pytest.mark.parametrize("name", ["absorbers.csv", "catalog.csv", "ReadMe", "redrock-1.fits"])
def test_every_file_that_a_job_reads_must_stay_as_it_was(spectra, tmp_path, name):
    files = dict.fromkeys(["coadd-1.fits", "redrock-1.fits", "ReadMe", "a.dat"], "3.850")
    for file, text in (files | dict.fromkeys(["absorbers.csv", "catalog.csv"], "id,z\nq01,3.850\n")).items():
        (tmp_path / file).write_text(text)

    def interrupted(_):
        raise KeyboardInterrupt

    def start():
        job = Job(interrupted, {}, inputs=("default", tmp_path / "a.dat", f"{tmp_path}/absorbers.csv[1]"))
        options = SpectrumOptions(catalog=tmp_path / "catalog.csv")
        sources = [tmp_path / "coadd-1.fits", spectra / "q01.fits"]
        process_spectra(sources, job, tmp_path / "out.csv", options=options, workers=Workers(1), chunk_size=1)

    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            start()
    before = (path := tmp_path / name).stat()
    path.write_text(path.read_text().replace("3.850", "3.858"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(InputError, match=f"differs from this one in: the content of {name}"):
        start()
