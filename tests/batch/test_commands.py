"""`quasar predict` and `galaxy predict`, as a user meets them."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table

from lyacast.cli.galaxy import preview
from lyacast.galaxy.predict import predict_galaxies
from lyacast.io.model_file import PACKAGED_DATA
from lyacast.io.spectra.read import read_spectrum
from lyacast.quasar.predict import SHIPPED_MODEL, load_model, predict_quasar

LARS = PACKAGED_DATA / "lars.csv"


def files_here():
    return sorted(path.name for path in Path().iterdir())


def test_one_quasar_is_printed_with_an_output_too(run, spectra):
    one = run("quasar", "predict", spectra / "q01.fits", "-o", "one.csv", "--no-curves")
    assert one.stdout.strip() == predict_quasar(spectra / "q01.fits").summary()
    assert "summary" not in Path("one.csv").read_text()


def test_quasars_are_printed_without_an_output(run, spectra):
    one = run("quasar", "predict", spectra / "q01.fits")
    assert (one.exit_code, one.stdout.strip()) == (0, predict_quasar(spectra / "q01.fits").summary())
    many = run("quasar", "predict", spectra / "q0[0-2].fits")
    assert [line.split()[0] for line in many.stdout.splitlines()] == ["id", "q00", "q01", "q02"]
    assert many.exit_code == 1 and "1 failed" in many.stderr and "q00: " in many.stderr
    assert not files_here()


def test_a_text_output_has_a_line_a_wavelength_and_its_provenance(run, spectra):
    words = ["quasar", "predict", spectra / "q01.fits", spectra / "q02.fits", "--red-min", 1275, "--z", 2.4]
    assert run(*words, "-o", "long.csv").exit_code == 0
    rows, line = Table.read("long.csv"), predict_quasar(spectra / "q02.fits", red_min=1275, z=2.4)
    rows = rows[rows["id"] == "q02"]
    found = [rows[name] for name in ("wavelength_rest", "flux", "flux_p16", "flux_p84")]
    np.testing.assert_allclose(found, [line.wavelength_rest, line.flux, *line.interval()], rtol=1e-6)
    meta = json.loads(Path("long.csv.meta.json").read_text())
    assert meta["checksum"] == load_model("default").checksum
    assert meta["settings"] == {"red_min": 1275, "z": 2.4}

    run(*words, "-o", "short.csv", "--no-curves")
    assert list(Table.read("short.csv")["id"]) == ["q01", "q02"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["q00.fits"], "q00"),
        (["q00.fits", "q07.fits"], "All 2 spectra failed"),
        (["absent.fits"], "does not exist"),
        (["q01.fits", "--z", 7], "q01"),
        (["q01.fits", "--red-min", 5], "--red-min"),
        (["q01.fits", "--model", "absent"], "No model"),
    ],
)
def test_nothing_done_is_one_message_and_no_file(run, spectra, words, cause):
    words = [spectra / word if str(word).endswith(".fits") else word for word in words]
    result = run("quasar", "predict", *words, "-o", "out.csv", "--plot")
    assert result.exit_code == 2 and cause in result.stderr and result.stderr.count("\n") == 1
    assert not files_here()


@pytest.mark.parametrize("victim", ["q01.fits", "redshifts.csv", "model.fits", "list.csv"])
def test_no_input_is_replaced(run, spectra, victim):
    shutil.copy(spectra / "q01.fits", ".")
    shutil.copy(SHIPPED_MODEL, "model.fits")
    Path("redshifts.csv").write_text("id,z\nq01,2.3\n")
    Path("list.csv").write_text("q01.fits\n")
    words = ["@list.csv", "--catalog", "redshifts.csv", "--model", "model.fits", "-o", victim, "--overwrite"]
    assert "also an input" in run("quasar", "predict", *words).stderr


def test_joined_files_are_one_quasar_and_each_counts_once(run, spectra):
    for name in ("a.fits", "b.fits"):
        shutil.copy(spectra / "q01.fits", name)
    assert run("quasar", "predict", "a.fits", "b.fits", "--join", "-o", "out.fits").exit_code == 0
    np.testing.assert_allclose(
        Table.read("out.fits")["flux"], [predict_quasar(read_spectrum(["a.fits", "b.fits"])).flux], rtol=1e-6
    )


def test_figures_go_beside_the_output(run, spectra):
    words = ["quasar", "predict", spectra / "q00.fits", spectra / "q01.fits", "-o", "run/out.fits", "--plot"]
    assert run(*words).exit_code == 1
    (figure,) = Path("run/out_figures").iterdir()
    assert (
        figure.read_bytes().startswith(b"\x89PNG") and Table.read("run/out.fits")["figure"][1] == figure.name
    )
    Path("run/out.fits").unlink()
    assert "holds figures" in run(*words).stderr


def test_one_sdss_file_loads_no_heavy_library(reference, tmp_path):
    script = """
