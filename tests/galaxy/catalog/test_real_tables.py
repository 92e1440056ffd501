"""Every reference table, unedited, with the options that docs/tables.md gives for it."""

import re
import shlex
from pathlib import Path

import click
import numpy as np
import pytest
from astropy.table import Table

from lyacast.cli.galaxy.options import table_options
from lyacast.cli.messages import with_options
from lyacast.errors import InputError
from lyacast.galaxy.catalog.read import read_galaxies
from lyacast.io.tables.read import read_table
from lyacast.physics.dust import dust_transmission

PAGE = (Path(__file__).parents[3] / "docs" / "tables.md").read_text().replace("\\\n", " ")
COMMANDS = dict(re.findall(r"(?m)^lyacast galaxy predict \$G/(\S+)(.*)$", PAGE))


@click.command()
@table_options
def parse(columns):
    return columns


def words(reference, name):
    return shlex.split(COMMANDS[name].replace("$G", str(reference / "galaxies")))


def documented(reference, name):
    return read_galaxies(reference / "galaxies" / name, parse(words(reference, name), standalone_mode=False))


def test_every_table_is_documented(reference):
    folder = reference / "galaxies"
    tables = {str(path.relative_to(folder)) for path in folder.rglob("*.*")}
    without_predictors = {name for name in tables if re.search("README|luminosity_functions|cassata2", name)}
    assert set(COMMANDS) == tables - without_predictors


@pytest.mark.parametrize("name", COMMANDS)
def test_predict(reference, run, name):
    source = reference / "galaxies" / name
    result = run("galaxy", "predict", source, *words(reference, name), "-o", "out.fits")
    given, out = read_table(source), Table.read("out.fits", mask_invalid=False)
    assert out.colnames[: len(given.colnames)] == given.colnames
    assert len(out) == len(given)
    predicted = np.isfinite(out["pred_log_lum_lya"])
    assert result.exit_code == (0 if predicted.all() else 1)
    assert predicted.mean() > 0.95
    assert 40 < np.median(out["pred_log_lum_lya"][predicted]) < 43.3


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("lzlcs.csv", "'O32' .* --unit o32=log"),
        ("lzlcs.csv", "--column beta="),
        ("high_z/cassata1.dat", "'MFUV' .* --unit m_uv=unsigned"),
        ("high_z/jwst_primal.csv", "'Halpha' .*lines=1e-20 erg/s/cm2"),
        ("high_z/prietolyon2025.csv", "--limit lya=Type=NonDetect"),
        ("high_z/yue2025_J0100.fits", "--limit ew_lya=negative-error"),
    ],
)
def test_stops_without_options(reference, name, said):
    with pytest.raises(InputError) as refusal:
        read_galaxies(reference / "galaxies" / name)
    assert re.search(said, with_options(str(refusal.value)))


def test_lzlcs(reference):
    catalog = documented(reference, "lzlcs.csv")
    table, values = catalog.table, catalog.galaxies.values
    undimmed = values["lum_hbeta"] / dust_transmission("lum_hbeta", values["ebv"])
    np.testing.assert_allclose(undimmed, table["L(H1r_4861A)"], rtol=0.006)
    np.testing.assert_allclose(values["o32"], 10 ** table["O32"])
    assert (values["lum_lya"] < 0).sum() == 6  # net absorbers, some below -99
    assert np.isnan(values["uv_size"]).sum() == 1
    assert np.nanmin(values["f_cov"]) >= 0
    assert 0.2 < values["z"].min() < values["z"].max() < 0.45
    assert not catalog.galaxies.flags


def test_lzlcs_lines_are_seen_to_be_corrected(reference):
    said = [word for word in words(reference, "lzlcs.csv") if word != "--dust-corrected"]
    with pytest.raises(InputError, match="look corrected for dust"):
        read_galaxies(reference / "galaxies/lzlcs.csv", parse(said, standalone_mode=False))


def test_primal_o32_is_linear(reference):
    values = documented(reference, "high_z/jwst_primal.csv").galaxies.values
    assert np.nanmedian(values["o32"] / (values["lum_oiii"] / values["lum_oii"])) == pytest.approx(
        1, abs=0.02
    )


@pytest.mark.parametrize(
    ("name", "limits"),
    [("pentericci_z6.dat", 66), ("yue2025_J0100.fits", 24), ("erb2014.dat", 0), ("cassata1.dat", 0)],
)
def test_limits(reference, name, limits):
    galaxies = documented(reference, f"high_z/{name}").galaxies
    assert np.sum(galaxies.upper_limits.get("ew_lya", 0)) == limits
    assert (galaxies.values["ew_lya"] < 0).any() == (name == "erb2014.dat")
    assert (galaxies.values["m_uv"] < -17).all()


@pytest.mark.parametrize("name", COMMANDS)
def test_a_saved_mapping_reads_the_same(reference, tmp_path, name):
    mapping = documented(reference, name).mapping
    mapping.save(tmp_path / "mapping.toml")
    assert str(read_galaxies(reference / "galaxies" / name, tmp_path / "mapping.toml").mapping) == str(
        mapping
    )
