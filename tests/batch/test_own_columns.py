"""A user's own columns and header come out of a command as they went in."""

import json
from pathlib import Path

import numpy as np
import pytest
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import MaskedColumn, Table
from astropy.time import Time

from lyacast.io.tables.read import read_table
from lyacast.io.tables.write import write_table

COMMANDS = ["predict", "transmission"]
SELF_DESCRIBING = {
    "ecsv": {},
    "fits": {},
    "h5": {"path": "galaxies", "serialize_meta": True},
    "parquet": {},
}
TYPED = """\
name,ra,dec,koi,plate,note,z,m_uv,ew_lya,ew_lya_err,depth
a,03:32:28.1,-27:48:31.2,1234.10,0012,=1+1,6.10,-20.0,30,4,1E-17
b,10:00:28.6,+02:12:21.0,1234.1,7,"faint, blue",7,-19.50,12.5,4,
c,14:19:00.0,+52 48 00,99.00,0003,NA,6.5,-2.1e1,8,3,--
"""


def catalogue():
    table = Table({"z": [6.1, 7.0, 6.5], "m_uv": [-20.0, -19.5, -21], "ew_lya": [30.0, 12.5, 8]})
    table["ew_lya_err"] = [4.0, 4, 3] * u.AA
    table["dec"] = ["-27:48:31.2", "+02:12:21.0", "+52:48:00"]
    table["position"] = SkyCoord([53.1, 150.1, 214.75] * u.deg, [-27.8, 2.2, 52.8] * u.deg, frame="fk5")
    table["observed"] = Time(["2023-01-05T03:00:00", "2023-02-05T03:00:00", "2024-03-05T03:00:00"])
    table["sed"] = np.arange(60, dtype="f4").reshape(3, 20) * u.uJy
    table["fibre"] = MaskedColumn([39627677287583730, 0, 999999], mask=[False, True, False])
    table["m_uv"].description = "At 1500 Angstrom"
    table.meta = {"TELESCOP": "JWST", "SEED": 12, "comments": ["Reduced twice."]}
    return table


def assert_unchanged(found, given):
    assert found.colnames[: len(given.colnames)] == given.colnames
    for name in "z", "dec", "sed", "fibre":
        assert found[name].tolist() == given[name].tolist()
    assert (found["sed"].unit, found["sed"].dtype.itemsize) == (u.uJy, 4)
    assert found["position"].frame.name == "fk5"
    assert found["position"].separation(given["position"]).max() < 1e-6 * u.arcsec
    assert np.all(found["observed"].isclose(given["observed"], atol=1 * u.us))
    assert found["m_uv"].description == given["m_uv"].description
    assert {key: found.meta[key] for key in given.meta} == given.meta


@pytest.mark.parametrize("words", ["predict", "predict --chunk-rows 2", "transmission", "derive"])
def test_text_is_copied_as_it_was_typed(run, words, monkeypatch):
    monkeypatch.setattr("lyacast.io.tables.spool.BLOCK_BYTES", 1)
    Path("in.csv").write_text(TYPED)
    assert run("galaxy", *words.split(), "in.csv", "-o", "out.csv").exit_code == 0
    written = Path("out.csv").read_text().splitlines()
    for line, typed in zip(written, TYPED.replace("=1+1", "'=1+1").splitlines(), strict=True):
        assert line.startswith(typed + ",")


@pytest.mark.parametrize("output", ["ecsv", "fits", "vot", "h5", "parquet"])
def test_labels_in_text_stay_labels_in_any_format(run, output):
    Path("in.csv").write_text(TYPED)
    run("galaxy", "predict", "in.csv", "-o", f"out.{output}")
    found = read_table(f"out.{output}")
    assert found["plate"].tolist() == ["0012", "7", "0003"]
    assert found["note"].tolist() == ["=1+1", "faint, blue", "NA"]
    assert SkyCoord(found["ra"], found["dec"], unit=("hourangle", "deg"))[0].dec.deg == pytest.approx(
        -27.80867
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("output", SELF_DESCRIBING)
@pytest.mark.parametrize("source", SELF_DESCRIBING)
def test_an_astropy_table_survives_from_any_format_to_any_other(run, monkeypatch, source, output):
    monkeypatch.setattr("lyacast.io.tables.spool.BLOCK_BYTES", 1)
    given = catalogue()
    given["fibre"].fill_value = -1
    given.write(f"in.{source}", **SELF_DESCRIBING[source])
    result = run("galaxy", "predict", f"in.{source}", "-o", f"out.{output}", "--chunk-rows", 2)
    assert "Wrote 3 rows" in result.stderr
    assert_unchanged(read_table(f"out.{output}"), given)
    if output != "parquet":  # whose blank integers astropy turns into floats
        native = {"astropy_native": True} if output == "fits" else {}
        assert_unchanged(Table.read(f"out.{output}", **native), given)


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("output", ["csv", "vot"])
def test_formats_with_only_plain_columns_still_get_every_value(run, command, output):
    catalogue().write("in.ecsv")
    run("galaxy", command, "in.ecsv", "-o", f"out.{output}")
    found = read_table(f"out.{output}")
    assert found["position.dec"].tolist() == [-27.8, 2.2, 52.8]
    assert found["observed"][0] == "2023-01-05T03:00:00.000"
    assert (found["sed_19"] if output == "csv" else found["sed"][:, 19]).tolist() == [19, 39, 59]
    if output == "csv":
        beside = json.loads(Path("out.csv.meta.json").read_text())
        assert (beside["TELESCOP"], beside["descriptions"]) == ("JWST", {"m_uv": "At 1500 Angstrom"})
    else:
        assert (found.meta["TELESCOP"], found["m_uv"].description) == ("JWST", "At 1500 Angstrom")


def test_a_fits_header_stays_cards_and_its_checksum_does_not_go_stale(run):
    hdu = fits.table_to_hdu(Table({"z": [6.0], "m_uv": [-20.0]}))
    hdu.name = "SOURCES"
    hdu.header.update({"TELESCOP": "JWST", "HIERARCH ESO OBS ID": 7, "HISTORY": "Reduced.", "EMPTY": None})
    hdu.writeto("in.fits", checksum=True)
    run("galaxy", "predict", "in.fits", "-o", "out.fits")
    header = fits.getheader("out.fits", "SOURCES")
    assert (header["TELESCOP"], header["ESO OBS ID"], list(header["HISTORY"])) == ("JWST", 7, ["Reduced."])
    assert header["MODEL"] == "default" and "CHECKSUM" not in header


def test_a_header_entry_named_like_the_provenance_is_kept(run):
    write_table({"z": [6.0], "m_uv": [-20.0]}, "in.ecsv", meta={"model": "Eagle", "seed": 42})
    run("galaxy", "predict", "in.ecsv", "-o", "out.ecsv")
    meta = read_table("out.ecsv").meta
    assert (meta["model_input"], meta["seed_input"], meta["model"]) == ("Eagle", 42, "default")


@pytest.mark.parametrize("output", SELF_DESCRIBING)
def test_a_table_in_memory_is_written_whole_and_left_as_it_was(tmp_path, output):
    given = catalogue()
    write_table(given, tmp_path / f"out.{output}")
    assert_unchanged(read_table(tmp_path / f"out.{output}"), catalogue())
    assert_unchanged(given, catalogue())
    assert given.meta == catalogue().meta