import sys
from lyacast.cli.main import main
for output in ([], ["-o", "out.fits"]):
    main(["quasar", "predict", sys.argv[1], *output], standalone_mode=False)
heavy = {"scipy.stats", "scipy.optimize", "sklearn", "matplotlib", "pandas", "pyarrow", "h5py", "dask"}
loaded = heavy & set(sys.modules)
sys.exit(", ".join(loaded) or 0)
"""
    file = min((reference / "quasars" / "sdss_files").iterdir())
    done = subprocess.run([sys.executable, "-c", script, file], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_galaxies_are_printed_with_the_mapping_apart(run):
    result = run("galaxy", "predict", LARS, "--target", "ew", "--column", "z=0")
    lines = result.stdout.splitlines()
    assert lines[0].split() == [
        "id",
        "pred_log_ew_lya",
        "pred_log_ew_lya_p16",
        "pred_log_ew_lya_p84",
        "flags",
    ]
    assert (result.exit_code, len(lines)) == (0, 43) and "lum_fuv" in result.stderr and not files_here()


@pytest.mark.parametrize("given", [["--column", "z=0"], ["--column", "z=6"]])
def test_a_table_without_ids_or_redshifts(run, given):
    Path("in.csv").write_text("m_uv\n-19\n-20\n")
    result = run("galaxy", "predict", "in.csv", *given)
    assert [line.split()[0] for line in result.stdout.splitlines()] == ["row", "1", "2"]
    assert "local galaxies" in run("galaxy", "predict", "in.csv").stderr


def test_a_partitioned_table_streams_to_the_same_bytes_as_it_would_whole(run, galaxies):
    written = set()
    for workers, rows in ((1, 10**6), (1, 37), (2, 100)):
        result = run(
            "galaxy",
            "predict",
            galaxies,
            "-o",
            "out.fits",
            "--overwrite",
            "--workers",
            workers,
            "--chunk-rows",
            rows,
        )
        assert result.exit_code == 1 and "100 failed" in result.stderr and "row 201: " in result.stderr
        written.add(Path("out.fits").read_bytes())
    assert len(written) == 1
    found, expected = Table.read("out.fits", mask_invalid=False), predict_galaxies(galaxies)
    assert found.colnames == expected.colnames
    for name in found.colnames:
        np.testing.assert_array_equal(np.array(found[name]).astype(expected[name].dtype), expected[name])


def test_a_long_table_is_printed_in_part_and_drawn_from_end_to_end(run, galaxies, monkeypatch):
    from lyacast.plots.galaxy import predictions as plots

    drawn, draw = [], plots.plot_predictions
    monkeypatch.setattr(preview, "DRAWN_ROWS", 200)
    monkeypatch.setattr(plots, "plot_predictions", lambda t, *a, **k: drawn.append(t) or draw(t, *a, **k))
    result = run("galaxy", "predict", galaxies, "--plot", "--chunk-rows", 77, "--workers", 1)
    assert len(result.stdout.splitlines()) == 102 and "500 more rows" in result.stdout
    assert list(drawn[0]["id"] - drawn[0]["id"][0]) == list(range(0, 600, 4))
    assert files_here() == ["galaxy_predict.png"]
    assert "--overwrite" in run("galaxy", "predict", galaxies, "--plot").stderr


@pytest.mark.parametrize("text", ["id,m_uv\n", "id,m_uv\na,\nb,\n", "id,colour\na,1\n"])
def test_a_table_with_nothing_to_predict_writes_nothing(run, text):
    Path("in.csv").write_text(text)
    result = run("galaxy", "predict", "in.csv", "-o", "out.csv")
    assert result.exit_code == 2 and result.stderr.count("Error:") == 1 and files_here() == ["in.csv"]
