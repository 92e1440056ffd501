from pathlib import Path

import fitsio
import pytest

from lyacast.io.tables.read import read_table
from lyacast.quasar.simulate import simulate_quasar

QUICK = ("--epochs", 2, "--held-out", 0.25)


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    """A folder and its catalogue, as words of a command: 44 spectra, of which 4 are flagged."""
    folder = tmp_path_factory.mktemp("survey")
    rows = ["file,z,flag"]
    for seed in range(44):
        spectrum = simulate_quasar(seed=seed)
        columns = {"wavelength": spectrum.wavelength, "flux": spectrum.flux, "ivar": spectrum.ivar}
        fitsio.write(folder / f"q{seed}.fits", columns)
        rows.append(f"q{seed}.fits,2.5,{'bal' if seed < 4 else ''}")
    (folder / "catalog.csv").write_text("\n".join(rows))
    return folder, "--catalog", folder / "catalog.csv"


def test_train_then_evaluate(run, survey):
    trained = run(
        "quasar", "train", *survey, *QUICK, "--kind", "network", "--hidden", "5,4", "-o", "m.npz", "--plot"
    )
    assert trained.exit_code == 0
    assert "20 training, 10 validation, 10 test" in trained.stdout
    assert "4 flagged" in trained.stdout
    assert "Training" in trained.stderr

    measured = run("quasar", "evaluate", *survey, "--model", "m.npz", "-o", "e.csv", "--plot")
    assert "30 that the model trained on" in measured.stdout
    assert read_table("e.csv")["spectra"].max() == 10
    assert {"m.png", "e_errors.png", "e_examples.png"} == {path.name for path in Path().glob("*.png")}


def test_search_outlives_an_unreadable_file(run, survey):
    Path("broken.fits").write_bytes(b"SIMPLE  =")
    words = ("--trials", 2, "-o", "m.npz", "--report", "trials.csv", "--plot")
    result = run("quasar", "search", "broken.fits", *survey, *QUICK, *words)
    assert result.exit_code == 1
    assert "broken.fits" in result.stderr
    assert "300-295-95" in read_table("trials.csv")["hidden"]
    assert Path("m.npz").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("train", "-o", "old.npz"), "--overwrite"),
        (("train", "-o", "new.npz", "--plot"), "new.png exists"),
        (("train", "-o", "model.h5"), ".npz"),
        (("train", "-o", "m.npz", "--report", "m.what"), "m.what"),
        (("train", "-o", "m.npz", "--hidden", "wide"), "whole numbers"),
        (("search", "-o", "m.npz", "--trials", 0), "trials"),
        (("evaluate", "--model", "absent.npz"), "absent.npz"),
        (("evaluate", "--correlation"), "-o"),
    ],
)
def test_bad_requests_stop_before_the_work(run, survey, words, message):
    for name in ("old.npz", "new.png"):
        Path(name).write_text("mine")
    result = run("quasar", *words, *survey)
    assert result.exit_code == 2
    assert message in result.stderr
    assert "Reading" not in result.stderr
    assert [path.read_text() for path in Path().iterdir()] == ["mine", "mine"]
