from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table

from lyacast.galaxy.runnholm2020.tables import lars
from lyacast.io.tables.read import read_table


@pytest.fixture
def mine(run):
    """LARS in the working folder, with a column of the user's own."""
    table = lars().table
    table["my $x$"] = np.random.default_rng(0).normal(size=len(table))
    table.write("mine.csv")
    return "mine.csv"


def test_a_fitted_relation_predicts(run, mine):
    words = [
        "--variables",
        "m_uv,my $x$",
        "-o",
        "r.npz",
        "--predictions",
        "p.csv",
        "--coefficients",
        "c.ecsv",
    ]
    fitted = run("galaxy", "fit", mine, *words, "--plot")
    assert fitted.exit_code == 0
    assert "37 galaxies of mine.csv" in fitted.stdout
    assert Path("r.png").exists()
    assert list(read_table("c.ecsv")["term"]) == ["intercept", "m_uv", "my $x$"]
    assert run("galaxy", "predict", mine, "--relation", "r.npz", "-o", "out.csv").exit_code == 0
    predicted = np.array(read_table("out.csv")["pred_log_lum_lya"][:9])
    assert predicted == pytest.approx(np.array(read_table("p.csv")["fit_log_lum_lya"][:9]), abs=1e-4)
    assert "+0.000 dex" in run("galaxy", "validate", mine, "--relation", "r.npz", "--plot").stdout.replace(
        "-", "+"
    )
    assert Path("galaxy_validate.png").exists()


def test_validate(run):
    result = run("galaxy", "validate", "--test", "green-peas", "-o", "v.csv", "--plot")
    assert "RMS 0.796 dex" in result.stdout
    assert list(read_table("v.csv")["galaxies"]) == [37, 37, 37, 25]
    assert Path("v.png").exists()


def test_the_default_relation_is_scored_on_the_green_peas_by_their_conventions(run):
    result = run("galaxy", "validate", "green-peas", "--relation", "default")
    assert "RMS 0.40" in result.stdout and "dust correction undone" in result.stderr


def test_rank(run, mine):
    result = run(
        "galaxy", "rank", mine, "--variables", "physical,my $x$", "--draws", 20, "-o", "r.fits", "--plot"
    )
    assert result.exit_code == 0
    assert list(read_table("r.fits")["variable"][:2]) == ["sfr", "ebv"]
    assert Path("r.png").exists()


def test_rank_plans_for_a_table_without_lya(run):
    Table({"sfr": [3.0, 10.0]}).write("targets.csv")
    planned = run("galaxy", "rank", "targets.csv", "--variables", "ebv,oh", "--plot")
    assert "Measure ebv next" in planned.stdout
    assert Path("galaxy_rank.png").exists()
    for have in ("sfr", "targets.csv"):
        assert run("galaxy", "rank", "--have", have, "--variables", "ebv,oh").stdout == planned.stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["fit", "--variables", "m_uv,lum_fuv"], "collinear"),
        (["fit", "nowhere.csv"], "nowhere.csv"),
        (["fit", "mine.csv", "--predictions", "mine.csv", "--overwrite"], "also an input"),
        (["fit", "--predictions", "a.csv", "--coefficients", "a.csv"], "both named"),
        (["fit", "-o", "a.csv"], "--coefficients"),
        (["rank", "-o", "mine.csv"], "--overwrite"),
        (["rank", "--have", "mine.csv", "-o", "mine.csv", "--overwrite"], "also an input"),
        (["rank", "-o", "kept.csv", "--plot"], "kept.png exists"),
        (["validate", "--test", "mine.csv", "-o", "mine.csv", "--overwrite"], "also an input"),
        (["validate", "--relation", "default", "--folds", "5"], "--folds has no meaning"),
        (["rank", "--have", "sfr", "--draws", "5"], "--draws has no meaning"),
        (["validate", "--relation", "default", "--target", "ew"], "measured ew_lya"),
    ],
)
def test_bad_requests_write_nothing(run, mine, words, message):
    Path("kept.png").write_text("mine")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run("galaxy", *words)
    assert result.exit_code == 2
    assert message in result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_reproduce(run):
    result = run("reproduce", "-o", "paper", "--figure-format", "svg")
    report = Path("paper/report.md").read_text(encoding="utf-8")
    assert report.startswith(result.stdout)
    assert all(
        f"(figure{number}.svg)" in report and Path(f"paper/figure{number}.svg").exists()
        for number in range(1, 7)
    )
    assert "0.930" in list(read_table("paper/values.csv")["paper"])
    assert run("reproduce", "-o", "paper").exit_code == 2


def test_derive(run):
    Table({"id": ["a"], "lum_halpha": [2.86e41], "lum_hbeta": [1e41]}).write("lines.csv")
    assert "1.573" in run("galaxy", "derive", "lines.csv").stdout
    assert run("galaxy", "derive", "lines.csv", "-o", "more.ecsv", "--plot").exit_code == 0
    assert read_table("more.ecsv")["sfr"][0] == pytest.approx(5.5e-42 * 2.86e41)
    assert Path("more.png").exists()


def test_a_collinear_default_names_variables_that_work(run):
    words = ("galaxy", "fit", "green-peas", "--not-dust-corrected")
    refused = run(*words)
    assert refused.exit_code == 2
    assert run(*words, "--variables", refused.stderr.split()[-1]).exit_code == 0
