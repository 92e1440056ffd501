from pathlib import Path

import pytest
from astropy.table import Table

ROWS = "id,z,m_uv,ew_lya,ew_lya_err\na,7.1,-20.1,30,4\nb,7.3,-19.5,<15,\nc,7.2,-20.6,<10,\n"


@pytest.fixture(autouse=True)
def _table(run):
    Path("in.csv").write_text(ROWS)


def test_transmission_writes_a_table_and_a_figure(run):
    assert run("galaxy", "transmission", "in.csv", "-o", "out.ecsv", "--plot").exit_code == 0
    table = Table.read("out.ecsv")
    assert list(table["id"]) == ["a", "b", "c"] and list(table["transmission_is_limit"]) == [
        False,
        True,
        True,
    ]
    assert table.meta["model"] == "default" and Path("out.png").stat().st_size > 1000


def test_transmission_prints_and_exits_1_if_a_row_has_no_result(run):
    Path("in.csv").write_text(f"{ROWS}d,7.2,-20,,\n")
    result = run("galaxy", "transmission", "in.csv")
    assert result.exit_code == 1 and "no_observed_lya" in result.stdout and "1 rows without" in result.stderr


def test_neutral_fraction_prints_and_writes(run):
    result = run(
        "galaxy",
        "neutral-fraction",
        "in.csv",
        "--limit-sigma",
        3,
        "--z-bins",
        "7,7.5",
        "-o",
        "x.ecsv",
        "--plot",
    )
    row = Table.read("x.ecsv")[0]
    assert result.exit_code == 0 and f"1 of 3 detected: x_HI < {row['x_hi_p95']:.2f}" in result.stdout
    assert (row["z_low"], row["z_high"]) == (7, 7.5) and Path("x.png").exists()


@pytest.mark.parametrize("command", ["transmission", "neutral-fraction"])
def test_nothing_is_replaced_and_bad_input_leaves_no_output(run, command):
    Path("old.png").write_text("mine")
    Path("blank.csv").write_text("z,m_uv,ew_lya\n7,-20,\n7,,20\n")
    for words in (
        ["in.csv", "-o", "in.csv", "--overwrite"],
        ["in.csv", "-o", "old.csv", "--plot"],
        ["in.csv", "--limit-sigma", "-1"],
        ["blank.csv", "-o", "new.csv"],
    ):
        assert run("galaxy", command, *words).exit_code == 2
    assert Path("in.csv").read_text() == ROWS and Path("old.png").read_text() == "mine"
    assert not Path("old.csv").exists() and not Path("new.csv").exists()
