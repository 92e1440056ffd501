"""Every FITS output, held against the standard by HEASARC's fitsverify."""

import re
import shutil
import subprocess
from pathlib import Path

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import Column, MaskedColumn, Table
from astropy.time import Time

from lyacast import read_table, simulate_quasar, write_table
from lyacast.io.spectra.redshifts import load_catalog

needs_fitsverify = pytest.mark.skipif(not shutil.which("fitsverify"), reason="needs fitsverify")
HEADER = {
    **{
        "DATE": "yesterday",
        "DATE-OBS": "12/3/2020",
        "EXTNAME": 5,
        "EXTVER": "a",
        "OBJECT": 3,
        "MJD-OBS": "x",
    },
    **{
        "NAXIS": 3,
        "BUNIT": "Jy",
        "BSCALE": 2,
        "BLANK": 3,
        "TTYPE9": "x",
        "TFORM1": "A",
        "TNULL1": 3,
        "END": 1,
    },
    **{"EPOCH": 2000.0, "EQUINOX": "J2000", "RADESYS": "x", "CRVAL1": 1.0, "CD1_1": 1, "ZIMAGE": True},
    **{"LONGKEYWORD": 1, "A B": "x" * 200, "A " * 40 + "B": "c", "A=B": 1, "É": 1, "lower": "é", "NONE": []},
    **{
        "INF": np.inf,
        "LIST": [1, 2],
        "AMP": "x" * 66 + "&",
        "LONG": "it's " * 40 + "so",
        "HISTORY": ["Müller"],
    },
}
TABLES = {
    "text": Table({"name": ["Tol 1214−277", "a\tb\n\x7f", r"C:\x41\u03b2", "🔭"], "pair": [["é", "a"]] * 4}),
    "names": Table(
        {name: [1] for name in ["EW(Lyα)", "β", "beta", "z", "Z", " x", "y" * 80, "'" * 40, "北"]}
    ),
    "units": Table(
        {"a": Column([1], unit=u.UnrecognizedUnit("Å" * 30)), "b": Column([1], unit=u.dex(u.Msun))}
    ),
    "labels": Table({"a": Column([1.0], description="Lyα\nline " * 30, format="{:.30f}", meta={"ucd": "é"})}),
    "header": Table({"x": [1]}, meta=HEADER),
    "blanks": Table(
        {kind: MaskedColumn([1, 0], mask=[0, 1], dtype=kind) for kind in ("u2", "u8", "i1", "bool")}
    ),
    "no rows": Table({"name": ["é"]})[:0],
}


def complaints(path):
    result = subprocess.run(
        ["fitsverify", path], capture_output=True, text=True, errors="replace", check=False
    )
    assert "Verification found" in result.stdout
    return re.findall(r"\*\*\* (?:Error|Warning): *(.*)", result.stdout + result.stderr)


@pytest.mark.parametrize("kind", TABLES)
def test_what_fits_cannot_hold_comes_back(tmp_path, kind):
    write_table(table := TABLES[kind], path := tmp_path / "t.fits")
    found = read_table(path)
    assert [(c.name, c.tolist(), c.unit) for c in found.itercols()] == [
        (c.name, c.tolist(), c.unit) for c in table.itercols()
    ]
    assert {key: value for key, value in found.meta.items() if key != "lyacast"} == table.meta


@needs_fitsverify
@pytest.mark.parametrize("kind", TABLES)
def test_odd_tables(tmp_path, kind):
    write_table(TABLES[kind], tmp_path / "t.fits")
    assert complaints(tmp_path / "t.fits") == []


@needs_fitsverify
def test_legal_names_are_kept_though_the_standard_advises_against_them(tmp_path):
    table = {
        "E(B-V)": [0.1],
        "at": SkyCoord([1], [2], unit="deg"),
        "t": Time([6e4], format="mjd"),
        "Lyα": ["é"],
    }
    write_table(table | {"day": np.array(["2020-01-01"], "M8[D]")}, path := tmp_path / "t.fits")
    assert fits.getdata(path).names == ["E(B-V)", "at.ra", "at.dec", "t", "Lyalpha", "day"]
    assert [line for line in complaints(path) if "contains character" not in line] == []


def test_a_catalogue_that_we_wrote_matches_by_its_real_names(tmp_path):
    write_table({"name": ["J1−2"], "z": [6.5]}, tmp_path / "t.fits")
    assert load_catalog(tmp_path / "t.fits").find(["J1−2"]).z == 6.5


@needs_fitsverify
@pytest.mark.parametrize(
    "words",
    [
        "quasar predict spectra --z 2.5",
        "quasar dla spectra --z 2.5",
        "galaxy predict é.csv",
        "galaxy derive é.csv",
        "galaxy transmission é.csv",
        "galaxy lf é.csv --volume 1e4 --z 6",
        "galaxy map é.csv --box-size 10 --z 6 --cells 8 --positions a,b,c --power power.fits",
    ],
)
def test_commands(run, words):
    quasar = simulate_quasar(z=2.5)
    write_table({"wave": quasar.wavelength, "flux": quasar.flux, "ivar": quasar.ivar}, "spectra/J1−2 α.fits")
    Path("spectra/Müller.txt").write_text("λ\n")
    rows = "".join(f"Tol−{n},6,{-19 - n / 9},{n + 9},2,{n},{n},{n}\n" for n in range(9))
    Path("é.csv").write_text(f"# Müller\nname,redshift,Muv,EW_Lyα (Å),EW_Lyα_err,a,b,c\n{rows}", "utf-8")
    result = run(*words.split(), "-o", "out.fits")
    assert Path("out.fits").exists(), result.stderr
    assert [line for path in Path().glob("*.fits") for line in complaints(path)] == []
