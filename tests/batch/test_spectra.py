from dataclasses import dataclass
from pathlib import Path

import fitsio
import numpy as np
import pytest

from lyacast.batch import job as job_module
from lyacast.batch.figures import FigureFolder
from lyacast.batch.job import Job, one_by_one
from lyacast.batch.quasars import predict_quasar_files
from lyacast.batch.spectra import process_spectra
from lyacast.batch.workers import Workers
from lyacast.errors import InputError
from lyacast.io.spectra.read import read_spectrum
from lyacast.quasar.predict import predict_quasar, predict_quasars

NAMES = [f"q{n:02d}" for n in range(12)]


@dataclass
class Level:
    value: float

    def row(self):
        return {"level": self.value, "curve": np.full(3, self.value)}


def fit_level(spectrum):
    if spectrum.name == "q03":
        raise InputError("Too faint.")
    return Level(spectrum.z / (spectrum.name != "q04"))


def failures(columns):
    return {name: why for name, why in zip(columns["id"], columns["status"], strict=True) if why != "ok"}


def test_rows_match_one_at_a_time_and_bad_files_keep_their_place(spectra):
    report = predict_quasar_files(spectra)
    rows = report.columns
    assert list(rows["id"]) == NAMES and (report.rows, report.failed) == (12, 2)
    assert list(failures(rows)) == ["q00", "q07"] and np.isnan(rows["flux"][[0, 7]]).all()
    for row in np.flatnonzero(rows["status"] == "ok"):
        np.testing.assert_allclose(rows["flux"][row], predict_quasar(rows["file"][row]).flux, rtol=1e-6)


def test_bytes_do_not_depend_on_workers_or_chunk_size(spectra, tmp_path):
    written = set()
    for workers, chunk_size in ((1, None), (1, 1), (1, 5), (2, 3)):
        output = tmp_path / f"{workers}-{chunk_size}.fits"
        predict_quasar_files(spectra, output, workers=Workers(workers), chunk_size=chunk_size)
        written.add(output.read_bytes())
    assert len(written) == 1


def test_real_rows_do_not_depend_on_their_neighbours(reference, tmp_path):
    files = sorted((reference / "quasars" / "spectra").glob("*.fits"))[::7]
    for chunk_size in (128, 7, 1):
        predict_quasar_files(
            files, tmp_path / f"{chunk_size}.fits", workers=Workers(1), chunk_size=chunk_size
        )
    assert (
        (tmp_path / "128.fits").read_bytes()
        == (tmp_path / "7.fits").read_bytes()
        == (tmp_path / "1.fits").read_bytes()
    )
    assert (fitsio.read(tmp_path / "7.fits")["status"] == "ok").sum() > 70


@pytest.mark.parametrize("chunk_size", [1, 4])
def test_a_failed_fit_becomes_a_row(spectra, chunk_size):
    job = Job(one_by_one(fit_level), {}, slow=True)
    rows = process_spectra(spectra, job, chunk_size=chunk_size, workers=Workers(1)).columns
    failed = failures(rows)
    assert list(failed) == ["q00", "q03", "q04", "q07"]
    assert failed["q03"] == "Too faint." and "ZeroDivisionError" in failed["q04"]
    expected = [np.nan if name in failed else 2.2 + n / 10 for n, name in enumerate(NAMES)]
    np.testing.assert_allclose(rows["curve"], np.transpose(3 * [expected]))


def test_an_exception_in_a_whole_batch_or_a_reader_costs_one_row(spectra, monkeypatch):
    def fragile(batch):
        if any(spectrum.name == "q05" for spectrum in batch):
            raise np.linalg.LinAlgError("singular")
        return predict_quasars(batch)

    read = job_module.read_objects
    monkeypatch.setattr(
        job_module, "read_objects", lambda path, options: {}[0] if path.stem == "q09" else read(path, options)
    )
    failed = failures(process_spectra(spectra, Job(fragile, {}), workers=Workers(1)).columns)
    assert list(failed) == ["q00", "q05", "q07", "q09"]
    assert "singular" in failed["q05"] and "KeyError" in failed["q09"]


def test_a_slow_job_shares_out_the_objects_of_one_file(spectra, monkeypatch):
    def count_neighbours(batch):
        return one_by_one(lambda _: Level(float(len(batch))))(batch)

    monkeypatch.setattr(job_module, "read_objects", lambda path, _: 5 * [read_spectrum(path)])
    job = Job(count_neighbours, {}, slow=True)
    rows = process_spectra([spectra / "q01.fits", spectra / "q02.fits"], job, workers=Workers(1)).columns
    assert list(rows["id"]) == 5 * ["q01"] + 5 * ["q02"] and set(rows["level"]) == {1}


def test_names_cannot_steer_or_share_a_figure_path(tmp_path):
    names = np.array(["../../escape", "/top", "same", "same", "SAME", "", "a\nb\\c:é", "x" * 400, "failed"])
    folder = tmp_path / "deep" / "figures"
    files = FigureFolder(folder, overwrite=False).save(names, np.array(8 * [b"image"] + [b""]))
    assert files[-1] == "" and len({file.lower() for file in files[:-1]}) == 8
    assert sorted(tmp_path.rglob("*.png")) == [folder / file for file in files[:-1]]

    with pytest.raises(InputError, match="overwrite=True"):
        FigureFolder(folder, overwrite=False)
    (folder / "mine.png").touch()
    FigureFolder(folder, overwrite=True).save(np.array(["new"]), np.array([b"image"]))
    assert sorted(Path(path).name for path in folder.iterdir()) == ["000001_new.png", "mine.png"]
