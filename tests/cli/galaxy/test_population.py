import runpy
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from astropy.io import fits
from pyarrow import parquet

from lyacast.io.tables.read import read_table
from lyacast.io.tables.write import write_table
from lyacast.population.luminosity.counts import BinCounter
from lyacast.population.mock import mock_catalog

LF = ("galaxy", "lf", "mock.parquet", "--volume", 27_000)
MAP = ("galaxy", "map", "mock.parquet", "--box-size", 30, "--z", 5.9, "--cells", 16)


@pytest.fixture
def mock(run):
    table = mock_catalog(box_size=30)
    write_table(table, "mock.parquet")
    return table


def test_lf_writes_three_tables_and_a_figure(run, mock):
    Path("points.csv").write_text("ref,log_lum,phi,phi_err\n$\\bad{,42.5,0.002,0.003\n")
    result = run(*LF, "-o", "lf.csv", "--observed", "points.csv")
    assert result.exit_code == 0 and "outside the training range" in result.stdout
    assert read_table("lf.csv")["phi"].sum() * 0.2 * 27_000 == pytest.approx(len(mock), rel=1e-3)
    assert "log_ew" in read_table("lf_ew.csv").colnames
    assert "fraction_ew25" in read_table("lf_emitters.csv").colnames
    assert Path("lf.png").read_bytes().startswith(b"\x89PNG")
    Path("lf.csv").unlink()
    again = run(*LF, "-o", "lf.csv")
    assert again.exit_code == 2 and "lf_ew.csv exists" in again.stderr and not Path("lf.csv").exists()


def test_notes_name_options(run):
    Path("few.csv").write_text("m_uv\n-20\n-21\n")
    printed = run("galaxy", "lf", "few.csv", "--volume", 1, "--z", 0.1).stdout
    assert "Is --volume the box's side" in printed


def test_lf_of_a_uv_function_prints_its_table(run):
    result = run("galaxy", "lf", "--uv-schechter", -20.93, 5.1e-4, -1.93, "--z", 5.9)
    assert result.exit_code == 0 and "log_lum" in result.stdout and "log L* =" in result.stdout


def test_map_is_the_same_from_partitions_on_two_workers(run, mock):
    assert run(*MAP, "-o", "one.fits", "--workers", 1, "--plot", "--power", "power.csv").exit_code == 0
    assert Path("one.png").exists() and len(read_table("power.csv")) == 4
    Path("parts").mkdir()
    for number, part in enumerate((mock[:300], mock[300:])):
        parquet.write_table(
            pa.table({name: part[name].data for name in part.colnames}), f"parts/{number}.parquet"
        )
    words = [word if word != "mock.parquet" else "parts" for word in MAP]
    assert run(*words, "-o", "two.fits", "--workers", 2, "--chunk-rows", 170).exit_code == 0
    assert np.array_equal(fits.getdata("one.fits"), fits.getdata("two.fits"))


def test_an_interrupted_run_resumes_without_losing_or_repeating_rows(run, mock, monkeypatch):
    options = (*LF, "--workers", 1, "--chunk-rows", 200, "-o")
    run(*options, "whole.csv")
    count, seen = BinCounter.__call__, []

    def interrupted_once(self, chunk):
        seen.append(chunk.galaxies.first_row)
        if seen == [0, 200, 400]:
            raise KeyboardInterrupt
        return count(self, chunk)

    monkeypatch.setattr(BinCounter, "__call__", interrupted_once)
    assert run(*options, "cut.csv").exit_code == 130
    assert "differs" in run(*options, "cut.csv", "--seed", 1).stderr
    assert run(*options, "cut.csv").exit_code == 0 and seen[:4] == [0, 200, 400, 400]
    assert np.array_equal(read_table("cut.csv")["phi"], read_table("whole.csv")["phi"])


def test_a_corrected_command_runs_after_a_late_error(run, mock):
    assert "fill only" in run(*MAP, "--box-size", 44, "-o", "cube.h5").stderr
    assert run(*MAP, "-o", "cube.h5").exit_code == 0


def test_rows_without_a_prediction_exit_1(run):
    Path("few.csv").write_text("id,z,m_uv\na,6,-20\nb,6,\n")
    result = run("galaxy", "lf", "few.csv", "--volume", 10, "-o", "lf.csv")
    assert (
        result.exit_code == 1
        and "1 of 2 rows have no prediction" in result.stderr
        and Path("lf.csv").exists()
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (LF[:3], "--volume"),
        (LF[:2], "either"),
        ((*LF, "-o", "mock.parquet", "--overwrite"), "also an input"),
        ((*LF, "--uv-faint", -12), "--uv-faint has no meaning"),
        ((*LF, "--observed", "absent.csv"), "absent.csv"),
        ((*MAP, "--little-h", 0.7), "as in --length-unit cMpc/h"),
        ((*MAP, "-o", "a.fits", "--power", "a.fits"), "both named"),
        ((*MAP, "-o", "cube.csv"), ".fits"),
        ((*MAP, "--box-size", 20), "outside the box"),
        ((*MAP, "--z", -3), "redshift"),
    ],
)
def test_bad_input_exits_2(run, mock, words, message):
    result = run(*words)
    assert result.exit_code == 2 and message in result.stderr


def test_sphinx_needs_its_snapshot_and_sightlines(run, reference):
    words = ("galaxy", "lf", reference / "galaxies/simulations/sphinx20.csv", "--volume", 8000)
    assert "several snapshots" in run(*words).stderr
    assert "--sightlines 10" in run(*words, "--z", 6).stderr
    assert run(*words, "--z", 6, "--sightlines", 10, "-o", "lf.csv").exit_code == 0
    assert read_table("lf.csv")["phi"].sum() * 0.2 * 8000 == pytest.approx(276, rel=1e-3)


def test_the_example_writes_a_labelled_mock(run):
    runpy.run_path(str(Path(__file__).parents[3] / "examples/mock_catalog.py"))
    assert read_table("mock_galaxies.parquet")["is_mock"].all()
